"""predict and evaluate."""

from dataclasses import asdict
from typing import Annotated

from typer import BadParameter, Option

from veilml.cli.options import (
    AsJson,
    Connecting,
    Missing,
    ModelPath,
    OptionalOutput,
    Reading,
    TablePath,
    Threshold,
    check_outputs,
)
from veilml.cli.output import emit_table, plain, print_json, report


def predict(
    *,
    model: ModelPath,
    table: TablePath,
    output: OptionalOutput = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL,...", help="Columns to carry through unchanged, such as an ID."),
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    threshold: Threshold = None,
    missing: Missing = None,
    provider: Annotated[
        str | None, Option(metavar="URL", help="Have this provider score masked or encrypted rows.")
    ] = None,
    encrypted: Annotated[
        bool, Option("--encrypted", help="Encrypt the rows. For Taylor models up to degree 3.")
    ] = False,
    encrypt_model: Annotated[
        bool, Option("--encrypt-model", help="With --encrypted, encrypt the weights too.")
    ] = False,
    connecting: Connecting,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Predict a class for each row of a table, as CSV."""
    from veilml.prediction import predict as predict_table
    from veilml.tables.io.write import check_table_name

    if encrypted and provider is None:
        raise BadParameter("--encrypted needs --provider URL. Without one, no row leaves.")
    if encrypt_model and not encrypted:
        raise BadParameter("--encrypt-model needs --encrypted.")
    if output:
        check_table_name(output)
    check_outputs([output], [model, table])
    result = predict_table(
        model,
        table,
        keep=keep,
        probability=proba,
        threshold=threshold,
        missing=missing,
        provider=None if provider is None else connecting.to(provider),
        encrypted=encrypted,
        encrypt_model=encrypt_model,
        **reading.options(),
    )
    emit_table(result.as_text(), output, as_json, result.guarantee)


def evaluate(
    *,
    model: ModelPath,
    table: TablePath,
    label: Annotated[
        str | None, Option(metavar="COL", help="The class column, if not the model's own.")
    ] = None,
    threshold: Threshold = None,
    missing: Missing = None,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Measure a model on a labelled table."""
    from veilml.models.evaluate import evaluate as measure
    from veilml.prediction import open_model
    from veilml.tables.io.read import read_table
    from veilml.tables.training import Roles

    fitted = open_model(model, threshold, tuple(missing or ()))
    schema = fitted.interface.schema
    label = label or (schema.label if schema else None)
    rows = read_table(
        table, reading.dialect(), fitted.interface.columns + ([label] if label else [])
    )
    facts = asdict(measure(fitted, rows, Roles(label).label_in(rows)))
    if as_json:
        print_json(facts)
        return
    classes, matrix = list(map(plain, facts.pop("classes"))), facts.pop("confusion_matrix")
    report(facts, None, as_json)
    width = max(len(str(cell)) for row in (classes, *matrix) for cell in row) + 2
    print("\nConfusion matrix (true classes down, predicted across):")
    for name, row in zip(["", *classes], [classes, *matrix], strict=True):
        print(f"{name:<{width}}" + "".join(f"{cell:>{width}}" for cell in row))
