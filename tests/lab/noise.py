"""Two untidy machines, so that the cause is never the only difference between two sides."""

from collections.abc import Mapping
from dataclasses import dataclass

from .rigs.pythons import venv
from .sides import Side


@dataclass(frozen=True)
class Noise:
    python: str
    packages: tuple
    variables: Mapping

    def side(self, *requirements, then=(), python=None, variables=None, **fields):
        """A side on this machine, with these requirements and `then` further install steps.

        `python` is another version or interpreter to make the virtualenv from.
        """
        interpreter = venv(python or self.python, [*requirements, *self.packages], *then)
        return self.around(interpreter, variables=variables, **fields)

    def around(self, python, variables=None, **fields):
        """A side on this machine, for a Python that is already set up."""
        return Side(python=python, variables={**self.variables, **(variables or {})}, **fields)


LAPTOP = Noise(
    python="3.11",
    packages=(
        "attrs==24.2.0",
        "click==8.1.7",
        "idna==3.10",
        "pyyaml==6.0.2",
        "six==1.17.0",
        "toml==0.10.2",
        "tqdm==4.67.1",
    ),
    variables={"EDITOR": "nano", "PYTHONUNBUFFERED": "1", "TZ": "Europe/Lisbon"},
)

SERVER = Noise(
    python="3.10",
    packages=(
        "attrs==21.4.0",
        "click==8.0.4",
        "idna==3.6",
        "pyyaml==6.0.1",
        "six==1.16.0",
        "tqdm==4.66.1",
    ),
    variables={
        "MALLOC_ARENA_MAX": "4",
        "OMP_NUM_THREADS": "2",
        "PYTHONHASHSEED": "0",
        "TF_CPP_MIN_LOG_LEVEL": "2",
    },
)
