"""Remove temporary files and processes reliably, whenever Ctrl-C arrives."""

import atexit
import contextlib
import functools
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

_INTERRUPTS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Delay signals until the block ends. Use it while creating something and recording it.

    A signal mask would not work: children inherit it, and another thread would take the signal.
    """
    held: list[int] = []
    handlers = {}
    if threading.current_thread() is threading.main_thread():
        handlers = {n: each for n in _INTERRUPTS if callable(each := signal.getsignal(n))}
    try:
        for number in handlers:
            signal.signal(number, lambda received, frame: held.append(received))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])


@contextlib.contextmanager
def temporary(make: Callable[[], T], remove: Callable[[T], object]) -> Iterator[T]:
    """Remove the thing when the block ends, or at exit if that removal is interrupted."""
    with uninterrupted():
        made = make()
        removal = atexit.register(functools.partial(_quietly, remove, made))
    try:
        yield made
    finally:
        removal()
        atexit.unregister(removal)


@contextlib.contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[str | None]:
    """Yield a temporary folder, or None if none can be made."""
    import shutil
    import tempfile

    make = functools.partial(tempfile.mkdtemp, prefix="envprobe-", dir=parent)
    remove = functools.partial(shutil.rmtree, ignore_errors=True)
    with contextlib.ExitStack() as stack:
        try:
            folder = os.path.abspath(stack.enter_context(temporary(make, remove)))
        except OSError:
            folder = None
        yield folder


def _quietly(remove: Callable[[T], object], made: T) -> None:
    with contextlib.suppress(OSError):
        remove(made)
