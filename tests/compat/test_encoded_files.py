"""The stored files of a default job, whose model and key have an encoding."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import veilml

SAMPLES = Path(__file__).parent / "formats" / "v2" / "encoded"


def test_only_the_owners_files_need_a_newer_reader():
    versions = {path.stem: veilml.inspect(path).version for path in SAMPLES.glob("*.veil")}
    assert versions == {"model": 2, "key": 2, "job": 1, "result": 1}


@pytest.mark.parametrize("source", ["model", "result"])
def test_the_stored_files_predict_as_they_did(source):
    table = pd.read_csv(SAMPLES / "table.csv")
    if source == "model":
        model = veilml.load(SAMPLES / "model.veil")
    else:
        result, key, job = (SAMPLES / f"{name}.veil" for name in ("result", "key", "job"))
        model = veilml.unmask(result, key, job=job)
    assert model.interface.encoding and table.dose.isna().any()
    assert model.predict(table).tolist() == table.prediction.tolist()
    np.testing.assert_allclose(model.decision_function(table), table.score, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(table)[:, 1], table.probability, atol=1e-6)


def test_the_stored_job_is_still_solved():
    table = pd.read_csv(SAMPLES / "table.csv")
    result = veilml.solve(SAMPLES / "job.veil")
    model = veilml.unmask(result, SAMPLES / "key.veil", job=SAMPLES / "job.veil")
    assert result.outcome.is_adaptive and model.score(table, table.prediction) > 0.9
