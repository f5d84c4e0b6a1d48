"""The long texts of the findings that come from many machines, and from no one rule."""

TEXTS = {
    "correlation": """The failing machines share a fact that the working ones lack.

It is one fact, a version or size on one side of a threshold, or two facts that only fail together.
Of statements that fit equally, the most general is given: a GPU's series rather than its model. A
few machines that contradict it are taken for mislabelled, and named.

It is likely when chance would give so good a fit in under one fleet of a hundred, counting all the
statements that were tried, and when at most two other facts fit as well. Otherwise it is possible.
It is never confirmed, since something that was not collected may go with it.

Change that fact alone on one failing machine, or try the machine that the finding suggests.""",
    "odd-one-out": """A machine differs from the others of its kind.

With no labels, `envprobe diff FOLDER` groups machines by CPU, GPU, system, Python and runtime.
A value is odd when one machine, or at most one in twenty, has it while three quarters of the fleet
or of its group agree on another. Nothing says that it does harm, so it is possible.

If the machine is meant to be like the others, compare it with one of them.""",
}
