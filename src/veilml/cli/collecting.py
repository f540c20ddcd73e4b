"""randomizer, randomize and reconstruct."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from veilml.cli.options import AsJson, Missing, Output, Reading, TablePath, check_outputs
from veilml.cli.output import print_table, report
from veilml.core import defaults

if TYPE_CHECKING:
    from veilml.collect.density import Density
    from veilml.collect.mechanism import Mechanism

RandomizerPath = Annotated[
    Path | None, Option(metavar="FILE", help="The file from `veilml randomizer`.")
]
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def _setting(value: str, help: str) -> Any:
    return Option(metavar=f"[COL=]{value}", help=f"{help} Repeatable.")


@dataclass(frozen=True)
class Designing:
    columns: Annotated[
        list[str] | None, Option(metavar="COL,...", help="The columns to randomise.")
    ] = None
    epsilon: Annotated[
        float | None,
        Option(
            metavar="E", help="Local differential privacy for a row. Its columns share it evenly."
        ),
    ] = None
    privacy_loss: Annotated[
        float | None, Option(metavar="L", help="Noise for this loss in each column, such as 0.33.")
    ] = None
    noise: Annotated[
        list[str] | None,
        _setting(
            "NOISE", 'Such as "uniform(-2, 4)"; with --privacy-loss, uniform, normal or laplace.'
        ),
    ] = None
    multiply: Annotated[bool, Option("--multiply", help="Multiply by the noise.")] = False
    bounds: Annotated[list[str] | None, _setting("LOW,HIGH", "From public knowledge.")] = None
    categories: Annotated[list[str] | None, _setting("A,B,...", "From public knowledge.")] = None
    prior: Annotated[
        list[str] | None, _setting("PRIOR", 'For --privacy-loss, such as "norm(50, 15)".')
    ] = None
    schema: Annotated[
        Path | None, Option(metavar="FILE", help="Take columns, bounds and categories from here.")
    ] = None

    @property
    def names(self) -> list[str]:
        parts = (part.strip() for text in self.columns or () for part in text.split(","))
        return list(filter(None, parts))

    def mechanisms(self) -> dict[str, "Mechanism"]:
        from veilml.collect.design import Design
        from veilml.tables.schema_file import read_schema

        settings = {
            key: getattr(self, key) or () for key in ("bounds", "categories", "noise", "prior")
        }
        schema = read_schema(self.schema) if self.schema else None
        amount = self.epsilon, self.privacy_loss, self.multiply
        return Design(self.names, *amount, settings, schema).mechanisms()


def randomizer(*, output: Output, designing: Designing, as_json: AsJson = False) -> None:
    """Choose the noise, and write the file that respondents and collector share."""
    from veilml.collect import claims
    from veilml.collect.randomizer_file import write_randomizers

    check_outputs([output], [designing.schema])
    if output.suffix.lower() != ".toml":
        raise BadParameter("The name of a randomizer file ends in .toml.")
    mechanisms = designing.mechanisms()
    write_randomizers(mechanisms, output)
    report(
        {"output": str(output), "randomized": list(mechanisms)},
        claims.of_table(mechanisms),
        as_json,
    )


def randomize(
    *,
    table: TablePath,
    output: Output,
    randomizer: RandomizerPath = None,
    designing: Designing,
    label: Annotated[
        str | None, Option(metavar="COL", help="The class column. In the clear, unless randomised.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COL,...", help="More columns to send in the clear.")
    ] = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw the true values and the reports, for you alone."),
    ] = None,
    missing: Missing = None,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Add noise to your values, before they go to a collector.

    Pass --randomizer, or choose the noise here. Send OUTPUT.guarantee.json along.
    """
    from veilml.collect.collection import with_names
    from veilml.collect.randomizer_file import ANY_COLUMN, read_randomizers
    from veilml.collect.reports import Column, number_reader
    from veilml.collect.respond import randomize_table, true_values
    from veilml.tables import source
    from veilml.tables.read import read_table
    from veilml.tables.sidecar import path_beside
    from veilml.tables.write import check_table_name

    check_table_name(output)
    _check_plot(plot)
    check_outputs([output, path_beside(output), plot], [table, randomizer, designing.schema])
    if randomizer:
        given = read_randomizers(randomizer)
        if designing != Designing(designing.columns if ANY_COLUMN in given else None):
            raise BadParameter("--randomizer fixes the columns and their noise. Pass it alone.")
        mechanisms = with_names(given, designing.names)
    else:
        mechanisms = designing.mechanisms()
    rows, gaps = read_table(table, reading.dialect(), list(mechanisms)), missing or ()
    frame, statement = randomize_table(rows, mechanisms, label, source.columns(rows, keep), gaps)
    if plot:
        from veilml.collect.plots import plot_reports

        sent = [number_reader(source.reader_of(frame).table, mechanisms, ())]
        truth, columns = (
            true_values(rows, mechanisms, gaps),
            (Column.read(sent, *each) for each in mechanisms.items()),
        )
        plot_reports({c.name: (truth[c.name], c.values, c.categories) for c in columns}, plot)
    statement.write_with(frame, output)
    facts = _written(output=output, statement=path_beside(output), plot=plot)
    report(facts | {"rows": len(frame)} | statement.describe(), statement.guarantee, as_json)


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
    """Estimate the true values' distribution from randomised ones, or train on them."""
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
    _check_plot(plot)
    check_outputs([output, plot, model], [*tables, *map(path_beside, tables), randomizer])
    edges = int(bins) if bins.strip().isdecimal() else bins.split(",")
    settings = Settings(edges, method, 200 * bands, random_state=seed)
    given = Collection.read(
        tables, randomizer, reading.dialect(), columns or (), label, missing or ()
    )
    found = given.densities(settings)
    if model and given.classes and given.label:
        container.write(
            train_bayes(given.columns, given.classes, settings, given.guarantee, given.label), model
        )
    if plot:
        from veilml.collect.plots import plot_densities

        plot_densities(found, {column.name: column.values for column in given.columns}, plot)
    listed = [(name, group, own) for name, groups in found.items() for group, own in groups.items()]
    if output:
        write_table(_bins(listed), output)
    facts = _written(output=output, plot=plot, model=model) | {"rows": len(given.columns[0].values)}
    if as_json:
        report(facts | {"distributions": [_facts(*each) for each in listed]}, given.guarantee, True)
    else:
        report(facts, None, False)
        _print(listed)
        report({}, given.guarantee, False)


def _check_plot(path: Path | None) -> None:
    if path:
        from veilml.collect.plots import check_plot_name

        check_plot_name(path)


def _written(**paths: Path | None) -> dict[str, Any]:
    return {name: str(path) for name, path in paths.items() if path}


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
