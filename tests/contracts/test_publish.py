"""Every anonymization method keeps the same promises, in Python and on the command line."""

import json
import pickle
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import veilml
from veilml.publish.anonymity import methods

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
QUASI = ["age", "ward"]
every_method = pytest.mark.parametrize("method", methods.METHODS)


def rows_of(path):
    return sorted(Path(path).read_text("utf-8").splitlines())


@every_method
def test_a_method_meets_its_criteria_and_states_its_leakage(method, patients):
    people = patients.assign(person=patients.index // 2)
    result = veilml.anonymize(people, QUASI, 4, method, sensitive="outcome", l=2, group="person")
    classes = result.table.assign(person=result.key.order // 2).groupby(QUASI)
    assert classes.person.nunique().min() >= 4
    assert classes.outcome.nunique().min() == 2
    assert classes.ngroups > 1 and len(result.table) == len(patients)
    assert methods.load_method(method).leakage in result.guarantee.reveals


@every_method
def test_a_methods_saved_recoding_gives_the_published_labels(method, patients, tmp_path):
    result = veilml.anonymize(patients, QUASI, method=method)
    result.recoding.save(tmp_path / "recoding")
    recoded = veilml.Recoding.load(tmp_path / "recoding").apply(patients)
    pd.testing.assert_frame_equal(
        recoded.take(result.key.order).reset_index(drop=True), result.table
    )


@every_method
def test_the_commands_and_the_functions_agree(method, cli):
    line = f"publish patients.csv --quasi age,ward --method {method} -o a.csv --recoding a --json"
    shown = json.loads(cli(line).stdout)
    result = veilml.anonymize("patients.csv", QUASI, method=method, output="b.csv", recoding="b")
    assert rows_of("a.csv") == rows_of("b.csv")
    assert json.loads(json.dumps(result.report.to_dict())).items() <= shown.items()
    assert veilml.inspect("a.csv").guarantee == result.guarantee
    cli("recode a patients.csv -o new-a.parquet")
    veilml.Recoding.load("b").apply("patients.csv", output="new-b.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet("new-a.parquet"), pd.read_parquet("new-b.parquet")
    )
    assert pd.read_parquet("new-b.parquet").marker.dtype.kind == "f"


def test_a_registered_method_needs_no_other_edit(patients, monkeypatch):
    copy = methods.Method(methods.load_method("datafly").search, "A sentence of its own.")
    monkeypatch.setattr(methods, "COPY", copy, raising=False)
    monkeypatch.setitem(methods.METHODS, "copy", f"{methods.__name__}:COPY")
    result = veilml.anonymize(patients, QUASI, method="copy")
    assert result.recoding.method == "copy" and copy.leakage in result.guarantee.reveals
    with pytest.raises(veilml.VeilError, match="`loss` applies to the method 'optimal' only"):
        veilml.anonymize(patients, QUASI, method="copy", loss="width")


def test_paths_and_frames_give_one_table(folder, patients):
    patients.to_csv("odd.csv", index=False, sep="|", encoding="cp1252")
    veilml.anonymize(patients, QUASI, output="pandas.csv")
    result = veilml.anonymize(pl.read_csv("patients.csv"), QUASI, output="polars.csv")
    veilml.anonymize("odd.csv", QUASI, output="path.csv", encoding="cp1252", separator="|")
    assert rows_of("pandas.csv") == rows_of("polars.csv") == rows_of("path.csv")
    result.recoding.apply(pl.read_csv("patients.csv"), output="recoded.csv")
    assert rows_of("recoded.csv") == rows_of("path.csv")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"output": "patients.csv"}, "given twice"),
        ({"output": "out.csv", "recoding": "ward.csv"}, "given twice"),
        ({"output": "out.csv", "key": "old.txt"}, "never overwritten"),
        ({"output": "out.xlsx"}, "Cannot write"),
        ({"key": "key"}, "Pass `output` too"),
    ],
)
def test_outputs_are_checked_before_the_work(files, words, folder):
    Path("ward.csv").write_text("north;*\n")
    Path("old.txt").write_text("mine")
    with pytest.raises(veilml.VeilError, match=words):  # The work would refuse this k.
        veilml.anonymize("patients.csv", QUASI, 999, hierarchies={"ward": "ward.csv"}, **files)


def test_no_later_call_replaces_an_input_or_a_published_table(folder):
    result = veilml.anonymize("patients.csv", QUASI, output="out.csv", recoding="rec")
    with pytest.raises(veilml.VeilError, match="given twice"):
        result.save("patients.csv")
    recoding = veilml.Recoding.load("rec")
    for output, words in (("rec", "twice"), ("patients.csv", "twice"), ("out.csv", "published")):
        with pytest.raises(veilml.VeilError, match=words):
            recoding.apply("patients.csv", output=output)
    recoding.save("again")
    assert veilml.Recoding.load("again").table_id == recoding.table_id


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"noise": 1}, "need `perturb`"),
        ({"perturb": "marker", "n_components": 1}, "`perturbation='projection'`"),
        ({"perturb": "marker", "perturbation": veilml.Perturber(), "noise": 1}, "to the Perturber"),
    ],
)
def test_a_perturbation_option_without_effect_is_refused(options, words, patients):
    with pytest.raises(veilml.VeilError, match=words):
        veilml.anonymize(patients, QUASI, **options)


def test_results_show_as_escaped_tables_and_pickle_without_a_key(patients):
    frame = patients.rename(columns={"age": "<b>age"})
    result = veilml.anonymize(frame, ["<b>age", "ward"], sensitive="outcome", label="outcome")
    assert isinstance(result, veilml.Published) and isinstance(result.report, veilml.PublishReport)
    for shown in (result, result.report, result.recoding):
        assert "&lt;b&gt;age" in shown._repr_html_() and "<b>" not in shown._repr_html_()
        assert len(repr(shown)) < 100
    assert "naive Bayes" in result._repr_html_()
    assert pickle.loads(pickle.dumps(result.report)) == result.report
