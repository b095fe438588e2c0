"""Calling users' code without giving it control: of the working folder, of Ctrl-C, or of how the process ends."""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

STOPS = (signal.SIGINT, signal.SIGTERM)
stops: list[BaseException] = []  # what their handlers have raised, which a bare `except:` may have swallowed
posted = ""  # the user's code that is running
_boards: list[BinaryIO] = []  # where this process says what it is running
_noticing = threading.Lock()
_PR_SET_PDEATHSIG = 1


@contextmanager
def running(what: str) -> Iterator[None]:
    """Surround a call of a user's code. If the call never returns, `what` stays on this process's board."""
    _post(what)
    with noticing_stops():
        yield
    _post("")


@contextmanager
def noticing_stops() -> Iterator[None]:
    """Raise on leaving any stop that was swallowed meanwhile, and come back to the working folder."""
    folder = os.getcwd()
    with ExitStack() as stack:
        stack.callback(os.chdir, folder)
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


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def open_board(folder: str) -> None:
    """Say from now on, in a file that outlives a crash, which user's code this process is running."""
    with suppress(OSError):
        _boards.append(open(Path(folder, str(os.getpid())), "wb", buffering=0))  # noqa: SIM115


def _post(what: str) -> None:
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
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=watch, daemon=True).start()


def kill_with_children(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.Error):
                process.kill()
