"""What `anonymize` returns."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from veilml.core.files import PathLike, together
from veilml.core.guarantee import Guarantee
from veilml.core.outputs import check_outputs
from veilml.publish.perturbation.key import TableKey
from veilml.publish.recoding import Recoding
from veilml.publish.statement import Statement
from veilml.publish.utility.report import Report
from veilml.tables.io.sidecar import path_beside


@dataclass(frozen=True, eq=False)
class Published:
    """Only `table` and `guarantee` are meant for its readers."""

    table: pd.DataFrame = field(repr=False)
    report: Report
    recoding: Recoding
    key: TableKey
    statement: Statement = field(repr=False)
    # The hierarchies' files, which `save` must not replace.
    inputs: tuple[Path, ...] = field(default=(), repr=False)

    @property
    def guarantee(self) -> Guarantee:
        return self.statement.guarantee

    def save(
        self, path: PathLike, *, key: PathLike | None = None, recoding: PathLike | None = None
    ) -> None:
        """Write the table without its index, and its guarantee to NAME.guarantee.json beside it.

        All files appear together or not at all, the key first.

        Parameters
        ----------
        path : the table's file: CSV, TSV, either with .gz, or Parquet
        key, recoding : files for the secret key and the recoding, if they are wanted
        """
        table = Path(path)
        extras: list[tuple[TableKey | Recoding, PathLike | None]] = [
            (self.key, key),
            (self.recoding, recoding),
        ]
        wanted = [(record, Path(file)) for record, file in extras if file is not None]
        check_outputs([table, path_beside(table), *(file for _, file in wanted)], self.inputs)
        with together():
            for record, file in wanted:
                record.save(file)
            self.statement.write_with(self.table, table)
