"""How a result's names are shown: by the config's labels, or else in words. The text is as in `text`."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from simstudy.bayes.priors import PRIORS
from simstudy.estimators import ESTIMATORS
from simstudy.items import show
from simstudy.measures.optimism import BEST_FIXED_RISK, MINIMISED_SURE
from simstudy.models.noise import NOISES
from simstudy.report.terminal import printable
from simstudy.storage.record import Record
from simstudy.study.labels import DOLLAR
from simstudy.study.views import AGREEMENT, ESTIMATOR, POSITION, QUANTITY, RULE

# The letters that LaTeX has a command for, by its name
GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in map(chr, range(0x3B1, 0x3CA))
    if letter not in "\N{GREEK SMALL LETTER OMICRON}\N{GREEK SMALL LETTER FINAL SIGMA}"
}
_CAPITALS = ("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega")
GREEK |= {name: GREEK[name.lower()].upper() for name in _CAPITALS}
SIGNS = GREEK | {
    "Vert": "\N{DOUBLE VERTICAL LINE}",
    "leq": "\N{LESS-THAN OR EQUAL TO}",
    "geq": "\N{GREATER-THAN OR EQUAL TO}",
    "approx": "\N{ALMOST EQUAL TO}",
    "neq": "\N{NOT EQUAL TO}",
    "surd": "\N{SQUARE ROOT}",
    "in": "\N{ELEMENT OF}",
    "sim": "\N{TILDE OPERATOR}",
    "partial": "\N{PARTIAL DIFFERENTIAL}",
    "ell": "\N{SCRIPT SMALL L}",
    "infty": "\N{INFINITY}",
}
_SIGNS = SIGNS | {"|": SIGNS["Vert"]} | dict.fromkeys([",", "mathrm", "mathbf", "boldsymbol", "text"], "")
ACCENTS = {"hat": "\N{COMBINING CIRCUMFLEX ACCENT}", "bar": "\N{COMBINING MACRON}", "tilde": "\N{COMBINING TILDE}"}
_SYMBOLS = {"n": "$n$", "sigma": r"$\sigma$", "norm": r"$\Vert\mu\Vert$", "noise_rho": r"$\rho$", "mu": r"$\mu_i$"}
_WORDS = {
    "theory": "Exact risk",
    "gain": "Gain over the MLE",
    "sure": "Mean SURE",
    "df": "Degrees of freedom",
    MINIMISED_SURE: "Mean minimised SURE",
    BEST_FIXED_RISK: "Risk of the best fixed parameter",
    "noise_df": "df of the noise",
    AGREEMENT: "(simulated \N{MINUS SIGN} exact) / se",
    POSITION: "Scenario, in the order of summary.csv",
}
SPEAK_FOR_THEMSELVES = ("scenario", "family", "noise", ESTIMATOR, RULE, QUANTITY)


def literal(text: object) -> str:
    """Give a user's text so that none of it is read as mathematics."""
    return printable(str(text)).replace("$", r"\$")


def plain(text: str) -> str:
    """Give shown text for where there is no mathematics, as on a page or in a spreadsheet."""
    parts = DOLLAR.split(text)
    parts[1::2] = map(_in_letters, parts[1::2])
    return "".join(parts).replace(r"\$", "$")


def _in_letters(mathematics: str) -> str:
    """Put a sign in place of each command that has one. Any other command stays, so that nothing is lost."""
    text = re.sub(r"\\([a-zA-Z]+ ?|[|,])", lambda command: _SIGNS.get(command[1].strip(), command[0]), mathematics)
    text = re.sub(r"\\(hat|bar|tilde) ?\{?(\w)\}?", lambda accent: accent[2] + ACCENTS[accent[1]], text)
    return text if "\\" in text else re.sub("[{}]", "", text)


def number(value: Any) -> str:
    return literal(value) if isinstance(value, str) else show(float(f"{value:.10g}"))


class Names:
    def __init__(self, record: Record, labels: Mapping[str, str]) -> None:
        self.labels = labels
        self._record = record
        self._families = set(record.summary["family"])  # a noise or a parameter's value may have one of these names
        self._own = {about["parameters"].get("label") for about in record.manifest["estimators"].values()}

    def column(self, name: str) -> str:
        """Give the words for a column, as they stand in a heading or within a line."""
        if name in self.labels:
            return self.labels[name]
        if name == "risk":
            return "Risk" if self._record.loss is None else f"Risk: {literal(self._record.loss)}"
        if name == "gain" and "mle" in self.labels:
            return f"Gain over {self.labels['mle']}"
        if title := self._record.measures.get(name, {"title": ""})["title"]:
            return literal(title)
        return (
            _SYMBOLS.get(name)
            or _WORDS.get(name)
            or literal(re.sub("^(noise|prior|model|mean|estimator)_", "", name).replace("_", " "))
        )

    def axis(self, name: str, rows: pd.DataFrame) -> str:
        """Give the words for a column along an axis, which say a little more."""
        families = set(rows["family"].unique())
        if name == "value" and name not in self.labels and families in ({"sparse"}, {"constant"}):
            return "Value of the non-zero means" if families == {"sparse"} else "Value of each mean"
        words = self.column(name)
        is_own = name in self.labels or name in self._record.measures or name in _WORDS
        return words if is_own else words[:1].upper() + words[1:]

    def cell(self, column: str, value: Any) -> str:
        """Give the words for one value of a column."""
        if pd.isna(value):
            return ""
        is_borrowed = column != "family" and column not in (ESTIMATOR, RULE) and value in self._families
        if isinstance(value, str) and value in self.labels and not is_borrowed:
            return self.labels[value]
        if column in (ESTIMATOR, RULE):
            return self.estimator(value)
        if column == QUANTITY:
            return self.column(value)
        if column in ("family", "noise"):
            kind = (PRIORS if column == "family" else NOISES).get(value)
            words = (kind and kind.words) or literal(value)
            return f"{words} noise" if column == "noise" else words
        return number(value)

    def setting(self, column: str, value: Any) -> str:
        """Give a value with its column's name, unless it needs none."""
        words = self.cell(column, value)
        return words if column in SPEAK_FOR_THEMSELVES or not words else f"{self.column(column)} = {words}"

    def settings(self, row: Mapping[Any, Any], columns: Iterable[str]) -> str:
        return ", ".join(filter(None, (self.setting(column, row[column]) for column in columns)))

    def estimator(self, name: str) -> str:
        """Give its kind in words, or its label, and then the parameters that its name has."""
        if name in self.labels:
            return self.labels[name]
        stem = self._stem(name)
        kind = None if stem in self._own else ESTIMATORS.get(stem)
        words = self.labels.get(stem) or (kind and kind.words) or literal(stem)
        parameters = literal(name[len(stem) + 1 : -1]).replace("toward=mean", "toward the mean")
        return f"{words} ({re.sub(r'(?<=[a-z])=', ' = ', parameters)})" if parameters else words

    def _stem(self, name: str) -> str:
        """Give a name without its parameters. A label may itself hold brackets."""
        about = self._record.manifest["estimators"].get(name)
        label = about and about["parameters"].get("label")
        if label:
            return str(label)
        stem = name.partition("(")[0]
        return stem if stem in ESTIMATORS and name.endswith(")") else name
