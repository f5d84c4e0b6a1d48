"""Metadata that is there and cannot be believed, as a full disk or a power cut leaves it."""

import re
from collections.abc import Mapping

_NAMED = re.compile(r"(?im)^\ufeff?name: *\S")


def broken_parts(folder: str, read: Mapping[str, str], unreadable: set[str]) -> list[str]:
    """The names of those files of a `.dist-info` or `.egg-info` that say nothing of use."""
    main = "METADATA" if folder.endswith(".dist-info") else "PKG-INFO"
    is_expected = main in read or (main == "METADATA" and main not in unreadable)
    parts = [main] if is_expected and not _NAMED.search(read.get(main, "")) else []
    if "RECORD" in read and not _is_record(read["RECORD"]):
        parts.append("RECORD")
    return parts


def _is_record(text: str) -> bool:
    """Cut short, its last line would name a file that never was."""
    text = text.strip()
    first, last = text.partition("\n")[0], text.rpartition("\n")[2]
    return "\0" not in text and "," in first and "," in last
