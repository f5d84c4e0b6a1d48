"""Keep Ctrl-C from being lost when a library turns it into another error.

pydantic does that while it builds a schema.
"""

import threading

raised_interrupts: list[BaseException] = []
"""The exceptions that the command line has raised for signals."""


def repeat_interrupt() -> None:
    """Raise the last interrupt again, if there was one. Call it before ignoring an error."""
    # Python handles signals only in the main thread.
    if raised_interrupts and threading.current_thread() is threading.main_thread():
        raise raised_interrupts[-1]


def forget_interrupts() -> None:
    """Call it after catching an interrupt on purpose, so that a later error does not repeat it."""
    raised_interrupts.clear()
