"""Calling users' code without giving it control: of Ctrl-C, or of how the process ends."""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from simstudy import collector

STOPS = (signal.SIGINT, signal.SIGTERM)
stops: list[BaseException] = []  # what their handlers have raised, which a bare `except:` may have swallowed
posted = ""  # the user's code that is running
boards_folder = ""  # the supervisor's, which it deletes however this process ends
_boards: list[BinaryIO] = []  # where this process says what it is running
_noticing = threading.Lock()
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


@contextmanager
def running(what: str) -> Iterator[None]:
    """Surround a call of a user's code. If the call never returns, `what` stays on this process's board."""
    collector.give_back()
    post(what)
    with nullcontext() if _noticing.locked() else noticing_stops():
        yield
    raise_if_stopped()
    post("")


@contextmanager
def noticing_stops() -> Iterator[None]:
    """Raise on leaving any stop that was swallowed meanwhile."""
    with ExitStack() as stack:
        if is_main_thread() and not _noticing.locked():
            stack.enter_context(_noticing)
            stack.callback(stops.clear)
            for number in STOPS:
                if callable(handler := signal.getsignal(number)):
                    signal.signal(number, partial(_notice, handler))
                    stack.callback(signal.signal, number, handler)
        yield
        raise_if_stopped()


def _notice(handler: Callable[..., Any], *arguments: Any) -> None:
    try:
        handler(*arguments)
    except BaseException as stop:
        stops.append(stop)
        raise


def raise_if_stopped() -> None:
    if stops and is_main_thread():
        raise stops[0]


def ended_by(error: BaseException) -> str:
    return f"{posted} raised {type(error).__name__}, which ends a run. Finished work is kept"


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def open_board(folder: str) -> None:
    """Say from now on, in a file that outlives a crash, which user's code this process is running."""
    global boards_folder
    boards_folder = folder
    with suppress(OSError):
        _boards.append(open(Path(folder, str(os.getpid())), "wb", buffering=0))  # noqa: SIM115


def post(what: str) -> None:
    global posted
    posted = what
    for board in _boards:
        with suppress(OSError):
            board.seek(0)
            board.write(f"{what}\0".encode(errors="replace"))


def read_board(folder: str, pid: int) -> str:
    """Give what that process was running; nothing, if it was no user's code."""
    try:
        return Path(folder, str(pid)).read_text("utf-8", "replace").partition("\0")[0]
    except OSError:
        return ""


def command_to_call(function: Callable[..., None], *arguments: int | str) -> list[str]:
    """Give the command for a new process that imports as this one does, and calls a function of ours."""
    importing = f"import sys; sys.path[:] = {sys.path!r}; from {function.__module__} import {function.__name__}"
    return [sys.executable, "-c", f"{importing}; {function.__name__}(*{arguments!r})"]


def end_with(parent: int, at_once: bool) -> None:
    """End this process when its parent does.

    `at_once` asks Linux to do it, which works even in a compiled loop. It suits only a child of a main thread.
    """

    def watch() -> None:
        time.sleep(0.5)  # a short run need not wait for the import
        import psutil

        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(2)

    if at_once and sys.platform == "linux":
        is_arranged = ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL) == 0
        if is_arranged and os.getppid() == parent:
            return
    threading.Thread(target=watch, daemon=True).start()


def adopt_orphans() -> None:
    """On Linux, keep below this process whatever its children start, even if they die."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)


def kill_below(pid: int, itself: bool = False) -> None:
    """Kill every process that this one has started."""
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        processes = parent.children(recursive=True)
        if itself:
            processes.append(parent)
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
