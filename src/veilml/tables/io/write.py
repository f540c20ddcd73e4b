"""Writing result tables."""

import gzip
from pathlib import Path

import pandas as pd

from veilml.core.container import check_not_key
from veilml.core.errors import VeilError, warn
from veilml.core.files import atomic_write
from veilml.tables.io.formats import parquet
from veilml.tables.io.read import READ_ONLY_SUFFIXES
from veilml.tables.parsing.text import is_formula, quote


def to_csv(frame: pd.DataFrame, separator: str = ",") -> str:
    """Write a frame as CSV in which a spreadsheet runs nothing, as the commands do.

    Parameters
    ----------
    frame : pandas.DataFrame
        The rows. The index is left out, and text that looks like a formula gets a ' before it.
    separator : str, default=","
        The character between cells.

    Returns
    -------
    str
    """
    safe = frame.rename(columns=_as_text)
    for name in safe.columns[[dtype.kind in "OU" for dtype in safe.dtypes]]:
        texts = {value: _as_text(value) for value in safe[name].dropna().unique().tolist()}
        if any(text is not value for value, text in texts.items()):
            safe[name] = safe[name].astype(object).map(texts)
    return str(safe.to_csv(index=False, sep=separator, lineterminator="\n"))


def check_table_name(path: Path) -> None:
    if path.name.lower().endswith(READ_ONLY_SUFFIXES):
        raise VeilError(f"Cannot write {path.suffix} files. Use .csv, .tsv, .csv.gz or .parquet.")


def table_bytes(frame: pd.DataFrame, path: Path) -> bytes:
    """The file's content: CSV, unless the name ends in .tsv or .parquet; .gz compresses."""
    check_table_name(path)
    name = path.name.lower()
    if name.endswith(parquet.SUFFIXES):
        # Parquet has no type for the intervals that pandas.cut makes.
        binned = frame.select_dtypes("category").items()
        texts = {name: "string" for name, cells in binned if cells.cat.categories.dtype.kind == "O"}
        return bytes(frame.astype(texts).to_parquet(index=False))
    content = to_csv(frame, "\t" if name.endswith((".tsv", ".tsv.gz")) else ",").encode()
    return gzip.compress(content) if name.endswith(".gz") else content


def write_table(frame: pd.DataFrame, path: Path) -> None:
    content = table_bytes(frame, path)
    check_not_key(path)
    with atomic_write(path) as stream:
        stream.write(content)


def _as_text(value: object) -> object:
    if not isinstance(value, str) or not is_formula(value):
        return value
    warn(f"{quote(value)} is written with ' before it, or a spreadsheet would run it as a formula.")
    return "'" + value
