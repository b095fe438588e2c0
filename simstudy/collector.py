"""Keeping Python's cycle collector from searching objects that last as long as a command does.

That would take a sixth of a short run, or of one with many scenarios. A program that imports simstudy is left alone.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_is_ours = False


def take_over() -> None:
    """Collect less often, in a process that runs one command and then ends."""
    global _is_ours
    _is_ours = True
    gc.set_threshold(200_000)


def give_back() -> None:
    """Search everything from now on, as a user's code needs: it may make garbage, or leave files to be flushed."""
    global _is_ours
    if _is_ours:
        _is_ours = False
        gc.enable()


def pass_over_everything() -> None:
    """Never search what exists now."""
    if _is_ours:
        gc.freeze()


@contextmanager
def making_lasting_objects() -> Iterator[None]:
    """Search nothing meanwhile, and pass over what was made afterwards."""
    if not _is_ours:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        pass_over_everything()
        gc.enable()
