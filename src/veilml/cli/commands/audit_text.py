"""An audit's report, for the terminal."""

from typing import TYPE_CHECKING

from veilml.cli.output import plain

if TYPE_CHECKING:
    from veilml import Finding, Rate, Report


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
    for finding in report.findings:
        rates = map(_spell, (finding.attack, finding.guessing, finding.control))
        rows = f"{finding.rows_recovered:,}" if finding.attack else ""
        table.add_row(
            finding.title,
            f"{finding.known_rows:,}" + ("" if finding.counted else "*"),
            rows,
            *rates,
            finding.verdict,
        )
    Console(markup=False, highlight=False).print(table)
    lines = ["Rates are in percent, with 95% intervals."]
    if not all(finding.counted for finding in report.findings):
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
    lines += dict.fromkeys(f"- {finding.advice}" for finding in report.findings if finding.advice)
    if len(report.remedies) > 1:
        lines += ["", "Accuracy when trained anew, and the points that each mitigation costs:"]
        lines += [
            f"  {mitigation.name:<34}{mitigation.accuracy:>6.1%} +/- "
            f"{mitigation.margin:<4.1f}{mitigation.cost:>7.1f}"
            for mitigation in report.remedies
        ]
    print(*map(plain, lines), sep="\n")


def _remarks(findings: list["Finding"]) -> list[str]:
    """Findings with the same remark share a line."""
    titles: dict[str, dict[str, None]] = {}
    for finding in findings:
        title = finding.title
        remark = finding.note
        if finding.verdict == "leaks":
            remark = f"Counts {finding.measure}. {remark}".strip()
            if finding.known_rows:
                title += f" ({finding.known_rows:,} known)"
        titles.setdefault(remark, {})[title] = None
    return [f"{'; '.join(alike)}: {text}" for text, alike in titles.items() if text]


def _spell(rate: "Rate | None") -> str:
    return f"{100 * rate.rate:.1f}\n{100 * rate.low:.0f}-{100 * rate.high:.0f}" if rate else ""
