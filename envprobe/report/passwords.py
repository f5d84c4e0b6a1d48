"""Passwords that no `name=` announces: in a sentence, or after a program's one-letter option."""

import re
from collections.abc import Iterator

_PROSE = re.compile(
    r"""(?ix) (?<![\w-])
    (?: (?: password | passwd | passphrase | passcode )
        (?: [ ] (?:for|of) (?: [ ] [^\s=]{1,64} ){1,2}? (?= [ ] (?:is|was) \b | : ) )?
      | (?P<key> (?:api|access|secret|licen[cs]e) [ _-]? key
               | (?:api|access|auth|bearer|my|your|our) [ ] token | secret ) )
    (?: [ ] (?: is | was | used | given | provided | (?:set|changed|reset) [ ] to ) ){0,2} :? [ ]
    (?: (?P<quote> ["'`] ) (?P<quoted> (?!<secret>) [^"'`\n]{1,200} ) (?P=quote)
      | (?P<bare> [^\W_] [^\s"',;()<>]{2,200} [^\s"',;()<>.:!?] ) )"""
)
# What no word of a sentence has: a digit, a symbol, or a capital in its middle.
_UNWORDLIKE = re.compile(r"[\d!#$%&*@^+]|[a-z][A-Z]")
_DESCRIPTION = re.compile(
    r"(?i).*-(?:[a-z]+ed|only|safe|bits?|bytes?|char(?:acter)?s?|digits?)|.*\.(?:txt|json|ya?ml|py)"
    r"|utf-?\d+|base\d\d|sha-?\d+|argon2\w*|pbkdf2\w*|oauth2?|NoneType"
)
_SHORTEST_KEY = 8

# The same letters mean a port, a profile or `mkdir -p` elsewhere, so the program must be named.
_OPTIONS = (
    (r"(?:mysql|mariadb)[a-z_-]{0,12}|7z[arz]?|(?:un)?rar", r"-p"),
    (
        r"mongo(?:sh|dump|restore|import|export)?|(?:docker|podman|helm registry|az|oc) login",
        "-p ?",
    ),
    (r"(?:un)?zip|sqlcmd|mosquitto_[ps]ub|ipmitool", r"-P ?"),
    (r"redis-cli", r"-a "),
    (r"curl", r"-[uU][\w.@-]{1,64}:"),
)
_VALUE = r"""(?P<value>"[^"\n]+"|'[^'\n]+'|[^\s"'$<-][^\s"']*)"""
_BETWEEN = r"(?: [^\s;|&]{1,200}){0,12}?"
_COMMANDS = [
    rf"(?<![\w.-])(?:{program})(?:\.exe)?{between} {option}{_VALUE}"
    for program, option, between in (
        *((program, option, _BETWEEN) for program, option in _OPTIONS),
        # What follows its own options is another program's.
        ("sshpass", "-p ?", r"(?: -\w){0,3}"),
    )
]


def places_of_passwords(text: str) -> Iterator[tuple[int, int]]:
    if " " not in text:
        return
    for match in _PROSE.finditer(text):
        group = "quoted" if match["quoted"] else "bare"
        word = match[group]
        is_odd = _UNWORDLIKE.search(word) and not _DESCRIPTION.fullmatch(word)
        if match["key"]:
            # A key's name is quoted as often as a key is.
            if is_odd and len(word) >= _SHORTEST_KEY and re.search(r"\d", word):
                yield match.span(group)
        elif is_odd or group == "quoted":
            yield match.span(group)
    if " -" in text:
        yield from places_after_options(text)


def places_after_options(command: str) -> Iterator[tuple[int, int]]:
    return (match.span("value") for each in _COMMANDS for match in re.finditer(each, command))
