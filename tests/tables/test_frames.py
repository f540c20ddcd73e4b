"""A pandas or polars frame gives the table that a file with the same data gives."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from veilml import VeilError
from veilml.tables.frames import as_table, unchanged_column
from veilml.tables.io.dialect import Dialect
from veilml.tables.io.write import to_csv
from veilml.tables.parsing.numbers import NumberReader

WORDS = ["b", None, "a"]
FLAGS = [True, None, False]
DAYS = [date(2024, 1, 2), None, date(1999, 12, 31)]
TIMES = [datetime(2024, 1, 2), None, datetime(2024, 1, 2, 3, 4, 5)]
INTEGERS = [2**60 + 1, None, 7]
FLOATS = [1.5, None, np.nan, 2.0]


def arrow(values, kind=None):
    return pd.arrays.ArrowExtensionArray(pa.array(values, kind))


# The cells of a CSV file, and columns that hold the same.
CASES = {
    "b,,a": [
        pl.Series(WORDS),
        pl.Series(WORDS, dtype=pl.Categorical),
        pl.Series(WORDS, dtype=pl.Enum(["unused", "b", "a"])),
        pd.Categorical(WORDS, ["unused", "b", "a"]),
        pd.array(WORDS, "string[python]"),
        arrow(WORDS),
        arrow(WORDS, pa.string_view()),
        arrow(WORDS, pa.dictionary(pa.int8(), pa.string())),
    ],
    "True,,False": [pl.Series(FLAGS), pd.array(FLAGS, "boolean"), arrow(FLAGS)],
    "2024-01-02,,1999-12-31": [pl.Series(DAYS), pd.to_datetime(DAYS), arrow(DAYS)],
    "2024-01-02,,2024-01-02 03:04:05": [pl.Series(TIMES), pd.to_datetime(TIMES), arrow(TIMES)],
    f"{2**60 + 1},,7": [
        pl.Series(INTEGERS),
        pl.Series(INTEGERS, dtype=pl.Int128),
        pd.array(INTEGERS, "Int64"),
        pd.Categorical(INTEGERS),
        arrow(INTEGERS),
    ],
    "1.5,,,2": [
        pl.Series(FLOATS),
        pl.Series(FLOATS, dtype=pl.Float32),
        pd.arrays.FloatingArray(np.array([1.5, 0, np.nan, 2]), np.arange(4) == 1),
        arrow(FLOATS),
        arrow(FLOATS, pa.float16()),
    ],
    "1.50,": [pl.Series([Decimal("1.50"), None]), arrow([Decimal("1.50"), None])],
    ",": [pl.Series([None, None]), arrow([None, None])],
}


def contents(table):
    texts, rows = table.distinct("x")
    reader = NumberReader(table, ["x"])
    numbers = reader.read("x") if reader.holds_numbers("x") else None
    return [texts[row] for row in rows], numbers


@pytest.mark.parametrize(
    ("cells", "column"),
    [
        pytest.param(cells, column, id=f"{type(column).__name__}-{column.dtype}")
        for cells, columns in CASES.items()
        for column in columns
    ],
)
def test_a_column_of_any_type_is_read_as_its_file_is(tmp_path, cells, column):
    path = tmp_path / "t.csv"
    path.write_text("x,y\n" + "".join(f"{cell},k\n" for cell in cells.split(",")))
    frame = (pl if isinstance(column, pl.Series) else pd).DataFrame({"x": column})
    expected = contents(as_table(path, Dialect(), ["x", "y"]))
    np.testing.assert_equal(contents(as_table(frame, Dialect())), expected)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["a", "b"])])
def test_polars_text_that_is_passed_on_can_be_written(kind):
    frame = pl.DataFrame({"x": pl.Series(WORDS, dtype=kind), "y": [1, 2, 3]})
    kept = unchanged_column(frame, as_table(frame, Dialect(), ["x"]), "x")
    assert to_csv(pd.DataFrame({"x": kept, "y": [1, 2, 3]})) == "x,y\nb,1\n,2\na,3\n"


@pytest.mark.parametrize("library", [pd, pl])
def test_the_decimal_mark_applies_to_a_frames_text(library):
    frame = library.DataFrame({"x": ["1,234"]})
    with pytest.raises(VeilError, match="`decimal=','`"):
        contents(as_table(frame, Dialect()))
    assert contents(as_table(frame, Dialect(decimal=",")))[1] == [1.234]


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (pl.LazyFrame({"x": [1]}), r"LazyFrame. Call its collect\(\)"),
        (pl.DataFrame({"x": pl.Series([object()], dtype=pl.Object)}), "'x' holds Python objects"),
        (pl.DataFrame({"x": []}), "no rows"),
        (pl.Series([1]), "not a Series"),
    ],
)
def test_what_is_no_table_is_named(frame, words):
    with pytest.raises(VeilError, match=words):
        as_table(frame, Dialect())
