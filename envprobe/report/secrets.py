"""Recognise credentials in text by their shape, or by the name that stands before them."""

import itertools
import re
from collections.abc import Iterator, Sequence

from envprobe.report.passwords import places_after_options, places_of_passwords

SECRET = "<secret>"

_WORDS = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|auth(?:orization)?|cookie"
    r"|(?:api|access|private|secret|account|license|session)[_-]?key)"
)
SECRET_NAME = re.compile(
    rf"(?i)(?:^|_)(?:{_WORDS}s?|key|pat|dsn|pw|pass)(?:_|$)|token$|password|secret|_pwd$"
)

# Prefixes that their issuers document: GitHub, GitLab, Hugging Face, PyPI, npm, Slack, AWS, Google,
# NVIDIA and the sk- family. Then JSON Web Tokens, PEM blocks, and conda's /t/TOKEN/ in a URL.
_SHAPES = re.compile(
    r"(?<![A-Za-z0-9])(?:gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{16,}|glpat-[\w-]{16,}"
    r"|hf_(?=[a-z0-9]*[A-Z0-9]|[a-z]{30})[A-Za-z0-9]{16,}|pypi-Ag[\w-]{16,}|npm_[A-Za-z0-9]{30,}"
    r"|xox[a-z]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|nvapi-[\w-]{20,}"
    r"|[sr]k[-_](?=[a-z_-]{0,40}[A-Z0-9])[\w-]{20,}"
    r"|eyJ(?:(?![-_]eyJ)[\w-]){8,}\.[\w-]{8,}\.[\w-]*)"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z)"
    r"|(?<=/t/)[a-z]{2}-[\w-]{16,}"
)
_SCHEME = re.compile(
    r"(\b(?:[Bb]earer|Basic)|(?i:authorization: +(?:token|api-?key|digest|negotiate))"
    r"|\bwandb login(?: --\w+)?) +(?=[a-z]{0,15}[^a-z\s]\w|[a-z]{16})(?!-)[\w.~+/=-]{8,}"
)
# curl's and wget's NAME:PASSWORD, but not docker's UID:GID.
_LOGIN_OPTION = re.compile(
    r"((?<!\S)(?:-u|--user|--proxy-user)[ =]['\"]?)(?!\d+:|\$)[\w.@-]{1,64}:[^\s'\"]+"
)
# Tokenizers and parsers have tokens too.
_NOT_OF_TEXT = r"(?<!pad_)(?<![be]os_)(?<!unk_)(?<!sep_)(?<!cls_)(?<!mask_)(?<!unexpected[ ])"
_ASSIGNED = re.compile(
    rf"""(?ix)
    ( (?: (?<![a-z]) {_NOT_OF_TEXT} {_WORDS} | password | serial(?:[ _-]?(?:number|no))?
        | (?-i: (?<=[a-z]) (?:Token|Secret|ApiKey) | (?<=[A-Z]_) KEY (?==) )
      ) ["']? [ \t]* [=:] [ \t]*
    | password [ ] (?=["'])
    | (?<![a-z]) (?:pwd|pass|sig|signature) = (?!/)
    | --(?:[a-z]+-){{0,3}}{_WORDS} [ ]+ )
    (?! <secret> | : | bearer\b | basic\b | \w+ [ ] <secret> | (?-i:None|True|False)\b )
    ( "[^"\n]*" | '[^'\n]*' | [^\s"',;&)]+ )"""
)
_RANDOM = re.compile(r"(?<![\w$@])[A-Za-z0-9]{24,}(?!\w)")
_PATH_PART = re.compile(r"(?<=/)[\w-]{10,}(?![^/])")
_ANNOUNCED_PART = re.compile(
    r"(?i)(/(?:t|tokens?|keys?|api-?keys?|secrets?|auth|(?:web)?hooks?)/)(?=[a-z_-]{0,64}\d)"
    r"(?!v\d)(?:\w+-)?\w{6,}(?![^/])|(/bot)\d+:[\w-]+"
)
# Commits, and the digests by which indexes and registries file things.
_DIGEST = re.compile(r"[\da-f]{40}|[\da-f]{60}|[\da-f]{64}")
_SHORTEST_ALONE = 6
_NOT_A_SECRET = re.compile(r"(?i)true|false|none|\d{1,7}|.{0,3}|[-/~.].*")


def secrets_in(command: Sequence[str]) -> list[str]:
    """Redaction sees one word at a time, and `--token VALUE` is two."""
    pairs = [word.partition("=")[::2] for word in command]
    pairs += [pair for pair in itertools.pairwise(command) if pair[0].startswith("-")]
    named = [
        value
        for name, value in pairs
        if re.fullmatch(r"[\w-]+", name) and SECRET_NAME.search(name.replace("-", "_"))
        if not _NOT_A_SECRET.fullmatch(value)
    ]
    return [*named, *_after_options(command)]


def _after_options(command: Sequence[str]) -> Iterator[str]:
    """The whole word, as in `-proot`. A short password alone would be found in other words too."""
    line = " ".join(word.replace(" ", "\0") for word in command)
    logins = [(match.end(1), match.end()) for match in _LOGIN_OPTION.finditer(line)]
    for start, end in (*places_after_options(line), *logins):
        for first in (line.rfind(" ", 0, start) + 1, start):
            if end - first >= (_SHORTEST_ALONE if first == start and line[start - 1] != " " else 4):
                yield line[first:end].replace("\0", " ")


def remove_secrets(text: str) -> str:
    text = _SHAPES.sub(SECRET, text)
    # These need something between a name and its value, which few paths and symbols have.
    if " " in text or "=" in text or ":" in text:
        text = _SCHEME.sub(rf"\1 {SECRET}", text)
        text = _LOGIN_OPTION.sub(rf"\1{SECRET}", text)
        text = _ASSIGNED.sub(rf"\1{SECRET}", text)
    kept = len(text)
    for start, end in sorted(places_of_passwords(text), reverse=True):
        text, kept = text[:start] + SECRET + text[min(end, kept) :], start
    return _RANDOM.sub(lambda match: SECRET if _looks_random(match[0]) else match[0], text)


def remove_path_secrets(path: str) -> str:
    """Private indexes and webhooks put a token in a URL's path, where it is shorter than most."""
    path = _ANNOUNCED_PART.sub(lambda match: (match[1] or match[2]) + SECRET, path)
    return _PATH_PART.sub(lambda match: SECRET if _is_token(match[0]) else match[0], path)


def _is_token(part: str) -> bool:
    """Names such as `llama3-8b-w4a16` mix letters and digits too, but only in short pieces."""
    piece = max(re.split(r"[-_]", part), key=len)
    changes = sum(a.isdigit() != b.isdigit() for a, b in itertools.pairwise(piece))
    if len(piece) >= 12 and changes >= 5 and not _DIGEST.fullmatch(piece):
        return True
    return len(piece) >= 10 and _looks_random(piece)


def _looks_random(word: str) -> bool:
    """Mixed case that changes far more often than in any CamelCase name. Hashes are of one case."""
    kinds = ["d" if c.isdigit() else "u" if c.isupper() else "l" for c in word]
    changes = sum(a != b and (a, b) != ("u", "l") for a, b in itertools.pairwise(kinds))
    return len(set(kinds)) == 3 and changes > len(word) * 0.3
