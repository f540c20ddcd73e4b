"""Common mistakes with a table get a message that says what to do."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import veilml
from veilml import Schema, TaylorSVC, VeilError, VeilWarning


@pytest.fixture
def X(rng):
    return pd.DataFrame({"x": rng.normal(size=60), "ward": np.arange(60) % 3 + 1})


@pytest.fixture
def y():
    return pd.Series(["sick", "well"] * 30)


@pytest.mark.parametrize(
    "categorical",
    [
        lambda X: X.astype({"ward": "category"}),
        lambda X: pl.from_pandas(X).cast({"ward": pl.String}).cast({"ward": pl.Categorical}),
    ],
)
def test_categories_that_are_read_as_numbers_get_a_note(X, y, categorical):
    with pytest.warns(VeilWarning, match=r"'ward' are read as plain numbers.*`schema`"):
        TaylorSVC().fit(categorical(X), y)


@pytest.mark.parametrize("make", [Schema.learn, Schema.blank])
def test_a_schema_is_not_saved_over_a_table(folder, X, y, make):
    X.assign(y=y).to_csv("t.csv", index=False)
    before = Path("t.csv").read_bytes()
    schema = make("t.csv", label="y")
    with pytest.raises(VeilError, match="not a schema, and would be overwritten"):
        schema.save("t.csv")
    assert Path("t.csv").read_bytes() == before
    schema.save("schema.txt")
    schema.save("schema.txt")


@pytest.mark.parametrize("train", [veilml.train, veilml.train_outsourced, Schema.learn])
@pytest.mark.parametrize("kind", [pd.Series, np.array, list, pl.Series])
def test_labels_in_place_of_a_name_are_refused_and_not_shown(X, y, train, kind):
    with pytest.raises(VeilError, match="`label` takes the name of a column") as caught:
        train(X, label=kind(y.tolist()))
    assert "sick" not in str(caught.value)


@pytest.mark.parametrize("weights", [None, np.ones(60)])
def test_fit_says_what_to_pass_for_text_arrays_and_lazy_frames(X, y, weights):
    with pytest.raises(VeilError, match=r"array with text.*DataFrame"):
        TaylorSVC().fit(X.assign(ward="north").to_numpy(), y, sample_weight=weights)
    with pytest.raises(VeilError, match=r"collect\(\)"):
        TaylorSVC().fit(pl.from_pandas(X).lazy(), y, sample_weight=weights)


def test_a_missing_category_is_called_so(X, y):
    model = TaylorSVC().fit(X.assign(ward=["north", "south", "east"] * 20), y)
    with pytest.warns(VeilWarning, match="'ward' has missing values"):
        model.predict(X.assign(ward=None))
