"""A second process that does a command's slow chores on another core: importing, compiling and drawing.

It runs no user's code, and nothing depends on it. A chore that it fails to do is done here, where any error then shows.
"""

import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory
from typing import NamedTuple

from simstudy import guard

Work = Callable[[], object]
_DONE = b"1"
_hired: list[Popen[bytes]] = []


class _Chore(NamedTuple):
    work: bytes  # pickled
    is_awaited: bool


@contextmanager
def hired() -> Iterator[None]:
    """Have an assistant meanwhile, if there is a core for it."""
    program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import _serve; _serve({os.getpid()})"
    with ExitStack() as stack:
        if _cores() > 1:
            with suppress(OSError):  # it ends by being killed, so its temporary files are deleted here
                litter = stack.enter_context(TemporaryDirectory(prefix="simstudy-", ignore_cleanup_errors=True))
                environment = os.environ | {"TMPDIR": litter}
                _hired.append(Popen([sys.executable, "-c", program], stdin=PIPE, stdout=PIPE, env=environment))
        stack.callback(dismiss)
        yield


def prepare(work: Work) -> None:
    """Give the assistant, if there is one, work that would only make later work quicker."""
    _send(work, is_awaited=False)


@contextmanager
def meanwhile(work: Work) -> Iterator[None]:
    """See that the work is done by the end of the block, or else that it has been given up."""
    try:
        _send(work, is_awaited=True)
        yield
        is_done = any(process.stdout and process.stdout.read(1) == _DONE for process in _hired)
    except BaseException:
        dismiss()
        raise
    if not is_done:
        dismiss()
        work()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _send(work: Work, is_awaited: bool) -> None:
    for process in _hired:
        assert process.stdin is not None
        try:
            pickle.dump(_Chore(pickle.dumps(work), is_awaited), process.stdin)
            process.stdin.flush()
        except (OSError, pickle.PicklingError):
            dismiss()


def dismiss() -> None:
    """End the assistant, whatever it is doing."""
    while _hired:
        with suppress(OSError), _hired.pop() as process:
            process.kill()


def _serve(employer: int) -> None:
    """Do chores until an awaited one fails, or there are no more."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the employer ends this process
    guard.end_with(employer, at_once=True)
    gc.set_threshold(200_000)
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
