"""The OpenGL ES renderers that EGL offers with no window. Constants are from `EGL/eglext.h`."""

from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_uint, c_void_p
from typing import Any, Dict, Iterator, List, Optional

from envprobe.probes.channel import emit, stage
from envprobe.probes.drivers.loading import MOST_DEVICES, Library, ask, load, text

GLES_NAMES = ("libGLESv2.so.2", "libGLESv2.so")

NONE = 0x3038
EXTENSIONS = 0x3055
PLATFORM_DEVICE = 0x313F
PLATFORM_SURFACELESS = 0x31DD
OPENGL_ES_API = 0x30A0
# An off-screen surface (SURFACE_TYPE, PBUFFER_BIT) for ES 2 (RENDERABLE_TYPE, OPENGL_ES2_BIT).
CONFIG = (0x3033, 1, 0x3040, 4, NONE)
ONE_PIXEL = (0x3057, 1, 0x3056, 1, NONE)
CLIENT_VERSION_2 = (0x3098, 2, NONE)
GL_STRINGS = {"vendor": 0x1F00, "renderer": 0x1F01, "version": 0x1F02}


def main(arguments: Any) -> None:
    ask("gles", {}, list_devices)


def list_devices(egl: Library) -> None:
    seen: List[Dict[str, Optional[str]]] = []
    for display in displays(egl):
        renderer = describe(egl, c_void_p(display)) if display else None
        if renderer and renderer not in seen:
            seen.append(renderer)
            emit(device=renderer)


def displays(egl: Library) -> Iterator[Optional[int]]:
    extensions = egl.call("eglQueryString", None, EXTENSIONS, returns=c_char_p) or b""
    display_of = extension(egl, b"eglGetPlatformDisplayEXT", c_void_p, c_uint, c_void_p, c_void_p)
    query = extension(egl, b"eglQueryDevicesEXT", c_uint, c_int, c_void_p, c_void_p)
    count = c_int()
    if display_of and query and b"EGL_EXT_platform_device" in extensions:
        devices = (c_void_p * MOST_DEVICES)()
        stage("eglQueryDevicesEXT")
        query(MOST_DEVICES, devices, byref(count))
        for device in devices[: count.value]:
            yield display_of(PLATFORM_DEVICE, device, None)
    if display_of and b"EGL_MESA_platform_surfaceless" in extensions:
        yield display_of(PLATFORM_SURFACELESS, None, None)
    elif not count.value:
        yield egl.call("eglGetDisplay", None, returns=c_void_p)


def describe(egl: Library, display: c_void_p) -> Optional[Dict[str, Optional[str]]]:
    config = c_void_p()
    count = c_int()
    if not (
        egl.call("eglInitialize", display, None, None)
        and egl.call("eglBindAPI", OPENGL_ES_API)
        and egl.call("eglChooseConfig", display, ints(CONFIG), byref(config), 1, byref(count))
        and count.value
    ):
        return None
    surface = c_void_p(
        egl.call("eglCreatePbufferSurface", display, config, ints(ONE_PIXEL), returns=c_void_p)
    )
    version = ints(CLIENT_VERSION_2)
    context = egl.call("eglCreateContext", display, config, None, version, returns=c_void_p)
    if not context or not egl.call("eglMakeCurrent", display, surface, surface, c_void_p(context)):
        return None
    get_string = extension(egl, b"glGetString", c_char_p, c_uint)
    if get_string is None:
        # Before EGL 1.5, core functions come only from their own library.
        gles = load(GLES_NAMES, announce=False)
        if gles is None:
            return None
        get_string = CFUNCTYPE(c_char_p, c_uint)(("glGetString", gles))
    stage("glGetString")
    strings = {key: text(get_string(code)) for key, code in GL_STRINGS.items()}
    egl.call("eglMakeCurrent", display, None, None, None)
    return strings if strings["renderer"] else None


def extension(egl: Library, name: bytes, *signature: Any) -> Any:
    address = egl.call("eglGetProcAddress", name, returns=c_void_p)
    return CFUNCTYPE(*signature)(address) if address else None


def ints(values: Any) -> Any:
    return (c_int * len(values))(*values)
