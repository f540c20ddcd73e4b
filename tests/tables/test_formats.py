"""The formats of clinical and survey data, and columns that `predict` carries through."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import scipy.io.arff

import veilml
from veilml import VeilError, VeilWarning

WARDS = {1: "Général", 2: "north", 3: "south"}
OUTCOMES = {0: "cured", 1: "relapsed"}
LABELS = {"ward": WARDS, "outcome": OUTCOMES}


@pytest.fixture
def coded(patients):
    """As a statistics package stores the table."""
    codes = {name: {text: code for code, text in labels.items()} for name, labels in LABELS.items()}
    return patients.assign(**{name: patients[name].map(codes[name]) for name in codes})


def write_arff(frame, path):
    header = "% Patients\n@RELATION p\n@attribute 'age' integer\n@attribute marker REAL\n"
    header += (
        "@attribute ward {'Général', north, south}\n@attribute outcome{cured,relapsed}\n@data\n"
    )
    Path(path).write_text(header + frame.to_csv(index=False, header=False, na_rep="?"), "utf-8")


def write_parts(frame, path):
    Path(path).mkdir()
    Path(path, "_SUCCESS").touch()
    for number in range(12):
        part = frame[20 * number : 20 * number + 20]
        part.astype({"ward": "category"} if number % 2 else {}).to_parquet(
            f"{path}/part.{number}.parquet"
        )


WRITERS = {
    "p.dta": lambda _, coded, path: coded.to_stata(
        path, write_index=False, value_labels=LABELS, version=118
    ),
    "p.sav": lambda _, coded, path: pyreadstat.write_sav(coded, path, variable_value_labels=LABELS),
    "p.zsav": lambda frame, _, path: pyreadstat.write_sav(frame, path, compress=True),
    "p.xpt": lambda frame, _, path: pyreadstat.write_xport(frame, path),
    "p.sas7bdat": lambda frame, _, path: pyreadstat.write_sas7bdat(frame, path),
    "p.feather": lambda frame, _, path: frame.to_feather(path),
    "p.arff": lambda frame, _, path: write_arff(frame, path),
    "parts": lambda frame, _, path: write_parts(frame, path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_result_of_the_csv_file(cli, patients, coded, name):
    WRITERS[name](patients, coded, name)
    pd.testing.assert_frame_equal(veilml.read_table(name), veilml.read_table("patients.csv"))
    cli("train patients.csv --label outcome -o clean")
    assert cli(f"train {name} --label outcome -o model").stderr == ""
    assert veilml.load("model").interface == veilml.load("clean").interface
    assert cli(f"predict model {name}").stdout == cli("predict clean patients.csv").stdout
    cli(f"publish {name} --quasi age,ward -o public.csv")
    assert pd.read_csv("public.csv").outcome.value_counts().equals(patients.outcome.value_counts())


@pytest.mark.parametrize("name", [name for name in WRITERS if "." in name])
def test_a_damaged_file_is_named_and_none_is_written_under_that_suffix(cli, refused, name):
    Path(name).write_bytes(b"no table")
    assert name in refused(f"train {name} --label outcome -o model")
    assert "Cannot write" in refused(f"publish patients.csv --quasi age -o out{Path(name).suffix}")


def test_declared_missing_values_are_missing(folder):
    frame = pd.DataFrame({"age": [30, 999, 998, 50], "smoker": [1, 2, 9, 1]})
    pyreadstat.write_sav(
        frame,
        "t.sav",
        missing_ranges={"age": [{"lo": 998, "hi": 999}], "smoker": [9]},
        variable_value_labels={"age": {999: "Refused"}, "smoker": {1: "yes", 2: "no", 9: "?"}},
    )
    found = veilml.read_table("t.sav")
    assert found.fillna({"age": 0, "smoker": ""}).values.tolist() == [
        [30, "yes"],
        [0, "no"],
        [0, ""],
        [50, "yes"],
    ]
    tagged = pd.DataFrame({"age": [30, "a", 50]})
    pyreadstat.write_dta(tagged, "t.dta", missing_user_values={"age": ["a"]})
    assert veilml.read_table("t.dta").age.fillna(0).tolist() == [30, 0, 50]


def test_a_partly_labelled_column_keeps_its_numbers(folder):
    frame = pd.DataFrame({"age": [30, 99, 50], "dose": np.float32([1, 999.9, 2])})
    frame.to_stata("t.dta", write_index=False, value_labels={"age": {99: "Refused"}})
    with pytest.warns(VeilWarning, match="99 for 'Refused'"):
        found = veilml.read_table("t.dta", missing=["Refused", "999.9"])
    assert found.fillna(0).values.tolist() == [[30, 1], [0, 0], [50, 2]]


def test_the_schema_decides_between_codes_and_labels(cli, coded):
    pyreadstat.write_sav(coded, "p.sav", variable_value_labels=LABELS)
    coded.to_csv("codes.csv", index=False)
    for flags in ("", "--category ward"):
        cli(f"train codes.csv --label outcome -o model {flags}")
        assert cli("evaluate model p.sav").stdout == cli("evaluate model codes.csv").stdout
    # One code without a label does not change how the other rows are read.
    cli("train p.sav --label outcome -o model")
    expected = cli("predict model p.sav").stdout.split()
    coded.loc[239, "ward"] = 7
    pyreadstat.write_sav(coded, "p.sav", variable_value_labels=LABELS)
    assert cli("predict model p.sav").stdout.split()[:-1] == expected[:-1]


def test_arff_agrees_with_scipy_and_reads_what_it_refuses(folder):
    header = "@relation r\n@attribute x numeric\n@attribute 'a b' {1,2}\n"
    Path("t.arff").write_text(header + "@data\n1.5,2\n?,1\n-3e2,2\n")
    theirs, found = scipy.io.arff.loadarff("t.arff")[0], veilml.read_table("t.arff")
    np.testing.assert_array_equal(found.x, theirs["x"])
    assert found["a b"].tolist() == theirs["a b"].astype(str).tolist()
    rows = "@attribute s string\n@data\n1, 2, 'it\\'s, ?' % note\n{2 \"é\"}\n"
    Path("t.arff").write_text(header + rows, "utf-8")
    assert veilml.read_table("t.arff").values.tolist() == [[1, "2", "it's, ?"], [0, "1", "é"]]


def test_a_partitioned_folder_has_its_keys_as_a_column(folder, patients):
    patients.to_parquet("parts", partition_cols=["ward"])
    expected = veilml.read_table("patients.csv").sort_values("ward", kind="stable")
    pd.testing.assert_frame_equal(
        veilml.read_table("parts")[list(expected)], expected.reset_index(drop=True)
    )
    patients.assign(more=1).drop(columns="ward").to_parquet("parts/ward=north/z.parquet")
    with pytest.raises(VeilError, match="'more'"):
        veilml.read_table("parts")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("t.rds", "does not read"),
        ("t.json", "does not read"),
        ("t.zip", "Unpack"),
        ("t.dta.gz", "Unpack"),
    ],
)
def test_other_formats_are_named(refused, name, cause):
    Path(name).write_bytes(b"\x8b\xff")
    assert cause in refused(f"train {name} --label outcome -o model")


def test_kept_columns_come_through_unchanged(cli, refused, patients):
    cli("train patients.csv --label outcome --proba -o model")
    ids = [f"{number:05}" for number in range(240)]
    patients.assign(id=ids, fee="1.50").to_csv("t.csv", index=False)
    cli("predict model t.csv --keep id,fee --keep age --proba -o out.csv")
    found = pd.read_csv("out.csv", dtype=str)
    assert list(found)[:5] == ["id", "fee", "age", "prediction", "probability_cured"]
    assert found.id.tolist() == ids and set(found.fee) == {"1.50"}
    assert found.prediction.tolist() == cli("predict model t.csv").stdout.split()[1:]
    assert "no column 'di'" in refused("predict model t.csv --keep di")
    patients.assign(prediction=1).to_csv("t.csv", index=False)
    assert "its own column" in refused("predict model t.csv --keep prediction")


def test_kept_columns_keep_their_types(cli, patients):
    cli("train patients.csv --label outcome -o model")
    kept = pd.DataFrame(
        {
            "id": pd.array([None, *range(2**60, 2**60 + 239)], dtype="Int64"),
            "seen": pd.date_range("2024-01-01", periods=240),
            "paid": np.arange(240) % 2 == 0,
        }
    )
    frame = patients.join(kept)
    frame.set_index("seen").to_parquet("t.parquet")
    assert "'seen' is the frame's index" in cli("predict model t.parquet").stderr
    cli("predict model t.parquet --keep id,seen,paid -o out.parquet")
    assert pl.read_parquet("out.parquet").drop("prediction").equals(pl.from_pandas(kept))
    printed = json.loads(cli("predict model t.parquet --keep id,seen --json").stdout)["table"]
    assert printed["id"][:2] == [None, 2**60] and printed["seen"][0].startswith("2024-01-01")
    expected = pd.read_parquet("out.parquet").prediction.tolist()
    for table in (frame.set_axis(range(240, 0, -1)), pl.from_pandas(frame), "t.parquet"):
        result = veilml.predict("model", table, keep="id").table
        assert result.prediction.tolist() == expected and result.id.iloc[5] == 2**60 + 4
