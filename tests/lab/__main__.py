"""Build a case, collect its reports, and leave a way into each of its sides."""

import argparse
import shlex
import sys
from pathlib import Path

from .families import DECLARATIONS
from .product import collect, watch
from .rigs.cache import RigError


def write_entrance(side, path):
    """A script that runs its arguments on the side, or the workload if it has none."""
    lines = [
        "#!/bin/sh",
        f"[ $# -gt 0 ] || set -- {shlex.join(side.workload)}",
        f'exec {shlex.join(side.entrance)} "$@"',
    ]
    path.write_text("\n".join(lines) + "\n")
    path.chmod(0o755)
    return shlex.quote(str(path))


def export(declaration, folder, *, reports, watched):
    for role, built in declaration.sides().items():
        side = built.at(folder / role)
        entrance = write_entrance(side, folder / f"{role}.sh")
        envprobe = [str(side.envprobe_python), "-m", "envprobe", "collect", *side.target]
        print(f"{role}:")
        print(f"  workload     {entrance}")
        print(f"  any command  {entrance} {shlex.join(envprobe)}")
        for model in side.models:
            print(f"  model        {model}")
        if watched:
            watch(side, folder / f"{role}.json")
            print(f"  report       {folder / role}.json")
        elif reports:
            print(f"  report       {collect(side, folder / f'{role}.json')}")


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.lab", description=__doc__, epilog=f"Cases: {', '.join(DECLARATIONS)}"
    )
    parser.add_argument("case", choices=DECLARATIONS, metavar="CASE")
    parser.add_argument("folder", type=Path, metavar="OUTDIR")
    parser.add_argument("--no-collect", action="store_true", help="only build the sides")
    parser.add_argument("--run", action="store_true", help="make the reports with envprobe run")
    options = parser.parse_args()
    try:
        case, folder = DECLARATIONS[options.case], options.folder.resolve()
        export(case, folder, reports=not options.no_collect, watched=options.run)
    except (RigError, AssertionError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
