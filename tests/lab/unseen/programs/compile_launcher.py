import subprocess
import sysconfig
from pathlib import Path

Path("launcher.c").write_text("#include <Python.h>\nint abi(void) { return PY_MINOR_VERSION; }\n")
include = sysconfig.get_paths()["include"]
command = ["gcc", "launcher.c", "-shared", "-fPIC", f"-I{include}", "-o", "launcher.so"]
subprocess.check_call(command)
