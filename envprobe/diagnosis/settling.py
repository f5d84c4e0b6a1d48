"""The few facts that would settle a question which pasted dumps leave open."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from envprobe.diagnosis.result import Diagnosis
from envprobe.diagnosis.wording import listed
from envprobe.report.document import Report

_MOST = 3
_GPU = re.compile(
    r"(?i)cuda|cudnn|cublas|nvidia|nccl|\bhip|rocm|opencl|vulkan|gles|mali|adreno|gpu"
)
_LOADING = re.compile(
    r"shared object|shared librar|undefined symbol|symbol lookup|version `|DLL load"
)
_FORMAT = re.compile(
    r"(?i)opset|IR version|op(?:code|erator)|protobuf pars|pickle|load(?:ing)? model"
)


class _Question(NamedTuple):
    fact: str
    is_answered: Callable[[Report], bool]
    commands: dict[str, str]
    """The system's own tool for it, by kind of machine. The empty key is for any other."""


def _has_gpu_driver(report: Report) -> bool:
    section = report.accelerators
    is_refused = any(driver.outcome == "error" for driver in section.drivers)
    has_release = any(device.driver_version for device in section.devices.items)
    return section.status == "collected" or is_refused or has_release


_ERROR = _Question("the error or the crash itself", lambda report: report.run.known, {})
_BACKTRACE = _Question(
    "where it crashed",
    lambda report: bool(report.run.crash and report.run.crash.frames.items),
    {
        "": "gdb -batch -ex run -ex bt --args COMMAND",
        "android": "adb logcat -d -b crash",
        "Darwin": "lldb --batch -o run -k bt -- COMMAND",
        "Windows": "python -X faulthandler SCRIPT",
    },
)
_CPU = _Question(
    "the processor and its features",
    lambda report: report.cpu.features.complete or bool(report.cpu.soc),
    {
        "": "lscpu",
        "android": "adb shell cat /proc/cpuinfo",
        "Darwin": "sysctl hw machdep.cpu",
        "Windows": "systeminfo",
    },
)
_PACKAGES = _Question(
    "all installed packages",
    lambda report: report.packages.distributions.complete or report.packages.conda.complete,
    {"": "python -m pip list"},
)
_LIBRARIES = _Question(
    "which copy of each library is loaded",
    lambda report: report.libraries.known,
    {"": "ldd PROGRAM", "android": "", "Darwin": "", "Windows": ""},
)
_DRIVER = _Question(
    "the GPU and its driver",
    _has_gpu_driver,
    {
        "": "clinfo",
        "nvidia": "nvidia-smi",
        "android": "adb shell dumpsys SurfaceFlinger | grep GLES",
        "Darwin": "system_profiler SPDisplaysDataType",
    },
)
_SYSTEM = _Question(
    "the operating system's release",
    lambda report: bool(report.os.version or report.os.name),
    {
        "": "cat /etc/os-release",
        "android": "adb shell getprop",
        "Darwin": "sw_vers",
        "Windows": "systeminfo",
    },
)
_MODEL = _Question("the model's file", lambda report: report.models.known, {})


def settle(diagnosis: Diagnosis, works: Sequence[Report], fails: Sequence[Report]) -> Diagnosis:
    """Every rule lacks something in a partial report. Only what bears on this failure is asked."""
    sides = {"working": works, "failing": fails}
    partial = {name: [each for each in side if each.partial] for name, side in sides.items()}
    if not any(partial.values()):
        return diagnosis
    if diagnosis.verdict == "explained":
        return diagnosis.model_copy(update={"unknowns": []})
    asked = []
    lacking_sides: set[str] = set()
    for question in {each.fact: each for each in _bearing(fails[0], works)}.values():
        concerned = ("failing",) if question in (_ERROR, _BACKTRACE) else tuple(sides)
        lacking = [n for n in concerned if not all(map(question.is_answered, partial[n]))]
        if lacking and len(asked) < _MOST:
            lacking_sides.update(lacking)
            where = _where(lacking) if works else ""
            command = _command(question, partial[lacking[-1]][0], fails[0])
            asked.append(f"{question.fact}{where}" + (f": `{command}`" if command else ""))
    names = sorted(lacking_sides) or [name for name, reports in partial.items() if reports]
    step = _step(fails[0], _where(names) if works else "", bool(asked), bool(works))
    return diagnosis.model_copy(update={"unknowns": asked, "next_step": step})


def _where(sides: Sequence[str]) -> str:
    return " on both machines" if len(sides) > 1 else f" on the {sides[0]} machine"


def _said(report: Report) -> str:
    run = report.run
    frames = run.crash.frames.items[:12] if run.crash else []
    asked = (runtime.asked_for for runtime in report.runtimes.runtimes.items)
    words = (
        *(raised.message for raised in run.exceptions),
        *((frame.library or "").rpartition("/")[2] for frame in frames),
        None if run.exceptions else run.output,
        *asked,
    )
    return " ".join(filter(None, words))


def _bearing(report: Report, works: Sequence[Report]) -> Iterator[_Question]:
    """The questions, the most telling first."""
    run, said = report.run, _said(report)
    has_python = any(each.python.known or each.packages.known for each in (report, *works))
    has_python = has_python or bool(run.exceptions)
    yield _ERROR
    if run.signal == "SIGILL":
        yield _CPU
    if run.signal and run.signal != "SIGKILL":
        yield _BACKTRACE
    if _GPU.search(said) or (not run.known and any(r.accelerators.known for r in (report, *works))):
        yield _DRIVER
    if _LOADING.search(said):
        yield from (_LIBRARIES, _SYSTEM) if not has_python else (_PACKAGES, _LIBRARIES, _SYSTEM)
    if _FORMAT.search(said):
        yield _MODEL
    if run.crash:
        yield from (_CPU, _PACKAGES, _LIBRARIES) if has_python else (_LIBRARIES, _CPU)
        yield _MODEL
    elif has_python:
        yield _PACKAGES
    if not run.exceptions:
        yield _CPU
    yield _SYSTEM


def _kind(report: Report) -> str:
    return "android" if report.os.id == "android" else report.os.system or ""


def _command(question: _Question, report: Report, failing: Report) -> str:
    commands = question.commands
    kind = _kind(report)
    if question is _DRIVER and kind not in commands:
        is_nvidia = re.search("(?i)cu(?:da|dnn|blas)|nvidia|nccl|tensorrt", _said(failing))
        built_for_cuda = any(runtime.cuda_version for runtime in report.runtimes.runtimes.items)
        kind = "nvidia" if is_nvidia or built_for_cuda or failing.accelerators.nvidia else kind
    if question is _LIBRARIES and report.python.known:
        return ""
    return commands.get(kind, commands.get("", ""))


def _step(report: Report, where: str, asked: bool, compared: bool) -> str:
    if _kind(report) == "android" or (report.os.name and report.os.name.startswith("iOS")):
        tools = ("`adb shell getprop`", "`adb shell dumpsys SurfaceFlinger | grep GLES`")
        if compared or _kind(report) != "android":
            return "Try the same model on the CPU alone. If it runs there, the fault is in the driver or the delegate."
        return f"On a device where it works, save {listed(tools)}, and `envprobe diff` the two."
    purpose = "One command gets all of these" if asked else "A full report says far more"
    return (
        f"{purpose}: run `envprobe run --format markdown -- COMMAND`{where}, "
        "with the command that fails, and paste what it prints."
    )
