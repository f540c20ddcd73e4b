"""Between a table's cells and the DataFrame that goes out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from veilml.core.arrays import Floats
from veilml.core.errors import VeilError, warn
from veilml.core.randomness import Entropy
from veilml.masks.table_key import Perturbation
from veilml.publish.perturber import output_names
from veilml.tables import parquet
from veilml.tables.domain import DomainReader
from veilml.tables.table import Table
from veilml.tables.text import quote, quote_some


def for_file(table: pd.DataFrame, path: Path, reader: DomainReader, names: Sequence[str]) -> Any:
    """Parquet has types, so there the unchanged columns `names` get theirs."""
    if path.suffix.lower() not in parquet.SUFFIXES:
        return table
    typed = table.copy()
    for name in (name for name in names if name in table):
        own = reader.table.require(name)
        if own not in reader.coded and reader.numbers.holds_numbers(own):
            with suppress(ValueError):
                typed[name] = pd.to_numeric(table[name].replace("", None), dtype_backend="pyarrow")
    return typed


def numbers_of(reader: DomainReader, names: Sequence[str]) -> Floats:
    """The columns to perturb, with NaN for an empty cell."""
    for name in names:
        if not reader.numbers.holds_numbers(name) or name in reader.coded:
            raise VeilError(
                f"Only numbers can be perturbed, and the column {quote(name)} holds none. Pass it "
                "to --quasi instead."
            )
    return np.column_stack([reader.numbers.read(name) for name in names])


def perturbed(
    rows: Floats, names: Sequence[str], perturbation: Perturbation, entropy: Entropy | None
) -> dict[str, Floats]:
    gaps = np.isnan(rows)
    values = perturbation.apply(np.where(gaps, perturbation.mean, rows), entropy)
    if not perturbation.motion:
        values[gaps] = np.nan
    elif gaps.any() and entropy:
        gapped = quote_some([name for name, own in zip(names, gaps.T, strict=True) if own.any()])
        warn(
            f"{gaps.sum():,} empty cell(s) in {gapped} count as the mean, since columns are mixed."
        )
    return dict(zip(output_names(perturbation, list(names)), values.T, strict=True))


def assemble(order: Sequence[str], *parts: Mapping[str, Any]) -> pd.DataFrame:
    """The columns in the original's order, and new ones last."""
    cells = {name: own for part in parts for name, own in part.items()}
    if len(cells) < sum(map(len, parts)):
        raise VeilError("The table has a column named like a projection's. Rename it.")
    names = dict.fromkeys([*(name for name in order if name in cells), *cells])
    return pd.DataFrame({name: cells[name] for name in names})


def with_own_names(table: pd.DataFrame, source: pd.DataFrame | Table) -> pd.DataFrame:
    """A DataFrame's names need not be text. Its unused categories would tell of absent rows."""
    if isinstance(source, Table):
        return table
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    table.attrs = {}
    return table.rename(columns={str(name).strip(): name for name in source.columns})
