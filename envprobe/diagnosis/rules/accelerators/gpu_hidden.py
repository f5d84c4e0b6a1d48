from envprobe.diagnosis.context import Context
from envprobe.diagnosis.remedies.steps import Manual, Unset
from envprobe.diagnosis.rule import Evidence, Results, rule
from envprobe.diagnosis.rules.accelerators.shared.unusable_devices import unusable
from envprobe.diagnosis.rules.accelerators.shared.visibility import repeats_a_gpu
from envprobe.diagnosis.wording import clipped

_UP_TO_FIRST = (
    "Only the GPUs that this variable lists, up to the first that does not exist, are shown to a "
    "process."
)


@rule("gpu-hidden")
def gpu_hidden(here: Context, works: Context | None) -> Results:
    """A variable hides every GPU.

    CUDA shows only the GPUs in CUDA_VISIBLE_DEVICES, and stops reading at the first that does not
    exist: an empty value, -1, or `1` on a machine with one GPU hides them all, while `nvidia-smi`
    still lists them. So does a list that names a GPU twice. ROCm applies ROCR_VISIBLE_DEVICES, and
    then HIP_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES, which count only the GPUs that are left.

    It is possible, as this is also how a job is kept on the CPU on purpose.

    Unset the variable, or list GPUs that the machine has.

    In a diff it is always mentioned if the working machine can use such a device, and is
    likely if a package was also installed for that device.
    """
    for each in unusable(here, "gpu-hidden"):
        name = each.reason.variable
        value = here.report.variables.values[name]
        why, advice = _UP_TO_FIRST, "List GPUs that this machine has, counting from 0"
        if each.group.vendor == "NVIDIA" and repeats_a_gpu(value):
            why, advice = "CUDA refuses a list that names a GPU twice.", "List each GPU only once"
        yield each.result(
            works,
            title=f"{name}={clipped(value, 60)!r} hides every {each.group.noun}",
            why=why,
            remedies=[Unset(name), Manual(advice)],
            evidence=Evidence(f"{name}={value}", f"variables.values[{name}]"),
            contrast=f"variables.{name}",
            on_purpose=True,
        )
