"""reconstruct."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from veilml.cli.options import AsJson, Missing, RandomizerPath, Reading, check_outputs, check_plot
from veilml.cli.output import print_table, report, written
from veilml.core import defaults

if TYPE_CHECKING:
    from veilml.collect.density import Density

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
    bands: Annotated[bool, Option("--bands", help="Add 95% bands, from 200 resamples.")] = False,
    seed: Annotated[int | None, Option(min=0, help="Steers the resamples.")] = None,
    missing: Missing = None,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Find the distribution behind reports, or train on them."""
    from veilml.collect.bayes import train_bayes
    from veilml.collect.collection import Collection
    from veilml.collect.problem import Settings
    from veilml.core import container
    from veilml.tables.sidecar import path_beside
    from veilml.tables.write import check_table_name, write_table

    if (model and not label) or (output and output.suffix == ".veil"):
        raise BadParameter("For a classifier, pass --label COL --model FILE.")
    if output:
        check_table_name(output)
    check_plot(plot)
    check_outputs([output, plot, model], [*tables, *map(path_beside, tables), randomizer])
    edges = int(bins) if bins.strip().isdecimal() else bins.split(",")
    settings = Settings(edges, method, 200 * bands, random_state=seed)
    given = Collection.read(
        tables, randomizer, reading.dialect(), columns or (), label, missing or ()
    )
    found, guarantee = given.densities(settings), given.guarantee
    if model and given.classes and given.label:
        trained = train_bayes(given.columns, given.classes, settings, guarantee, given.label)
        container.write(trained, model)
        guarantee = trained.guarantee
    if plot:
        from veilml.collect.plots import plot_densities

        plot_densities(found, {column.name: column.values for column in given.columns}, plot)
    listed = [(name, group, own) for name, groups in found.items() for group, own in groups.items()]
    if output:
        write_table(_bins(listed), output)
    facts = written(output=output, plot=plot, model=model) | {"rows": len(given.columns[0].values)}
    if as_json:
        report(facts | {"distributions": [_facts(*each) for each in listed]}, guarantee, True)
    else:
        report(facts, None, False)
        _print(listed)
        report({}, guarantee, False)


def _bins(listed: list[tuple[str, str, "Density"]]) -> Any:
    import pandas as pd

    frame = pd.concat(
        own.to_frame().assign(**{"column": name, "class": group or None})
        for name, group, own in listed
    )
    order = ["column", "class", "category", "start", "end", "share", "density", "low", "high"]
    return frame.filter(order).dropna(axis=1, how="all")


def _facts(name: str, group: str, own: "Density") -> dict[str, Any]:
    facts: dict[str, Any] = {"column": name, "class": group or None, "n_values": own.n_values}
    if own.categories:
        facts |= {"categories": own.categories}
    else:
        quantiles = dict(zip(map(str, _QUANTILES), own.quantile(_QUANTILES).tolist(), strict=True))
        facts |= {"mean": own.mean(), "quantiles": quantiles, "edges": own.edges.tolist()}
    arrays = {"density": own.density, "low": own.low, "high": own.high}
    return facts | {key: each.tolist() for key, each in arrays.items() if each is not None}


def _print(listed: list[tuple[str, str, "Density"]]) -> None:
    numbers, shares = list[tuple[str, ...]](), list[tuple[str, ...]]()
    for name, group, own in listed:
        title = f"{name} ({group})" if group else name
        if own.categories:
            shares += [
                (title, word, f"{share:.1%}")
                for word, share in zip(own.categories, own.masses, strict=True)
            ]
        else:
            numbers.append(
                (title, *(f"{each:.5g}" for each in (own.mean(), *own.quantile(_QUANTILES))))
            )
    percents = (f"{level:.0%}" for level in _QUANTILES)
    for header, rows in (
        (("Column", "Mean", *percents), numbers),
        (("Column", "Category", "Share"), shares),
    ):
        if rows:
            print()
            print_table(header, rows)
