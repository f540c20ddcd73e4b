import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale
from typer.testing import CliRunner

from veilml.cli.app import app

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def cancer():
    """X_train, X_test, y_train, y_test, scaled to [-1, 1]."""
    X, y = load_breast_cancer(return_X_y=True)
    return train_test_split(minmax_scale(X, (-1, 1)), y, test_size=0.3, stratify=y, random_state=0)


@pytest.fixture
def patients():
    """Numbers with gaps, a category, and a label that depends on both."""
    rng, count = np.random.default_rng(1), 240
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 90, count),
            "marker": rng.normal(5, 1.5, count).round(2),
            "ward": rng.choice(["Général", "north", "south"], count),
        }
    )
    risk = (frame.age - 55) / 20 + (frame.marker - 5) + 2 * (frame.ward == "north") - 0.6
    frame["outcome"] = np.where(risk + rng.normal(0, 0.2, count) > 0, "relapsed", "cured")
    frame.loc[[3, 17], "marker"] = np.nan
    return frame


@pytest.fixture
def folder(tmp_path, monkeypatch, patients):
    """A working folder that holds patients.csv."""
    monkeypatch.chdir(tmp_path)
    patients.to_csv("patients.csv", index=False)
    return tmp_path


@pytest.fixture
def cli(folder):
    """Runs a command line in this process, and checks its exit code."""

    def run(line, *more, code=0):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def refused(cli, folder):
    """Runs a command that must fail with one line and change no file; returns the line."""

    def snapshot():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def run(line, *more):
        before = snapshot()
        result = cli(line, *more, code=1)
        assert result.stdout == ""
        assert result.stderr.startswith("Error: ") and result.stderr.count("\n") == 1, result.stderr
        assert snapshot() == before
        return result.stderr

    return run


@pytest.fixture(scope="session")
def serving():
    """Starts `veilml serve` as a process of its own, and gives its URL."""

    @contextmanager
    def start(token, *flags):
        command = [sys.executable, "-m", "veilml", "serve", "--port", "0", *flags]
        environment = os.environ | {"VEILML_TOKEN": token}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                yield server.stdout.readline().split()[-1]
            finally:
                server.terminate()

    return start
