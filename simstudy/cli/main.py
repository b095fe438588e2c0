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
from pathlib import Path
from typing import Any

from simstudy import collector, guard
from simstudy.cli.ending import RESUME, divert_prints, warn

SUPERVISED = ("run", "replay")
GRACE = 1.6  # seconds between a signal and the end, in which the command may save its work


def main() -> None:
    arguments = sys.argv[1:]
    if arguments and arguments[0] in SUPERVISED and "--help" not in arguments:
        with suppress(OSError), tempfile.TemporaryDirectory(prefix="simstudy-", ignore_cleanup_errors=True) as boards:
            Path(boards, "trial").write_text("With no room for a board, the command runs unsupervised.")
            sys.exit(_supervise(arguments, boards))
    _execute(arguments)


def _execute(arguments: list[str]) -> None:
    """Run the command in this process, and exit."""
    collector.take_over()
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own holds 50 MB more in each process

    from simstudy.cli.commands import execute

    status = 0

    @atexit.register
    def end_if_stopped() -> None:
        """Leave once the libraries have tidied up, without waiting for work in flight."""
        if status > 128:
            os._exit(status)

    status = execute(arguments)
    guard.post(str(status))
    _after(0.3 if status > 128 else 5, lambda: os._exit(status))  # a plug-in's threads may never end
    collector.pass_over_everything()  # Python searches several times as it ends
    sys.exit(status)


def _serve(supervisor: int, boards: str) -> None:
    """Begin the supervised process."""
    guard.end_with(supervisor, at_once=True)
    guard.open_board(boards)
    divert_prints()
    _execute(sys.argv[1:])


def _supervise(arguments: list[str], boards: str) -> int:
    """Run the command in another process. Its status comes from its board, since a plug-in could exit with any code."""
    guard.adopt_orphans()
    command = subprocess.Popen([*guard.command_to_call(_serve, os.getpid(), boards), *arguments])
    received: list[int] = []

    def pass_on(number: int, frame: Any) -> None:
        received.append(number)
        if os.name != "nt":  # there, Ctrl-C reaches both processes, and nothing else can be sent
            command.send_signal(number)
        _after(GRACE, lambda: guard.kill_below(os.getpid()))

    for number in guard.STOPS:
        signal.signal(number, pass_on)
    code = command.wait()
    posted = guard.read_board(boards, command.pid)
    if received or not posted.isdecimal():
        guard.kill_below(os.getpid())
    if posted.isdecimal():
        return int(posted)
    where = f", in {posted}" if posted else ""
    if received:
        warn(f"Stopped by force{where}. {RESUME}")
        return 128 + received[0]
    ending = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    warn(f"Error: the process ended ({ending}){where}. Finished work is kept")
    return 2


def _after(seconds: float, action: Callable[[], object]) -> None:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
