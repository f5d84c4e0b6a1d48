"""Build the sections of a report from the claims about one machine."""

from collections.abc import Sequence
from typing import Any, TypeVar

from envprobe.parsers.gpu.merge import combine
from envprobe.pasted.choose_machine import Machine
from envprobe.pasted.claims import Claim, ParsedDump, Weight
from envprobe.pasted.package_names import RUNTIME_OF
from envprobe.report.base import Listing, Section
from envprobe.report.document import Report
from envprobe.report.sections.cpu import Cpu
from envprobe.report.sections.libraries import Libraries
from envprobe.report.sections.packages import CondaPackage, Distribution, Packages
from envprobe.report.sections.python import Python
from envprobe.report.sections.run import Crash, Run
from envprobe.report.sections.runtimes import Runtime, Runtimes
from envprobe.report.sections.system import System
from envprobe.report.sections.variables import Variables

S = TypeVar("S", bound=Section)

_MOST_EXCEPTIONS = 8
_LONGEST_OUTPUT = 8000


def assemble(machine: Machine) -> Report:
    claims = machine.merged.claims
    _drop_unlisted(machine)
    packages = _packages(machine.merged)
    variables = _under("variables.", claims)
    accelerators = [part.accelerators for part in machine.parts if part.accelerators]
    return Report(
        cpu=_section(Cpu, _under("cpu.", claims)),
        os=_section(System, _under("os.", claims)),
        python=_section(Python, _under("python.", claims)),
        variables=Variables(status="partial", values=variables) if variables else Variables(),
        packages=packages,
        libraries=_libraries([part.libraries for part in machine.parts if part.libraries]),
        accelerators=combine(accelerators[:32]),
        runtimes=_runtimes(machine.merged, packages),
        run=failure(machine.parts) or Run(),
    )


def _under(start: str, claims: dict[str, Claim]) -> dict[str, Any]:
    return {
        key[len(start) :]: claim.value for key, claim in claims.items() if key.startswith(start)
    }


def _section(kind: type[S], values: dict[str, Any]) -> S:
    fields = {name: value for name, value in values.items() if name in kind.model_fields}
    return kind(status="partial", **fields) if fields else kind()


def _drop_unlisted(machine: Machine) -> None:
    """Drop packages guessed from conda's names if pip's complete list lacks them."""
    lists = [part for part in machine.parts if "packages." in part.complete]
    claims = machine.merged.claims
    for key in [key for key in claims if key.startswith("packages.")] if lists else ():
        if not any(key in part.claims or key in part.unlisted for part in lists):
            del claims[key]


def _packages(merged: ParsedDump) -> Packages:
    distributions = [
        Distribution(name=name, version=None if version is True else version)
        for name, version in sorted(_under("packages.", merged.claims).items())
    ]
    conda = [package for _, package in sorted(_under("packages:conda.", merged.claims).items())]
    if not distributions and not conda:
        return Packages()
    return Packages(
        status="partial",
        distributions=Listing[Distribution](
            complete="packages." in merged.complete, items=distributions
        ),
        conda=Listing[CondaPackage](complete="packages:conda." in merged.complete, items=conda),
    )


def _runtimes(merged: ParsedDump, packages: Packages) -> Runtimes:
    found: dict[str, dict[str, Any]] = {}
    for key, value in _under("runtimes.", merged.claims).items():
        name, _, field = key.partition(".")
        found.setdefault(name, {"name": name})[field] = value
    owners: dict[str, list[Distribution]] = {}
    for each in packages.distributions.items:
        if each.name in RUNTIME_OF:
            owners.setdefault(RUNTIME_OF[each.name], []).append(each)
    # These packages contain TensorFlow Lite, so its C++ names do not prove a separate copy.
    if {"tensorflow", "tflite_runtime", "ai_edge_litert"} & {*found, *owners}:
        found = {name: f for name, f in found.items() if name != "tflite" or "version" in f}
    for name, (owner, *competing) in owners.items():
        fields = found.setdefault(name, {"name": name})
        if not competing:
            fields["distribution"] = owner.name
        if not competing and owner.version and "version" not in fields:
            fields["version"] = owner.version
            at = merged.claims[f"packages.{owner.name}"].at
            merged.add(f"runtimes.{name}.version", owner.version, at, Weight.ROUGH)
    items = [Runtime(**fields) for _, fields in sorted(found.items())]
    return (
        Runtimes(status="partial", runtimes=Listing[Runtime](items=items)) if items else Runtimes()
    )


def _libraries(parts: Sequence[Libraries]) -> Libraries:
    """Merge the outputs of several `ldd` runs. Each numbers its files and links from zero."""
    if not parts:
        return Libraries()
    result = parts[0]
    for part in parts[1:16]:
        files, links = result.files.items, result.links.items
        moved = [
            link.model_copy(update={"file": link.file and link.file + len(files)})
            for link in part.links.items
        ]
        roots = [
            root.model_copy(
                update={"file": len(files), "links": [len(links) + n for n in root.links]}
            )
            for root in part.roots.items
        ]
        update = {
            "files": result.files.model_copy(update={"items": files + part.files.items}),
            "links": result.links.model_copy(update={"items": links + moved}),
            "roots": result.roots.model_copy(update={"items": result.roots.items + roots}),
        }
        result = result.model_copy(update=update)
    return result


def failure(parts: Sequence[ParsedDump]) -> Run | None:
    """Merge the tracebacks, backtraces and error lines of one failure into one `Run`."""
    runs = [part.run for part in parts if part.run]
    if not runs:
        return None
    crashes = [run.crash for run in runs if run.crash]
    crash = next((each for each in crashes if each.frames.items), crashes[0] if crashes else None)
    signal = (crash and crash.signal) or next(filter(None, (run.signal for run in runs)), None)
    if crash:
        same = (each for each in crashes if each.signal in (signal, None))
        frames = next(filter(None, (each.python_frames for each in same)), None)
        crash = crash.model_copy(update={"signal": signal, "python_frames": frames})
    # A title or a summary repeats the last line of a traceback.
    whole = [each for run in runs for each in run.exceptions if _has_frames(run)]
    exceptions = whole or [each for run in runs for each in run.exceptions]
    distinct = list({(each.type, each.message): each for each in exceptions}.values())
    if len(distinct) > _MOST_EXCEPTIONS:
        del distinct[_MOST_EXCEPTIONS // 2 : -_MOST_EXCEPTIONS // 2]
    outcomes = {run.outcome for run in runs}
    output = "\n".join(dict.fromkeys(run.output for run in runs if run.output))
    return Run(
        status="partial",
        source="pasted",
        outcome="failed" if "failed" in outcomes else "interrupted" if any(outcomes) else None,
        signal=signal,
        output=_shortened(output, runs) or None,
        exceptions=distinct,
        crash=crash or (Crash(signal=signal) if signal else None),
    )


def _shortened(output: str, runs: Sequence[Run]) -> str:
    """The end of the output, after the single error lines that long tracebacks would push out."""
    if len(output) <= _LONGEST_OUTPUT:
        return output
    end = output[-_LONGEST_OUTPUT * 3 // 4 :]
    single = (run.output for run in runs if run.failed and run.output and not _has_frames(run))
    lost = "\n".join(dict.fromkeys(each[:600] for each in single if each not in end))
    return f"{lost[: _LONGEST_OUTPUT // 4 - 1]}\n{end}" if lost else output[-_LONGEST_OUTPUT:]


def _has_frames(run: Run) -> bool:
    return any(each.frames for each in run.exceptions)
