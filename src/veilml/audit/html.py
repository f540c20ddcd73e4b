"""The report as one HTML page, with its plots inside."""

import io
import re
from pathlib import Path

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from veilml.audit.findings import Finding, Rate, Report
from veilml.core.files import PathLike, atomic_write

_SERIES = {"attack": "#b3261e", "guessing": "#9aa0a6", "control": "#3b6ea5"}


def write_page(report: Report, path: PathLike) -> None:
    scored = [finding for finding in report.findings if finding.attack]
    curve = [finding for finding in scored if finding.name == "known_rows"]
    # The curve has a plot of its own, so the bars show only its last counted point.
    shown = [finding for finding in curve if finding.counted][-1:]
    bars = [finding for finding in scored if finding not in curve or finding in shown]
    templates = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined
    )
    text = templates.get_template("report.html").render(
        report=report,
        bars=_bars(bars) if bars else None,
        curve=_curve(curve) if len(curve) > 1 else None,
        prices=_prices(report) if len(report.remedies) > 1 else None,
    )
    with atomic_write(Path(path)) as stream:
        stream.write(text.encode(errors="replace"))


def _bars(findings: list[Finding]) -> Markup:
    figure = Figure(figsize=(8, 0.9 + 0.62 * len(findings)), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 1), xlabel="Fraction recovered")
    places = np.arange(len(findings))
    for offset, (name, color) in enumerate(_SERIES.items(), -1):
        rates, errors = _with_errors([getattr(finding, name) for finding in findings])
        axes.barh(places + 0.27 * offset, rates, 0.25, xerr=errors, color=color, label=name.title())
    titles = [f"{finding.title[:60]}\n{_known(finding)}" for finding in findings]
    axes.set_yticks(places, titles, parse_math=False)  # A title may hold a column's name.
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return _svg(figure)


def _known(finding: Finding) -> str:
    return f"rows known: {finding.known_rows:,}" + ("" if finding.counted else " (not counted)")


def _curve(findings: list[Finding]) -> Markup:
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    counts = [finding.known_rows for finding in findings]
    axes = figure.add_subplot(
        xlabel="True rows that the adversary knows", ylabel="Other rows", ylim=(-0.03, 1.03)
    )
    for name, color in _SERIES.items():
        rates, errors = _with_errors([getattr(finding, name) for finding in findings])
        axes.errorbar(counts, rates, errors, marker="o", color=color, label=name.title())
    exact = [
        (finding.rows_exact or 0) / (finding.attack.trials if finding.attack else 1)
        for finding in findings
    ]
    axes.plot(counts, exact, "x--", color="black", label="Attack, exact")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return _svg(figure)


def _prices(report: Report) -> Markup:
    names = [mitigation.name for mitigation in report.remedies]
    accuracies = [mitigation.accuracy for mitigation in report.remedies]
    figure = Figure(figsize=(8, 0.8 + 0.3 * len(names)), layout="constrained")
    axes = figure.add_subplot(xlabel="Accuracy")
    axes.axvline(accuracies[0], color=_SERIES["guessing"], linestyle="--")
    margins = [mitigation.margin / 100 for mitigation in report.remedies]
    axes.errorbar(accuracies, names, xerr=margins, fmt="o", color=_SERIES["control"])
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return _svg(figure)


def _with_errors(rates: list[Rate]) -> tuple[list[float], list[list[float]]]:
    below = [max(0, rate.rate - rate.low) for rate in rates]
    above = [max(0, rate.high - rate.rate) for rate in rates]
    return [rate.rate for rate in rates], [below, above]


def _svg(figure: Figure) -> Markup:
    """Matplotlib escapes the text in a plot, so it can go into the page as it is."""
    stream = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(
            stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    text = stream.getvalue()
    return Markup(re.sub(r' xmlns(:\w+)?="[^"]*"', "", text[text.index("<svg") :]))
