"""A user's hierarchy, as ARX writes it: a line for each value, then its ever wider labels."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from veilml.core.errors import VeilError, check_limit
from veilml.publish.hierarchies.levels import Kept, Level, Lookup
from veilml.tables.io.read import Dialect, read_table
from veilml.tables.parsing.domain import Domain
from veilml.tables.parsing.text import as_number, fold_word, positions, quote, quote_some
from veilml.tables.table import Table

MAX_LEVELS = 50


@dataclass(frozen=True)
class Hierarchy:
    name: str
    # By level and line. The first level is the values.
    levels: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, source: Any, column: str, missing: Sequence[str], encoding: str = "utf-8") -> Self:
        """From a file's path, a DataFrame or a list of lines."""
        if isinstance(source, str | os.PathLike):
            table = read_table(source, Dialect(encoding, header=False, titles=False))
        elif isinstance(source, list | tuple) and len(set(map(np.size, source))) > 1:
            raise VeilError(f"The lines of the hierarchy of {quote(column)} differ in length.")
        elif isinstance(source, pd.DataFrame | list | tuple | np.ndarray) and len(source):
            table = Table.from_frame(pd.DataFrame(source), f"The hierarchy of {quote(column)}")
        else:
            raise VeilError(
                f"The hierarchy of {quote(column)} must be a file's path, or a list of lines such "
                "as ['nurse', 'medical', '*']."
            )
        check_limit(f"levels in {table.name}", len(table.columns), MAX_LEVELS, "Use fewer.")
        distinct = (
            table.distinct(name, () if index else missing)
            for index, name in enumerate(table.columns)
        )
        levels = [tuple(values[code] for code in codes.tolist()) for values, codes in distinct]
        hierarchy = cls(table.name, (levels[0], *filter(any, levels[1:])))
        hierarchy._check(table)
        return hierarchy

    @property
    def is_numeric(self) -> bool:
        return all(as_number(value) is not None for value in self.levels[0] if value)

    def rules(self, domain: Domain) -> list[Level]:
        """An empty cell that it does not list stays empty, up to a top that all values share."""
        values, *above = self.levels
        found = positions(domain.values, values)
        if absent := [
            value for value, index in zip(domain.values, found, strict=True) if value and index < 0
        ]:
            has_lost_zeros = absent[0].lstrip("0") in values
            hint = " It may have lost its leading zeros." if has_lost_zeros else ""
            raise VeilError(
                f"The hierarchy of the column {quote(domain.name)} ({self.name}) lacks "
                f"{quote_some(absent)}. Add a line for each, or pass `missing` with a word that "
                f"means no value.{hint}"
            )
        if "" not in values:
            used = set(found[found >= 0].tolist())
            values = (*values, "")
            tops = {above[-1][index] for index in used} if above else set()
            above = [(*labels, "") for labels in above]
            if len(tops) == 1:
                above[-1] = (*above[-1][:-1], *tops)
        return [Kept(), *(Lookup(values, labels) for labels in above)]

    def set_names(self, domain: Domain) -> dict[tuple[int, ...], str]:
        """The lowest label of each set of the domain's values that has one."""
        names = {}
        for rule in reversed(self.rules(domain)[1:]):
            texts, picks = rule.label(domain)
            for index, members in pd.Series(picks).groupby(picks).indices.items():
                names[tuple(members.tolist())] = texts[index]
        return names

    def _check(self, table: Table) -> None:
        def refuse(line: int, reason: str) -> VeilError:
            return VeilError(f"{self.name}, {table.place_word} {table.places[line]}: {reason}")

        for level, (below, above) in enumerate(zip(self.levels, self.levels[1:], strict=False)):
            parents: dict[object, str] = {}
            for line, (label, parent) in enumerate(zip(below, above, strict=True)):
                if label and not parent:
                    raise refuse(line, "a level is empty. Repeat a label to fill the line.")
                key = label if level else fold_word(label)
                if (first := parents.setdefault(key, parent)) != parent:
                    raise refuse(
                        line,
                        f"{quote(label)} is under both {quote(first)} and {quote(parent)}. A "
                        "hierarchy must be a tree, so rename or move one.",
                    )
