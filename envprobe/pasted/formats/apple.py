"""A Mac's `sysctl` and `system_profiler`, and Apple's crash reports in both forms."""

import json
import re
from collections.abc import Iterator
from typing import Any

from envprobe.parsers.cpu.sysctl import parse_sysctl
from envprobe.parsers.crash.native_frames import apple_frame, native_frame
from envprobe.parsers.gpu.chips import identified
from envprobe.parsers.system.system_names import parse_system_name
from envprobe.pasted.claims import ParsedDump, Weight
from envprobe.pasted.formats.gpu import add_accelerators
from envprobe.pasted.formats.record_crash import MOST_FRAMES, add_crash
from envprobe.pasted.formats.systems import add_system
from envprobe.pasted.labels import Field, Labels, by_name, records
from envprobe.pasted.lines import Paste, joined
from envprobe.report.base import Listing
from envprobe.report.sections.accelerators import Accelerators, Device
from envprobe.report.sections.cpu import CoreType
from envprobe.report.sections.run import Crash, NativeFrame

_SYSCTL = re.compile(r"(?<!\S)((?:machdep|hw|kern|sysctl)\.[\w.]{1,80})(?::| =)(?: |$)")
_OVERVIEW = Labels(
    {
        "system": "System Version",
        "kernel": "Kernel Version",
        "model": "Model Identifier",
        "chip": "Chip",
        "processor": "Processor Name",
        "cores": "Total Number of Cores",
        "memory": "Memory",
        "gpu": "Chipset Model",
    },
    (
        r"Model Number|Processor Speed|Number of Processors|Boot Volume|Type",
        r"System Firmware Version|Boot ROM Version|L2 Cache \(per Core\)|Serial Number \(system\)",
    ),
)
_CRASH = Labels(
    {
        "model": "Hardware Model",
        "path": "Path",
        "code": "Code Type",
        "system": "OS Version",
        "exception": "Exception Type",
        "codes": "Exception Codes|Exception Subtype",
        "reason": "Termination Reason",
    },
    (
        r"(?:Parent |Terminating )?Process|Identifier|Version|Role|Responsible|Date/Time|User ID",
        r"Report Version|Release Type|Crashed Thread|Triggered by Thread|Exception Note",
    ),
)
_CODE_TYPES = {"ARM-64": "aarch64", "X86-64": "x86_64", "X86": "i686", "ARM": "armv7l"}
_CRASHED = re.compile(r"Thread \d+ Crashed")
_FRAME_START = re.compile(r"(?<!\+) (?=\d{1,3} \S{1,200} 0x[0-9a-f]{8})")
_IMAGE = re.compile(r"0x\w+ +- +0x\w+ .{1,300}?<([\w-]{32,36})> (/.{1,1000})")
_MOST_REPORTS = 4


def sysctl(paste: Paste) -> Iterator[ParsedDump]:
    if not paste.has("machdep.cpu", "hw.optional", "hw.memsize", "kern.osproductversion"):
        return
    for record in records(_settings(paste), 2000, once=("machdep.cpu.brand_string",)):
        fields = by_name(record)
        dump = ParsedDump("sysctl", record[0].at, record[-1].at, scattered=True)
        cpu = parse_sysctl("\n".join(f"{f.name}: {f.value}" for f in fields.values()))
        brand = fields.get("machdep.cpu.brand_string", record[0])
        flags = fields.get("machdep.cpu.features", brand)
        if cpu is not None:
            if "machdep.cpu.extfeatures" not in fields:
                features = cpu.features.model_copy(update={"complete": False})
                arch = cpu.arch if cpu.arch == "aarch64" else None
                cpu = cpu.model_copy(update={"features": features, "level": None, "arch": arch})
            dump.add_cpu(cpu, brand.at, dict.fromkeys(("features", "level"), flags.at), {})
        elif brand.name.endswith("brand_string"):
            dump.add("cpu.name", " ".join(brand.value.split()), brand.at, Weight.ROUGH)
        dump.add("os.system", "Darwin", brand.at)
        if field := fields.get("kern.osproductversion"):
            add_system(dump, parse_system_name(f"macOS {field.value}"), field.at)
        names = {
            "kern.osrelease": "os.kernel",
            "kern.osversion": "os.build",
            "hw.model": "cpu.board",
        }
        sizes = {"hw.memsize": "os.memory", "hw.pagesize": "os.page_size"}
        for name, field in fields.items():
            if name in names:
                dump.add(names[name], field.value, field.at)
            elif name in sizes and re.fullmatch("[0-9]{1,15}", field.value):
                dump.add(sizes[name], int(field.value), field.at)
        paste.taken.update(field.at for field in record)
        yield dump


