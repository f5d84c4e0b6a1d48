"""Faults that a collector reads from the disk, and that pasted text shows in other ways."""

import re
from itertools import combinations

from envprobe.diagnosis.ending import Ending
from envprobe.diagnosis.problem import Evidence, Problem, Results, pair_rule, rule
from envprobe.diagnosis.rules.packages.provenance import install, titled, uninstall
from envprobe.diagnosis.versions import release
from envprobe.report.document import Report

# NumPy 2 alone prints the first two. The others come of any mismatch, in either direction.
_NUMPY_2 = (r"_ARRAY_API not found", r"compiled using NumPy 1\.x")
_NUMPY_ANY = (r"numpy\.core\.(?:multiarray|umath) failed to import", r"numpy\.dtype size changed")
_ONE_FOLDER = (
    r"onnxruntime(?:-(?:gpu|openvino|directml|rocm|qnn|training))?",
    r"opencv-(?:contrib-)?python(?:-headless)?",
)
_NO_CUDA = (r"Torch not compiled with CUDA enabled", r"torch\.cuda\.is_available\(\) is False")


@rule("numpy-abi")
def numpy_says_so(report: Report) -> Results:
    """Where no library could be read, as in a paste, NumPy's own message is the evidence."""
    if report.libraries.files.complete or not report.run.known:
        return
    numpy = report.packages.active().get("numpy")
    version = release(numpy.version if numpy else None)
    signs = _NUMPY_2 + (_NUMPY_ANY if version >= (2,) else ())
    ending = Ending(report)
    said = f"{ending.text}\n{report.run.output or ''}"
    found = next(filter(None, (re.search(sign, said) for sign in signs)), None)
    if (
        found is None
        or (0,) < version < (2,)
        or any(f.numpy_abi for f in report.libraries.files.items)
    ):
        return
    name = next((name for name in ending.path if name != "numpy"), None)
    package = report.packages.active().get(name or "")
    who = titled(package) if package else name or "A package"
    installed = f"NumPy {numpy.version}" if numpy and numpy.version else "NumPy 2"
    yield Problem(
        subject=name or "a package",
        culprit="numpy",
        confidence="likely",
        title=f"{who} was built for NumPy 1.x, but {installed} is installed",
        explanation="NumPy 2 changed its C interface, and code built for the old one fails.",
        remedy=f"{install(report, 'numpy<2')}, or upgrade {name or 'it'} to a release for NumPy 2",
        evidence=(Evidence(f'the error output says "{found[0]}"', "run.output"),),
        cause="package:numpy",
        affects=tuple(filter(None, [name])),
        signs=_NUMPY_2 + _NUMPY_ANY,
        contrast=("packages.numpy",),
        weight=5,
    )


@rule("file-conflict")
def rivals_by_name(report: Report) -> Results:
    """A pasted list shows only that both are installed, and not which won, so it is possible."""
    installed = report.packages.active() if report.partial else {}
    for pattern in _ONE_FOLDER:
        rivals = [each for name, each in sorted(installed.items()) if re.fullmatch(pattern, name)]
        for one, other in list(combinations(rivals, 2))[:1]:
            # Several of OpenCV's wheels at one version hold much the same code.
            if one.name.startswith("opencv") and one.version == other.version:
                continue
            yield Problem(
                subject=other.name,
                culprit=one.name,
                confidence="possible",
                title=f"{titled(one)} and {titled(other)} are both installed, in one folder",
                explanation="Whichever was installed later has overwritten the other's files.",
                remedy=f"{uninstall(report, one.name, other.name)}, then install only one of them",
                evidence=(Evidence(f"both {one.name} and {other.name} are listed", "packages"),),
                cause=f"package:{other.name}",
                affects=(one.name, other.name),
                signs=(r"is not in available provider names", r"module 'cv2[\w.]*' has no attrib"),
                quiet=True,
                contrast=(f"packages.{one.name}", f"packages.{other.name}"),
            )


@rule("cpu-fallback")
def built_without_gpu(report: Report) -> Results:
    """In pasted text, `collect_env` shows a PyTorch that finds no GPU beside an NVIDIA one."""
    yield from _unused_gpu(report, None)


@pair_rule("cpu-fallback")
def gpu_lost(works: Report, fails: Report) -> Results:
    """A build without CUDA is then likely, if PyTorch finds a GPU on the working machine."""
    there = works.runtimes.named("torch")
    if there and (there.sees_gpu or any(b.kind == "gpu" and b.starts for b in there.backends)):
        yield from _unused_gpu(fails, works)


def _unused_gpu(report: Report, works: Report | None) -> Results:
    torch = report.runtimes.named("torch")
    gpu = next((d for d in report.accelerators.devices.items if d.vendor == "NVIDIA"), None)
    if torch is None or torch.sees_gpu is not False or (gpu is None and works is None):
        return
    name = f"torch {torch.version or ''}".strip()
    is_cpu_build = torch.gpu_architectures == []
    if is_cpu_build:
        title = f"{name} was built without CUDA, so it cannot use a GPU"
        explanation = "Wheels marked +cpu have no GPU code, and nor has the default for Windows."
        remedy = "Uninstall torch, and install the build for CUDA that pytorch.org names."
    else:
        title = f"{name} finds no GPU"
        explanation = "It then computes on the CPU, or fails when it is asked for the GPU."
        remedy = "Run `envprobe check` on that machine, which asks the driver why."
    evidence = [Evidence("collect_env says that CUDA is not available", "runtimes.runtimes[torch]")]
    if gpu:
        evidence.append(Evidence(f"it lists {gpu.name or 'an NVIDIA GPU'}", "accelerators.devices"))
    yield Problem(
        subject="torch",
        confidence="likely" if is_cpu_build and gpu and works else "possible",
        title=title,
        explanation=explanation,
        remedy=remedy,
        evidence=tuple(evidence),
        cause="package:torch" if is_cpu_build else "gpu:NVIDIA",
        affects=("torch",),
        signs=_NO_CUDA if is_cpu_build else (),
        quiet=True,
        contrast=("runtimes.torch.sees_gpu", "packages.torch"),
    )


RULES = (numpy_says_so, rivals_by_name, built_without_gpu)
PAIR_RULES = (gpu_lost,)
