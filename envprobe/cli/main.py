"""The command group, and the ways in which any command can end."""

import io
import os
import signal
import sys
from types import FrameType

import click

from envprobe import __version__
from envprobe.cli import diagnose, reports
from envprobe.cli.bisect import bisect
from envprobe.cli.isolate import isolate
from envprobe.cli.reproduce import reproduce
from envprobe.cli.run import run as run_command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[
        reports.collect,
        run_command,
        diagnose.diff,
        diagnose.check,
        bisect,
        isolate,
        reproduce,
        reports.show,
        diagnose.explain,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="envprobe")
def envprobe() -> None:
    """Find out why a model works on one machine and fails on another.

    \b
      envprobe collect > works.json     on the machine where it works
      envprobe collect > fails.json     on the machine where it fails
      envprobe diff works.json fails.json
    """


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # As an exception, so that children are ended and temporary files removed on the way out.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), _exit_by_signal)
    try:
        status = envprobe.main(prog_name="envprobe", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except click.Abort:
        status = 128 + signal.SIGINT
    try:
        sys.stdout.flush()
    except OSError:
        # Already reported. This keeps Python from trying again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status or 0)


def _exit_by_signal(number: int, frame: FrameType | None) -> None:
    sys.exit(128 + number)
