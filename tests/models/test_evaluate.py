import json
import os
import pickle
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file, load_iris
from sklearn.inspection import permutation_importance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import veilml
from veilml import TaylorSVC, VeilError
from veilml.models.evaluation import importance

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
MARKUP = "<img src=x>$a^$ {{ 1 }}"


def fit(table, probability=True):
    X, y = table.drop(columns="outcome"), table.outcome
    return TaylorSVC(degree=1, C=1, gamma=0.1, probability=probability).fit(X, y).model_


@pytest.fixture
def model(folder, patients):
    model = fit(patients)
    veilml.save(model, "model.veil")
    return model


@pytest.fixture
def flowers():
    iris = load_iris(as_frame=True)
    return iris.data.assign(outcome=iris.target_names[iris.target])


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("name", ["patients", "flowers"])
def test_figures_agree_with_scikit_learn(request, name):
    table = request.getfixturevalue(name)
    model, X, y = fit(table), table.drop(columns="outcome"), table.outcome
    found = veilml.evaluate(model, table, label="outcome")
    scores, probabilities = model.decision_function(X), model.predict_proba(X)
    truth = pd.get_dummies(y).to_numpy()[:, 1 if scores.ndim == 1 else slice(None)]
    assert found.auc == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert found.average_precision == pytest.approx(metrics.average_precision_score(truth, scores))
    assert found.log_loss == pytest.approx(metrics.log_loss(y, probabilities))
    assert found.brier_score == pytest.approx(metrics.brier_score_loss(y, probabilities))
    assert len(found.intervals) == 6 and not found.unavailable
    assert all(low <= getattr(found, name) <= high for name, (low, high) in found.intervals.items())


def test_without_probabilities_the_reason_is_given(cli, patients):
    veilml.save(fit(patients, probability=False), "plain.veil")
    found = veilml.evaluate("plain.veil", patients, html="report.html")
    assert found.log_loss is None and found.brier_score is None and found.average_precision > 0.9
    assert set(found.unavailable) == {"log_loss", "brier_score"}
    assert "no probabilities. `veilml calibrate`" in cli("evaluate plain.veil patients.csv").stdout
    page = Path("report.html").read_text(encoding="utf-8")
    assert "has no probabilities" in page and Parsed(page).tags.count("svg") == 2


def test_a_subgroup_is_measured_as_its_rows_alone(model, patients):
    site = np.resize(["east", "East", "west", None, "unknown"], len(patients))
    found = veilml.evaluate(model, patients.assign(site=site), by="Site", missing="unknown")
    assert [group.value for group in found.subgroups] == ["east", "west", None]
    for group, places in zip(found.subgroups, ([0, 1], [2], [3, 4]), strict=True):
        alone = veilml.evaluate(model, patients[np.isin(patients.index % 5, places)]).to_dict()
        for name in ("rows", "accuracy", "auc", "log_loss"):
            assert getattr(group, name) == pytest.approx(alone[name])
        assert group.intervals["auc"] == pytest.approx(alone["intervals"]["auc"])


def test_numbers_are_cut_at_their_quartiles(model, patients):
    *ranges, rest = veilml.evaluate(model, "patients.csv", by="marker").subgroups
    assert (rest.value, rest.rows) == (None, 2) and len(ranges) == 4
    for group in ranges:
        low, high = map(float, group.value.split(" to "))
        assert 55 < group.rows == patients.marker.between(low, high).sum() < 65
    table = patients.assign(few=patients.index % 3 * 5, capped=np.minimum(patients.index, 20))
    found = veilml.evaluate(model, table, by=["few", "capped"])
    assert [group.value for group in found.subgroups] == ["0", "5", "10", "0 to 19", "20"]


def test_a_subgroup_may_have_one_class(cli, model):
    found = veilml.evaluate(model, "patients.csv", by="outcome", html="report.html")
    for group in found.subgroups:
        assert group.auc is None and "one class" in group.unavailable["average_precision"]
        assert group.log_loss > 0
    printed = cli("evaluate model.veil patients.csv --by outcome --json").stdout
    assert json.loads(printed) == found.to_dict()
    assert cli("evaluate model.veil patients.csv --by outcome").stdout.count("one class") == 4


def test_a_table_of_one_class_still_gets_a_page(model, patients):
    found = veilml.evaluate(model, patients[patients.outcome == "cured"], html="report.html")
    assert "one class only" in Path("report.html").read_text(encoding="utf-8")
    with pytest.raises(VeilError, match="two classes"):
        found.importance()


def test_a_model_without_names_leaves_out_an_extra_divider(flowers):
    model = TaylorSVC(C=1, gamma=0.1).fit(flowers.iloc[:, :4].to_numpy(), flowers.outcome)
    whole = veilml.evaluate(model, flowers, label="outcome")
    table = flowers.assign(bed=flowers.index % 2)
    found = veilml.evaluate(model, table, label="outcome", by="bed")
    assert found.accuracy == whole.accuracy and [group.rows for group in found.subgroups] == [
        75,
        75,
    ]
    assert set(found.importance()) == {"x0", "x1", "x2", "x3"}


