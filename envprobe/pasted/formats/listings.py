"""Whether a pasted list of packages is whole.

Only a complete list proves that a package is missing, and people filter, trim and cut theirs
without a word. So a list counts as whole only if nothing at all speaks against it.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from envprobe.pasted.lines import Paste
from envprobe.pasted.software import normal

# Every release of the first installs the second, which nobody would think worth pasting.
_COMPANIONS = {
    "aiohttp": "yarl",
    "jax": "opt-einsum",
    "jinja2": "markupsafe",
    "matplotlib": "pyparsing",
    "onnx": "protobuf",
    "onnxruntime": "protobuf",
    "onnxruntime-gpu": "protobuf",
    "pandas": "python-dateutil",
    "python-dateutil": "six",
    "requests": "urllib3",
    "scikit-learn": "joblib",
    "tensorboard": "werkzeug",
    "tensorflow": "termcolor",
    "torch": "typing-extensions",
    "torchvision": "pillow",
    "transformers": "tqdm",
}
_SMALL = 25
_FILTERED = re.compile(
    r"\| ?(?:e?grep|rg|head|tail|findstr|sed|awk|select-string|sls)\b|--outdated|--not-required"
    r"|--user|--local|--editable|--exclude|conda list +[a-z]|relevant|excerpt|partial|related",
    re.IGNORECASE,
)
_CUT = re.compile(r"[\[(<]? ?(?:\.\.\.|…|snip|truncated|etc\b|and (?:so on|more))", re.IGNORECASE)
_CLOSED = re.compile(
    r"```|~~~|</|\[notice\]|WARNING: |You are using pip|prefix: |\S{0,200} ?[$#>%]"
)


def is_whole(
    paste: Paste, names: Sequence[str], first: int, last: int, of_pip: bool = True
) -> bool:
    if _FILTERED.search(paste.before(first)) or _CUT.match(paste.before(first)):
        return False
    after = paste.lines[last + 1] if last + 1 < len(paste.lines) else None
    if after and _CUT.match(after.text):
        return False
    is_skipped = after and paste.abridged and after.number > paste.lines[last].number + 3
    keys = [normal(name).lstrip("-")[:1] for name in names]
    # Tools disagree on the order of hyphens and capitals, but not on that of first letters.
    if is_skipped or sum(a > b for a, b in pairwise(keys)) > (0 if of_pip else 2):
        return False
    present = set(map(normal, names))
    if of_pip and any(name in present and it not in present for name, it in _COMPANIONS.items()):
        return False
    final = normal(names[-1])
    if paste.may_be_cut(last) or not of_pip:
        return final >= ("ty" if of_pip else "w")
    if after is not None and _CLOSED.match(after.text):
        return final >= "pip"
    # Any but a small environment has typing-extensions, urllib3 or wheel near the end.
    has_lost_torch = {"networkx", "sympy"} <= present and "torch" not in present
    is_small = len(names) <= _SMALL and not has_lost_torch
    return final >= "ty" or (is_small and (final == "pip" or final >= "s"))
