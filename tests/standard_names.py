"""Write diagnosis/views/standard_names.toml from real Pythons: `python -m tests.standard_names`."""

import json
import subprocess
import textwrap
from itertools import pairwise
from pathlib import Path

from tests.lab.rigs.pythons import base_python

TABLE = Path(__file__).parents[1] / "envprobe/diagnosis/views/standard_names.toml"
VERSIONS = [f"3.{minor}" for minor in range(6, 15)]
# What is in these depends little on the system or on how Python was built.
MODULES = """argparse ast asyncio base64 bisect builtins calendar collections collections.abc
concurrent.futures configparser contextlib contextvars copy csv dataclasses datetime enum fnmatch
fractions functools glob graphlib gzip hashlib heapq importlib importlib.abc importlib.metadata
importlib.resources importlib.util inspect itertools json locale logging math multiprocessing
multiprocessing.shared_memory operator os.path pathlib pickle pkgutil platform pprint queue random
re shlex shutil statistics string subprocess sys sysconfig tarfile tempfile textwrap threading time
tomllib traceback types typing unittest urllib.parse uuid warnings zipfile zoneinfo"""
LIST_NAMES = """
import importlib, inspect, json, sys, warnings
warnings.simplefilter("ignore")

def keywords(function, label):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    if not inspect.isfunction(function) or any(p.kind == p.VAR_KEYWORD for p in parameters):
        return []
    return [label + "()"] + ["%s(%s)" % (label, p.name) for p in parameters if p.name[0] != "_"]

found = {}
for name in sys.argv[1:]:
    try:
        module = importlib.import_module(name)
    except ImportError:
        continue
    public = getattr(module, "__all__", None) or dir(module)
    names = [n for n in {*dir(module), *public} if n[0] != "_" and hasattr(module, n)]
    own = [n for n in names if n in public and not inspect.ismodule(getattr(module, n))]
    members = []
    for each in own:
        value = getattr(module, each)
        members += keywords(value, each)
        if inspect.isclass(value) and not issubclass(value, BaseException):
            members += keywords(value.__init__, each)
            for member in (m for m in dir(value) if m[0] != "_"):
                members.append(each + "." + member)
                members += keywords(getattr(value, member, None), each + "." + member)
    found[name] = {"all": names + members, "public": own + members}
print(json.dumps(found))
"""


def names_in(version):
    command = [base_python(version), "-I", "-c", LIST_NAMES, *MODULES.split()]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def only_in(ours, theirs):
    """By module. A member or a keyword counts only if the other side has its owner."""
    for module, names in ours.items():
        if module not in theirs:
            yield module, ["*"]
            continue
        known = set(theirs[module]["all"])
        new = [name for name in names["public"] if name not in known and not name.endswith("()")]
        if kept := sorted(name for name in new if owner_of(name) in {None, *known}):
            yield module, kept


def owner_of(name):
    return name.partition("(")[0] + "()" if "(" in name else name.rpartition(".")[0] or None


def main():
    lines = [
        "# The names in common standard modules that each Python added or removed. `*` is the",
        "# module itself, and `f(x)` is a keyword. Written by `python -m tests.standard_names`.",
    ]
    for (_, older), (version, newer) in pairwise((each, names_in(each)) for each in VERSIONS):
        for table, sides in (("added", (newer, older)), ("removed", (older, newer))):
            lines += ["", f'[{table}."{version}"]']
            for module, names in only_in(*sides):
                text = "\n".join(textwrap.wrap(" ".join(names), 96 - len(module)))
                quote = '"""' if "\n" in text else '"'
                lines.append(f'"{module}" = {quote}{text}{quote}')
    TABLE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
