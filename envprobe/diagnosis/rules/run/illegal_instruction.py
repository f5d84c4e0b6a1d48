import re
from collections.abc import Iterator

from envprobe.diagnosis.confidence import Basis
from envprobe.diagnosis.context import Context
from envprobe.diagnosis.facts.machine import HIDDEN_IF_FAULTY, describe_cpu
from envprobe.diagnosis.facts.runtimes import (
    describe_failure,
    named,
    probe_key,
    runtime_place,
    trial_key,
    trial_place,
)
from envprobe.diagnosis.remedies.steps import Manual, Remedy, Unset
from envprobe.diagnosis.rule import (
    Cause,
    Evidence,
    Expect,
    Mechanism,
    Priority,
    Results,
    Text,
    rule,
)
from envprobe.diagnosis.views.model_trials import affected
from envprobe.diagnosis.views.packages import titled
from envprobe.diagnosis.views.processor import probe_sigills, running_arch, sigill_causes
from envprobe.diagnosis.views.run_evidence import backtrace, run_mechanism
from envprobe.diagnosis.views.variables import assignment, variable_evidence
from envprobe.diagnosis.wording import clipped, listed
from envprobe.messages.process import file_name
from envprobe.report.document import Report
from envprobe.report.sections.cpu import arch_family
from envprobe.report.sections.runtimes import Runtime

# The CPU features that builds most often assume.
_EXPECTED = {"x86": ("sse4_2", "avx", "avx2", "fma"), "arm": ("asimd", "atomics", "asimddp")}
# What compilers emit, in the order in which `-march` levels add it (the x86-64 psABI; the Arm ARM).
_COMPILED_FOR = """
    sse4_1 sse4_2 popcnt avx avx2 fma f16c bmi1 bmi2 avx512f avx512bw avx512vl avx512_vnni avx_vnni
    asimd vfpv4 idiva atomics asimdrdm fphp asimdhp asimddp lrcpc asimdfhm i8mm bf16 sve sve2 sme"""
# Variables that choose instructions without a check of the CPU, and the code that reads them.
# Code from a JIT compiler has no library, so it is known by the package that called it.
_FORCING = {
    "OPENBLAS_CORETYPE": r"openblas",
    "ATEN_CPU_CAPABILITY": r"torch",
    "MKL_DEBUG_CPU_TYPE": r"mkl",
    "BLIS_ARCH_TYPE": r"blis",
    "NUMBA_CPU_NAME": r"numba|^$",
    "NUMBA_CPU_FEATURES": r"numba|^$",
}


@rule("illegal-instruction")
def illegal_instruction(here: Context, works: Context | None) -> Results:
    """A runtime or your program dies of SIGILL, because it uses an instruction that this CPU lacks.

    A build may need a newer CPU than its wheel's name says, such as AVX2 on x86 or Armv8.2 on Arm.
    It may also detect the CPU wrongly. Virtual machines and emulators often hide features of the
    real CPU. Rarely, a program raises SIGILL on purpose after a failed check.

    Under `envprobe run`, the finding names the CPU feature that the instruction needs, the library
    that holds it, and any variable that forced its use.

    Install another release of the package, or build it on this machine. In a virtual machine, pass
    the host's CPU type through to the guest.
    """
    deaths = list(_probe_deaths(here))
    # Every other runtime imports NumPy, and so dies in it too.
    for death in [each for each in deaths if each[0].name == "numpy"] or deaths:
        yield _in_probe(here, works, *death)
    crash = here.report.run.crash
    is_trap = crash and crash.instruction and crash.instruction.trap
    was_sent = crash and crash.sender in ("itself", "another")
    if here.errors.signal == "SIGILL" and not is_trap and not was_sent:
        yield _in_command(here, works)


def _probe_deaths(here: Context) -> Iterator[tuple[Runtime, str, str, str]]:
    """The runtime, what happened, where the report says so, and the key of that fact."""
    for runtime in here.report.runtimes.runtimes.items:
        for failure in probe_sigills(runtime):
            yield runtime, describe_failure(failure), runtime_place(runtime), probe_key(runtime)
    for each in here.model_trials:
        trial = each.trial
        if trial.failure and trial.failure.signal == "SIGILL" and not trial.cure:
            what = f"{describe_failure(trial.failure)}, with {trial.model}"
            yield each.runtime, what, trial_place(trial), trial_key(trial)


def _in_probe(
    here: Context, works: Context | None, runtime: Runtime, what: str, place: str, key: str
) -> Mechanism:
    cpu, packages = describe_cpu(here.report.cpu), affected(runtime)
    release = f"Install an earlier or a later release of {runtime.distribution or runtime.name}"
    evidence = [Evidence(f"{runtime.name} {what}", place)]
    text = Text(
        title=f"{named(runtime)} uses an instruction that this CPU lacks: it {what}",
        explanation="This build needs a feature that is missing from this CPU"
        + (f" ({_cpu_name(here)})." if cpu else "."),
        remedies=_remedies(here.report, release),
        evidence=[*evidence, Evidence(f"processor: {cpu}", "cpu")] if cpu else evidence,
        contrast=[key, "cpu.cores"],
        on_working_machine=_why_it_runs_there(here, works.report, runtime) if works else None,
    )
    return Mechanism(
        subject=runtime.name,
        basis=Basis.SHOWN,
        text=text,
        causes=[sigill_causes(here.report)[runtime.name], *(Cause("package", p) for p in packages)],
        affects=packages,
        expects=[Expect("signal", name="SIGILL")],
        priority=Priority.HIGH,
    )


