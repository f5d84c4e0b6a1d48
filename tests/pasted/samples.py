"""Small outputs of each tool, all of one imaginary machine unless their names say otherwise."""

FLAGS = (
    "fpu vme de pse tsc msr cx8 cmov mmx fxsr sse sse2 ht syscall nx rdtscp lm constant_tsc pni "
    "pclmulqdq ssse3 fma cx16 sse4_1 sse4_2 movbe popcnt aes xsave avx f16c rdrand lahf_lm abm "
    "bmi1 avx2 smep bmi2 erms avx512f avx512dq rdseed adx avx512cd avx512bw avx512vl avx512_vnni"
)

LSCPU = f"""\
Architecture:            x86_64
  CPU op-mode(s):        32-bit, 64-bit
  Byte Order:            Little Endian
CPU(s):                  8
  On-line CPU(s) list:   0-7
Vendor ID:               GenuineIntel
  Model name:            Intel(R) Xeon(R) Gold 6230 CPU @ 2.10GHz
    CPU family:          6
    Model:               85
    Thread(s) per core:  2
    Core(s) per socket:  4
    Socket(s):           1
    Stepping:            7
    BogoMIPS:            4200.00
    Flags:               {FLAGS}
Caches (sum of all):
  L1d:                   128 KiB (4 instances)
"""

ARM_CPUINFO = "".join(
    f"""\
processor\t: {number}
BogoMIPS\t: 48.00
Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm asimddp
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x2
CPU part\t: {part}
CPU revision\t: 0

"""
    for number, part in enumerate(["0xd05", "0xd05", "0xd0b", "0xd0b"])
)

COLLECT_ENV = f"""\
PyTorch version: 2.3.1+cu121
Is debug build: False
CUDA used to build PyTorch: 12.1
ROCM used to build PyTorch: N/A

OS: Ubuntu 22.04.4 LTS (x86_64)
GCC version: (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.0
Clang version: Could not collect
Libc version: glibc-2.35

Python version: 3.10.12 (main, Nov 20 2023, 15:14:05) [GCC 11.4.0] (64-bit runtime)
Python platform: Linux-5.15.0-105-generic-x86_64-with-glibc2.35
Is CUDA available: True
CUDA runtime version: 12.2.140
GPU models and configuration:
GPU 0: NVIDIA L4
GPU 1: NVIDIA L4

Nvidia driver version: 535.161.08
cuDNN version: Could not collect
Is XNNPACK available: True

CPU:
{LSCPU}
Versions of relevant libraries:
[pip3] numpy==1.26.4
[pip3] torch==2.3.1+cu121
[conda] Could not collect
"""

PACKAGES = {
    "filelock": "3.14.0",
    "Jinja2": "3.1.4",
    "MarkupSafe": "2.1.5",
    "mpmath": "1.3.0",
    "networkx": "3.3",
    "numpy": "1.26.4",
    "pillow": "10.3.0",
    "sympy": "1.12.1",
    "torch": "2.3.1+cu121",
    "typing_extensions": "4.12.2",
    "zipp": "3.19.2",
}
PIP_FREEZE = "".join(f"{name}=={version}\n" for name, version in PACKAGES.items())
PIP_LIST = f"{'Package':<20}Version\n{'-' * 19} {'-' * 11}\n" + "".join(
    f"{name:<20}{version}\n" for name, version in PACKAGES.items()
)

CONDA_LIST = """\
# packages in environment at /opt/conda/envs/work:
#
# Name                    Version                   Build  Channel
blas                      1.0                         mkl
ld_impl_linux-64          2.40                 hf3520f5_7    conda-forge
numpy                     1.26.4          py310hb13e2d6_0    conda-forge
python                    3.10.12         hd12c33a_0_cpython    conda-forge
torch                     2.3.1+cu121              pypi_0    pypi
zlib                      1.3.1                h4ab18f5_1    conda-forge
"""

CONDA_EXPORT = """\
name: work
channels:
  - conda-forge
dependencies:
  - ld_impl_linux-64=2.40=hf3520f5_7
  - numpy=1.26.4=py310hb13e2d6_0
  - python=3.10.12=hd12c33a_0_cpython
  - zlib=1.3.1=h4ab18f5_1
  - pip:
      - torch==2.3.1+cu121
prefix: /opt/conda/envs/work
"""

NVIDIA_SMI = """\
+-----------------------------------------------------------------------------+
| NVIDIA-SMI 535.161.08    Driver Version: 535.161.08    CUDA Version: 12.2   |
|-------------------------------+----------------------+----------------------+
| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |
|===============================+======================+======================|
|   0  NVIDIA L4           Off  | 00000000:00:03.0 Off |                    0 |
| N/A   40C    P8    12W /  72W |      4MiB / 23034MiB |      0%      Default |
|                               |                      |                  N/A |
+-------------------------------+----------------------+----------------------+
"""

OS_RELEASE = """\
PRETTY_NAME="Ubuntu 22.04.4 LTS"
NAME="Ubuntu"
VERSION_ID="22.04"
ID=ubuntu
ID_LIKE=debian
"""

