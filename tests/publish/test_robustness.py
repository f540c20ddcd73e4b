"""Publishing under odd settings and cells, a failing disk and Ctrl-C."""

import errno
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn

from veilml import GeneralizationEncoder, Perturber, VeilError, anonymize

PUBLISH = "publish patients.csv --quasi ward --perturb age,marker -o out.csv"
pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")


def test_pandas_output_changes_no_result(patients):
    expected = anonymize(patients, ["age", "ward"], label="outcome")
    features = GeneralizationEncoder(expected.recoding).fit_transform(expected.table)
    numbers = patients[["age", "marker"]].dropna()
    with sklearn.config_context(transform_output="pandas"):
        assert anonymize(patients, ["age", "ward"], label="outcome").report == expected.report
        framed = GeneralizationEncoder(expected.recoding).fit_transform(expected.table)
        projected = Perturber("projection").fit_transform(numbers)
        mixed = anonymize(patients, "ward", perturb=["age", "marker"], label="outcome")
    assert (framed.to_numpy() == features).all() and framed.columns[0] == "age"
    assert list(projected) == ["projection_1"] and projected.index.equals(numbers.index)
    assert len(mixed.report.classifiers) == 12


@pytest.mark.parametrize("asked", [{"quasi": "ward"}, {"quasi": "marker"}, {"perturb": "marker"}])
@pytest.mark.parametrize("cell", [1e49, -1e49])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_huge_cell_leaves_the_tree_its_other_cells(cell, asked, patients):
    patients.loc[5, "marker"] = cell
    scores = anonymize(patients.dropna(), label="outcome", **asked).report.classifiers
    accuracies = {(score.classifier, score.table): score.accuracy for score in scores}
    assert accuracies["decision tree", "original"] > 0.78


@pytest.mark.parametrize("asked", [{"quasi": "ward"}, {"quasi": ["age", "marker"]}])
def test_sparse_columns_give_what_dense_ones_do(asked, patients, folder):
    kinds = {"age": pd.SparseDtype(int, 50), "marker": pd.SparseDtype(float, np.nan)}
    result = anonymize(patients.astype(kinds), label="outcome", **asked)
    dense = anonymize(patients, label="outcome", **asked)
    assert result.report == dense.report
    result.save("out.parquet")
    again = pd.read_parquet("out.parquet").set_index(result.key.order).sort_index()
    pd.testing.assert_frame_equal(again, dense.table.set_index(dense.key.order).sort_index())


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failure_at_any_file_leaves_the_old_ones(step, error, cli, folder, monkeypatch, patients):
    cli(f"{PUBLISH} --recoding rec")
    before = files(folder)
    result = anonymize(patients, "ward", perturb=["age", "marker"])
    works = getattr(os, step)
    for failing in range(1, 5):
        calls = []

        def flaky(*arguments, calls=calls, failing=failing):
            calls.append(arguments)
            if len(calls) == failing:
                raise error
            return works(*arguments)

        monkeypatch.setattr(os, step, flaky)
        with pytest.raises(type(error)):
            result.save("out.csv", key="key", recoding="rec")
        assert files(folder) == before
        calls.clear()
        cli(f"{PUBLISH} --key key --recoding rec", code=1 if isinstance(error, OSError) else 130)
        assert files(folder) == before


def test_the_key_appears_first(cli, monkeypatch):
    placed, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda a, b: (placed.append(Path(b).name), replace(a, b)))
    cli(f"{PUBLISH} --key key --recoding rec")
    assert placed[0] == "key" and set(placed[1:]) == {"rec", "out.csv", "out.csv.guarantee.json"}


def test_no_input_is_an_output(cli, refused, folder, patients):
    (folder / "ward.csv").write_text("Général;*\nnorth;*\nsouth;*\n", "utf-8")
    cli("publish patients.csv --quasi ward --recoding rec -o out.csv")
    for line in (
        "publish patients.csv --quasi ward --hierarchy ward=ward.csv -o ward.csv",
        "publish out.csv --quasi ward -o again.csv --recoding out.csv.guarantee.json",
        "publish patients.csv --quasi ward -o out.csv --recoding out.csv.guarantee.json",
        "recode rec out.csv -o out.csv.guarantee.json",
        "audit out.csv --data patients.csv --html out.csv.guarantee.json",
        "audit patients.csv --data out.csv --html out.csv.guarantee.json",
    ):
        assert "overwritten" in refused(line)
    with pytest.raises(VeilError, match="overwritten"):
        anonymize(patients, "ward", hierarchies={"ward": "ward.csv"}).save("ward.csv")
