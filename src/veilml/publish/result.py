"""What `anonymize` returns."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from veilml.core.files import PathLike
from veilml.core.guarantee import Guarantee
from veilml.masks.table_key import TableKey
from veilml.publish.recoding import Recoding
from veilml.publish.report import Report
from veilml.publish.statement import Statement


@dataclass(frozen=True, eq=False)
class Published:
    """Only `table` and `guarantee` are meant for its readers."""

    table: pd.DataFrame = field(repr=False)
    report: Report
    recoding: Recoding
    key: TableKey
    statement: Statement = field(repr=False)

    @property
    def guarantee(self) -> Guarantee:
        return self.statement.guarantee

    def save(self, path: PathLike) -> None:
        """Write the table without its index, and its guarantee to NAME.guarantee.json beside it."""
        self.statement.write_with(self.table, Path(path))
