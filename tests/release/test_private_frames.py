"""PrivateSVC on raw frames, under a declared schema."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import get_scorer

import veilml
from veilml import LeakError, PrivateSVC, VeilError
from veilml.tables.schema import Category, Number, Schema

COLUMNS = (Number("age", 0, 100, 50), Category("ward", ("a", "b", "")))
SCHEMA = Schema("y", ("well", "ill"), COLUMNS, source="declared")


@pytest.fixture
def rows(rng):
    X = pd.DataFrame({"age": rng.uniform(0, 100, 400), "ward": rng.choice(["a", "b"], 400)})
    y = pd.Series(np.where(X.age + 40 * (X.ward == "a") > 70, "ill", "well"))
    X.loc[0, "age"] = X.loc[1, "ward"] = None
    return X, y


@pytest.mark.parametrize("kind", ["pandas", "category", "polars"])
def test_raw_frames_train_and_the_saved_model_takes_them(rows, kind, tmp_path):
    X, y = rows
    if kind == "category":
        X, y = X.astype({"ward": "category"}), y.astype("category")
    if kind == "polars":
        X, y = pl.from_pandas(X), pl.from_pandas(y)
    model = PrivateSVC(100, schema=SCHEMA).fit(X, y)
    assert model.score(X, y) > 0.9
    assert get_scorer("roc_auc")(model, X, y) > 0.9  # The schema's classes are not sorted.
    veilml.save(model, tmp_path / "m")
    assert (veilml.load(tmp_path / "m").predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("cell", ["n/a", "1,5", "\udc80", np.inf, 1e300, 10**400, [1], b"\xff"])
def test_no_cell_causes_a_message_or_changes_another_row(rows, cell):
    X, y = rows
    estimator = PrivateSVC(schema=SCHEMA)
    clean = estimator._declared_data(X, y)
    X, y = X.astype(object), y.astype(object)
    X.iat[5, 0] = X.iat[5, 1] = y.iat[5] = cell
    with warnings.catch_warnings(action="error"):
        dirty = estimator._declared_data(X, y)
        estimator.fit(X, y)
    others = np.arange(len(X)) != 5
    assert (dirty.features[others] == clean.features[others]).all()
    assert (dirty.labels[others] == clean.labels[others]).all()
    assert dirty.labels[5] == -1 and np.abs(dirty.features[5]).max() <= 1


@pytest.mark.parametrize("kind", [int, float, bool, str])
def test_labels_match_the_schemas_classes_in_any_type(rows, kind):
    X, y = rows
    y = (y == "ill").astype(int).astype(kind)
    model = PrivateSVC(100, schema=replace(SCHEMA, classes=("0", "1"))).fit(X, y)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("given", [{}, {"bounds": (0, 100), "classes": ["ill", "well"]}])
def test_a_raw_frame_needs_a_schema(rows, frame, given):
    with pytest.raises(VeilError, match="`schema`"):
        PrivateSVC(**given).fit(frame(rows[0]), rows[1])


def test_refusals_spend_nothing(rows, tmp_path):
    X, y = rows
    ledger = {"ledger": tmp_path / "ledger", "budget": 5}
    with pytest.raises(LeakError, match="learned"):
        PrivateSVC(schema=replace(SCHEMA, source="learned"), **ledger).fit(X, y)
    with pytest.raises(VeilError, match="not both"):
        PrivateSVC(schema=SCHEMA, bounds=(0, 1), **ledger).fit(X, y)
    with pytest.raises(VeilError, match="by name"):
        PrivateSVC(schema=SCHEMA, **ledger).fit(X.to_numpy(), y)
    with pytest.raises(VeilError, match="y holds numbers"):
        PrivateSVC(schema=SCHEMA, **ledger).fit(X, np.arange(len(X)) % 2)
    assert not ledger["ledger"].exists()
