"""Verdicts, the correction for multiple tests, and how results show."""

import pickle

import numpy as np

from veilml import Finding, Guarantee, Rate, Remedy, Report
from veilml.audit.findings import FALSE_ALARMS, judge, verdict_of


def scored(*p_values):
    return [Finding(f"attack {n}", "", "", 0, p_value=p) for n, p in enumerate(p_values)]


def test_a_p_value_that_leaks_alone_does_not_among_many_tests():
    assert judge(scored(0.01), 0)[0].verdict == "leaks"
    assert judge(scored(0.01, *[0.5] * 9), 0)[0].verdict == "not_found"
    assert judge(scored(0.004, *[0.5] * 9), 0)[0].verdict == "leaks"


def test_an_attack_that_was_not_scored_is_no_test():
    assert judge(scored(0.04, *[None] * 9), 0)[0].verdict == "leaks"


def test_luck_alone_makes_few_audits_leak(rng):
    """With no leak, p-values are uniform. Uncorrected, 64% of audits of 20 tests would leak."""
    audits = (judge(scored(*p_values), 0) for p_values in rng.random((1000, 20)))
    alarms = np.mean([verdict_of(findings, set()) == "leaks" for findings in audits])
    assert FALSE_ALARMS / 2 < alarms < FALSE_ALARMS * 1.5


def test_results_pickle_and_show_their_text_as_text():
    markup = "<script>x</script>"
    rate = Rate.of(7, 40)
    finding = Finding("a", markup, markup, 0, "leaks", 7, attack=rate, note=markup)
    mitigations = [Remedy(markup, 0.9, 0.0, "", 1.0), Remedy("Epsilon 1", 0.8, 10.0, "", 1.0)]
    guarantee = Guarantee("none", "anyone")
    report = Report("leaks", [finding] * 30, mitigations, markup, guarantee, 40, [], 0, [markup])
    for result in (finding, mitigations[0], report):
        html = result._repr_html_()
        assert "<table>" in html and "&lt;script&gt;" in html and "<script>" not in html
        assert pickle.loads(pickle.dumps(result)) == result and len(repr(result)) < 120
    assert "17.5%" in rate._repr_html_() and "17.5%" in report._repr_html_()
    assert "Epsilon 1" in report._repr_html_()
