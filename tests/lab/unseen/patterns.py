"""Parts of right answers that many cases share, as regular expressions."""

FIX = "envprobe fix"
ABSENT = (
    r"not installed|n't installed|(is|are) missing|missing (from|on|here|system|package)|absent"
    r"|\blacks?\b|has no\b|has neither|does not have|only on\b|not on\b|cannot (be )?f(ou|i)nd"
)


def either(*patterns):
    return "|".join(patterns)


def release(name, version):
    """The package or Python is named with this version, or is called too old or too new."""
    return either(
        rf"\b({name})\b[^\n/]{{0,40}}?(?<![\w.])({version})(?!\d)",
        rf"(?<![\w.])({version})[\d.]* of ({name})\b",
        rf"\b({name})\W+([\d.]+ )?is (too (old|new)|older|newer)",
    )


def older(name, versions):
    """A downgrade, in words, as an upper bound, or to one of these versions."""
    words = rf"(downgrade|older|earlier)\b[^\n]{{0,30}}\b({name})\b"
    return either(words, rf"\b({name})\W*<", exactly(name, versions))


def newer(name, versions):
    """An upgrade, in words, as a lower bound, or to one of these versions."""
    words = rf"(upgrade|update|(?-i:-U)|newer|later|latest)\b[^\n]{{0,30}}\b({name})\b"
    return either(words, rf"\b({name})\W*>", exactly(name, versions))


def exactly(name, versions):
    return rf"\b({name})\W*((back )?to |version )?({versions})(?!\d)"


def from_system(name):
    """An installation by other means than pip."""
    return either(
        rf"((?<!pip )install|apk add|provides)\b[^\n]*({name})",
        rf"({name})[^\n]*(?<!pip )install",
    )
