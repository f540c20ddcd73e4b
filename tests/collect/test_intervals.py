"""The confidence intervals of a reconstruction."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from veilml import Randomizer, VeilError, VeilWarning, reconstruct_density
from veilml.collect.intervals import candidates, means
from veilml.collect.intervals.column import Intervals
from veilml.collect.intervals.evidence import Evidence, Moments
from veilml.collect.mechanisms import channel
from veilml.collect.mechanisms.randomizer import mechanism_of
from veilml.core.randomness import Entropy

pytestmark = pytest.mark.filterwarnings("ignore:.*lie far from the rest")

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
GRID = (np.arange(10_000) + 0.5) / 10_000
WEIGHTS = stats.lognorm(0.23, scale=69).ppf(GRID).clip(30, 200)
SPIKES = np.select([GRID < 0.6, GRID < 0.98], [50.0, 80.0], 190.0)
SKEWED = stats.lognorm(1.2, scale=30).ppf(GRID)
LAPLACE = Randomizer.laplace(1, (30, 200))
ADD = Randomizer("add", "uniform(-10, 60)")
MULTIPLY = Randomizer("multiply", "uniform(1, 2)")


def seeded(randomizer, values, rng):
    return mechanism_of(randomizer).simulate(values, Entropy(rng.bytes))


def holds(ends, truth):
    return bool(np.all((ends[0] <= truth) & (truth <= ends[1])))


@pytest.mark.parametrize(
    ("population", "randomizer", "count", "widest_median"),
    [
        (WEIGHTS, LAPLACE, 2000, 120),
        (SPIKES, Randomizer.laplace(8, (30, 200)), 20, 170),
        (SPIKES, Randomizer("add", "norm(0, 10)"), 100_000, 15),
        (SPIKES, Randomizer("add", "randint(-5, 6)"), 5000, 10),
        (SKEWED, ADD, 500, 80),
        (SKEWED * (GRID > 0.3), MULTIPLY, 1000, 50),
        (WEIGHTS - 70, Randomizer("multiply", "uniform(-3, 4)"), 1000, 80),
        (WEIGHTS, Randomizer("add", "cauchy(0, 5)", bounds=(30, 200)), 1000, 40),
        (WEIGHTS, Randomizer(lambda x, e: np.log(x) + e, "norm(0, 0.1)"), 500, 40),
    ],
)
def test_the_intervals_hold_the_truth(population, randomizer, count, widest_median, rng):
    found = reconstruct_density(seeded(randomizer, rng.choice(population, count), rng), randomizer)
    low, high = found.quantile_interval(LEVELS)
    assert holds((low, high), np.quantile(population, LEVELS))
    assert high[2] - low[2] < widest_median
    assert holds(found.mean_interval(), population.mean())
    places = np.array([-1e60, 0, 30, 50, 79.9, 80, 200, np.inf])
    assert holds(found.cdf_interval(places), np.mean(population[:, None] <= places, axis=0))


@pytest.mark.parametrize("bins", [[0, 30, 50, 65, 80, 120, 200, 250], 4])
def test_the_band_holds_spikes_in_every_bin(bins, rng):
    randomizer = Randomizer.laplace(20, (30, 200))
    z = seeded(randomizer, rng.choice(SPIKES, 20_000), rng)
    found = reconstruct_density(z, randomizer, bins, n_bootstrap=200)
    truth = np.histogram(SPIKES, found.edges)[0] / len(SPIKES) / np.diff(found.edges)
    assert holds((found.low, found.high), truth) and holds((found.low, found.high), found.density)
    assert found.mass_interval()[1].min() < 0.05
    if bins == 4:
        assert found.mass_interval()[0][0] > 0.3


@pytest.mark.parametrize("has_label", [False, True])
def test_the_bounds_on_the_reports_fail_no_more_often_than_they_say(has_label, rng):
    label = mechanism_of(Randomizer.randomized_response(2, [0, 1]))
    held = []
    for _ in range(200):
        reports = rng.random(400)
        if has_label:
            labels = rng.integers(2, size=400)
            in_class = label.simulate(labels, Entropy(rng.bytes)) == 0
            evidence = Evidence.of_class(reports * (1 - 0.7 * labels), in_class, label, 0)
        else:
            evidence = Evidence.of(np.sort(reports))
        runs = candidates._runs(len(evidence.counts))
        truth = runs @ np.diff(evidence.cuts, prepend=0, append=1)
        held.append(holds(evidence.probabilities(runs, 0.2), truth))
    assert np.mean(held) >= 0.8
    assert has_label or np.mean(held) < 0.97


@pytest.mark.parametrize(
    ("population", "randomizer", "count"),
    [(SPIKES, LAPLACE, 2000), (SKEWED, ADD, 30), (SKEWED, MULTIPLY, 300)],
)
def test_the_mean_is_covered_as_often_as_promised(population, randomizer, count, rng):
    held = []
    for reports in seeded(randomizer, rng.choice(population, 300 * count), rng).reshape(300, -1):
        intervals = Intervals(Evidence.of(np.sort(reports)), mechanism_of(randomizer), GRID, 0.05)
        held.append(holds(intervals.mean(), population.mean()))
    assert np.mean(held) >= 0.95


def test_with_many_reports_the_mean_has_the_normal_interval(rng):
    z = seeded(LAPLACE, rng.choice(WEIGHTS, 200_000), rng)
    ends = means.mean_bounds(Evidence.of(np.sort(z)), mechanism_of(LAPLACE), 0.05)
    np.testing.assert_allclose(ends, stats.norm.interval(0.95, z.mean(), stats.sem(z)), atol=0.03)


def test_the_three_moments_stand_in_for_drawn_weights(rng):
    reports = np.sort(rng.exponential(size=40))
    drawn = rng.dirichlet(np.ones(41), 100_000) @ np.append(reports, 15)
    found = means._weighted_mean(Moments.of(reports), 15, 0.975)
    assert found == pytest.approx(np.quantile(drawn, 0.975), rel=0.02)


@pytest.mark.parametrize("randomizer", [LAPLACE, ADD, Randomizer("multiply", "uniform(-1, 3)")])
def test_no_value_between_the_points_escapes_the_program(randomizer, rng):
    mechanism, points, cuts = mechanism_of(randomizer), np.linspace(-90, 90, 7), GRID[::900] * 99
    least, most = candidates._envelope(mechanism, points, cuts)
    for cell in range(6):
        fractions = rng.random(500)
        weights = np.array([1 - fractions, fractions])
        exact = channel.chance_below(mechanism, points[cell : cell + 2] @ weights, cuts)
        ends = slice(2 * cell, 2 * cell + 2)
        assert holds((least[:, ends] @ weights - 1e-12, most[:, ends] @ weights + 1e-12), exact)


def test_shares_have_the_exact_binomial_interval():
    randomizer = Randomizer.randomized_response(np.log(3), ["a", "b"])
    low, high = reconstruct_density(["a"] * 60 + ["b"] * 40, randomizer).mass_interval()
    reported = stats.binomtest(60, 100).proportion_ci(0.975)
    np.testing.assert_allclose([low[0], high[0]], 2 * np.array(reported) - 0.5)


def test_reports_that_fit_nothing_give_no_interval(rng):
    z = np.round(seeded(LAPLACE, rng.choice(WEIGHTS, 5000), rng), -2)
    with pytest.warns(VeilWarning, match="No distribution of true values fits"):
        assert reconstruct_density(z, LAPLACE).quantile_interval(0.5) == (30, 200)


def test_a_result_is_pickled_without_its_reports_or_a_function(rng):
    z = seeded(ADD, rng.choice(WEIGHTS, 100_000), rng)
    found = reconstruct_density(z, ADD)
    found.quantile_interval(0.5)
    assert len(stored := pickle.dumps(found)) < z.nbytes / 10
    assert pickle.loads(stored).mean_interval() == found.mean_interval()
    found = reconstruct_density(z, Randomizer(lambda x, e: x + e, ADD.noise))
    loaded = pickle.loads(pickle.dumps(found))
    assert loaded.mean() == found.mean()
    with pytest.raises(VeilError, match="stored without"):
        loaded.mean_interval()


def test_the_command_says_what_the_reports_cannot_tell(cli, rng):
    cli("randomizer --epsilon 0.01 --bounds kg=30,200 -o r.toml")
    z = seeded(Randomizer.load("r.toml"), rng.choice(WEIGHTS, 50), rng)
    pd.DataFrame({"kg": z}).to_csv("z.csv", index=False)
    assert cli("reconstruct z.csv --randomizer r.toml").stdout.count("cannot tell") == 6
    Path("r.toml").unlink()
    cli("randomizer --noise kg=uniform(-10,60) -o r.toml")
    pd.DataFrame({"kg": seeded(ADD, WEIGHTS[::500], rng)}).to_csv("z.csv", index=False)
    text = cli("reconstruct z.csv --randomizer r.toml").stdout
    assert "at most" in text and "at least" in text and "Without bounds" in text
    (shown,) = json.loads(cli("reconstruct z.csv --randomizer r.toml --json").stdout)[
        "distributions"
    ]
    assert shown["quantile_intervals"]["0.05"][0] is None
    assert holds(shown["mean_interval"], WEIGHTS.mean())


def test_two_sites_with_a_randomized_label_get_each_true_class(cli, rng):
    cli("randomizer -o r.toml --epsilon 6 --bounds kg=30,200 --categories k=a,b --categories y=n,p")
    labels = (rng.random(30_000) < np.repeat([0.1, 0.5], 15_000)).astype(int)
    truth = {"kg": 60.0 + 80 * labels, "k": labels, "y": labels}
    frame = pd.DataFrame(
        {name: seeded(Randomizer.load("r.toml", name), truth[name], rng) for name in truth}
    )
    frame = frame.assign(k=np.array(["a", "b"])[frame.k], y=np.array(["n", "p"])[frame.y])
    frame[:15_000].to_csv("east.csv", index=False)
    frame[15_000:].to_csv("west.csv", index=False)
    line = "reconstruct east.csv west.csv --randomizer r.toml --label y --json"
    light, heavy, first, second = json.loads(cli(line).stdout)["distributions"]
    for shown, kg in ((light, 60), (heavy, 140)):
        assert holds(shown["mean_interval"], kg) and np.ptp(shown["mean_interval"]) < 20
        assert all(holds(ends, kg) for ends in shown["quantile_intervals"].values())
    assert first["share_intervals"][0][0] > 0.9 and second["share_intervals"][1][0] > 0.9
