"""The `envprobe` command, which has to start in the broken environments that it inspects."""

import os
import sys


def main() -> None:
    _put_own_modules_first()
    from envprobe.cli.main import run

    run()


def _put_own_modules_first() -> None:
    """PYTHONPATH may hold pydantic 1, and the working folder a `json.py`. Search them last.

    They are not dropped, since envprobe itself may have been installed with `pip --target`.
    """
    foreign = {os.path.abspath(p) for p in os.environ.get("PYTHONPATH", "").split(os.pathsep) if p}
    try:  # noqa: SIM105  (contextlib could be hidden too)
        foreign.add(os.getcwd())
    except OSError:
        pass
    own = (os.path.dirname(os.__file__), sys.prefix + os.sep + "lib", sys.prefix + os.sep + "Lib")
    sys.path.sort(key=lambda entry: not entry or (entry in foreign and not entry.startswith(own)))


if __name__ == "__main__":
    main()
