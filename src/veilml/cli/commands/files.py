"""schema, export and inspect."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from veilml.cli.options import AsJson, Columns, ModelPath, Output, Reading, TablePath, check_outputs
from veilml.cli.output import note, report


def schema(
    *,
    table: TablePath,
    output: Annotated[Path | None, Option("--output", "-o", help="The file to write.")] = None,
    blank: Annotated[
        bool, Option("--blank", help="Write names only, to fill in from public knowledge.")
    ] = False,
    check: Annotated[
        Path | None,
        Option(metavar="SCHEMA", help="Write nothing; tell how the table fits this schema."),
    ] = None,
    columns: Columns,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Write a table's schema, to check and edit."""
    from veilml.core.files import atomic_write
    from veilml.tables.io.read import read_table
    from veilml.tables.schema.declared import check_against
    from veilml.tables.schema.encode import labelled_rows
    from veilml.tables.schema.file import blank_schema_text, read_schema, schema_text
    from veilml.tables.schema.learn import feature_columns

    if check and not (output or blank):
        report(check_against(table, reading.dialect(), read_schema(check)), None, as_json)
        note("These counts have no noise. Do not pass them on, or set bounds by them.")
        return
    if check or output is None:
        raise BadParameter("Pass either -o FILE to write a schema, or --check SCHEMA.")
    check_outputs([output], [table])
    roles = columns.roles()
    rows = read_table(table, reading.dialect(), [roles.label] if roles.label else [])
    label = roles.label_in(rows)
    if blank:
        names = feature_columns(rows, label, roles.unused_in(rows))
        if rows.indexed is not None:  # Which indices it uses depends on its rows.
            names = ["1"]
            note("A LIBSVM file names no columns. Add a block for each index that it may have.")
        text, facts = blank_schema_text(label, names, roles.missing), {"columns": names}
    else:
        learned = roles.learn(labelled_rows(rows, label, roles.missing))
        text, facts = schema_text(learned), {"classes": list(learned.classes)}
        for kind in ("number", "category"):
            if names := [column.name for column in learned.columns if column.type == kind]:
                facts[f"{kind}_columns"] = names
    with atomic_write(output) as stream:
        stream.write(text.encode())
    report({"output": str(output), "label": label} | facts, None, as_json)


def export(model: ModelPath, output: Output, as_json: AsJson = False) -> None:
    """Write a model as ONNX, with its preprocessing."""
    from veilml.models.store import export_onnx, load

    check_outputs([output], [model])
    fitted = load(model)
    export_onnx(fitted, output)
    schema = fitted.interface.schema
    if schema and any(column.type == "category" for column in schema.columns):
        from veilml.models.onnx.spellings import LIMITS  # It needs the extra, checked just now.

        note(LIMITS)
    report({"output": str(output)} | fitted.describe(), fitted.guarantee, as_json)


def inspect(
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="A model, job, key, published table or other veilml file."),
    ],
    as_json: AsJson = False,
) -> None:
    """Check a veilml file, and show what it holds and reveals."""
    from veilml import inspection

    info = inspection.inspect(file)
    facts = {"kind": info.kind, "version": info.version} | info.about
    report(facts | {"arrays": info.arrays} if as_json else facts, info.guarantee, as_json)
