"""Tables as the docs hold them."""

from collections.abc import Iterable

import pandas as pd


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(names: list[str]) -> None:
    print()
    print_row(names)
    print_row(["---"] * len(names))


def print_table(table: pd.DataFrame) -> None:
    print_header(list(table))
    for row in table.itertuples(index=False):
        print_row(row)
