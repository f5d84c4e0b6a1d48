"""The output of GPU tools, and the lines in which programs log the GPU that they found."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from envprobe.parsers.gpu.api_devices import gles_device
from envprobe.parsers.gpu.clinfo import parse_clinfo
from envprobe.parsers.gpu.kernel import parse_nvidia_version, parse_tegra_release
from envprobe.parsers.gpu.logs import parse_ggml_opencl, parse_surfaceflinger
from envprobe.parsers.gpu.merge import from_driver
from envprobe.parsers.gpu.nvidia_smi import parse_nvidia_smi
from envprobe.parsers.gpu.rocm import parse_rocm_smi, parse_rocminfo
from envprobe.parsers.gpu.vulkaninfo import parse_vulkaninfo
from envprobe.pasted.claims import ParsedDump, Weight
from envprobe.pasted.labels import Field, by_name, records
from envprobe.pasted.lines import TAGS, Paste, joined
from envprobe.report.base import Listing
from envprobe.report.sections.accelerators import Accelerators, ApiDevice, Driver

_MOST_RUNS = 16


class _Tool(NamedTuple):
    name: str
    parse: Callable[[str], Accelerators | None]
    opening: str
    """A pattern for the start of its output, which occurs once in each run."""
    excerpt: str = ""
    """A pattern that identifies its output when the start is missing."""
    reach: int = 1


_TOOLS = (
    _Tool(
        "nvidia-smi",
        parse_nvidia_smi,
        r"NVIDIA-SMI (?:version|\d|has failed)|NVSMI LOG|<nvidia_smi_log>|to initialize NVML: "
        r"|^GPU 0: .{1,80} \(UUID",
        r"<gpu |^GPU [0-9A-F]{4,8}:|(?:^|, ?)name(?:,|$)|^\| +\d+ .{1,80}\| *[0-9A-F]{4,8}:",
        4000,
    ),
    _Tool("clinfo", parse_clinfo, r"Number of platforms:?\s+\d", r"Number of devices:?\s+\d", 3000),
    _Tool("vulkaninfo", parse_vulkaninfo, r"Vulkan Instance Version", r"^apiVersion\s+=", 20000),
    _Tool("rocminfo", parse_rocminfo, r"^HSA System Attributes", r"^HSA Agents|^Agent \d+$", 3000),
    _Tool("rocm-smi", parse_rocm_smi, r"ROCm System Management Interface", r'"card\d+"\s?:', 1500),
    _Tool("SurfaceFlinger", parse_surfaceflinger, r"\bGLES(?: \(\w+\))?: "),
    _Tool("llama.cpp's log", parse_ggml_opencl, r"ggml_opencl: selected pl", "ggml_opencl: ", 30),
    _Tool("NVIDIA's kernel module", parse_nvidia_version, r"NVRM version: NVIDIA"),
    _Tool("nv_tegra_release", parse_tegra_release, r"R\d+ \(release\), REVISION"),
)

_GL_FIELDS = {
    "renderer": r"GL_RENDERER|(?:Open)?GL(?: ES)? renderer(?: string)?|GPU(?: device| name)?",
    "version": r"GL_VERSION|(?:Open)?GL(?: ?ES)?(?: profile)? version(?: string)?",
}
_GL = {
    name: re.compile(rf"{TAGS}(?:{label}) ?[:=] *(.*)", re.I) for name, label in _GL_FIELDS.items()
}
_MOBILE = re.compile(
    r"(?:(?:ARM|Qualcomm) )?((?:Mali|Immortalis|Adreno|PowerVR|Samsung Xcl).{1,60})"
)
_MEDIAPIPE = re.compile(r"GL version: [\d.]+ \((OpenGL ES .{1,300})\), renderer: (.{1,80})")


def gpu_tools(paste: Paste) -> Iterator[ParsedDump]:
    for tool in _TOOLS:
        starts = _starts(paste, tool)
        for start, following in zip(starts, [*starts[1:], len(paste.lines)], strict=False):
            # A JSON document opens on the line before its first key.
            first = start - (start > 0 and paste.lines[start - 1].text == "{")
            end = min(following, start + tool.reach)
            part = tool.parse(joined(paste.lines[first:end]))
            if part is not None:
                dump = ParsedDump(tool.name, start, start)
                add_accelerators(paste, dump, part, start, end - 1)
                dump.last = max(claim.at for claim in dump.claims.values())
                yield dump


def _starts(paste: Paste, tool: _Tool) -> list[int]:
    opening, excerpt = re.compile(tool.opening), re.compile(tool.excerpt or tool.opening)
    starts = [at for at, line in paste.free() if opening.search(line.text)]
    if not starts:
        starts = [at for at, line in paste.free() if excerpt.search(line.text)][:1]
    return starts[:_MOST_RUNS]


def add_accelerators(
    paste: Paste, dump: ParsedDump, part: Accelerators, first: int, last: int
) -> None:
    """Store the whole section. The claims only serve to find conflicts and to cite lines."""
    dump.accelerators = part

    def place(*words: str | None) -> int:
        for word in filter(None, words):
            for at in range(first, last + 1):
                if word in paste.lines[at].text:
                    return at
        return first

    offered = [device for driver in part.drivers for device in driver.devices.items]
    gpus = [device for device in part.devices.items if device.kind == "gpu"]
    named = place(*(device.name for device in (*gpus, *offered)[:4]))
    dump.add("accelerators", True, named, Weight.HINT)
    for driver in part.drivers:
        key = f"accelerators.{driver.api}"
        dump.add(key, True, named, Weight.HINT)
        if driver.api == "nvml":
            dump.add(f"{key}.outcome", driver.error or "works", first)
    for vendor in sorted({device.vendor for device in gpus if device.vendor}):
        own = [device for device in gpus if device.vendor == vendor]
        if all(device.model for device in own):
            models = ", ".join(sorted({device.model or "" for device in own}))
            dump.add(f"accelerators.models.{vendor}", models, named, Weight.ROUGH)
        for device in own[:4]:
            at = place(device.driver_version)
            dump.add(f"accelerators.releases.{device.driver}", device.driver_version, at)
            for field in ("driver", "driver_version", "driver_branch") if device.driver else ():
                dump.add(f"accelerators.gpu.{field}", True, at, Weight.HINT)
    for name, value in part.nvidia or ():
        if isinstance(value, str):
            weight = Weight.EXACT if name in ("kernel_version", "l4t") else Weight.HINT
            dump.add(f"accelerators.nvidia.{name}", value, place(value), weight)


def logged_gpu(paste: Paste) -> Iterator[ParsedDump]:
    for record in records(_logged_fields(paste), 6):
        fields = by_name(record)
        renderer, version = fields.get("renderer"), fields.get("version")
        if not (renderer and (mobile := _MOBILE.fullmatch(renderer.value))):
            continue
        device = gles_device(renderer=mobile[1], version=version and version.value)
        dump = ParsedDump("log", record[0].at, record[-1].at, minor=True)
        driver = Driver(api="gles", outcome="ok", devices=Listing[ApiDevice](items=[device]))
        add_accelerators(paste, dump, from_driver(driver), dump.first, dump.last)
        yield dump


def _logged_fields(paste: Paste) -> Iterator[Field]:
    if not paste.has("Mali", "Immortalis", "Adreno", "PowerVR", "Xclipse"):
        return
    for at, line in paste.free():
        text = line.text[:600]
        if "renderer: " in text and (match := _MEDIAPIPE.search(text)):
            yield Field("version", match[1], at)
            yield Field("renderer", match[2], at)
        else:
            for name, pattern in _GL.items():
                if match := pattern.match(text):
                    yield Field(name, match[1], at)
