"""What every outsourcing method owes, and that its commands and functions agree."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import veilml
from veilml import LeakWarning, VeilError
from veilml.core import container, defaults
from veilml.core.randomness import Entropy
from veilml.outsource import base, methods
from veilml.outsource.boost.method import BoostMethod
from veilml.provider.limits import Limits
from veilml.provider.methods import RECORDS, kinds
from veilml.provider.methods.base import Job, JobResult, Message, Query
from veilml.provider.methods.shares.plan import Plan

pytestmark = pytest.mark.filterwarnings("ignore:This seed:veilml.LeakWarning")
each_method = pytest.mark.parametrize("name", methods.METHODS)
# A method with several providers has no hand-over by file, and no detached job.
SINGLE = [name for name in methods.METHODS if methods.load(name).n_providers == 1]
each_single_method = pytest.mark.parametrize("name", SINGLE)
URL = "https://provider.example"  # It is refused before any connection.
# Small searches, without the noise that no seed repeats.
QUICK = {"C": 10, "gamma": 0.5, "n_landmarks": 30, "n_queries": 192, "rounds": 60, "noise": 0}


@pytest.fixture(autouse=True)
def one_candidate_on_shares(monkeypatch):
    """Fresh shares round differently, so two runs could pick different ones of a near tie."""
    for_sizes = Plan.for_sizes
    monkeypatch.setattr(
        Plan, "for_sizes", lambda *sizes: replace(for_sizes(*sizes), multiples=(2,), steps=8)
    )


def quick(name):
    taken = {option.name for option in methods.METHODS[name].options}
    chosen = {option: value for option, value in QUICK.items() if option in taken}
    return {"method": name, "label": "outcome", "random_state": 0, **chosen}


def few_if_slow(name, patients):
    return patients[:90] if name == "shares" else patients


def flags(options):
    names = {"random_state": "seed"}
    return " ".join(
        f"--{names.get(name, name).replace('_', '-')} {value}" for name, value in options.items()
    )


def assert_same(first, second, rows):
    assert first.guarantee == second.guarantee
    np.testing.assert_allclose(
        first.decision_function(rows), second.decision_function(rows), atol=1e-3
    )


@pytest.mark.slow
def test_the_registries_load_no_numpy():
    code = "import sys, veilml.outsource.methods, veilml.provider.methods; "
    subprocess.run([sys.executable, "-c", code + "assert 'numpy' not in sys.modules"], check=True)


def test_the_providers_records_can_be_told_apart():
    by_base = {Job: kinds.JOBS, JobResult: kinds.RESULTS, Query: kinds.QUERIES}
    by_base[Message] = kinds.REPLIES
    assert sum(map(len, by_base.values())) == sum(map(len, RECORDS.values()))
    for parent, records in by_base.items():
        assert all(issubclass(record, parent) for record in records)
        assert not any(record.__abstractmethods__ for record in records)
    for records in (*by_base.values(), base.key_types()):
        assert len({getattr(record, "type", None) for record in records}) == len(records)


@each_single_method
def test_a_method_goes_through_files_and_catches_a_wrong_result(name, patients, tmp_path):
    method = methods.load(name)
    assert set(methods.METHODS[name].options) <= set(methods.all_options().values())
    masked = veilml.mask(patients, key=tmp_path / "key", **quick(name))
    job = container.decode(kinds.JOBS, container.encode(masked.job), "The job")
    assert type(job) is method.job_type and job.cost().rows == len(patients)
    assert job.cost().fixed_mb > 0
    Limits().check(job.cost())
    result = container.decode(kinds.RESULTS, container.encode(job.solve()), "The result")
    model = veilml.unmask(result, tmp_path / "key", job=job)
    assert model.score(patients, patients.outcome) > 0.85
    shuffled = replace(job, labels=job.labels[::-1].copy())
    with pytest.raises(VeilError, match="failed its check"):
        veilml.unmask(shuffled.solve(), masked.key, job=job)
    with pytest.raises(VeilError, match="wrong key"):
        veilml.unmask(result, veilml.mask(patients, **quick(name)).key)

    rows = model.interface.features(patients)
    query = method.mask_query(model.scorer, rows, np.arange(len(rows)), Entropy())
    query = container.decode(kinds.QUERIES, container.encode(query), "The query")
    assert query.cost().memory_bytes > rows.nbytes
    scores = query.answer().scores + model.scorer.biases
    np.testing.assert_allclose(scores, model.scores(rows), atol=1e-6)


@each_method
def test_commands_and_functions_give_the_same_model(name, cli, patients):
    patients = few_if_slow(name, patients)
    patients.to_csv("patients.csv", index=False)
    model = veilml.train_outsourced(patients, **quick(name))
    cli(f"outsource patients.csv {flags(quick(name))} -o model")
    assert_same(veilml.load("model"), model, patients)
    if name not in SINGLE:
        refusal = cli(f"mask patients.csv {flags(quick(name))} --key key -o job", code=1)
        assert "several providers" in refusal.stderr
        return
    cli(f"mask patients.csv {flags(quick(name))} --key key -o job")
    veilml.solve("job", output="result")
    assert_same(veilml.unmask("result", "key", job="job"), model, patients)
    veilml.mask("patients.csv", output="job2", key="key2", **quick(name))
    cli("solve job2 -o result2")
    cli("unmask result2 --key key2 --job job2 -o model2")
    assert_same(veilml.load("model2"), model, patients)


@each_method
def test_an_estimator_gives_that_model_from_a_raw_frame(name, patients):
    patients = few_if_slow(name, patients)
    model = veilml.train_outsourced(patients, **quick(name))
    options = quick(name)
    del options["label"]
    own_estimators = {"boost": "PerturBoostClassifier", "shares": "SecretSharedSVC"}
    if name in own_estimators:
        del options["method"]
    kind = getattr(veilml, own_estimators.get(name, "OutsourcedSVC"))
    X = patients.drop(columns="outcome")
    for schema in (None, model.interface.schema):
        assert_same(kind(schema=schema, **options).fit(X, patients.outcome).model_, model, X)


@each_method
def test_options_of_other_methods_are_refused_unless_at_their_defaults(name, patients):
    for option in set(methods.all_options().values()) - set(methods.METHODS[name].options):
        assert option.name not in methods.select_options(name, {option.name: option.default})
        with pytest.raises(VeilError, match=f"`{option.name}` does not apply"):
            veilml.train_outsourced(patients, **quick(name), **{option.name: np.arange(1, 3)})


def test_only_geometric_adds_noise_unasked(patients):
    noises = {
        name: veilml.mask(patients, label="outcome", method=name).key.noise
        for name in ("svm", "boost", "geometric")
    }
    assert noises == {"svm": 0, "boost": 0, "geometric": defaults.GEOMETRIC_NOISE}


def test_bad_calls_are_refused_before_any_file_is_written(folder, patients):
    (folder / "old.key").write_text("mine")
    for words, call, options in (
        ("one of 'svm'", veilml.mask, {"method": "rsa"}),
        ("never overwritten", veilml.mask, {"key": "old.key", "output": "job"}),
        ("given twice", veilml.mask, {"output": "patients.csv"}),
        ("needs a `provider`", veilml.train_outsourced, {"key": "key"}),
        ("no `provider`", veilml.train_outsourced, {"method": "shares", "provider": URL}),
        ("must be a file", veilml.train_outsourced, {"method": "shares", "providers": URL}),
        ("`memory_mb`", veilml.train_outsourced, {"memory_mb": 0}),
    ):
        with pytest.raises(VeilError, match=words):
            call("patients.csv", label="outcome", **options)
    with pytest.raises(TypeError, match="'kernal'"):
        veilml.mask(patients, label="outcome", kernal="rbf")
    assert sorted(path.name for path in folder.iterdir()) == ["old.key", "patients.csv"]


def test_results_show_and_only_a_key_stays_out_of_pickles(patients):
    with pytest.warns(LeakWarning, match="This seed") as caught:
        masked = veilml.mask(patients, **quick("svm"))
    assert caught[0].filename == __file__
    result = veilml.solve(masked.job)
    assert masked.job.id in masked._repr_html_() and masked.job.id in result._repr_html_()
    assert pickle.loads(pickle.dumps(result)).describe() == result.describe()
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(masked)
    with pytest.raises(VeilError, match=r"attribute \.job"):
        veilml.solve(masked)


class Twice(BoostMethod):
    """A method with two providers, which each get the job."""

    n_providers = 2

    def prepare(self, rows, settings):
        (job,), key = super().prepare(rows, settings)
        return [job, replace(job, guarantee=job.guarantee.revealing("A second copy."))], key

    def finish(self, results, key):
        assert ["A second copy." in result.guarantee.reveals for result in results] == [False, True]
        return super().finish(results, key)


TWICE = Twice()


@pytest.mark.slow
def test_a_new_method_may_have_a_job_for_each_of_several_providers(provider, patients, monkeypatch):
    entry = replace(methods.METHODS["boost"], path=f"{__name__}:TWICE")
    monkeypatch.setattr(methods, "METHODS", {"twice": entry})
    model = veilml.train_outsourced(patients, provider=[provider.url] * 2, **quick("twice"))
    assert_same(model, veilml.train_outsourced(patients, **quick("twice")), patients)
    assert provider.files() == []
    with pytest.raises(VeilError, match="takes 2 provider"):
        veilml.train_outsourced(patients, provider=provider.url, **quick("twice"))
    with pytest.raises(VeilError, match="several providers"):
        veilml.mask(patients, **quick("twice"))


@pytest.mark.slow
@each_single_method
def test_detached_jobs_are_the_same_from_both_fronts(name, provider, cli, patients):
    jobs = veilml.connect(provider.url)
    sent = jobs.submit(patients, key="key", **quick(name))
    fetched = jobs.fetch(sent, key="key")
    cli("jobs fetch --key key -o model", sent.id)
    assert_same(veilml.load("model"), fetched.model, patients)
    listed = [status.model_dump(mode="json") for status in jobs.list()]
    assert listed == json.loads(cli("jobs list --json").stdout)
    assert sent.id in jobs.list()._repr_html_() and sent.id in fetched._repr_html_()
    assert pickle.loads(pickle.dumps(fetched)).rows == 240
    assert jobs.append(sent.id, patients[:20], key="key", wait=True).rows == 260
    remote = veilml.predict_remotely("model", patients, provider.url)
    assert (remote == fetched.model.predict(patients)).all()
    assert jobs.delete(sent).id == sent.id and jobs.list() == []


@pytest.mark.slow
def test_a_job_with_a_key_stays_and_its_id_is_told(provider, cli):
    line = f"outsource patients.csv {flags(quick('svm'))} -o model --key key --json --provider"
    told = json.loads(cli(line, provider.url).stdout)
    assert veilml.connect(provider.url).show(told["id"]).state == "done" and told["key"] == "key"


@pytest.mark.slow
def test_a_provider_predicts_from_raw_pandas_and_polars_frames(provider, patients):
    polars = pytest.importorskip("polars")
    X = patients.drop(columns="outcome")
    svm = veilml.OutsourcedSVC(C=10, gamma=0.5, provider=provider.url).fit(X, patients.outcome)
    for frame in (X[X.columns[::-1]], polars.from_pandas(X)):
        assert (veilml.predict_remotely(svm, frame, provider.url) == svm.predict(X)).all()
