"""The errors that users see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

Place = tuple[str | int, ...]


class InputError(ValueError):
    """Something that the user can mend. The command line prints it without a traceback, and exits with status 2.

    `place` is the path of keys to the fault within the thing being built, so that a config can turn it into a line.
    """

    def __init__(self, cause: str, place: Place = ()) -> None:
        keys = ".".join(key for key in place if isinstance(key, str))
        super().__init__(f"{keys}: {cause}" if keys else cause)
        self.cause = cause
        self.place = place


@contextmanager
def at(*place: str | int) -> Iterator[None]:
    """Errors raised meanwhile are about this place."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, place + error.place) from None


_MEANT = {"minimax": "worst_risk"}  # words whose nearest spelling would mislead


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that a name is not known, and what was probably meant."""
    names = list(valid)
    if not names:
        return f"unknown {kind} {name!r}; there are none here"
    typed = str(name)[:100].lower()
    nearest = get_close_matches(_MEANT.get(typed, typed), names, n=1, cutoff=0.5)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    shown = names if len(names) <= 30 else [*names[:30], "..."]
    return f"unknown {kind} {name!r}.{guess} Choose from: {', '.join(shown)}"
