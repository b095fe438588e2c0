"""Where the command starts. Commands that may run users' code do so in a second process, which this one supervises.

Whatever that code does there, this process can still say what happened, and can still be stopped.
"""

import atexit
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from simstudy import guard
from simstudy.cli.ending import RESUME, divert_prints, warn

SUPERVISED = ("run", "replay")
GRACE = 1.6  # seconds between a signal and the end, in which the command may save its work
STATUSES = {100 + k: status for k, status in enumerate((0, 1, 2, 3, 4, 130, 143))}  # by the exit code that reports it


def main() -> None:
    arguments = sys.argv[1:]
    if arguments and arguments[0] in SUPERVISED and "--help" not in arguments:
        with suppress(FileNotFoundError), tempfile.TemporaryDirectory(prefix="simstudy-") as boards:
            sys.exit(_supervise(arguments, boards))
    _execute(arguments, {status: status for status in STATUSES.values()})


def _execute(arguments: list[str], codes: dict[int, int]) -> None:
    """Run the command here, and exit with the code for its status."""
    from simstudy.cli.commands import execute

    status = 4

    @atexit.register
    def end_if_stopped() -> None:
        """Leave once the libraries have tidied up, without waiting for work in flight."""
        if status > 128:
            os._exit(codes[status])

    status = execute(arguments)
    _after(0.3 if status > 128 else 5, lambda: os._exit(codes[status]))  # a plug-in's threads may never end
    sys.exit(codes[status])


def _supervise(arguments: list[str], boards: str) -> int:
    program = (
        f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import _serve; _serve({os.getpid()}, {boards!r})"
    )
    command = subprocess.Popen([sys.executable, "-c", program, *arguments])
    received: list[int] = []

    def pass_on(number: int, frame: Any) -> None:
        received.append(number)
        if os.name != "nt":  # there, Ctrl-C reaches both processes, and nothing else can be sent
            command.send_signal(number)
        _after(GRACE, lambda: guard.kill_with_children(command.pid))

    for number in guard.STOPS:
        signal.signal(number, pass_on)
    code = command.wait()
    if code in STATUSES:
        return STATUSES[code]
    culprit = guard.read_board(boards, command.pid)
    if received:
        warn(f"Stopped by force, in {culprit}. {RESUME}" if culprit else f"Stopped. {RESUME}")
        return 128 + received[0]
    ending = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    warn(f"Error: the process ended ({ending}){f' in {culprit}' if culprit else ''}. Finished work is kept")
    return 2


def _after(seconds: float, action: Callable[[], object]) -> None:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()


def _serve(supervisor: int, boards: str) -> None:
    """Run the command, and end with a code that no plug-in's own exit is likely to have."""
    guard.end_with(supervisor, at_once=True)
    guard.open_board(boards)
    divert_prints()
    _execute(sys.argv[1:], {status: code for code, status in STATUSES.items()})