def _why_it_runs_there(here: Context, works: Report, runtime: Runtime) -> str | None:
    cpu, there = here.report.cpu, works.runtimes.named(runtime.name)
    if there is None:
        return None
    ours, theirs = (each.process_arch or each.arch for each in (cpu, works.cpu))
    if ours and theirs and ours != theirs:
        return f"The working machine is {theirs}, and runs another build."
    sentences = []
    extra = set(works.cpu.features.items) - set(cpu.features.items) - HIDDEN_IF_FAULTY
    if extra and cpu.features.complete:
        names = [name for name in _COMPILED_FOR.split() if name in extra] + sorted(extra)
        sentences.append(f"The working CPU has {listed(names, 7)}, which this one lacks.")
    if there.version and runtime.version and there.version != runtime.version:
        sentences.append(f"The working machine runs {named(there)}.")
    return " ".join(sentences) or None


def _in_command(here: Context, works: Context | None) -> Mechanism:
    report, features = here.report, here.report.cpu.features
    instruction = report.run.crash.instruction if report.run.crash else None
    needed = instruction.extension if instruction else None
    expected = _EXPECTED.get(arch_family(running_arch(report) or ""), ())
    lacking = [name for name in expected if features.complete and name not in features.items]
    absent = [needed] if needed and needed not in features.items else lacking
    who, cpu, variable = _whose_code(here), describe_cpu(report.cpu), _forced_by(here)

    evidence = backtrace(here)
    if instruction and (shown := instruction.text or instruction.code):
        shown += f" ({needed})" if needed else ""
        evidence.append(Evidence(f"the instruction is {shown}", "run.crash.instruction"))
    if cpu:
        evidence.append(Evidence(cpu + (f"; no {' '.join(absent)}" if absent else ""), "cpu"))
    if needed is None:
        basis = Basis.PREDICTED if lacking or variable else Basis.SUSPECTED
        title = f"{who} uses an instruction that this CPU lacks"
        title += f": it has no {listed(lacking)}" if lacking else ""
        explanation = (
            "The process died of SIGILL. That usually means that the code was compiled for a "
            "newer CPU."
        )
    elif needed in features.items:
        basis = Basis.SUSPECTED
        title = (
            f"{who} died of SIGILL on an instruction of {needed}, although this CPU lists that "
            "feature"
        )
        explanation = (
            "The kernel or a hypervisor may have disabled the feature, or the code may be damaged."
        )
    else:
        basis = Basis.SHOWN if features.complete else Basis.PREDICTED
        title = f"{who} uses an instruction of {needed}, which this CPU lacks"
        this = f" than this one ({clipped(_cpu_name(here), 120)})" if cpu else ""
        explanation = (
            f"The code was compiled for a newer CPU{this}, or it chose the wrong kernels at run "
            "time."
        )
    remedies = _remedies(report, "Use a release or variant built for older CPUs")
    causes, touched = [Cause("cpu", "lacking-features")], here.outcome.touched
    if variable:
        value = report.variables.values[variable]
        forced = needed or "an instruction"
        title = f"{assignment(variable, value)} forces {forced}, which this CPU lacks"
        explanation = (
            f"{who} follows this variable without checking the CPU, so the process died of SIGILL."
        )
        remedies = [Unset(variable)]
        evidence.append(variable_evidence(variable, value))
        causes.append(Cause("variable", variable))
    causes += (c for name, c in sigill_causes(report).items() if touched is None or name in touched)
    theirs = [
        name for name in absent + lacking if works and name in works.report.cpu.features.items
    ]
    text = Text(
        title=title,
        explanation=explanation,
        remedies=remedies,
        evidence=evidence,
        contrast=[f"variables.{variable}"] if variable else ["cpu.name", "cpu.level"],
        on_working_machine=f"The working CPU has {listed(theirs, 4)}." if theirs else None,
    )
    return run_mechanism(
        here, text, subject="instruction", culprit=variable, basis=basis, causes=causes
    )


def _cpu_name(here: Context) -> str:
    return (describe_cpu(here.report.cpu) or "").replace("aarch64", here.system.arch("aarch64"))


def _remedies(report: Report, other_release: str) -> list[Remedy]:
    advice = [f"{other_release}, or build it on this machine"]
    if report.cpu.emulation not in (None, "none"):
        advice.append("Set the emulator to emulate a newer CPU")
    elif report.os.virtualization not in (None, "none"):
        advice.append("Give the virtual machine its host's CPU type")
    return [Manual(each) for each in advice]


def _whose_code(here: Context) -> str:
    library = here.errors.native_site.library if here.errors.native_site else None
    for name in here.file_owners.packages(library) if library else here.outcome.path:
        return titled(here.installed[name]) if name in here.installed else name
    return file_name(library) if library else "The command"


def _forced_by(here: Context) -> str:
    """The variable that the code which crashed obeys. It is empty if none is set."""
    crash, values = here.report.run.crash, here.report.variables.values
    if crash and crash.frames.items:
        code = crash.frames.items[0].library or ""
    else:
        # Without a native backtrace, only the Python package is known.
        code = re.sub("numpy|scipy", "openblas", " ".join(here.outcome.path)) or "unknown"
    obeyed = (name for name, reader in _FORCING.items() if re.search(reader, code))
    return next(filter(values.get, obeyed), "")
