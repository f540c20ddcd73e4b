"""Prediction on CKKS-encrypted rows."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, minmax_scale
from sklearn.svm import SVC
from support.processes import SAMPLES
from tenseal import sealapi

import veilml
from veilml import PrivateSVC, TaylorSVC, VeilError
from veilml.core import container
from veilml.crypto.seal import ckks
from veilml.crypto.seal.parameters import RING_DEGREE, SLOTS, Parameters
from veilml.crypto.seal.sealed import Sealed
from veilml.outsource.encrypted.key import CkksKey
from veilml.outsource.encrypted.polynomial import TOLERANCE, Polynomial
from veilml.outsource.encrypted.prediction import Request, encrypted_scores
from veilml.outsource.guarantees import encrypted_guarantee
from veilml.provider.limits import Limits
from veilml.provider.methods.kinds import QUERIES, REPLIES

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
X, y = load_iris(return_X_y=True)
X = minmax_scale(X, (-1, 1))


def answer(query):
    return query.answer()


def request(model, rows=X, encrypt_model=False):
    polynomial = Polynomial.of(model.model_.scorer)
    return Request.of(polynomial, rows, encrypt_model, encrypted_guarantee(encrypt_model))


def scores(model, rows, ask=answer, encrypt_model=False, **limits):
    polynomial, guarantee = Polynomial.of(model.scorer), encrypted_guarantee(encrypt_model)
    return encrypted_scores(polynomial, rows, encrypt_model, guarantee, Limits(**limits), ask)


def with_weights(model, change):
    scorer = model.model_.scorer
    return replace(model.model_, scorer=replace(scorer, weights=change(scorer.weights)))


MODELS = {
    "degree 1": lambda: TaylorSVC(1).fit(X, y),
    "degree 2": lambda: TaylorSVC(2, gamma=1.0, C=1e4).fit(X, y),
    "degree 3": lambda: TaylorSVC(3).fit(X, y == 1),
    "selected": lambda: TaylorSVC(2, max_columns=2).fit(X, y),
    "private": lambda: PrivateSVC(1, bounds=(-1, 1), classes=[0, 1], degree=3).fit(X, y % 2),
    "voting": lambda: veilml.convert_svc(SVC(gamma=0.2).fit(X, y), 2),
    "linear": lambda: veilml.convert_svc(SVC(kernel="linear").fit(X, y)),
}


@pytest.mark.parametrize("encrypt_model", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_scores_are_the_plain_ones_within_the_stated_error(name, encrypt_model, rng):
    model, rows = MODELS[name](), np.vstack([X, 3 * rng.normal(size=(500, 4)), np.zeros(4)])
    sent = request(model, rows, encrypt_model)
    errors = np.abs(sent.scores(answer(sent.query)) - model.model_.scores(rows))
    assert 0 < (errors / sent.factors[:, None]).max() < sent.polynomial.error <= TOLERANCE


@pytest.mark.parametrize("degree", [2, 3])
def test_large_weights_get_a_larger_modulus_and_vast_ones_are_refused(degree):
    model = TaylorSVC(degree).fit(X, y == 1)
    assert not request(model).query.forms.parameters.precise
    large = with_weights(model, lambda weights: weights * 2e4 / np.linalg.norm(weights))
    assert np.abs(scores(large, X) - large.scores(X)).max() < TOLERANCE
    with pytest.raises(VeilError, match="weights are so large"):
        scores(with_weights(model, lambda weights: weights * 1e7), X)


def test_the_largest_value_that_a_form_can_take_does_not_overflow():
    for degree, size in [(1, 1e-3), (1, 1), (2, 1), (2, 1e4), (3, 1), (3, 1e4)]:
        # At the centre the first feature is 1, and all slots alike give the largest coefficient.
        model = with_weights(TaylorSVC(degree).fit(X, y == 1), lambda w: np.eye(*w.shape))
        model = replace(model, scorer=replace(model.scorer, weights=size * model.scorer.weights))
        rows = np.tile(-model.scorer.scaling.shift / model.scorer.scaling.scale, (SLOTS, 1))
        assert scores(model, rows) == pytest.approx(size + model.scorer.biases[0], abs=TOLERANCE)


def test_zero_weights_sparse_rows_and_several_requests(rng):
    model = with_weights(TaylorSVC(2).fit(X, y), lambda w: w * [[0], [1], [1]] * (w > 0))
    rows, sizes = scipy.sparse.csr_array(rng.normal(size=(2 * SLOTS + 5, 4)).clip(0)), []

    def ask(query):
        sizes.append(len(container.encode(query)))
        return query.answer()

    assert scores(model, rows, ask, upload_mb=1) == pytest.approx(model.scores(rows), abs=TOLERANCE)
    assert len(sizes) == 3 and max(sizes) < 2**20
    with pytest.raises(VeilError, match="send the model in the clear"):
        scores(model, rows, encrypt_model=True, upload_mb=1)


@pytest.mark.parametrize("name", ["degree 2", "private"])
def test_a_vast_row_gets_its_plain_score_and_spoils_no_other(name):
    model, rows = MODELS[name]().model_, np.vstack([X, [1e6] * 4, [1e45, 0, 0, 0]])
    assert scores(model, rows) == pytest.approx(model.scores(rows), abs=TOLERANCE)


@pytest.mark.slow
def test_a_linear_model_takes_any_units_and_refuses_a_row_past_its_precision(provider):
    raw = X * [1e7, 1, 1e-4, 1]
    model = veilml.convert_svc(make_pipeline(StandardScaler(), SVC(kernel="linear")).fit(raw, y))
    remote = veilml.predict_remotely(model, raw, provider.url, encrypted=True)
    assert (remote == model.predict(raw)).all()
    raw[40, 1] = 1e12
    with pytest.raises(VeilError, match="row 41 are too large"):
        veilml.predict_remotely(model, raw, provider.url, encrypted=True)


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_the_parameters_have_128_bit_security(degree, precise):
    parameters = Parameters(degree, precise)
    context = ckks.context(parameters).key_context_data()
    most = sealapi.CoeffModulus.MaxBitCount(RING_DEGREE, sealapi.SEC_LEVEL_TYPE.TC128)
    assert context.total_coeff_modulus_bit_count() == sum(parameters.prime_bits) <= most
    assert context.qualifiers().sec_level == sealapi.SEC_LEVEL_TYPE.TC128


def test_a_query_holds_ciphertexts_alone_and_only_its_own_key_reads_them(tmp_path):
    model = TaylorSVC(2).fit(X, y)
    first, second = request(model, encrypt_model=True), request(model, X[:3], encrypt_model=True)
    container.write(first.query, tmp_path / "query")
    info = veilml.inspect(tmp_path / "query")
    assert {name.split(".")[0] for name in info.arrays} == {"rows", "encrypted_weights"}
    assert info.guarantee.kind == "cryptographic" and info.about == second.query.describe()
    entries = first.polynomial.entries(X)[0]
    assert first.key.decrypt(first.query.rows)[:, :150] == pytest.approx(entries, abs=1e-7)
    for sealed in (first.query.rows, first.query.encrypted_weights, answer(first.query).scores):
        assert np.median(np.abs(second.key.decrypt(sealed))) > 10
    assert repr(first.key) == "<CkksKey: secret>"


def test_a_wrong_reply_is_caught():
    model = TaylorSVC(2).fit(X, y).model_

    def garbled(query):
        reply = query.answer()
        return replace(reply, scores=replace(reply.scores, data=reply.scores.data[::-1].copy()))

    providers = (
        lambda query: answer(replace(query, weights=0.9 * query.weights)),
        lambda query: replace(query.answer(), scores=query.rows),
        lambda query: container.read(REPLIES, SAMPLES / "reply.veil"),
        garbled,
    )
    for ask in providers:
        with pytest.raises(VeilError, match=r"scores differ|damaged"):
            scores(model, X, ask)


@pytest.mark.slow
def test_the_provider_refuses_a_malformed_query(provider):
    good = request(TaylorSVC(2).fit(X, y)).query
    parts, other = list(good.rows), CkksKey(Parameters(3, True)).encrypt([1.0] * 5)
    changes = (
        {"rows": Sealed.of([part[:100] for part in parts])},
        {"rows": Sealed.of(parts[:4])},
        {"rows": other},
        {"rows": Sealed.of([*good.answer().scores, *parts[:2]])},
        {"weights": good.weights * 1e300},
        {"weights": None},
    )
    for change in changes:
        query = replace(good)
        for name, value in change.items():
            object.__setattr__(query, name, value)
        refusal = provider.http.post("/v1/predictions", content=container.encode(query))
        assert refusal.status_code == 400, refusal.text


@pytest.mark.slow
def test_from_python(provider, rng):
    rows, url = rng.uniform(-1, 1, (5000, 4)), provider.url
    for name, encrypt_model in (("voting", False), ("selected", True), ("private", False)):
        model = MODELS[name]()
        with warnings.catch_warnings(record=True, action="always") as caught:
            labels, guarantee = veilml.predict_remotely(
                model, rows, url, encrypted=True, encrypt_model=encrypt_model, return_guarantee=True
            )
        assert (labels == model.predict(rows)).all() and guarantee.kind == "cryptographic"
        assert ("weights" in str(guarantee.hides)) == encrypt_model
        warned = any(each.category is veilml.LeakWarning for each in caught)
        assert warned == (name == "voting" and not encrypt_model)
    with pytest.raises(VeilError, match="needs `encrypted=True`"):
        veilml.predict_remotely(model, rows, url, encrypt_model=True)


@pytest.mark.slow
def test_the_command(cli, refused, provider):
    cli("train patients.csv --label outcome -o model")
    line = f"predict model patients.csv --provider {provider.url}"
    remote = cli(f"{line} --encrypted")
    assert remote.stdout == cli("predict model patients.csv").stdout
    assert "cryptographic" in remote.stderr and "--encrypt-model" in remote.stderr
    told = json.loads(cli(f"{line} --encrypted --encrypt-model --json").stdout)
    assert told["table"]["prediction"] == remote.stdout.split()[1:]
    assert told["guarantee"]["kind"] == "cryptographic"
    assert "--encrypted" in refused(line)
    cli("predict model patients.csv --encrypted", code=2)
    cli(f"{line} --encrypt-model", code=2)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train --cells 2", "local expansions"),
        ("train --degree 4", "at most 3"),
        ("outsource -C 1 --gamma 1", "veilml release"),
        ("outsource --method boost", "veilml train"),
    ],
)
@pytest.mark.slow
def test_other_models_are_refused(command, words, cli, refused, provider):
    cli(f"{command} patients.csv --label outcome -o model")
    assert words in refused(
        "predict model patients.csv -o out --encrypted --provider", provider.url
    )


@pytest.mark.slow
def test_without_the_extra_the_error_names_it(monkeypatch, provider):
    model = TaylorSVC().fit(X, y)
    query = request(model).query
    for module in ("core.extras", "provider.methods.ckks"):
        monkeypatch.setattr(f"veilml.{module}.find_spec", lambda name: None)
    with pytest.raises(VeilError, match="extra 'he'"):
        veilml.predict_remotely(model, X, provider.url, encrypted=True)
    with pytest.raises(VeilError, match="provider lacks"):
        query.answer()


def test_a_version_1_query_gets_the_same_reply():
    query = container.read(QUERIES, SAMPLES / "encrypted" / "query.veil")
    replies = query.answer(), container.read(REPLIES, SAMPLES / "encrypted" / "reply.veil")
    key = CkksKey(query.forms.parameters)  # Any key tells whether two ciphertexts are the same.
    assert np.array_equal(*(key.decrypt(reply.scores) for reply in replies))


@pytest.mark.slow
def test_no_row_leaves_for_probabilities_that_the_model_lacks(cli, refused, provider):
    cli("train patients.csv --label outcome -o model")
    line = f"predict model patients.csv --proba --encrypted --provider {provider.url}"
    assert "no probabilities" in refused(line)
