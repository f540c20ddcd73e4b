"""predict and evaluate."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from veilml.models.model import Model


def predict(
    *,
    model: ModelPath,
    table: TablePath,
    output: OptionalOutput = None,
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
    import numpy as np
    import pandas as pd

    from veilml.tables.read import read_table
    from veilml.tables.write import check_table_name

    if encrypted and provider is None:
        raise BadParameter("--encrypted needs --provider URL. Without one, no row leaves.")
    if encrypt_model and not encrypted:
        raise BadParameter("--encrypt-model needs --encrypted.")
    if output:
        check_table_name(output)
    check_outputs([output], [model, table])
    fitted = _load(model, threshold, missing)
    if proba:  # Before any row leaves.
        fitted.required_calibration()
    rows = read_table(table, reading.dialect(), fitted.interface.columns)
    features, names = fitted.interface.features(rows), fitted.interface.class_names
    if provider is None:
        scores, sent = fitted.scores(features), None
    else:
        from veilml.outsource.prediction import remote_scores

        server = connecting.to(provider)
        scores, sent = remote_scores(fitted, features, server, encrypted, encrypt_model)
    columns = {"prediction": np.array(names, dtype=object)[fitted.decide(scores)]}
    if proba:
        shares = fitted.probabilities(scores).round(6).T
        columns |= {f"probability_{name}": share for name, share in zip(names, shares, strict=True)}
    emit_table(pd.DataFrame(columns), output, as_json, sent)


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
    from veilml.tables.read import read_table
    from veilml.tables.training import Roles

    fitted = _load(model, threshold, missing)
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


def _load(path: Path, threshold: float | None, missing: list[str] | None) -> "Model":
    from veilml.models.store import load

    model = load(path)
    model = replace(model, interface=model.interface.also_missing(missing or ()))
    return model if threshold is None else replace(model, threshold=threshold)
