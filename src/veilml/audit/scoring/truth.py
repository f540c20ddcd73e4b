"""The owner's side: the true table. Only trials and scoring may import this."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilml.audit.attacks.solvers.decode import Decoder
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
    # If the rows are encoded: the same table in its own features, and the way back to them.
    plain: "Truth | None" = None
    decoder: Decoder | None = None
    # The features that have a flag for a missing value. The flags are the rows' last features.
    flagged: tuple[int, ...] = ()

    def unencoded(self) -> "Truth":
        return replace(self.plain, order=self.order) if self.plain else self

    @cached_property
    def codebook(self) -> Codebook:
        rows = self.table.rows
        low, high = rows.min(axis=0), rows.max(axis=0)
        two_valued = ((rows == low) | (rows == high)).all(axis=0) & (low < high)
        spread = rows.std(axis=0) * (low < high)
        book = Codebook(low, high, two_valued, spread, percentiles_of(rows), rows.mean(axis=0))
        if self.decoder is None:
            return book
        return replace(book, plain=self.decoder.book, indicators=self.decoder.indicators())

    @property
    def columns(self) -> list[str]:
        return self.schema.names if self.schema else self.titles

    @property
    def sources(self) -> list[str]:
        """Each feature's column. A feature's own name may hold a category, which is a cell."""
        names = self.titles
        if self.schema is not None:
            names = [column.name for column in self.schema.columns for _ in column.features]
        return names + [names[feature] for feature in self.flagged]

    def spell(self, row: Floats) -> tuple[str, ...]:
        """A row of features as the table's cells. An encoded row has none."""
        if self.plain:
            return ()
        row, flags = np.split(row, [len(row) - len(self.flagged)])
        if self.schema is None:
            return tuple(f"{value:.5g}" for value in row)
        missing = {feature for feature, flag in zip(self.flagged, flags, strict=True) if flag > 0.5}
        cells = []
        start = 0
        for column in self.schema.columns:
            part = row[start : start + len(column.features)]
            if start in missing:
                cells.append("")
            elif np.isnan(part).all():
                cells.append("?")
            elif isinstance(column, Number):
                value = column.middle + part[0] / (column.scale or np.inf)
                cells.append(column.spell(value, digits=5))
            else:
                name = column.features[int(np.nan_to_num(part).argmax())]
                cells.append(name.removeprefix(f"{column.name}="))
            start += len(column.features)
        return tuple(cells)
