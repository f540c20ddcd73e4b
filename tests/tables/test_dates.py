"""A column of dates is one number, however it is typed or spelled."""

import warnings
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import veilml
from veilml import Schema, VeilError, VeilWarning
from veilml.tables.frames import as_table
from veilml.tables.io.dialect import Dialect
from veilml.tables.parsing.days import days_of, read_days
from veilml.tables.schema.declared import read_declared
from veilml.tables.schema.encode import encode_features

DAYS = pd.Series(pd.date_range("2019-03-05", periods=200, freq="5D"))


def table(seen):
    return pd.DataFrame(
        {"seen": seen, "x": np.arange(len(seen)) % 7, "y": np.arange(len(seen)) % 2}
    )


def feature(schema, seen):
    return encode_features(schema, as_table(table(seen), Dialect()), keep_missing=True)[:, 0]


def declared(**options):
    bounds = {"seen": ("2020-01-01", date(2021, 1, 1)), "x": (0, 6)}
    return Schema.declare("y", classes=[0, 1], bounds=bounds, **options)


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f+02:00", "%d.%m.%Y %H:%M", "%b %d, %Y %I:%M %p"],
)
def test_each_cell_is_read_as_the_standard_library_reads_it(rng, pattern):
    moments = rng.integers(-(10**10), 10**10, 500).astype("datetime64[s]").tolist()
    texts = [moment.strftime(pattern) for moment in moments]
    expected = [days_of(datetime.strptime(text, pattern)) for text in texts]
    np.testing.assert_allclose(read_days(texts, "dmy", 2050), expected, rtol=0, atol=1e-8)


def test_what_is_not_on_the_calendar_is_no_date():
    texts = ["2023-02-29", "2024-13-01", "0000-01-01", "2024-01-01 25:00", "3 Mxy 2024", "", "7"]
    assert np.isnan(read_days([*texts, "03/04/2024"], "ymd", 2050)).all()


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y", "%B %d, %Y"]
)
def test_every_spelling_gives_the_typed_columns_feature(pattern):
    texts = DAYS.dt.strftime(pattern)
    schema = Schema.learn(table(texts), label="y")
    assert schema.features == ["seen", "x"]
    assert schema.columns[0].summary == "2019-03-01 to 2021-12-01; 2020-07-14 if missing"
    expected = 2 * (DAYS - datetime(2019, 3, 1)).dt.days / 1006 - 1
    np.testing.assert_allclose(feature(schema, texts), expected)
    np.testing.assert_allclose(feature(schema, DAYS), expected)


def test_every_container_gives_the_same_schema(folder):
    frame = table(DAYS)
    frame.to_parquet("t.parquet")
    frame.to_excel("t.xlsx", index=False)
    frame.to_csv("t.csv", index=False)
    polars = pl.from_pandas(frame).cast({"seen": pl.Date})
    zoned = table(DAYS.dt.tz_localize("Europe/Berlin"))
    for source in ("t.parquet", "t.xlsx", "t.csv", polars, zoned):
        assert Schema.learn(source, label="y") == Schema.learn(frame, label="y")


@pytest.mark.parametrize("values", [["01/02/2024", "01/03/2024"], ["13/02/2024", "02/13/2024"]])
def test_day_and_month_are_never_guessed(values):
    with pytest.warns(VeilWarning, match="day or the month first"):
        schema = Schema.learn(table(values * 20), label="y")
    assert schema.columns[0].type == "category"


def test_the_order_from_training_settles_later_rows():
    schema = Schema.learn(table(DAYS.dt.strftime("%m/%d/%Y")), label="y")
    assert feature(schema, ["03/04/2020"]) == feature(schema, ["2020-03-04"])
    with pytest.raises(VeilError, match=r"row 1, column 'seen'.*does not have the month first"):
        feature(schema, ["25/04/2020"])
    with pytest.raises(VeilError, match="does not have the year first"):
        feature(Schema.learn(table(DAYS), label="y"), ["03/04/2020"])
    with pytest.raises(VeilError, match="'43900' is not a date"):
        feature(schema, [43900])


