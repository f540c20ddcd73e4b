"""reconstruct."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from veilml.cli.options import AsJson, Missing, RandomizerPath, Reading, check_outputs, check_plot
from veilml.cli.output import print_table, report, written
from veilml.core import defaults

if TYPE_CHECKING:
    from veilml.collect.reconstruction.density import Density

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def reconstruct(
    *,
    tables: Annotated[
        list[Path], Argument(metavar="TABLE...", help="Reports, from one site or several.")
    ],
    randomizer: RandomizerPath = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write a table with a row for each bin.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the distributions.")] = None,
    label: Annotated[
        str | None, Option(metavar="COL", help="Reconstruct for each class of this column.")
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="With --label, write a naive Bayes classifier.")
    ] = None,
    columns: Annotated[
        list[str] | None, Option(metavar="COL,...", help="All randomised ones, if not given.")
    ] = None,
    bins: Annotated[
        str, Option(metavar="N|EDGE,...", help="The number of bins, or their edges.")
    ] = str(defaults.BINS),
    method: Annotated[
        Literal["qp", "parzen-qp", "em"], Option(help="qp is the penalised programme.")
    ] = "qp",
    bands: Annotated[
        bool, Option("--bands", help="Add a 95% confidence band for the density in every bin.")
    ] = False,
    seed: Annotated[int | None, Option(min=0, help="Has no effect: nothing is resampled.")] = None,
    missing: Missing = None,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Find the distribution behind reports, or train on them."""
    from veilml.collect.naive_bayes import train_bayes
    from veilml.collect.reconstruction.collection import Collection
    from veilml.collect.reconstruction.problem import ReconstructionSettings
    from veilml.core import container
    from veilml.core.files import together
    from veilml.tables.io.sidecar import path_beside
    from veilml.tables.io.write import check_table_name, write_table

    if (model and not label) or (output and output.suffix == ".veil"):
        raise BadParameter("For a classifier, pass --label COL --model FILE.")
    if output:
        check_table_name(output)
    check_plot(plot)
    check_outputs([output, plot, model], [*tables, *map(path_beside, tables), randomizer])
    settings = ReconstructionSettings(_count_or_edges(bins), method, bands)
    given = Collection.read(
        tables, randomizer, reading.dialect(), columns or (), label, missing or ()
    )
    found, guarantee = given.densities(settings), given.guarantee
    listed = [
        (name, group, density)
        for name, groups in found.items()
        for group, density in groups.items()
    ]
    distributions = [_facts(*entry) for entry in listed]
    with together():
        if model and given.classes and given.label:
            trained = train_bayes(given.columns, given.classes, settings, guarantee, given.label)
            container.write(trained, model)
            guarantee = trained.guarantee
        if plot:
            from veilml.collect.plots import plot_densities

            plot_densities(found, {column.name: column.values for column in given.columns}, plot)
        if output:
            write_table(_bins(listed), output)
    facts = written(output=output, plot=plot, model=model) | {"rows": len(given.columns[0].values)}
    if as_json:
        report(facts | {"distributions": distributions}, guarantee, True)
    else:
        report(facts, None, False)
        _print(distributions)
        report({}, guarantee, False)


def _count_or_edges(bins: str) -> int | list[str]:
    try:
        return int(bins)
    except ValueError:
        return bins.split(",")


def _bins(listed: list[tuple[str, str, "Density"]]) -> Any:
    import pandas as pd

    frame = pd.concat(
        own.to_frame().assign(**{"column": name, "class": group or None})
        for name, group, own in listed
    )
    order = ["column", "class", "category", "start", "end", "share", "density", "low", "high"]
    return frame.filter(order).dropna(axis=1, how="all")


def _facts(name: str, group: str, density: "Density") -> dict[str, Any]:
    facts: dict[str, Any] = {
        "column": name,
        "class": group or None,
        "n_values": density.n_values,
        "confidence": density.confidence,
    }
    if density.categories:
        facts["categories"] = density.categories
        facts["share_intervals"] = list(map(_pair, *density.mass_interval()))
    else:
        levels = list(map(str, _QUANTILES))
        intervals = map(_pair, *density.quantile_interval(_QUANTILES))
        facts |= {
            "limits": _pair(*density.limits),
            "mean": density.mean(),
            "mean_interval": _pair(*density.mean_interval()),
            "quantiles": dict(zip(levels, density.quantile(_QUANTILES).tolist(), strict=True)),
            "quantile_intervals": dict(zip(levels, intervals, strict=True)),
            "edges": density.edges.tolist(),
        }
    arrays = {"density": density.density, "low": density.low, "high": density.high}
    return facts | {key: array.tolist() for key, array in arrays.items() if array is not None}


def _pair(low: float, high: float) -> list[float | None]:
    """JSON has no infinity."""
    return [float(end) if math.isfinite(end) else None for end in (low, high)]


def _print(distributions: list[dict[str, Any]]) -> None:
    numbers = []
    shares = []
    for facts in distributions:
        title = f"{facts['column']} ({facts['class']})" if facts["class"] else facts["column"]
        if "categories" in facts:
            for word, share, ends in zip(
                facts["categories"], facts["density"], facts["share_intervals"], strict=True
            ):
                percents = [100 * end for end in ends]
                shares.append((title, word, f"{share:.1%}", _spell(percents, [0, 100], 3, "%")))
            continue
        rows = [("mean", facts["mean"], facts["mean_interval"])]
        for level, ends in facts["quantile_intervals"].items():
            rows.append((f"{float(level):.0%} quantile", facts["quantiles"][level], ends))
        for statistic, value, ends in rows:
            # Five digits, but 101750 rather than 1.0175e+05.
            estimate = format(float(f"{value:.5g}"), "g")
            numbers.append((title, statistic, estimate, _spell(ends, facts["limits"], 5)))
    if numbers:
        print()
        print_table(("Column", "Statistic", "Estimate", "95% interval"), numbers)
    if shares:
        print()
        print_table(("Column", "Category", "Share", "95% interval"), shares)
    print("\nGo by the intervals. An estimate is one smooth guess among many that fit the reports.")
    if any(facts.get("limits") == [None, None] for facts in distributions):
        print("Without bounds, a mean's interval cannot allow for far values that nobody reported.")


def _spell(ends: list[Any], limits: list[Any], digits: int, unit: str = "") -> str:
    """Rounded outward, so that the printed interval holds the exact one."""
    if ends == limits:
        return "the reports cannot tell"
    low, high = (
        None if end is None else f"{float(Context(digits, rounding).create_decimal(repr(end))):g}"
        for end, rounding in zip(ends, (ROUND_FLOOR, ROUND_CEILING), strict=True)
    )
    if low is None:
        return f"at most {high}"
    if high is None:
        return f"at least {low}"
    return f"{low}{unit} to {high}{unit}"