def test_bad_requests_are_refused(refused, model, patients):
    assert "no column 'site'" in refused("evaluate model.veil patients.csv --by site")
    assert "overwritten" in refused("evaluate model.veil patients.csv --html model.veil")
    with pytest.raises(VeilError, match="overwritten"):
        veilml.evaluate(model, "patients.csv").save_html("patients.csv")
    many = pd.concat([patients] * 3).assign(person=[f"p{index}" for index in range(720)])
    with pytest.raises(veilml.LimitError, match="fewer values"):
        veilml.evaluate(model, many, by="person")


@pytest.mark.parametrize("form", ["schema", "pipeline", "thinned"])
def test_importance_agrees_with_shuffling_the_raw_columns(patients, rng, monkeypatch, form):
    table = pd.concat([patients.dropna()] * 6, ignore_index=True)
    table = table.assign(noise=rng.normal(size=len(table)))
    X, y = table.drop(columns="outcome"), table.outcome
    model = TaylorSVC(degree=1, C=1, gamma=0.01)
    if form == "pipeline":
        steps = make_column_transformer((OneHotEncoder(), ["ward"]), remainder=StandardScaler())
        model = make_pipeline(steps, model)
    if form == "thinned":
        monkeypatch.setattr(importance, "MOST_ROWS", 800)
    found = veilml.evaluate(model.fit(X, y), table, label="outcome").importance()
    peer = permutation_importance(model, X, y, scoring="roc_auc", random_state=0).importances_mean
    assert found == pytest.approx(dict(zip(X, peer, strict=True)), abs=0.025)
    assert list(found)[-1] == "noise" and found["ward"] > 0.03


def test_sparse_rows_have_the_importance_of_dense_ones(folder, flowers):
    X, y = flowers.iloc[:, :4].to_numpy(), flowers.outcome.factorize()[0]
    model = TaylorSVC(C=1, gamma=0.1).fit(csr_array(X), y)
    dump_svmlight_file(X, y, "rows.libsvm", zero_based=False)
    dense = veilml.evaluate(model, flowers.assign(outcome=y), label="outcome").importance()
    assert veilml.evaluate(model, "rows.libsvm").importance() == pytest.approx(dense)


def test_shuffling_sparse_rows_moves_missing_values_too():
    rows, order = np.array([[np.nan, 1], [0, np.nan], [2, 0]]), np.array([2, 0, 1])
    shuffled = importance._shuffled(csr_array(rows), [0], order).toarray()
    np.testing.assert_array_equal(shuffled, [[2, 1], [np.nan, np.nan], [0, 0]])


def test_a_pickle_holds_no_rows(model, patients):
    found = veilml.evaluate(model, patients, by="ward")
    copy = pickle.loads(pickle.dumps(found))
    assert copy == found and "Général" in copy._repr_html_()
    with pytest.raises(VeilError, match="holds no rows"):
        copy.importance()
    measured = found.importance()
    assert pickle.loads(pickle.dumps(found)).importance() == measured


@pytest.fixture
def page(cli, flowers):
    table = flowers.replace("setosa", MARKUP).rename(columns={flowers.columns[0]: f"c{MARKUP}"})
    veilml.save(fit(table), "model.veil")
    table = table.assign(**{f"by{MARKUP}": [f"v{MARKUP}", "other"] * 75})
    table.to_csv("rows.csv", index=False)
    cli("evaluate model.veil rows.csv --label outcome --html report.html --by", f"by{MARKUP}")
    return Path("report.html").resolve()


def check_page(text):
    shown = Parsed(text)
    assert shown.tags.count("svg") == 3 and not {"img", "script", "link"} & set(shown.tags)
    assert all(link.startswith("#") for link in shown.links)
    assert {MARKUP, f"c{MARKUP}", f"by{MARKUP}", f"v{MARKUP}"} <= set(shown.texts)


def test_the_page_stands_alone_and_is_the_same_from_python(page):
    check_page(page.read_text(encoding="utf-8"))
    found = veilml.evaluate("model.veil", "rows.csv", label="outcome", by=f"by{MARKUP}")
    found.save_html("again.html")
    assert Path("again.html").read_bytes() == page.read_bytes()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_markup_as_text(page, folder):
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    command = ["chromium", "--headless", "--no-first-run", *(f"--disable-{part}" for part in quiet)]
    command += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command += [f"--user-data-dir={folder / 'browser'}", "--dump-dom", page.as_uri()]
    check_page(
        subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    )


@pytest.mark.slow
def test_evaluate_loads_no_heavy_library_without_a_page(model):
    program = (
        "import sys, veilml; veilml.evaluate('model.veil', 'patients.csv', by='ward');"
        "print([n for n in ('sklearn', 'matplotlib', 'jinja2', 'scipy.stats') if n in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stdout.strip() == b"[]"