@pytest.mark.parametrize(("first", "last"), [(-90, -1), (-3, 8)])
def test_years_of_two_digits_get_a_century_and_a_note(first, last):
    year = date.today().year
    days = pd.Series(pd.date_range(f"{year + first}-01-20", f"{year + last}-11-20", 200).floor("D"))
    texts = days.dt.strftime("%m/%d/%y")
    with pytest.warns(VeilWarning, match=f"from {year + first} to {year + last}"):
        schema = Schema.learn(table(texts), label="y")
    np.testing.assert_array_equal(feature(schema, texts), feature(schema, days))


def test_a_date_beyond_the_range_counts_as_its_end_without_a_note():
    schema = Schema.learn(table(DAYS), label="y")
    np.testing.assert_allclose(feature(schema, ["2090-01-01", "1900-01-01", ""]), [1, -1, np.nan])


def test_a_stray_word_and_a_far_date_get_a_note():
    texts = DAYS.dt.strftime("%Y-%m-%d")
    schema = Schema.learn(table([*texts, "soon"]), label="y")
    assert schema.columns[0].type == "date"
    with pytest.warns(VeilWarning, match="'soon' is not a date, so 1 such row"):
        assert np.isnan(feature(schema, ["soon", texts[0]])).tolist() == [True, False]
    with pytest.warns(VeilWarning, match="`missing='9999-12-31'`"):
        Schema.learn(table([*texts, "9999-12-31"]), label="y")
    cleaned = Schema.learn(table([*texts, "9999-12-31"]), label="y", missing="9999-12-31")
    assert cleaned.columns == schema.columns


def test_codes_stay_categories():
    codes = [f"{a}-{b}-{c}" for a in (10, 20, 40) for b in (11, 50) for c in (10, 99)]
    assert Schema.learn(table(codes * 10), label="y").columns[0].type == "category"
    days = table(["2024-01-01", "2024-02-01"] * 10)
    assert Schema.learn(days, label="y", categories="seen").columns[0].type == "category"


@pytest.mark.parametrize("step", ["0s", "1s", "7s", "5min", "3h", "2D", "30D", "200D"])
def test_the_file_has_readable_bounds_that_hold_every_row(folder, step):
    times = pd.Timestamp("1931-05-06 07:08:09") + pd.Timedelta(step) * pd.Series(range(150))
    schema = Schema.learn(table(times), label="y", output="s.toml")
    assert "low = 193" in Path("s.toml").read_text()
    assert repr(Schema.load("s.toml")) == repr(schema)
    assert veilml.inspect("s.toml").version == 2
    column = schema.columns[0]
    assert column.low <= column.fill <= column.high
    assert step == "0s" or column.low <= days_of(times[0]) < days_of(times[149]) <= column.high


def test_a_schema_without_dates_keeps_version_1(folder):
    Schema.learn(table(DAYS), label="y", drop="seen", output="s.toml")
    assert "version = 1" in Path("s.toml").read_text()


def test_a_bound_in_a_file_must_be_a_date(folder):
    declared().save("s.toml")
    assert repr(Schema.load("s.toml")) == repr(declared())
    Path("s.toml").write_text(Path("s.toml").read_text().replace("low = 2020-01-01", "low = 2020"))
    with pytest.raises(VeilError, match="'seen': low must be a date"):
        Schema.load("s.toml")


def test_a_private_fit_reads_each_date_by_itself():
    schema = declared(date_order="dmy")
    cells = ["03/04/2020", "04/25/2020", "soon", "", "1500-01-01", "2020-04-03 00:00:00.000000001"]
    with warnings.catch_warnings(action="error"):
        together = read_declared(table(cells), Dialect(), schema).features[:, 0]
        alone = [read_declared(table([cell]), Dialect(), schema).features[0, 0] for cell in cells]
    assert together.tolist() == alone
    np.testing.assert_allclose(alone, [-90 / 183, 0, 0, 0, -1, -90 / 183])


def test_a_check_counts_clipped_dates_and_names_a_stray_one():
    fit = declared().check(table(["2019-01-01", "2020-05-05", "2030-01-01"]))
    assert fit.clipped_values == {"seen": 2}
    with pytest.raises(VeilError, match="'soon' is not a date"):
        declared().check(table(["2020-05-05", "soon"]))
