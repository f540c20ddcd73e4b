"""Columns as real tables have them, and what the steward is told about each."""

import numpy as np
import pandas as pd
import pytest

import veilml


def publish(cli, frame, flags):
    frame.to_csv("in.csv", index=False)
    notes = cli(f"publish in.csv -o out.csv {flags}").stderr
    return pd.read_csv("out.csv", dtype="str", keep_default_na=False), " ".join(notes.split())


@pytest.mark.parametrize("flags", ["--quasi code", "--quasi sex --sensitive code --l 2"])
def test_codes_keep_their_spelling(cli, flags):
    frame = pd.DataFrame({"code": ["250.1", "250.10", "428.0"] * 10, "sex": "f"})
    table, _ = publish(cli, frame, f"{flags} --category code")
    assert sorted(table.code) == sorted(frame.code)


def test_merged_spellings_of_a_sensitive_number_are_named(cli):
    frame = pd.DataFrame({"code": ["250.1", "250.10", "428.0"] * 10, "sex": "f"})
    assert "pass --category" in publish(cli, frame, "--quasi sex --sensitive code")[1]


@pytest.mark.parametrize(
    ("pattern", "cells"), [("%d/%m/%y", ["01/02/55", "01/02/05"]), ("%Y%m%d", [19550201, 20050201])]
)
def test_a_date_pattern_gives_the_past(cli, pattern, cells):
    frame = pd.DataFrame({"born": cells * 5})
    table, _ = publish(cli, frame, f"--quasi born --date-format {pattern}")
    assert set(table.born) == {"1955-02-01", "2005-02-01"}


def test_a_city_narrows_its_postcodes_down_and_strays_keep_them_codes(cli):
    zips = np.repeat([f"0{code}" for code in range(1000, 1040)], 3)
    frame = pd.DataFrame({"zip": zips, "city": [f"town {int(code) // 4 % 3}" for code in zips]})
    frame.loc[:5, ["zip", "city"]] = "unknown"
    table, notes = publish(cli, frame, "--quasi zip --category zip")
    assert "0102***" in set(table.zip) and "narrows down the generalized 'zip'" in notes


def test_long_serial_numbers_and_a_blanked_column_are_named(cli, patients, rng):
    frame = patients.assign(ref=rng.integers(10**9, 10**10, 240), tel=np.arange(240))
    table, notes = publish(cli, frame, "--quasi marker")
    assert "tel" not in table and "'ref' goes out unchanged" in notes
    assert set(table.marker) == {"*"} and "2 empty cell(s)" in notes


def test_an_empty_cell_is_no_cover(cli):
    frame = pd.DataFrame({"sex": ["f"] * 6 + ["m"] * 6, "ill": ["flu", ""] * 3 + ["flu", "tb"] * 3})
    assert "count as one of the l" in publish(cli, frame, "--quasi sex --sensitive ill --l 2")[1]
    found = {each.name: each for each in veilml.run_audit("out.csv", frame).findings}
    assert found["attribute_disclosure"].rows_recovered == 3


def test_guessed_roles_never_clear_a_table_whose_rows_stand_alone(patients):
    theirs = patients.drop(columns="outcome").assign(ward="*")
    assert veilml.run_audit(theirs, patients).verdict == "leaks"
    # Here no column or pair singles out most rows, but all of them together do.
    coarse = patients.round({"age": -1, "marker": 0}).assign(month=patients.index % 12)
    assert veilml.run_audit(coarse.assign(ward="*"), coarse).verdict == "inconclusive"


def test_the_encoder_names_values_that_it_cannot_place(folder):
    frame = pd.DataFrame({"zip": ["01001", "01002", "02001"] * 5, "band": pd.cut(range(15), 2)})
    result = veilml.anonymize(frame, "zip", k=5)
    result.save("out.parquet")
    assert pd.read_parquet("out.parquet").band.nunique() == 2
    encoder = veilml.GeneralizationEncoder(result.recoding).fit(result.table)
    with pytest.warns(UserWarning, match="leading zeros"):
        encoder.transform(frame.assign(zip=frame.zip.astype(int)))