def _settings(paste: Paste) -> Iterator[Field]:
    for at, line in paste.free():
        found = list(_SYSCTL.finditer(line.text)) if _SYSCTL.match(line.text) else []
        ends = [*(match.start() for match in found[1:]), len(line.text)]
        for match, end in zip(found, ends, strict=False):
            if not (paste.may_be_cut(at) and "features" in match[1]):
                yield Field(match[1], line.text[match.end() : end].strip(), at)


def overviews(paste: Paste) -> Iterator[ParsedDump]:
    if not paste.has("Model Identifier", "System Version", "Chipset Model"):
        return
    for record in records(_OVERVIEW.read(paste), 400, once=("model", "system")):
        fields = by_name(record)
        own = [f for f in record if f.name in ("model", "system", "gpu")]
        if not own:
            continue
        dump = ParsedDump("system_profiler", own[0].at, own[-1].at, scattered=True)
        if field := fields.get("system"):
            _add_release(dump, field.value, field.at)
        if (field := fields.get("kernel")) and (match := re.match(r"Darwin ([\d.]+)", field.value)):
            dump.add("os.kernel", match[1], field.at)
        if "model" in fields:
            near = [f for f in record if 0 <= f.at - fields["model"].at < 12]
            _add_hardware(dump, by_name(near))
        if gpus := [field for field in record if field.name == "gpu"][:8]:
            devices = [identified(Device(name=field.value[:80])) for field in gpus]
            part = Accelerators(status="partial", devices=Listing[Device](items=devices))
            add_accelerators(paste, dump, part, gpus[0].at, gpus[-1].at)
        paste.taken.update(claim.at for claim in dump.claims.values())
        dump.last = max((claim.at for claim in dump.claims.values()), default=dump.last)
        yield dump


def _add_release(dump: ParsedDump, words: str, at: int) -> None:
    """`macOS 10.15.2 (19C57)`."""
    name, _, build = words.partition(" (")
    named = parse_system_name(name)
    if named.system == "Darwin":
        add_system(dump, named, at)
        dump.add("os.build", build.partition(")")[0], at)


def _add_hardware(dump: ParsedDump, fields: dict[str, Field]) -> None:
    model = fields["model"]
    dump.add("cpu.board", model.value.partition(" ")[0], model.at)
    dump.add("os.system", "Darwin", model.at)
    if field := fields.get("chip"):
        for key, value in (("name", field.value), ("soc", field.value), ("vendor", "Apple")):
            dump.add(f"cpu.{key}", value, field.at)
        dump.add("cpu.arch", "aarch64", field.at)
    elif (field := fields.get("processor")) and "Intel" in field.value:
        dump.add("cpu.name", field.value[field.value.index("Intel") :], field.at, Weight.ROUGH)
        dump.add("cpu.vendor", "Intel", field.at)
    if field := fields.get("cores"):
        counts = re.search(r"\((\d{1,3}) performance and (\d{1,3}) efficiency", field.value, re.I)
        kinds = zip(("P-core", "E-core"), map(int, counts.groups() if counts else ()), strict=False)
        if cores := [CoreType(name=name, count=count, threads=count) for name, count in kinds]:
            dump.add("cpu.cores", Listing[CoreType](complete=True, items=cores), field.at)
    if (field := fields.get("memory")) and (size := re.match(r"(\d{1,4}) GB", field.value)):
        dump.add("os.memory", int(size[1]) << 30, field.at)


def crash_reports(paste: Paste) -> Iterator[ParsedDump]:
    if paste.has("Exception Type:", "Code Type:", " Crashed:"):
        yield from _text_reports(paste)
    if paste.has('"cpuType"', '"faultingThread"'):
        yield from _json_reports(paste)


def _text_reports(paste: Paste) -> Iterator[ParsedDump]:
    groups = [
        record
        for record in records(_CRASH.read(paste), 12, once=("code", "exception"))
        if "code" in (fields := by_name(record))
        or re.search("EXC_|SIG", fields["exception"].value if "exception" in fields else "")
    ][:_MOST_REPORTS]
    starts = [record[0].at for record in groups]
    for record, end in zip(groups, [*starts[1:], len(paste.lines)], strict=False):
        fields = by_name(record)
        dump = ParsedDump("Apple crash report", record[0].at, record[-1].at)
        frames = _text_frames(paste, record[-1].at, end)
        values = {name: field.value for name, field in fields.items()}
        places = {name: field.at for name, field in fields.items()}
        if "reason" in places:
            below = paste.lines[places["reason"] + 1 : places["reason"] + 4]
            more = [line.text for line in below if re.match("Library|Symbol|Re[fa]", line.text)]
            values["reason"] = "\n".join([values["reason"], *more])
        _add_report(paste, dump, values, places, frames)
        paste.taken.update(range(dump.first, dump.last + 1))
        yield dump


