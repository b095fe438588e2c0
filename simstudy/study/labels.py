"""A config's `labels`: how names are shown. Only in them is text between dollar signs mathematics."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from simstudy.errors import InputError, at, unknown
from simstudy.items import show
from simstudy.study.choosing import loosely
from simstudy.study.sweeps import is_list
from simstudy.study.views import Vocabulary

MOST_LENGTH = 300
_KNOWN = r"Only matplotlib's commands are known, such as \leq, \| and \mathbf"
DOLLAR = re.compile(r"(?<!\\)\$")
# What matplotlib draws and LaTeX does not know, or that would end a cell of a table
_NOT_LATEX = re.compile(r"\\(math(bfit|default|regular)|genfrac)\b|(?<!\\)[&#%]|[^\x00-\x7f]")


def names_in(vocabulary: Vocabulary) -> list[str]:
    """List all that can be labelled: the columns, the words in them, and the estimators without their parameters."""
    words = [cell for _, cells in vocabulary.keys.items() for cell in cells.unique() if isinstance(cell, str)]
    stems = [name.partition("(")[0] for name in vocabulary.keys.estimator.unique()]
    return list(dict.fromkeys([*stems, *vocabulary.values, *vocabulary.key_names, "mle", *words]))


def read_labels(labels: Any, known: Collection[str]) -> dict[str, str]:
    """Give the labels under the names as the result spells them."""
    if not isinstance(labels, Mapping):
        raise InputError("must be names with their labels, such as james_stein: JS", ("labels",))
    spellings = {loosely(name): name for name in known}
    found = {}
    for name, text in labels.items():
        with at("labels", str(name)):
            if name not in known and loosely(show(name)) not in spellings:
                raise InputError(unknown("name", name, known))
            if text is None or isinstance(text, Mapping) or is_list(text):
                raise InputError("must be text. Put quotes around it")
            found[name if name in known else spellings[loosely(show(name))]] = _checked(" ".join(show(text).split()))
    return found


def _checked(text: str) -> str:
    parts = DOLLAR.split(text)
    if not 0 < len(text) <= MOST_LENGTH:
        raise InputError(f"must have 1 to {MOST_LENGTH} characters")
    if not text.isprintable():
        raise InputError("has a character that cannot be shown. In YAML, put text with a backslash in single quotes")
    if len(parts) % 2 == 0:
        raise InputError(r"has a $ that is not closed. For a dollar sign, write \$")
    for mathematics in parts[1::2]:
        _check_mathematics(mathematics)
    return text


def _check_mathematics(mathematics: str) -> None:
    from matplotlib.mathtext import MathTextParser

    if found := _NOT_LATEX.search(mathematics):
        raise InputError(f"${mathematics}$ would not do in LaTeX, because of {found[0]}")
    try:
        MathTextParser("path").parse(f"${mathematics}$")
    except (ValueError, RecursionError) as error:
        cause = re.sub(r"^\w+Exception: |\s*\(at char.*", "", str(error).strip().splitlines()[-1])
        raise InputError(f"${mathematics}$ is not mathematics that can be drawn: {cause}. {_KNOWN}") from None
