"""The catalogue: one TOML file in catalogue/ for each program or library that prints messages."""

import functools
import re
import sys
from importlib import resources
from typing import Any, Literal, NamedTuple

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# What `<library>` in a pattern stands for: a file's name or path, from its first character.
_LIBRARY = r"""(?<![^\s'"(:])(?P<library>[^\s'"():]{1,400})"""


class EntryFinding(NamedTuple):
    """What to report for a message that needs no facts about the machine.

    The texts may name the pattern's groups, as in `{library}`.
    """

    code: str
    title: str
    explanation: str
    remedies: list[list[dict[str, str]]]
    """Alternatives, each a list of steps such as `{ upgrade = "onnxruntime" }`."""
    basis: Literal["message", "suspected", "doubtful"] = "message"
    """`suspected` if other causes print the same message, and `doubtful` if a mistake of the
    user's does."""
    silent: bool = False
    """True if it does harm even where the program goes on, as a lost GPU does."""
    package: str | None = None
    """The distribution that cannot work."""
    explain: str | None = None
    """The text for `envprobe explain`. It is needed only if no rule has this code."""


class Entry(NamedTuple):
    kind: str
    """What the message means. Entries for different wordings share a kind."""
    keyword: str | list[str]
    """The pattern is tried only on text that holds this, or one of these, in any case."""
    pattern: str
    """Its groups may be named `library`, `symbol`, `module`, `name`, `needed` and `found`."""
    severity: Literal["fatal", "warning", "detail"]
    """What the line means if it is pasted alone. `fatal`: the program failed. `warning`: it may
    have gone on. `detail`: nothing, because people also write these words in ordinary text."""
    sample: str
    source: str
    finding: EntryFinding | None = None

    @property
    def keywords(self) -> list[str]:
        """In lower case."""
        words = [self.keyword] if isinstance(self.keyword, str) else self.keyword
        return [word.lower() for word in words]

    def matches(self, text: str, lowered: str) -> "list[re.Match[str]]":
        if not any(keyword in lowered for keyword in self.keywords):
            return []
        found = _compiled(self.pattern).finditer(text)
        return [match for _, match in zip(range(_MOST_MATCHES), found, strict=False)]


_MOST_MATCHES = 50


@functools.cache
def entries() -> tuple[Entry, ...]:
    files = sorted((resources.files(__package__) / "catalogue").iterdir(), key=lambda f: f.name)
    tables = (tomllib.loads(f.read_text("utf-8")) for f in files if f.name.endswith(".toml"))
    return tuple(_entry(**fields) for table in tables for fields in table["message"])


def error_entries() -> list[Entry]:
    """The entries that mark a pasted line as an error, with the fatal ones first."""
    return [e for severity in ("fatal", "warning") for e in entries() if e.severity == severity]


def _entry(finding: dict[str, Any] | None = None, **fields: Any) -> Entry:
    return Entry(**fields, finding=EntryFinding(**finding) if finding else None)


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(re.sub("(?<!P)<library>", lambda _: _LIBRARY, pattern), re.MULTILINE)
