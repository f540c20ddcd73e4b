"""Programs and pickles made for an earlier release keep working."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

import veilml
from compat import estimators, results, surface

RELEASES = sorted((Path(__file__).parent / "releases").iterdir())
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


# These defaults became "not given", so that a given value could keep its meaning while the
# default search changed.
NOW_UNSET = {("'accuracy'", "None"), ("'normal'", "'auto'")}


def _has_other_default(was, now):
    return was not in (None, now) and (was, now) not in NOW_UNSET


def call_problems(old, new):
    """Why a call that the `old` arguments accepted could fail, or differ, with the `new` ones."""
    problems, by_name = [], {argument["name"]: argument for argument in new}
    for place, was in enumerate(old):
        now = by_name.get(was["name"])
        if now is None:
            problems.append(f"{was['name']} is gone")
        elif was["kind"] != "KEYWORD_ONLY" and (new.index(now), now["kind"]) != (
            place,
            was["kind"],
        ):
            problems.append(f"{was['name']} has moved")
        elif _has_other_default(was["default"], now["default"]):
            problems.append(f"{was['name']} has another default")
    old_names = {argument["name"] for argument in old}
    for now in new:
        is_required = now["default"] is None and not now["kind"].startswith("VAR_")
        if is_required and now["name"] not in old_names:
            problems.append(f"{now['name']} is new and required")
    return problems


def flag_problems(was, now):
    if now is None:
        return ["is gone"]
    checks = {
        "is now required": now["required"] and not was["required"],
        "has another default": not was["required"]
        and _has_other_default(was["default"], now["default"]),
        "takes another number of values": now["takes_value"] != was["takes_value"],
        "no longer repeats": was["repeats"] and not now["repeats"],
        "has lost a choice": bool(now["choices"]) and set(was["choices"]) - set(now["choices"]),
        "has lost its variable": was["variable"] not in (None, now["variable"]),
    }
    return [problem for problem, found in checks.items() if found]


@each_release
def test_python_calls_still_work(release):
    now = surface.python_names()
    problems = {
        name: call_problems(old, now[name]) if name in now else ["is gone"]
        for name, old in recorded(release, "python").items()
    }
    assert {name: found for name, found in problems.items() if found} == {}


def test_a_changed_signature_is_noticed():
    old = surface.arguments(lambda a, b=1, *, c=2: None)
    assert call_problems(old, surface.arguments(lambda a, b=1, d=3, *, c=2, e=4: None)) == []
    for changed in (
        lambda a, *, c=2: None,
        lambda a, d=3, b=1, *, c=2: None,
        lambda a, b=5, *, c=2: None,
        lambda a, b=1, *, c=2, e: None,
    ):
        assert call_problems(old, surface.arguments(changed))


@each_release
def test_command_lines_still_work(release):
    commands, problems = surface.commands(), {}
    for name, old in recorded(release, "commands").items():
        new = commands[name]
        for place, was in enumerate(old["positional"]):
            problems[name, place] = flag_problems(was, new["positional"][place])
        for flag, was in old["flags"].items():
            problems[name, flag] = flag_problems(was, new["flags"].get(flag))
        added = new["positional"][len(old["positional"]) :]
        added += [now for flag, now in new["flags"].items() if flag not in old["flags"]]
        problems[name] = ["requires more" for now in added if now["required"]]
    assert {name: found for name, found in problems.items() if found} == {}


@each_release
def test_routes_keep_their_statuses_and_fields(release, provider):
    now = surface.routes(provider.http.get("/openapi.json").json())
    for name, old in recorded(release, "routes").items():
        assert set(old) <= set(now[name]), name


@each_release
def test_joint_parties_compute_the_same_fingerprints(release):
    assert surface.fingerprints() == recorded(release, "fingerprints")


@each_release
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickles_open_and_answer_as_they_did(release, tmp_path):
    for name, was in recorded(release, "pickles").items():
        estimator = pickle.loads((release / f"{name}.pickle").read_bytes())
        for attribute in was["attributes"]:
            assert hasattr(estimator, attribute), (name, attribute)
        for copy in (estimator, pickle.loads(pickle.dumps(estimator))):
            now = estimators.answers(copy, was["takes"])
            for method, old in was["answers"].items():
                if method == "predict":
                    assert now[method] == old, name
                else:
                    np.testing.assert_allclose(now[method], old, atol=1e-9, err_msg=name)
        # These read every argument of today's constructor, including those added since.
        assert (
            repr(estimator)
            and clone(estimator).get_params().keys() == estimator.get_params().keys()
        )
        if hasattr(estimator, "model_"):
            veilml.save(estimator, tmp_path / name)
            assert veilml.load(tmp_path / name).guarantee == estimator.guarantee_


@each_release
def test_pickled_results_open_and_show(release):
    for name, (result, facts) in pickle.loads((release / "results.pkl").read_bytes()).items():
        assert results.facts(name, result) == facts
        assert repr(result)


@each_release
def test_each_released_estimator_has_a_pickle(release):
    classes = [getattr(veilml, name) for name in recorded(release, "python") if "." not in name]
    wanted = {cls for cls in classes if isinstance(cls, type) and issubclass(cls, BaseEstimator)}
    pickled = {type(pickle.loads(path.read_bytes())) for path in release.glob("*.pickle")}
    assert wanted <= pickled
