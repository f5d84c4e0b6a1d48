"""The environments and wrappers that the batches from the third on share."""

import os
import stat
from pathlib import Path

from ..rigs.cache import cached, tool
from ..rigs.debian import LIBRARIES
from ..rigs.pythons import base_python
from ..sides import wrapper
from .machines import after, job

# The laptop's requirements, and the server's.
LEARNING = (
    (
        *("numpy==1.26.4", "scipy==1.10.1", "scikit-learn==1.2.2", "pandas==1.5.3"),
        *("lightgbm==3.3.5", "joblib==1.4.2", "fastparquet==2024.5.0", "h5py==3.11.0"),
    ),
    (
        *("numpy==1.26.4", "scipy==1.13.1", "scikit-learn==1.5.2", "pandas==2.2.3"),
        *("lightgbm==4.5.0", "joblib==1.4.2", "h5py==3.12.1"),
    ),
)
ON_BOTH = (
    *("numpy==1.26.4", "safetensors==0.4.5", "pdf2image==1.17.0", "webrtcvad==2.0.10"),
    *("requests==2.32.3", "gitpython==3.1.43", "beautifulsoup4==4.12.3", "botocore==1.35.54"),
    *("python-magic==0.4.27", "jpype1==1.5.1"),
)
SERVICES = (
    (
        *ON_BOTH,
        *("openai==1.51.2", "httpx==0.27.2", "huggingface-hub==0.25.2", "tokenizers==0.20.3"),
        *("setuptools==75.1.0", "pillow==10.4.0", "lxml==5.3.0"),
    ),
    (
        *ON_BOTH,
        *("openai==1.57.4", "httpx==0.28.1", "huggingface-hub==0.26.5", "tokenizers==0.19.1"),
        *("setuptools==82.0.0", "pillow==11.0.0"),
    ),
)
VISION = (
    ("numpy==1.26.4", "opencv-python==4.10.0.84"),
    ("numpy==2.0.2", "opencv-python==4.10.0.84"),
)


def without_library(name):
    """A wrapper under which neither the system nor its loader's cache has this library."""
    system = Path("/", LIBRARIES)
    files = sorted(path.name for path in system.glob(f"{name}.*"))

    def build(layer):
        for file in files:
            # To overlayfs, character device 0:0 means "deleted".
            os.mknod(layer / file, stat.S_IFCHR, os.makedev(0, 0))

    layers = f"{cached('whiteouts', files, build)}:{system}"
    private = "/var/cache/ldconfig"
    relist = '"$1" -X -C "$2" 2>/dev/null && mount --bind "$2" /etc/ld.so.cache'
    return (
        *wrapper("mount", "overlay", f"lowerdir={layers}", system),
        *wrapper("mount", "tmpfs", "size=16m", private),
        *after(relist, tool("ldconfig", "to list a side's libraries"), f"{private}/ld.so.cache"),
    )


def beside(program, python=None):
    """A wrapper under which loopback is up, and this program runs for as long as the command."""
    plain = base_python("3.11")
    loopback = after('"$1" link set lo up', tool("ip", "to bring up a side's loopback"))
    return (*loopback, plain, job("run_beside")["model"], python or plain, job(program)["model"])
