"""Changes that libFuzzer's own are unlikely to hit on. Each takes bytes and a `random.Random`."""

import functools
import json
import re

LONGEST = 100_000
"""Of a stretched input. Work that grows with the square of this takes many seconds."""

_WORDS = [
    *("", " ", "0", "-1", ".", "..", "1.", ".1", "1..2", "0x", "1e999", "nan", "N/A", "/", "\\"),
    *("\u00b2", "\u0663", "\u0130", "\0", "\x1b[31m", "\n", "(", "[", "{}", "%s", '"', ":", "@"),
    *("9" * 20, "9" * 400, "9" * 4400, "1." + "9" * 4400, "\\ud800"),
]
_NUMBERS = [0, 1, -1, 2, 99, 2**31, 2**63, -(2**63), 10**30, 10**400]
_FRACTIONS = [0.0, -1.0, 1e-320, 1e308, "NaN", "Infinity", "-Infinity"]
_TOKEN = re.compile(r"\d+|[^\W\d]+|\s+|.", re.DOTALL)


def binary(data, chance):
    """A field set to the edge of its range, or to the size of the file."""
    width = chance.choice((1, 2, 4, 4, 8))
    at = chance.randrange(len(data) + 1) // width * width
    value = chance.choice((0, 1, -1, 2 ** (8 * width - 1), 2**30, len(data), len(data) - at))
    field = (value % 256**width).to_bytes(width, chance.choice(("little", "little", "big")))
    return data[:at] + field + data[at + width :]


def text(data, chance):
    changed = _reworded(data.decode("utf-8", "replace"), chance)
    return changed.encode()


def _reworded(text, chance):
    lines = text.split("\n")
    at = chance.randrange(len(lines))
    tokens = _TOKEN.findall(lines[at]) or [""]
    numbers = [place for place, token in enumerate(tokens) if token.isdigit()]
    move = chance.randrange(7)
    if move == 0:
        lines.insert(chance.randrange(len(lines)), lines[at])
    elif move == 1:
        del lines[at : at + chance.randrange(1, 6)]
    elif move == 2:
        lines[at] = "".join(tokens[: chance.randrange(len(tokens))])
    else:
        place = chance.choice(numbers if numbers and move < 6 else range(len(tokens)))
        tokens[place] = chance.choice(_WORDS)
        lines[at] = "".join(tokens)
    return "\n".join(lines)


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


@functools.cache
def _vocabulary():
    """The words that a report's enumerations hold. Any other in their place is only refused."""
    from envprobe.report.document import Report

    places = _places(Report.model_json_schema())
    return {word for holder, key in places if key == "enum" for word in holder[key]}


def _changed_values(data, chance, change):
    """One value, a few, or a third of them."""
    try:
        document = [json.loads(data)]
    except (ValueError, RecursionError):
        return data
    places = [
        (holder, key)
        for holder, key in _places(document)
        if holder is not document and key not in ("schema_version", "created")
        if not (isinstance(holder[key], str) and holder[key] in _vocabulary())
    ]
    texts = [holder[key] for holder, key in places if isinstance(holder[key], str)]
    count = min(len(places), chance.choice((1, 4, len(places) // 10, len(places) // 3)) or 1)
    for holder, key in chance.sample(places, count):
        holder[key] = change(holder[key], texts, chance)
    return json.dumps(document[0]).encode()


def _change(value, texts, chance):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return chance.choice(_NUMBERS if isinstance(value, int) else _FRACTIONS)
    if isinstance(value, str):
        odd = chance.choice([*_WORDS, "\ud800"])
        return chance.choice((odd, _reworded(value, chance), chance.choice(texts)))
    if isinstance(value, list):
        return chance.choice((value[1:], value[::-1], value + value[:2]))
    if value and chance.random() < 0.2:
        lost = chance.choice(list(value))
        return {key: item for key, item in value.items() if key != lost}
    return value


document = functools.partial(_changed_values, change=_change)
"""JSON with values changed to others of their type, so that most of it is still valid."""


def grafted(data, donor, chance):
    """A pair of reports, with one section from another pair."""
    try:
        ours, theirs = json.loads(data), chance.choice(json.loads(donor))
        name = chance.choice(list(theirs))
        chance.choice(ours)[name] = theirs[name]
    except (ValueError, LookupError, TypeError):
        return data
    return json.dumps(ours).encode()


def stretched(data, chance):
    """A short piece, repeated until the input is long, and often without what would end it."""
    start = chance.randrange(len(data) + 1)
    piece = data[start : start + chance.choice((1, 1, 1, 2, 3, 4, 8, 12, 16, 24, 40, 200))]
    piece = chance.choice((piece, piece, piece, b" ", b"\n"))
    rest = chance.choice((b"", b"!", data[start:], data[start:]))
    return data[:start] + piece * (LONGEST // max(len(piece), 1)) + rest


def _stretch(value, texts, chance):
    """About four strings at most, so that a slow answer is not merely a long one."""
    if not isinstance(value, str) or chance.randrange(len(texts)) >= 12:
        return value
    return stretched(value.encode("utf-8", "replace"), chance).decode("latin-1")


stretched_document = functools.partial(_changed_values, change=_stretch)
