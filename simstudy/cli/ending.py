"""A command's output, and its exit status."""

import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO

from simstudy import guard
from simstudy.errors import InputError

RESUME = "Finished work is kept: run the same command again to resume."
_results: list[TextIO] = []  # standard output, once prints have been diverted from it


def divert_prints() -> None:
    """Send to standard error whatever is printed from now on, also by compiled code and workers. Only `say` is not."""
    if sys.stdout and sys.stderr:
        _results.append(open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace"))  # noqa: SIM115
        os.dup2(2, 1)
        sys.stdout = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115


def are_prints_diverted() -> bool:
    return bool(_results)


def say(text: str) -> None:
    """Write results to standard output. A reader that has had enough, such as `head`, is no error."""
    stream = _results[0] if _results else sys.stdout
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python would try again as it ends
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"standard output cannot be written: {error.strerror}") from None


def warn(text: str) -> None:
    with suppress(OSError, ValueError):
        print(text, file=sys.stderr, flush=True)


def status_of(command: Callable[[], int | None], advice: str) -> int:
    """Run a command, and turn whatever ends it into a message and an exit status. `advice` follows a stop."""
    received: list[int] = []
    latest = -1.0

    def interrupt(number: int, frame: Any) -> None:
        nonlocal latest
        received.append(number)
        if time.monotonic() > latest + 0.5:  # one Ctrl-C arrives twice, from the terminal and from the supervisor
            latest = time.monotonic()
            raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in guard.STOPS}
    if hasattr(os, "register_at_fork"):  # a plug-in's own pool must be able to end its processes
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    try:
        return command() or 0
    except BaseException as error:
        if not received:
            return _failure(error)
        before = dict.fromkeys(guard.STOPS, signal.SIG_IGN)
        warn(f"Stopped. {advice}")
        return 128 + received[0]
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _failure(error: BaseException) -> int:
    if isinstance(error, InputError):
        warn(f"Error: {error}")
    elif isinstance(error, MemoryError):
        warn("Error: there is not enough memory. Use fewer --jobs, or a smaller n. Finished work is kept")
    elif guard.posted:
        warn(f"Error: {guard.ended_by(error)}")
    elif isinstance(error, OSError):
        warn(f"Error: {error}")
    else:
        warn(f"{traceback.format_exc()}This is a fault in simstudy. Please report it, with the lines above.")
        return 4
    return 2
