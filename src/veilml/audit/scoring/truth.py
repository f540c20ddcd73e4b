"""The owner's side: the true table. Only trials and scoring may import this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilml.audit.attacks.views import Codebook, percentiles_of
from veilml.core.arrays import Floats, Ints
from veilml.tables.schema import Number, Schema


@dataclass(frozen=True, eq=False)
class Labeled:
    rows: Floats
    labels: Ints

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class Truth:
    table: Labeled
    holdout: Labeled | None
    titles: list[str]
    schema: Schema | None = None
    # Row i of a job is row order[i] of the table; None if that is not known.
    order: Ints | None = None

    @cached_property
    def codebook(self) -> Codebook:
        rows = self.table.rows
        low, high = rows.min(axis=0), rows.max(axis=0)
        two_valued = ((rows == low) | (rows == high)).all(axis=0) & (low < high)
        spread = rows.std(axis=0) * (low < high)
        return Codebook(low, high, two_valued, spread, percentiles_of(rows))

    @property
    def columns(self) -> list[str]:
        return self.schema.names if self.schema else self.titles

    @property
    def sources(self) -> list[str]:
        """Each feature's column. A feature's own name may hold a category, which is a cell."""
        if self.schema is None:
            return self.titles
        return [column.name for column in self.schema.columns for _ in column.features]

    def spell(self, row: Floats) -> tuple[str, ...]:
        """A row of features as the table's cells."""
        if self.schema is None:
            return tuple(f"{value:.5g}" for value in row)
        cells = []
        start = 0
        for column in self.schema.columns:
            part = row[start : start + len(column.features)]
            start += len(column.features)
            if isinstance(column, Number):
                cells.append(f"{column.middle + part[0] / (column.scale or np.inf):.5g}")
            else:
                name = column.features[int(np.nan_to_num(part).argmax())]
                cells.append(name.removeprefix(f"{column.name}="))
        return tuple(cells)
