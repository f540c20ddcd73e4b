"""audit."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option

from veilml.cli.options import AsJson, Columns, Reading, check_outputs
from veilml.cli.output import note, plain, print_json
from veilml.core import defaults

if TYPE_CHECKING:
    from veilml.audit.findings import Finding, Rate, Report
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
    """
    from veilml.audit.published import Hints, is_table, open_table
    from veilml.audit.randomized import Randomized, audit_randomized
    from veilml.audit.settings import AuditSettings
    from veilml.audit.table_audit import audit_table
    from veilml.tables.read import read_table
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
        rows = read_table(data, reading.dialect(), list(table.table.columns))
        original = reader_of(rows, columns.missing, columns.category)
        hints = Hints(tuple(quasi or ()), tuple(sensitive or ()), columns.label)
        report = audit_table(table, original, hints, settings)
    elif quasi or sensitive:
        raise BadParameter("--quasi and --sensitive apply to a published table only.")
    else:
        report = _audit_file(file, (data, holdout), key, schema, columns, reading, settings)
    if html:
        report.save_html(html)
    if as_json:
        print_json(report.to_dict())
    else:
        _print(report)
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
    from veilml.audit.inputs import Data, known_interface, open_key, read_truth
    from veilml.audit.subjects import open_subject
    from veilml.tables.read import read_table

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


def _print(report: "Report") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    titles = "Attack", "Known", "Rows", "Success", "Guessing", "Control", "Verdict"
    table = Table(
        *titles, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for column in table.columns[1:]:
        column.no_wrap = True
    for each in report.findings:
        rates = map(_spell, (each.attack, each.guessing, each.control))
        rows = f"{each.rows_recovered:,}" if each.attack else ""
        table.add_row(
            each.title,
            f"{each.known_rows:,}" + "*" * (not each.counted),
            rows,
            *rates,
            each.verdict,
        )
    Console(markup=False, highlight=False).print(table)
    lines = ["Rates are in percent, with 95% intervals."]
    if not all(each.counted for each in report.findings):
        lines.append(
            f"* Knows more than {report.known_rows:,} rows, or than the quasi-identifiers, so the "
            "verdict does not count it."
        )
    lines += [
        "",
        *_remarks(report.findings),
        *report.notes,
    ]
    lines += [
        "",
        f"Guarantee: {report.guarantee.kind}",
        f"Verdict: {report.verdict}. {report.summary}",
    ]
    lines += dict.fromkeys(f"- {each.advice}" for each in report.findings if each.advice)
    if len(report.remedies) > 1:
        lines += ["", "Accuracy when trained anew, and the points that each remedy costs:"]
        lines += [
            f"  {each.name:<34}{each.accuracy:>6.1%} +/- {each.margin:<4.1f}{each.cost:>7.1f}"
            for each in report.remedies
        ]
    print(*map(plain, lines), sep="\n")


def _remarks(findings: list["Finding"]) -> list[str]:
    """Findings with the same remark share a line."""
    titles: dict[str, dict[str, None]] = {}
    for finding in findings:
        measure = f"Counts {finding.measure}. " * (finding.verdict == "leaks")
        known = f" ({finding.known_rows:,} known)" * bool(measure and finding.known_rows)
        titles.setdefault(f"{measure}{finding.note}".strip(), {})[finding.title + known] = None
    return [f"{'; '.join(own)}: {text}" for text, own in titles.items() if text]


def _spell(rate: "Rate | None") -> str:
    return f"{100 * rate.rate:.1f}\n{100 * rate.low:.0f}-{100 * rate.high:.0f}" if rate else ""
