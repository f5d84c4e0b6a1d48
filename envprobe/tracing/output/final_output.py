"""Extract and shorten a command's final exceptions, Python stacks and error output."""

import os
import re
import sys
import warnings
from collections.abc import Iterable
from typing import Any

from envprobe.messages.printed_errors import gave_up_after, unhandled
from envprobe.parsers.crash.lacking_name import parse_lacking
from envprobe.parsers.crash.tracebacks import parse_exceptions
from envprobe.report.sections.run import PythonFrame, Raised, Run
from envprobe.tracing.process import proc

OUTPUT_LIMIT = 6000
MESSAGE_LIMIT = 4000
WORD_LIMIT = 2000
MOST_WORDS = 100

# Lines that may follow the first paragraph of an exception that was not caught.
_ADVICE = 25
# Every Python imports the first three, and the start-up hook imports the others.
AT_START = ("__main__", "sitecustomize", "usercustomize", "atexit", "faulthandler")
FATAL = "Fatal Python error|Windows fatal exception"
_THREAD = re.compile(r"^(Current thread|Thread|Stack) .*\n((?:  .*\n?)*)", re.MULTILINE)
_FRAME = re.compile(r'^  File "(.*)", line (\d+|\?+) in (.*)$', re.MULTILINE)
_ESCAPE = re.compile(r"\\x([0-9a-f]{2})|\\u([0-9a-f]{4})|\\U(000[0-9a-f]{5})")


def raised(described: Iterable[dict[str, Any]]) -> list[Raised]:
    """Convert `startup_hook.describe_chain`. A worker's exception is text inside its parent's."""
    chain = []
    for each in described:
        remote = parse_exceptions(each["message"]) if "RemoteTraceback" in each["type"] else []
        frames = [
            PythonFrame(file=file, line=line, function=function or None)
            for file, line, function in each["frames"]
        ]
        message = shortened(each["message"].strip(), MESSAGE_LIMIT)
        lacking = parse_lacking(*each["lacking"]) if each.get("lacking") else None
        classes = [f"{module}.{name}" for name, module in sorted(each.get("classes", {}).items())]
        is_syntax = each["type"] == "SyntaxError" and frames and not frames[-1].function
        own = Raised(
            type=each["type"],
            message=message,
            frames=frames,
            lacking=lacking,
            class_modules=classes or None,
            compiles_in=_compiles_in(frames[-1].file) if is_syntax else None,
            used_modules=each.get("used"),
        )
        chain += remote or [own]
    return chain


def _compiles_in(path: str) -> str | None:
    """The file is compiled, and never run."""
    if not os.path.isabs(path) or not path.endswith(".py") or not (source := proc.read(path)):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return f"{sys.version_info.major}.{sys.version_info.minor}"


def shortened(text: str, limit: int) -> str:
    """Cut between words, because redaction would not recognise half a secret."""
    if len(text) <= limit:
        return text
    head = text[: limit // 2].rsplit(None, 1)[:-1]
    tail = text[-limit // 2 :].split(None, 1)[1:]
    return " ".join([*head, "[...]", *tail])


def printed(
    text: str, logged: bool, silence: float | None = None, plain_exit: bool = False
) -> list[Raised]:
    """The last traceback in the output, if it is why the program ended.

    `logged` says that the program is known to have exited without an uncaught exception.
    """
    exceptions = parse_exceptions(text)
    if not exceptions:
        return []
    last = exceptions[-1]
    if logged:
        return exceptions if gave_up_after(last, text, silence, plain_exit) else []
    after = text.rpartition(f"\n{last.type}")[2].strip().count("\n")
    if after > last.message.count("\n") + _ADVICE:
        return []
    return unhandled(Run(output=tail(text), exceptions=exceptions))


def tail(text: str) -> str | None:
    text = text.rstrip()
    if len(text) > OUTPUT_LIMIT:
        text = re.sub(r"\A[^\n]*\n|\A\S*", "", text[-OUTPUT_LIMIT:], count=1)
    return text.strip("\n") or None


def python_threads(stacks: str) -> list[tuple[bool, list[PythonFrame]]]:
    """Parse faulthandler's last dump: for each thread, whether it is current, and its frames."""
    threads = []
    for kind, lines in _THREAD.findall(re.split(FATAL, stacks)[-1]):
        frames = [
            PythonFrame(
                file=_ESCAPE.sub(lambda match: chr(int(match[match.lastindex or 0], 16)), file),
                line=int(line) if line.isdigit() else None,
                function=function,
            )
            for file, line, function in _FRAME.findall(lines)
            if not file.startswith("<frozen importlib")
        ]
        threads.append((kind != "Thread", frames[::-1]))
    return threads
