"""An audit's report, for the terminal."""

from typing import TYPE_CHECKING

from veilml.cli.output import plain

if TYPE_CHECKING:
    from veilml.audit.findings import Finding, Rate, Report


def print_report(report: "Report") -> None:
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
