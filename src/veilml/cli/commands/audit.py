"""audit."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option

from veilml.cli.commands.audit_text import print_report
from veilml.cli.options import AsJson, Columns, Reading, check_outputs
from veilml.cli.output import note, print_json, written
from veilml.core import defaults

if TYPE_CHECKING:
    from veilml.audit.findings import Report
    from veilml.audit.settings import AuditSettings

LEAK_EXIT_CODE = 3


def audit(
    *,
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="A model, a masked job, a published or randomised table, or a randomizer.",
        ),
    ],
    data: Annotated[Path, Option(metavar="TABLE", help="The table that it was made from.")],
    holdout: Annotated[
        Path | None, Option(metavar="TABLE", help="Similar rows that were not in the data.")
    ] = None,
    known_rows: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Count adversaries who know up to N rows; twice the features if not given.",
        ),
    ] = None,
    key: Annotated[
        Path | None, Option(help="A job's or table's key. It serves scoring only.")
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a report.")] = None,
    seconds: Annotated[float, Option(help="The time budget.")] = defaults.AUDIT_SECONDS,
    show_rows: Annotated[
        bool, Option("--show-rows", help="Put some true and recovered rows in the HTML and JSON.")
    ] = False,
    seed: Annotated[int, Option(min=0, help="Steers which rows are known.")] = 0,
    schema: Annotated[Path | None, Option(help="The schema that a job was masked with.")] = None,
    quasi: Annotated[
        list[str] | None,
        Option(metavar="COL,...", help="For a table: what a reader knows, if not as published."),
    ] = None,
    sensitive: Annotated[
        list[str] | None, Option(metavar="COL,...", help="For a table: what a reader is after.")
    ] = None,
    columns: Columns,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Attack your own file, and see which of your rows come out.

    The exit code is 3 if it leaks. For a job without its key, repeat the options of `veilml mask`.
    For a published table, --group names the column of people, and classes are counted in people.
    """
    from veilml.audit.settings import AuditSettings
    from veilml.audit.targets.published import Hints, is_table, open_table
    from veilml.audit.targets.published_audit import audit_table
    from veilml.audit.targets.randomized import Randomized, audit_randomized
    from veilml.tables.io.read import read_table
    from veilml.tables.source import columns as named_columns
    from veilml.tables.source import reader_of

    check_outputs([html], [file, data, holdout, key, schema])
    settings = AuditSettings(known_rows, seconds, show_rows, seed)
    if randomized := Randomized.open(file):
        if holdout or schema or key or quasi or sensitive:
            note("The audit of randomised columns needs only --data.")
        names = list(filter(None, randomized.mechanisms))
        rows = read_table(data, reading.dialect(), names)
        for name in (
            () if names else named_columns(rows, [*(columns.drop or ()), columns.label or ""])
        ):
            rows = rows.without(name)
        report = audit_randomized(randomized, rows, columns.missing or (), settings)
    elif is_table(file):
        if holdout or schema:
            note("The audit of a published table uses no holdout and no schema.")
        table = open_table(file, key, reading.dialect())
        expect = [*table.table.columns, *filter(None, [columns.group])]
        rows = read_table(data, reading.dialect(), expect)
        original = reader_of(rows, columns.missing, columns.category)
        hints = Hints(tuple(quasi or ()), tuple(sensitive or ()), columns.label, columns.group)
        report = audit_table(table, original, hints, settings)
    elif quasi or sensitive:
        raise BadParameter("--quasi and --sensitive apply to a published table only.")
    else:
        report = _audit_file(file, (data, holdout), key, schema, columns, reading, settings)
    if html:
        report.save_html(html)
    if as_json:
        print_json(report.to_dict() | written(html=html))
    else:
        print_report(report)
    if report.verdict == "leaks":
        raise Exit(LEAK_EXIT_CODE)


def _audit_file(
    file: Path,
    tables: tuple[Path, Path | None],
    key: Path | None,
    schema: Path | None,
    columns: Columns,
    reading: Reading,
    settings: "AuditSettings",
) -> "Report":
    from veilml.audit import run
    from veilml.audit.targets.inputs import Data, known_interface, open_key, read_truth
    from veilml.audit.targets.model import open_subject
    from veilml.tables.io.read import read_table

    subject = open_subject(file)
    secret, roles = open_key(subject, key), columns.roles()
    interface = known_interface(subject, secret, schema)
    if interface and interface.schema:
        own = interface.schema
        roles = replace(roles, label=roles.label or own.label, missing=roles.missing + own.missing)
    expect = [roles.label or "", *(interface.columns if interface else ())]
    table, control = (
        Data.of_table(read_table(path, reading.dialect(), expect), roles) if path else None
        for path in tables
    )
    assert table is not None
    truth = read_truth(subject, interface, table, control, secret, roles)
    return run.audit(subject, truth, settings)
