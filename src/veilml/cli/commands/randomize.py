"""randomizer and randomize."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from veilml.cli.options import (
    AsJson,
    Missing,
    Output,
    RandomizerPath,
    Reading,
    TablePath,
    check_outputs,
    check_plot,
)
from veilml.cli.output import report, written

if TYPE_CHECKING:
    from veilml.collect.mechanisms.mechanism import Mechanism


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
        from veilml.collect.config import Design
        from veilml.tables.schema.file import read_schema

        settings = {
            key: getattr(self, key) or () for key in ("bounds", "categories", "noise", "prior")
        }
        schema = read_schema(self.schema) if self.schema else None
        amount = self.epsilon, self.privacy_loss, self.multiply
        return Design(self.names, *amount, settings, schema).mechanisms()


def randomizer(*, output: Output, designing: Designing, as_json: AsJson = False) -> None:
    """Choose the noise for respondents and collector."""
    from veilml.collect import guarantees
    from veilml.collect.mechanisms.randomizer_file import write_randomizers

    check_outputs([output], [designing.schema])
    if output.suffix.lower() != ".toml":
        raise BadParameter("The name of a randomizer file ends in .toml.")
    mechanisms = designing.mechanisms()
    write_randomizers(mechanisms, output)
    report(
        {"output": str(output), "randomized": list(mechanisms)},
        guarantees.of_table(mechanisms),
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
    from veilml.collect.mechanisms.randomizer_file import ANY_COLUMN, read_randomizers
    from veilml.collect.mechanisms.respond import randomize_table
    from veilml.collect.mechanisms.true_values import read_true_table, true_values
    from veilml.collect.reconstruction.collection import with_names
    from veilml.collect.reconstruction.reports import Column, number_reader
    from veilml.core.errors import collecting_warnings
    from veilml.core.files import together
    from veilml.tables import source
    from veilml.tables.io.sidecar import path_beside
    from veilml.tables.io.write import check_table_name

    check_table_name(output)
    check_plot(plot)
    inputs = [table, path_beside(table), randomizer, designing.schema]
    check_outputs([output, path_beside(output), plot], inputs)
    if randomizer:
        given = read_randomizers(randomizer)
        if designing != Designing(designing.columns if ANY_COLUMN in given else None):
            raise BadParameter("--randomizer fixes the columns and their noise. Pass it alone.")
        mechanisms = with_names(given, designing.names)
    else:
        mechanisms = designing.mechanisms()
    rows = read_true_table(table, reading.dialect(), mechanisms)
    markers = missing or ()
    frame, statement = randomize_table(rows, mechanisms, label, source.columns(rows, keep), markers)
    with together():
        statement.write_with(frame, output)
        if plot:
            from veilml.collect.plots import plot_reports

            sent = [number_reader(source.reader_of(frame).table, mechanisms, ())]
            with collecting_warnings():  # The first reading gave them.
                truth = true_values(rows, mechanisms, markers)
            columns = (Column.read(sent, *pair) for pair in mechanisms.items())
            plot_reports({c.name: (truth[c.name], c.values, c.categories) for c in columns}, plot)
    facts = written(output=output, statement=path_beside(output), plot=plot)
    report(facts | {"rows": len(frame)} | statement.describe(), statement.guarantee, as_json)
