"""A command's progress bar, and the messages beside it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from simstudy.cli.ending import are_prints_diverted


class _Messages(logging.Handler):
    """Warnings are printed. Other news names the stage that the bar is in, or is printed once if there is no bar."""

    def __init__(self, console: Console, announce: Callable[[str, bool], None]) -> None:
        super().__init__()
        self.console = console
        self.announce = announce
        self.seen = set[str]()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.WARNING and self.console.is_terminal:
            self.announce(message, getattr(record, "lasts", False))
        elif message not in self.seen:
            self.seen.add(message)
            self.console.print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float, float], None]]:
    console = Console(stderr=True)
    log = logging.getLogger("simstudy")
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=are_prints_diverted())
    with bar if console.is_terminal else nullcontext():
        task = bar.add_task(description, total=None)

        def announce(stage: str, lasts: bool) -> None:
            """Name the stage. Unless it `lasts`, the next progress ends it."""
            nonlocal description
            stage = "".join(filter(str.isprintable, stage))
            description = stage if lasts else description
            bar.update(task, description=stage)

        log.addHandler(handler := _Messages(console, announce))
        log.setLevel(logging.INFO)

        def advance(done: float, total: float) -> None:
            if done < bar.tasks[0].completed:  # another round of a run to a precision
                bar.reset(task)
            bar.update(task, description=description, completed=done, total=total)

        try:
            yield advance
        finally:
            log.removeHandler(handler)
