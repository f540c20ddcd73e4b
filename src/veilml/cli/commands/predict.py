"""predict and evaluate."""

from typing import Annotated

from typer import BadParameter, Option

import veilml
from veilml.cli.options import (
    AsJson,
    Connecting,
    Missing,
    ModelPath,
    OptionalOutput,
    Reading,
    TablePath,
    Threshold,
)
from veilml.cli.output import plain, print_json, print_rows, report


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
    if encrypted and provider is None:
        raise BadParameter("--encrypted needs --provider URL. Without one, no row leaves.")
    if encrypt_model and not encrypted:
        raise BadParameter("--encrypt-model needs --encrypted.")
    # Without a provider, the library never hears of this file, and so cannot guard it.
    ca = connecting.ca
    if ca and output and ca.exists() and output.exists() and output.samefile(ca):
        raise veilml.VeilError(
            f"{output} is given twice, and would be overwritten. Choose another name."
        )
    result = veilml.predict(
        model,
        table,
        output=output,
        keep=keep,
        probability=proba,
        threshold=threshold,
        missing=missing,
        provider=None if provider is None else connecting.to(provider),
        encrypted=encrypted,
        encrypt_model=encrypt_model,
        **reading.options(),
    )
    if output:
        report({"output": str(output), "rows": len(result.table)}, result.guarantee, as_json)
    else:
        print_rows(result.as_text(), as_json, result.guarantee)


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
    """Measure a model on a labeled table."""
    facts = veilml.evaluate(
        model, table, label=label, threshold=threshold, missing=missing, **reading.options()
    ).to_dict()
    if as_json:
        print_json(facts)
        return
    classes = list(map(plain, facts.pop("classes")))
    matrix = facts.pop("confusion_matrix")
    report(facts, None, as_json)
    width = max(len(str(cell)) for row in (classes, *matrix) for cell in row) + 2
    print("\nConfusion matrix (true classes down, predicted across):")
    for name, row in zip(["", *classes], [classes, *matrix], strict=True):
        print(f"{name:<{width}}" + "".join(f"{cell:>{width}}" for cell in row))
