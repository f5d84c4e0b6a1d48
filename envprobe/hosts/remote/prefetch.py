"""The paths that collectors read on nearly every machine, which the first request fetches.

The lists save round trips, and keep these facts if the connection drops. Any other path is fetched
when it is needed.
"""

_CPU = "/sys/devices/system/cpu"

FILES = (
    *("/etc/os-release", "/usr/lib/os-release", "/etc/hostname", "/etc/passwd"),
    *("/etc/ld.so.cache", "/etc/ld.so.preload", "/etc/nv_tegra_release", "/opt/rocm/.info/version"),
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/sysinfo", "/proc/driver/nvidia/version"),
    *(f"/proc/self/{name}" for name in ("cgroup", "limits", "mountinfo", "status")),
    *(f"/proc/sys/kernel/{n}" for n in ("arch", "hostname", "osrelease", "ostype", "version")),
    *(f"{_CPU}/{name}" for name in ("online", "possible", "present")),
    *(f"{_CPU}/cpu0/cpufreq/scaling_{n}" for n in ("governor", "driver", "max_freq", "min_freq")),
    f"{_CPU}/cpu0/cpufreq/cpuinfo_max_freq",
    *("/sys/devices/cpu_core/cpus", "/sys/devices/cpu_atom/cpus", "/sys/hypervisor/type"),
    *("/sys/class/dmi/id/sys_vendor", "/sys/class/dmi/id/product_name"),
    *("/sys/firmware/devicetree/base/model", "/sys/firmware/devicetree/base/compatible"),
    *("/run/systemd/container", "/run/.containerenv", "/.dockerenv"),
    *("/.singularity.d/runscript", "/.flatpak-info"),
    *("/var/lib/dpkg/status", "/lib/apk/db/installed", "/usr/lib/apk/db/installed"),
)

FOLDERS = (
    *("/sys/bus", "/sys/bus/pci/devices", "/sys/bus/platform/devices", "/sys/bus/usb/devices"),
    *("/sys/class/kfd/kfd/topology/nodes", "/etc/OpenCL/vendors", "/var/lib/dpkg/info"),
    *(f"{root}/vulkan/icd.d" for root in ("/etc", "/etc/xdg", "/usr/local/share", "/usr/share")),
)
