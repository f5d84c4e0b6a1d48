"""How the probe asks a Vulkan loader for an instance. The lab does it with the real loader."""

from ctypes import c_char_p, c_void_p

import pytest

from envprobe.probes.drivers.vulkan import ApplicationInfo, create_instance

PORTABLE = (1, [b"VK_KHR_portability_enumeration"])


class Loader:
    def __init__(self, knows_portability):
        self.knows_portability, self.accepted = knows_portability, None

    def call(self, name, pointer, *others):
        request = pointer._obj
        names = list((c_char_p * request.extension_count).from_address(request.extensions or 0))
        if names and not self.knows_portability:
            return -7
        self.accepted = (request.flags, names)
        return 0


@pytest.mark.parametrize(("is_recent", "request_made"), [(True, PORTABLE), (False, (0, []))])
def test_portability_drivers_are_asked_for_if_the_loader_knows_them(is_recent, request_made):
    loader = Loader(is_recent)
    assert create_instance(loader, ApplicationInfo(), c_void_p()) == 0
    assert loader.accepted == request_made
