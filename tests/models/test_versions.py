"""A file has the lowest format version that holds it, so that no older reader misreads it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import veilml
from veilml.core import container
from veilml.outsource.key import KEYS

SAMPLES = Path(__file__).parents[1] / "compat" / "formats"


def test_the_version_2_model_gives_its_pipelines_scores():
    table = pd.read_csv(SAMPLES / "v2" / "table.csv")
    model = veilml.load(SAMPLES / "v2" / "pipeline.veil")
    np.testing.assert_allclose(model.decision_function(table), table.score, atol=1e-9)


def test_only_new_content_raises_the_version_of_a_model_or_a_key(tmp_path, monkeypatch):
    new = veilml.load(SAMPLES / "v2" / "pipeline.veil")
    old = veilml.load(SAMPLES / "v1" / "model.veil")
    key = container.read(KEYS, SAMPLES / "v1" / "key.veil")
    steps = new.interface.preprocessing
    steps = replace(steps, features=steps.features[:1] * key.interface.n_features)
    new_key = replace(key, interface=replace(key.interface, schema=None, preprocessing=steps))
    for name, record in {"model1": old, "key1": key, "model2": new, "key2": new_key}.items():
        container.write(record, tmp_path / name)
        assert veilml.inspect(tmp_path / name).version == int(name[-1])
    assert container.read(KEYS, tmp_path / "key2").interface == new_key.interface
    monkeypatch.setattr(container, "VERSIONS", {"model": 1, "key": 1})
    for name in ("model2", "key2"):
        with pytest.raises(veilml.VeilError, match="version 2, which needs a newer veilml"):
            veilml.inspect(tmp_path / name)
