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


def _changed_values(data, chance, change, most):
    try:
        document = [json.loads(data)]
    except (ValueError, RecursionError):
        return data
    for _ in range(chance.randint(1, most)):
        places = list(_places(document))[1:]
        if places:
            change(*chance.choice(places), places, chance)
    return json.dumps(document[0]).encode()


def _change(holder, key, places, chance):
    value = holder[key]
    if chance.random() < 0.2:
        del holder[key]
    elif isinstance(value, bool):
        holder[key] = not value
    elif isinstance(value, int | float):
        holder[key] = chance.choice(_NUMBERS if isinstance(value, int) else _FRACTIONS)
    elif isinstance(value, str):
        others = [each[at] for each, at in places if isinstance(each[at], str)]
        odd = chance.choice([*_WORDS, "\ud800"])
        holder[key] = chance.choice((odd, _reworded(value, chance), chance.choice(others)))
    elif isinstance(value, list):
        holder[key] = json.loads(json.dumps(chance.choice(([], value[::-1], value + value[:2]))))


document = functools.partial(_changed_values, change=_change, most=6)
"""JSON with a few values changed, mostly to others of their type, so that it is still valid."""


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


def _stretch(holder, key, places, chance):
    holder, key = chance.choice([(h, k) for h, k in places if isinstance(h[k], str)] or [({}, 0)])
    if holder:
        holder[key] = stretched(holder[key].encode("utf-8", "replace"), chance).decode("latin-1")


stretched_document = functools.partial(_changed_values, change=_stretch, most=2)
