"""train and release."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from veilml.cli.commands.private import Privacy
from veilml.cli.options import (
    AsJson,
    Columns,
    Missing,
    Output,
    Reading,
    Scheduler,
    SchemaPath,
    Searching,
    TablePath,
    check_outputs,
    degree_option,
)
from veilml.cli.output import finish, note
from veilml.core import defaults
from veilml.core.errors import VeilError

if TYPE_CHECKING:
    from veilml.models.interface import Interface
    from veilml.models.model import Model
    from veilml.release.taylor.training import TaylorSettings


@dataclass(frozen=True)
class Expanding:
    degree: Annotated[
        str, degree_option("Of the Taylor features. auto is 2, or with --epsilon what suits it.")
    ] = "auto"
    search: Annotated[
        bool, Option("--search", help="Search LIBSVM's grid for C and gamma, where not given.")
    ] = False
    max_columns: Annotated[
        int | None, Option(metavar="N", help="Keep the N features with the highest F-score.")
    ] = None
    cells: Annotated[
        int | None, Option(metavar="N", help="Fit up to N local expansions, for a large gamma.")
    ] = None
    min_cell_rows: Annotated[
        int, Option(help="The fewest rows in a cell. Small cells leak more.")
    ] = defaults.MIN_CELL_ROWS
    proba: Annotated[
        bool,
        Option("--proba", help="Calibrate probabilities by cross-validation."),
    ] = False

    def settings(self, searching: Searching, interface: "Interface") -> "TaylorSettings":
        from veilml.release.taylor.training import TaylorSettings

        given = searching.arguments(interface)
        for name in ("C", "gamma"):
            values = given[name]
            if values is None and not self.search:
                del given[name]
            elif values is not None and len(values) == 1 and not self.search:
                given[name] = values[0]
        return TaylorSettings(
            degree=2 if self.degree == "auto" else int(self.degree),
            max_columns=self.max_columns,
            cells=self.cells,
            min_cell_rows=self.min_cell_rows,
            probability=self.proba,
            **given,
        )


def train(
    *,
    table: TablePath,
    output: Output,
    columns: Columns,
    schema: SchemaPath = None,
    expanding: Expanding,
    privacy: Privacy,
    searching: Searching,
    reading: Reading,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Train an SVM that stores no rows, on Taylor features.

    Without --search or lists of values, C is 1 and gamma is 1/n for n features.
    With --epsilon and a declared --schema, the model is differentially private.
    With --scheduler, TABLE is a Parquet file or folder of any size, which the workers read
    in the clear.
    """
    from veilml.models.interface import Interface
    from veilml.release.taylor import training
    from veilml.tables.training import check_every_class_has_rows

    check_outputs([output], [table, schema, privacy.ledger])
    if searching.gamma == "auto":
        searching = replace(searching, gamma=None)
    if scheduler is not None:
        local = {
            "--epsilon": privacy != Privacy(),
            "--cells": expanding.cells is not None,
            "--max-columns": expanding.max_columns is not None,
            "--skip-rows": bool(reading.skip_rows),
            "--header-row": reading.header_row is not None,
        }
        for flag in filter(local.get, local):
            raise VeilError(f"{flag} does not work on a cluster. Leave it out, or --scheduler.")
        model, n_rows = _train_on(scheduler, table, schema, columns, expanding, searching, reading)
        finish(model, output, as_json, rows_read=n_rows)
        return
    if privacy != Privacy():
        model = privacy.train(table, schema, columns, expanding, searching, reading)
        finish(model, output, as_json)
        return
    data = columns.read(table, reading, schema)
    check_every_class_has_rows(data)
    interface = Interface.of_schema(data.schema)
    settings = expanding.settings(searching, interface)
    model, _ = training.train(data.features, data.labels, interface, settings, data.groups)
    finish(model, output, as_json)


def _train_on(
    scheduler: str,
    table: Path,
    schema: Path | None,
    columns: Columns,
    expanding: Expanding,
    searching: Searching,
    reading: Reading,
) -> tuple["Model", int]:
    from veilml.cluster.connection import Cluster
    from veilml.models.interface import Interface
    from veilml.release.taylor.cluster_table import open_table
    from veilml.release.taylor.cluster_training import train_on_cluster
    from veilml.tables.io.formats.parquet import find_files
    from veilml.tables.schema.file import read_schema

    files, given = find_files(table), read_schema(schema) if schema else None
    with Cluster(scheduler) as cluster:
        data = open_table(cluster, table, files, columns.roles(), given, reading.dialect().decimal)
        interface = Interface.of_schema(data.sample.schema)
        model = train_on_cluster(data, interface, expanding.settings(searching, interface))
    note("The cluster's workers have read the rows in the clear. No guarantee covers them.")
    return model, data.n_rows


def release(
    *,
    source: Annotated[
        Path, Argument(metavar="SOURCE", help="An outsourced model, or a LIBSVM model file.")
    ],
    output: Output,
    degree: Annotated[
        str, degree_option("auto is 2, or more where the leak rule allows.")
    ] = "auto",
    data: Annotated[
        Path | None, Option(metavar="TABLE", help="Rows on which to measure agreement.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COL", help="A column of --data that is not a feature.")
    ] = None,
    accept_leak: Annotated[
        bool, Option("--accept-leak", help="Allow a degree that can give back support vectors.")
    ] = False,
    missing: Missing = None,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Rewrite a Gaussian SVM without its support vectors."""
    from veilml.release.conversion.expansion import convert, file_source
    from veilml.tables.io.read import read_table

    check_outputs([output], [source, data])
    plain, rows = file_source(source), None
    plain = replace(plain, interface=plain.interface.also_missing(missing or ()))
    if data:
        rows = read_table(data, reading.dialect(), plain.interface.columns or [label or ""])
        rows = rows.without(rows.require(label)) if label else rows
    done = convert(plain, degree if degree == "auto" else int(degree), accept_leak, rows)
    finish(done.model, output, as_json, agreement=done.agreement, measured_on=done.compared)