def _text_frames(paste: Paste, start: int, end: int) -> list[tuple[NativeFrame, int]]:
    heads = (at for at in range(start, end) if _CRASHED.match(paste.lines[at].text))
    frames: list[tuple[NativeFrame, int]] = []
    head = next(heads, end)
    for at in range(head, min(end, head + 1 + MOST_FRAMES)):
        found = list(filter(None, map(apple_frame, _FRAME_START.split(paste.lines[at].text))))
        if at > head and not found:
            break
        frames += ((frame, at) for frame in found)
    images = {}
    for line in paste.lines[head:end]:
        if line.text.startswith("0x") and (match := _IMAGE.match(line.text)):
            identity = match[1].replace("-", "").lower()
            images[match[2].rpartition("/")[2]] = {"library": match[2], "build_id": identity}
    return [(f.model_copy(update=images.get(f.library or "", {})), at) for f, at in frames]


def _json_reports(paste: Paste) -> Iterator[ParsedDump]:
    starts = [at for at, line in paste.free() if re.match(r'\{(?:$| ?"uptime")', line.text)]
    marks = [at for at, line in paste.free() if '"cpuType"' in line.text][:_MOST_REPORTS]
    for mark in marks:
        first = max((at for at in starts if at <= mark), default=mark)
        text = joined(paste.lines[first : first + 20000])
        keys = {"model": "modelCode", "code": "cpuType", "system": "train", "path": "procPath"}
        keys |= {"exception": "signal", "codes": "subtype", "build": "build", "on": "translated"}
        # A report that is cut off is no JSON, but its first fields can still be read.
        found = {
            name: match
            for name, key in keys.items()
            if (match := re.search(rf'"{key}" ?: ?("[^"\n]{{1,500}}"|true)', text))
        }
        values = {name: match[1].strip('"').replace("\\/", "/") for name, match in found.items()}
        values["system"] = f"{values.get('system', '')} ({values.get('build', '')})"
        values["code"] = values.get("code", "") + (" (Translated)" if "on" in values else "")

        def place(words: str, first: int = first) -> int:
            near = range(first, min(first + 200, len(paste.lines)))
            return next((at for at in near if words in paste.lines[at].text), first)

        places = {name: place(match[0]) for name, match in found.items()}
        dump = ParsedDump("Apple crash report", first, max(places.values(), default=first))
        frames = [(frame, place('"threads"')) for frame in _json_frames(text)]
        _add_report(paste, dump, values, places, frames)
        yield dump


def _json_frames(text: str) -> list[NativeFrame]:
    try:
        report: Any = json.JSONDecoder().raw_decode(text.lstrip())[0]
        frames = []
        for frame in report["threads"][report["faultingThread"]]["frames"][:MOST_FRAMES]:
            image = report["usedImages"][frame["imageIndex"]]
            path = image.get("path") or image.get("name")
            found = native_frame(path, frame.get("symbol"), hex(frame["imageOffset"] % 2**64))
            identity = str(image["uuid"]).replace("-", "")[:32] if path else None
            frames.append(found.model_copy(update={"build_id": identity}))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []
    return frames


def _add_report(
    paste: Paste,
    dump: ParsedDump,
    values: dict[str, str],
    places: dict[str, int],
    frames: list[tuple[NativeFrame, int]],
) -> None:
    def at(name: str) -> int:
        return places.get(name, dump.first)

    dump.add("os.system", "Darwin", at("system"))
    _add_release(dump, values.get("system", ""), at("system"))
    dump.add("cpu.board", values.get("model", "").partition(" ")[0], at("model"))
    code = values.get("code", "")
    dump.add_process_arch(_CODE_TYPES.get(code.partition(" ")[0]), at("code"), on_mac=True)
    if "(Translated)" in code:
        dump.add("cpu.arch", "aarch64", at("code"))
        dump.add("cpu.emulation", "Rosetta", at("code"))
    elif code == "X86-64 (Native)":
        dump.add("cpu.arch", "x86_64", at("code"))
    signal = re.search(r"SIG[A-Z]+", values.get("exception", ""))
    fault = re.match(r"([A-Z_]+) at (0x[0-9a-f]+)", values.get("codes", ""))
    if signal or frames:
        crash = Crash(
            signal=signal and signal[0],
            code=fault and fault[1],
            address=fault and fault[2],
            program=values.get("path"),
        )
        add_crash(paste, dump, crash, at("exception"), frames, values.get("reason"))