LDD = """\
$ ldd ./classify
\tlinux-vdso.so.1 (0x00007ffc5e1f2000)
\tlibtbb.so.12 => not found
\tlibz.so.1 => /lib/x86_64-linux-gnu/libz.so.1 (0x00007f3a1c400000)
\tlibc.so.6 => /lib/x86_64-linux-gnu/libc.so.6 (0x00007f3a1c000000)
\t/lib64/ld-linux-x86-64.so.2 (0x00007f3a1c600000)
"""

SITE = "/opt/venv/lib/python3.10/site-packages"

TRACEBACK = f"""\
Traceback (most recent call last):
  File "/srv/app/serve.py", line 3, in <module>
    import cv2
  File "{SITE}/cv2/__init__.py", line 181, in <module>
    bootstrap()
ImportError: libGL.so.1: cannot open shared object file: No such file or directory
"""

GDB = f"""\
Thread 1 "python" received signal SIGSEGV, Segmentation fault.
0x00007fffe01a2b3c in gemm_kernel () from {SITE}/torch/lib/libtorch_cpu.so
(gdb) bt
#0  0x00007fffe01a2b3c in gemm_kernel () from {SITE}/torch/lib/libtorch_cpu.so
#1  0x00007fffe01a1000 in at::native::addmm(at::Tensor const&) ()
   from {SITE}/torch/lib/libtorch_cpu.so
#2  0x0000555555601234 in cfunction_call (func=0x7ffff0a0, args=<optimized out>,
    kwargs=0x0) at Objects/methodobject.c:543
#3  0x00007ffff7c29d90 in ?? () from /lib/x86_64-linux-gnu/libc.so.6
"""

MAC_LLDB = """\
* thread #1, queue = 'com.apple.main-thread', stop reason = EXC_BAD_ACCESS (code=1, address=0x0)
  * frame #0: 0x0000000104a01f40 libonnxruntime.1.17.1.dylib`onnxruntime::Conv::Compute() + 64
    frame #1: 0x0000000100003f80 classify`main(argc=1, argv=0x000000016fdff) at main.cc:9:3
"""

PHONE_GETPROP = """\
[persist.sys.boot.reason.history]: [reboot,1700000000
shutdown,1690000000]
[ro.board.platform]: [kalama]
[ro.build.id]: [UP1A.231005.007]
[ro.build.version.release]: [14]
[ro.build.version.sdk]: [34]
[ro.product.cpu.abi]: [arm64-v8a]
[ro.product.manufacturer]: [samsung]
[ro.product.model]: [SM-S911B]
[ro.serialno]: [R5CT00SECRET]
[ro.soc.model]: [SM8550]
"""

PHONE_TOMBSTONE = """\
*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
Build fingerprint: 'samsung/dm1qxxx/dm1q:14/UP1A.231005.007/S911BXXU3:user/release-keys'
ABI: 'arm64'
pid: 801, tid: 855, name: inference  >>> org.example.app <<<
signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x10
backtrace:
      #00 pc 00000000001a2b3c  /vendor/lib64/libCB.so (cb_enqueue+24) (BuildId: 0123456789abcdef)
      #01 pc 0000000000045678  /data/app/org.example.app/base.apk!libtensorflowlite_jni.so
"""

WINDOWS_SYSTEMINFO = """\
Host Name:                 LAB-PC-7
OS Name:                   Microsoft Windows 11 Pro
OS Version:                10.0.22631 N/A Build 22631
OS Manufacturer:           Microsoft Corporation
System Type:               x64-based PC
Processor(s):              1 Processor(s) Installed.
                           [01]: AMD64 Family 25 Model 33 Stepping 0 AuthenticAMD ~3701 Mhz
BIOS Version:              1.2
Total Physical Memory:     32,768 MB
"""

MAC_SYSCTL = """\
hw.memsize: 17179869184
hw.optional.arm64: 1
hw.optional.arm.FEAT_DotProd: 1
machdep.cpu.brand_string: Apple M2
kern.osproductversion: 14.4.1
"""

MAC_CRASH = """\
Process:               Python [4021]
Path:                  /opt/homebrew/bin/python3
Code Type:             X86-64 (Translated)
OS Version:            macOS 14.4.1 (23E224)
Crashed Thread:        1
Exception Type:        EXC_BAD_INSTRUCTION (SIGILL)

Thread 0:
0   libsystem_kernel.dylib        0x7ff8000a1b2c mach_msg2_trap + 10

Thread 1 Crashed:
0   libtensorflow_framework.2.dylib  0x11a2b3c4d nsync::nsync_mu_init() + 4
1   dyld                          0x2000a1b2c start + 1942
"""

FORM = """\
### Platform

Linux

### OS Version

Ubuntu 22.04

### ONNX Runtime Version or Commit ID

1.18.0

### Architecture

X64

### Execution Provider

CUDA
"""

ALL = {name: text for name, text in globals().items() if name.isupper() and "\n" in str(text)}
