"""The public `Schema`: learned, declared, left blank, stored and checked."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from veilml import Schema, VeilError, VeilWarning
from veilml.tables.io.dialect import Dialect
from veilml.tables.schema.declared import read_declared, require_declared

DECLARED = {
    "classes": ["cured", "relapsed"],
    "bounds": {"age": (30, 100), "marker": (-20, 20)},
    "categories": {"ward": ["Général", "north", "south"]},
}
BY_HAND = """
label = "y"
classes = ["0", "1"]
missing = ["-9"]
source = "declared"
columns = [
    {name = "age", type = "number", low = 18, high = 100, fill = 59},
    {name = "dose", type = "number", low = 0, high = 2.5, fill = 0},
    {name = "grade", type = "category", categories = ["1", "2", ""], other = true},
    {name = "smokes", type = "category", categories = ["False", "True"]},
]
"""


@pytest.fixture(params=["path", "pandas", "polars"])
def table(request, folder):
    read = {"path": str, "pandas": pd.read_csv, "polars": pl.read_csv}[request.param]
    return read("patients.csv")


def test_learning_gives_the_commands_schema(cli, table):
    printed = cli("schema patients.csv --label outcome --drop marker -o command.toml --json")
    schema = Schema.learn(table, label="outcome", drop="marker", output="python.toml")
    assert schema.names == ["age", "ward"]
    assert Path("python.toml").read_bytes() == Path("command.toml").read_bytes()
    assert repr(Schema.load("command.toml")) == repr(schema)
    assert json.loads(printed.stdout) == {"output": "command.toml"} | schema.describe()


def test_a_blank_schema_is_the_commands(cli, table):
    cli("schema patients.csv --label outcome --group ward --missing ? --blank -o command.toml")
    blank = Schema.blank(table, label="outcome", group="ward", missing="?", output="python.toml")
    assert blank.names == ["age", "marker"]
    assert blank.text == Path("python.toml").read_text() == Path("command.toml").read_text()
    with pytest.raises(VeilError, match="column 'age': fill in type"):
        Schema.load("python.toml")


def test_a_blank_schema_needs_no_rows(patients):
    blank = Schema.blank(patients[:0], label="outcome")
    assert blank == Schema.blank(patients, label="outcome")


def test_checking_gives_the_commands_counts(cli, table, patients):
    schema = Schema.declare("outcome", **DECLARED)
    schema.save("declared.toml")
    fit = schema.check(table)
    assert fit.rows == len(patients)
    assert fit.rows_by_class == patients.outcome.value_counts().to_dict()
    assert fit.clipped_values == {"age": (patients.age < 30).sum()}
    printed = cli("schema patients.csv --check declared.toml --json")
    assert json.loads(printed.stdout) == fit.to_dict()
    assert "no noise" in printed.stderr and "no noise" in fit._repr_html_()


def test_a_check_names_the_cell_that_a_private_fit_passes_over(patients):
    schema = Schema.declare("outcome", **DECLARED)
    clean = read_declared(patients, Dialect(), schema).features
    spoiled = patients.astype({"age": object})
    spoiled.loc[4, "age"] = "old"
    changed = read_declared(spoiled, Dialect(), schema).features != clean
    assert np.argwhere(changed).tolist() == [[4, 0]]
    with pytest.raises(VeilError, match="row 5, column 'age': 'old' is not a number"):
        schema.check(spoiled)


def test_a_declared_schema_has_the_fingerprint_of_its_file(tmp_path):
    (tmp_path / "s.toml").write_text(BY_HAND)
    schema = Schema.declare(
        "y",
        classes=np.array([0, 1]),
        bounds={"age": np.array([18, 100]), "dose": (0, 2.5)},
        categories={"grade": [1.0, 2, None], "smokes": {True, False}},
        fill={"dose": 0},
        other="grade",
        missing=-9,
    )
    assert repr(require_declared(schema)) == repr(Schema.load(tmp_path / "s.toml"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"classes": "ab"}, "`classes` must be a list of 2"),
        ({"classes": [1, 1.0]}, "each once"),
        ({"classes": ["a", None]}, "missing value cannot"),
        ({"bounds": (0, 1)}, "dict by column name"),
        ({"bounds": {"age": 100}}, "two finite numbers"),
        ({"bounds": {"age": (0, np.inf)}}, "two finite numbers"),
        ({"bounds": {"age": ("0", "9")}}, "two finite numbers"),
        ({"bounds": {"age": (9, 0)}}, "lower number first"),
        ({"bounds": {"ward": (0, 9)}}, "in both"),
        ({"bounds": {"outcome": (0, 1)}}, "label 'outcome' cannot"),
        ({"bounds": None, "categories": None}, "at least one column"),
        ({"categories": {"ward": "north"}}, "of 'ward' must be a list"),
        ({"categories": ["ward"]}, "dict by column name"),
        ({"fill": {"age": 0}}, "from 30 to 100"),
        ({"fill": {"agee": 50}}, "'agee', which `bounds` lacks"),
        ({"other": "age"}, "'age', which `categories` lacks"),
    ],
)
def test_a_wrong_declaration_is_explained(change, words):
    with pytest.raises(VeilError, match=words):
        Schema.declare("outcome", **DECLARED | change)


@pytest.mark.parametrize("make", [Schema.learn, Schema.blank])
def test_the_output_is_checked_before_the_table_is_read(folder, make):
    with pytest.raises(VeilError, match="given twice"):
        make("patients.csv", label="no such column", output="patients.csv")


def test_a_schema_replaces_no_key(cli):
    cli("mask patients.csv --label outcome -o job --key key")
    with pytest.raises(VeilError, match="never overwritten"):
        Schema.declare("outcome", **DECLARED).save("key")


def test_the_group_may_be_a_frames_index(patients):
    indexed = patients.rename_axis("person")
    schema = Schema.learn(indexed, label="outcome", group="person")
    assert schema == Schema.learn(patients, label="outcome")


def test_a_blank_libsvm_schema_tells_nothing_of_the_indices(folder):
    Path("rows.txt").write_text("1 3:1 7:2\n-1 2:1\n")
    with pytest.warns(VeilWarning, match="names no columns"):
        assert Schema.blank("rows.txt").names == ["1"]


def test_each_front_names_its_own_way_to_declare(refused):
    with pytest.raises(VeilError, match=r"`veilml.Schema.declare`.*`schema`"):
        require_declared(None)
    line = refused("train patients.csv --label outcome --epsilon 1 -o model")
    assert "--blank -o schema.toml`" in line and "with --schema." in line


def test_results_pickle_and_show_users_text_as_text():
    frame = pd.DataFrame({"<i>": ["<b>", "x"], "<u>": ["<s>", "y"]})
    schema = Schema.declare("<u>", classes=["<s>", "y"], categories={"<i>": ["<b>", "x"]})
    for result in (schema, schema.check(frame), Schema.blank(frame, label="<u>")):
        assert pickle.loads(pickle.dumps(result)) == result
        html = result._repr_html_()
        assert "&lt;" in html and not any(tag in html for tag in ("<i>", "<b>", "<u>", "<s>"))
