"""The `crc` command: tables go to standard output, and notes and progress to standard error."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence

from crc_core.cli.arguments import parser
from crc_core.notes import InputError, Question


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    atexit.register(gc.freeze)  # a last collection among the libraries' objects would take up to a second
    try:
        if arguments.command == "app":
            from crc_core.cli.serve import serve

            serve(arguments.host, arguments.port, arguments.demo)
        else:
            if arguments.command in ("compare", "train", "sweep") and "scheduler" not in arguments:
                _start_workers_early(getattr(arguments, "jobs", 1))
            from crc_core.cli import commands

            commands.run(arguments)
    except InputError as error:
        message = f"{error.text} Use {error.option}." if isinstance(error, Question) else str(error)
        sys.stderr.write(f"crc: {message}\n")
        return 2
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0


def _start_workers_early(jobs: int) -> None:
    """They then import their libraries while this process imports its own and reads the file."""
    if 1 < jobs <= (os.cpu_count() or 1):
        from crc_core.workers import start_workers

        # Workers inherit this, and so print no traceback if Ctrl+C comes while Python is still starting.
        usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            start_workers(jobs - 1)
        finally:
            signal.signal(signal.SIGINT, usual)
