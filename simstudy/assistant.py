"""A second process that does a command's slow chores on another core: importing, compiling and drawing.

It runs no user's code, and nothing depends on it. A chore that it fails to do is done here, where any error then shows.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from subprocess import PIPE, Popen
from typing import NamedTuple

from simstudy import collector, guard

Work = Callable[[], object]
_DONE = b"1"


class _Chore(NamedTuple):
    work: bytes  # pickled
    is_awaited: bool


class _Assistant:
    def __init__(self, folder: str) -> None:
        self.employer = os.getpid()
        self.process = Popen(
            guard.command_to_call(_serve, self.employer),
            stdin=PIPE,
            stdout=PIPE,
            env=os.environ | {"TMPDIR": folder},
            start_new_session=True,  # so that Ctrl-C reaches only the employer
        )

    def send(self, work: Work, is_awaited: bool) -> bool:
        """Give it a chore. False if that cannot be done."""
        assert self.process.stdin is not None
        try:
            pickle.dump(_Chore(pickle.dumps(work), is_awaited), self.process.stdin)
            self.process.stdin.flush()
        except Exception:
            return False
        return True

    def wait(self) -> bool:
        """Wait for an awaited chore. False if it failed."""
        assert self.process.stdout is not None
        return self.process.stdout.read(1) == _DONE

    def end(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


_hired: _Assistant | None = None


@contextmanager
def hired(folder: str) -> Iterator[None]:
    """Have an assistant meanwhile, if there is a core for it. It leaves any temporary files in this folder."""
    global _hired
    if _visible_cores() > 1:
        with suppress(OSError):
            _hired = _Assistant(folder)
    try:
        yield
    finally:
        dismiss()


def prepare(work: Work) -> None:
    """Give the assistant, if there is one, work that would only make later work quicker."""
    if own := _own():
        own.send(work, is_awaited=False)


@contextmanager
def meanwhile(work: Work) -> Iterator[None]:
    """See that the work is done by the end of the block, or else that it has been given up."""
    own = _own()
    try:
        is_sent = own is not None and own.send(work, is_awaited=True)
        yield
        is_done = own is not None and is_sent and own.wait()
    except BaseException:
        dismiss()
        raise
    if not is_done:
        dismiss()
        work()


def dismiss() -> None:
    """End the assistant, whatever it is doing."""
    global _hired
    if own := _own():
        own.end()
    _hired = None


def _own() -> _Assistant | None:
    """Give this process's assistant. One that a user's code has forked has none."""
    return _hired if _hired and _hired.employer == os.getpid() else None


def _visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve(employer: int) -> None:
    """Do chores until an awaited one fails, or there are no more."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends it even so
    guard.end_with(employer, at_once=True)
    collector.take_over()
    replies = os.dup(1)
    os.dup2(2, 1)
    with suppress(Exception):
        while True:
            chore = pickle.load(sys.stdin.buffer)
            with nullcontext() if chore.is_awaited else suppress(Exception):
                pickle.loads(chore.work)()
            if chore.is_awaited:
                os.write(replies, _DONE)
    os._exit(0)
