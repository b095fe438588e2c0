"""Simulated figures beside printed ones, laid out as papers do: a row for each method and a column for each design."""

import re
from dataclasses import dataclass

import pandas as pd

from simstudy.items import show
from simstudy.report.terminal import number, printable
from simstudy.storage.record import Record

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"} | {"[": "{[}", "|": r"\textbar{}"}
MOST_COLUMNS = 40


@dataclass(frozen=True)
class PrintedTable:
    """Each method has two rows: the simulated risks, with a star where the check failed, and the printed ones."""

    header: list[list[str]]
    rows: list[list[str]]

    def markdown(self) -> str:
        def line(cells: list[str]) -> str:
            return (
                "| " + " | ".join(re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(cell)) for cell in cells) + " |\n"
            )

        first, *rest = [*self.header, *self.rows]
        return line(first) + "| --- | --- |" + " ---: |" * (len(first) - 2) + "\n" + "".join(map(line, rest))

    def latex(self) -> str:
        def lines(rows: list[list[str]]) -> str:
            return "".join(
                " & ".join(printable(cell).translate(str.maketrans(_LATEX)) for cell in row) + " \\\\\n" for row in rows
            )

        columns = "ll" + "r" * (len(self.header[0]) - 2)
        body = "\\hline\n".join(["", lines(self.header), lines(self.rows), ""])
        return f"\\begin{{tabular}}{{{columns}}}\n{body}\\end{{tabular}}\n"


def printed_table(record: Record) -> PrintedTable | None:
    cells = record.checks[record.checks.printed_se > 0]
    scenarios = record.summary.drop_duplicates("scenario")
    scenarios = scenarios[scenarios.scenario.isin(cells.scenario)]
    if not 0 < len(scenarios) <= MOST_COLUMNS:
        return None
    keys = [key for key in record.manifest["design_columns"] if scenarios[key].nunique(dropna=False) > 1]
    if len(keys) > 1 and "norm" in keys and not scenarios.duplicated([key for key in keys if key != "norm"]).any():
        keys.remove("norm")
    header = [
        ["", key, *(show(value) if value == value else "" for value in scenarios[key].tolist())]
        for key in keys or ["n"]
    ]
    rows = []
    measures = cells.get("measure", pd.Series("", cells.index)).replace("risk", "")
    methods = cells.estimator.where(measures == "", cells.estimator + ": " + measures)
    for name, group in cells.groupby(methods, sort=False):
        found = group.drop_duplicates("scenario").set_index("scenario").reindex(scenarios.scenario)
        simulated = [
            number(value, 3 if value > 10 else 4) + "*" * (verdict == "fail")
            for value, verdict in zip(found.observed, found.verdict, strict=True)
        ]
        rows += [[str(name), "simulated", *simulated], ["", "printed", *(number(value, 6) for value in found.expected)]]
    return PrintedTable(header, rows)
