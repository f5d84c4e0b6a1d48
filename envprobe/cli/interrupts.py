"""Turn Ctrl-C, SIGTERM and SIGHUP into exceptions, so that cleanup code runs."""

import atexit
import contextlib
import os
import signal
import sys
import threading
from types import FrameType

from envprobe.hidden_interrupts import raised_interrupts

_NUMBERS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
_ENDINGS = (KeyboardInterrupt, SystemExit)
_AGAIN_AFTER = 0.01


class Interrupts:
    def __init__(self) -> None:
        self.received: int | None = None
        self._status: int | None = None
        # A signal that is ignored, as under nohup, stays ignored.
        for number in _NUMBERS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._raise)
        sys.unraisablehook = self._raise_again
        # The first to be registered is the last to run.
        atexit.register(self._leave)

    def end(self, status: int) -> None:
        """Record the exit status, and ignore signals from now on."""
        self._status = status

    def _raise(self, number: int, frame: FrameType | None) -> None:
        if self._status is not None or _is_cleaning_up():
            return
        self.received = number
        interrupt = KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)
        raised_interrupts.append(interrupt)
        raise interrupt

    def _raise_again(self, lost: "sys.UnraisableHookArgs") -> None:
        """Send the signal again. Python drops exceptions in finalisers, and each import has one."""
        if self.received is None:
            sys.__unraisablehook__(lost)
        elif isinstance(lost.exc_value, _ENDINGS):
            with contextlib.suppress(RuntimeError):
                threading.Timer(_AGAIN_AFTER, signal.raise_signal, [self.received]).start()

    def _leave(self) -> None:
        """Skip the interpreter's shutdown, which is slow, and which a running thread can crash."""
        if self._status is not None:
            os._exit(self._status)


def _is_cleaning_up() -> bool:
    """Whether an earlier signal is being handled. A second must not interrupt that cleanup."""
    error = sys.exc_info()[1]
    while error is not None and not isinstance(error, _ENDINGS):
        error = error.__context__
    return error is not None
