"""os-release, and single lines that name a system, a Python or a runtime."""

import re
from collections.abc import Iterator

from envprobe.parsers.cpu.chips import kernel_arch
from envprobe.parsers.system.os_release import parse_os_release
from envprobe.parsers.system.system_names import ARCH, SystemName
from envprobe.pasted.claims import ParsedDump, Weight
from envprobe.pasted.labels import Field, records
from envprobe.pasted.lines import TAGS, Paste
from envprobe.pasted.package_names import RUNTIME_WORDS, VERSION, add_runtime, runtime_named

_RELEASE = re.compile(r"""(?<!\S)([A-Z][A-Z_]{1,30})=("[^"]{0,200}"|'[^']{0,200}'|\S*)""")
_RELEASE_KEYS = ("NAME", "PRETTY_NAME", "ID", "ID_LIKE", "VERSION", "VERSION_ID")
_UNAME = re.compile(r"(Linux|Darwin) (\S{1,64}) (\d+\.\d+\.\S{1,80}) (?:#\d|Darwin Kernel)")
_BANNER = re.compile(
    r"`?Python (\d\.\d{1,2}\.\d{1,2}\w{0,4})\+?( \((?:main|default|tags)| \| ?\w|$)"
)
_LOGGED = re.compile(rf"{TAGS}({RUNTIME_WORDS}) [Vv]ersion:? v?({VERSION})(?![\w+])", re.I)
_OPENVINO_BUILD = re.compile(r"Build \.{3,60} (20\d\d\.\d\.\d)(-\d+-\S{1,80})")
_VLLM = re.compile(
    rf"(?:Initializing an? (?:V\d )?LLM engine \(v|vLLM API server version )({VERSION})"
)


def add_system(dump: ParsedDump, named: SystemName, at: int, weight: Weight = Weight.ROUGH) -> None:
    dump.add("os.system", named.system, at)
    dump.add("os.id", named.id if named.system == "Linux" else None, at)
    dump.add("os.version", named.version, at, weight)
    dump.add("os.name", named.name, at, Weight.HINT)
    dump.add_process_arch(named.arch, at, named.system == "Darwin")
    if named.kernel:
        add_kernel(dump, named.kernel, at)
    if named.libc_version:
        dump.add("os.libc", "glibc", at)
        dump.add("os.libc_version", named.libc_version, at)
    if named.id == "android":
        dump.add("os.libc", "bionic", at)


def add_kernel(dump: ParsedDump, release: str, at: int) -> None:
    dump.add("os.kernel", release, at)
    if "microsoft" in release.lower():
        dump.add("os.virtualization", "WSL1" if "Microsoft" in release else "WSL2", at)


def os_release(paste: Paste) -> Iterator[ParsedDump]:
    if not paste.has("NAME="):
        return
    fields = (
        Field(match[1] if match[1] in _RELEASE_KEYS else "", match[0], at)
        for at, line in paste.free()
        if _RELEASE.match(line.text)
        for match in _RELEASE.finditer(line.text)
    )
    for record in records(fields, 3):
        places = {field.name: field.at for field in record if field.name}
        if "PRETTY_NAME" not in places and not {"NAME", "ID"} <= set(places):
            continue
        found = parse_os_release("\n".join(field.value for field in record if field.name))
        dump = ParsedDump("os-release", min(places.values()), max(places.values()))
        named_at = places.get("PRETTY_NAME", places.get("NAME", 0))
        dump.add("os.system", "Linux", named_at)
        dump.add("os.name", found.name, named_at, Weight.ROUGH)
        dump.add("os.id", found.id, places.get("ID", named_at))
        dump.add("os.like", found.like, places.get("ID_LIKE", named_at), Weight.HINT)
        dump.add("os.version", found.version, places.get("VERSION_ID", named_at))
        yield dump


def single_lines(paste: Paste) -> Iterator[ParsedDump]:
    for at, line in paste.free():
        dump = _single_line(paste, at, line.text[:400], line.logged)
        if dump is not None:
            yield dump


def _single_line(paste: Paste, at: int, text: str, logged: bool) -> ParsedDump | None:
    if match := _UNAME.match(text):
        dump = ParsedDump("uname", at, at, minor=True)
        dump.add("os.system", match[1], at)
        add_kernel(dump, match[3], at)
        if arch := re.search(rf" ({ARCH})(?: |$)", text[match.end() :]):
            dump.add("cpu.arch", kernel_arch(arch[1]), at)
    elif (match := _BANNER.match(text)) and (match[2] or _is_asked(paste.before(at))):
        dump = ParsedDump("Python's banner", at, at, minor=True)
        dump.add("python.version", match[1], at)
    elif match := _OPENVINO_BUILD.match(text):
        dump = ParsedDump("log", at, at, minor=True)
        add_runtime(dump, "openvino", match[1], at)
    elif logged and (match := _LOGGED.match(text)):
        dump = ParsedDump("log", at, at, minor=True)
        add_runtime(dump, runtime_named(match[1]), match[2], at)
    elif logged and (match := _VLLM.match(text)):
        dump = ParsedDump("log", at, at, minor=True)
        dump.add("packages.vllm", match[1], at, Weight.ROUGH)
    else:
        return None
    return dump


def _is_asked(command: str) -> bool:
    return re.search(r"python[\d.]{0,5}(?:\.exe)? (?:--version|-V)$", command) is not None
