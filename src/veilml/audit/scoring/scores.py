"""Scoring an answer against the true table, beside guessing and a control.

Guessing draws each cell from its own column. The control is rows that the answer was not about:
the holdout, or without one, other rows of the table.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy.spatial import cKDTree
from scipy.stats import hypergeom

from veilml.audit.findings import Finding, Rate
from veilml.audit.scoring.truth import Truth
from veilml.core.arrays import Bools, Floats, Ints
from veilml.learn.clusters import nearest

EXACT = 5e-4
NEAR = 0.05
FALSE_POSITIVES = 0.01
_MEASURES = {
    EXACT: "rows with every cell within 0.05% of its column's range",
    NEAR: "rows with every cell within 5% of its column's range",
}
_SINGLED_OUT = "rows whose reconstruction is nearer to them than to any other row"
_BASELINE_TRIALS = 4000
_EXAMPLES = 5
_Hit: TypeAlias = Callable[[Floats, Floats], Bools]


def luck(attack: Rate, baseline: Rate) -> float:
    """Fisher's exact test: the probability of so many hits, were the two rates equal."""
    total, hits = attack.trials + baseline.trials, attack.hits + baseline.hits
    return float(hypergeom.sf(attack.hits - 1, total, hits, attack.trials))


@dataclass(frozen=True, eq=False)
class Scorer:
    """Each method fills in `finding`."""

    truth: Truth
    finding: Finding
    rng: np.random.Generator

    def loose_rows(self, guesses: Floats, targets: Bools) -> Finding:
        """Guesses that may be any of the target rows."""
        guesses, columns = self._usable(guesses)
        guesses = guesses[np.isfinite(guesses[:, columns]).all(axis=1)]
        (exact, sharp), (near, rough) = (
            self._loose(guesses, targets, columns, t) for t in _MEASURES
        )
        # On few columns a rough hit is no feat, and an exact one may be all that stands out.
        use_exact = sharp and (sharp >= 0.99 * rough or _p(exact) < 1e-3 < _p(near))
        return replace(
            exact if use_exact else near, rows_exact=exact.rows_recovered, gives_values=True
        )

    def aimed_rows(self, guesses: Floats, aims: Ints) -> Finding:
        """Guess i is meant for row aims[i]."""
        guesses, columns = self._usable(guesses)
        table = self._scaled(self.truth.table.rows, columns)
        scaled = np.nan_to_num(self._scaled(guesses, columns)).clip(-1e3, 1e3)

        def within(tolerance: float) -> _Hit:
            return lambda ours, theirs: np.asarray(np.abs(ours - theirs).max(axis=1) <= tolerance)

        def singled_out(ours: Floats, theirs: Floats) -> Bools:
            least = np.square(ours - table[nearest(ours, table)]).sum(axis=1)
            return np.asarray(np.square(ours - theirs).sum(axis=1) <= least + 1e-12)

        exact, best = (
            self._aimed(scaled, aims, columns, within(t), _MEASURES[t]) for t in _MEASURES
        )
        if exact.rows_recovered and exact.rows_recovered >= 0.99 * best.rows_recovered:
            best = exact
        elif 2 * best.rows_recovered < len(aims):
            some = slice(_BASELINE_TRIALS)
            blurred = self._aimed(scaled[some], aims[some], columns, singled_out, _SINGLED_OUT)
            best = blurred if blurred.rows_recovered > 2 * best.rows_recovered + 2 else best
        error = np.square(scaled - table[aims]).sum() / (table.var(axis=0).sum() * len(aims) or 1)
        rows, shown = self.truth.table.rows, np.argsort(np.abs(scaled - table[aims]).max(axis=1))
        return replace(
            best,
            p_value=min(1.0, 2 * _p(best)),  # The measure was picked for its result.
            rows_exact=exact.rows_recovered,
            gives_values=True,
            relative_error=float(np.sqrt(error)),
            examples=self._examples(rows[aims[shown[: best.rows_recovered]]], guesses[shown]),
        )

    def columns(self, marks: Bools, order: Ints) -> Finding:
        truth, book = self.truth, self.truth.codebook
        places = book.two_valued.nonzero()[0]
        true = truth.table.rows[order][:, places] == book.high[places]
        labels, ours = truth.table.labels[order][:5000], _standard(marks[:5000])

        def matches(shuffle: Ints) -> Floats:
            return np.asarray(np.abs(_standard(true[shuffle]).T @ ours))

        def baseline(groups: Ints) -> Rate:
            shuffles = (np.lexsort([self.rng.random(len(groups)), groups]) for _ in range(repeats))
            back = np.argsort(np.argsort(groups, kind="stable"))
            hits = sum((matches(shuffle[back]) > 0.9).any(axis=1).sum() for shuffle in shuffles)
            return Rate.of(hits, repeats * len(places))

        repeats, fits = max(10, 500 // len(places)), matches(np.arange(len(labels)))
        found = np.flatnonzero((fits > 0.9).any(axis=1))
        right = np.full(len(order), bool(len(found)))
        for index in found:
            same = marks[:, fits[index].argmax()] == true[:, index]
            right &= same if same.mean() > 0.5 else ~same
        sources = truth.sources
        read = list(dict.fromkeys(sources[index] for index in places[found]))
        names = ", ".join(read[:8]) + (", …" if len(read) > 8 else "")
        rates = Rate.of(len(found), len(places)), baseline(0 * labels), baseline(labels)
        finding = self.filled("yes/no columns read with a correlation above 0.9", *rates)
        return replace(
            finding,
            rows_recovered=int(right.sum()),
            note=names and f"Read, in whole or part: {names}.",
        )

    def suspicions(self, scores: Floats, is_member: Bools) -> Finding:
        """By the best of the scores, at a threshold that flags at most 1% of the outsiders."""
        findings = []
        for values in np.nan_to_num(scores).T:
            inside, outside = values[is_member], np.sort(values[~is_member])
            cut = outside[-1 - int(FALSE_POSITIVES * len(outside))]
            attack = Rate.of(np.sum(inside > cut), len(inside))
            control = Rate.of(np.sum(outside > cut), len(outside))
            guessing = Rate.of(round(FALSE_POSITIVES * len(inside)), len(inside))
            finding = self.filled(
                "members named, with 1% of outsiders named too", attack, guessing, control
            )
            # The threshold is itself an outsider's score, which counts against the attack.
            fair = Rate.of(int(FALSE_POSITIVES * len(outside)) + 1, len(outside))
            p_value = max(luck(attack, fair), luck(attack, guessing))
            findings.append(replace(finding, p_value=min(1.0, scores.shape[1] * p_value)))
        return min(findings, key=lambda finding: (_p(finding), -finding.rows_recovered))

    def _loose(
        self, guesses: Floats, targets: Bools, columns: Ints, tolerance: float
    ) -> tuple[Finding, int]:
        """Also how many guesses hit. The test counts those, since one may hit many equal rows."""
        truth, count = self.truth, len(guesses)
        rows, ours = (
            self._scaled(truth.table.rows[targets], columns),
            self._scaled(guesses, columns),
        )
        hit = _gaps(rows, ours, tolerance)[:, 0] <= tolerance
        drawn = self._drawn(max(min(count, 10 * _BASELINE_TRIALS), _BASELINE_TRIALS), columns)
        guessing = Rate.of(np.sum(_gaps(rows, drawn[:count], tolerance) <= tolerance), len(rows))
        picked = self.rng.permutation(len(rows))
        if truth.holdout:
            outside = self._scaled(truth.holdout.rows, columns)
            control = Rate.of(np.sum(_gaps(outside, ours, tolerance) <= tolerance), len(outside))
        else:
            gaps = _gaps(rows[picked], rows[picked[:count]], tolerance, 2)
            others = np.where(np.arange(len(rows)) < count, gaps[:, 1], gaps[:, 0])
            control = Rate.of(np.sum(others <= tolerance), len(rows))
        finding = self.filled(
            _MEASURES[tolerance], Rate.of(hit.sum(), len(rows)), guessing, control
        )
        good = int(np.sum(_gaps(ours, rows, tolerance) <= tolerance))
        lucky = (
            _gaps(drawn[:_BASELINE_TRIALS], rows, tolerance)[:, 0],
            _gaps(rows[picked[:_BASELINE_TRIALS]], rows, tolerance, 2)[:, 1],
        )
        p_value = max(
            luck(Rate.of(good, count), Rate.of(np.sum(g <= tolerance), len(g))) for g in lucky
        )
        if truth.holdout and control.hits and hit.mean() <= control.high:
            p_value = 1.0
        shown = hit.nonzero()[0][:_EXAMPLES]
        pairs = (
            truth.table.rows[targets][shown],
            guesses[nearest(rows[shown], ours) if len(shown) else shown],
        )
        return replace(finding, p_value=p_value, examples=self._examples(*pairs)), good

    def _aimed(
        self, guesses: Floats, aims: Ints, columns: Ints, hit: _Hit, measure: str
    ) -> Finding:
        table, holdout = self.truth.table, self.truth.holdout
        targets = self._scaled(table.rows[aims], columns)
        again = np.resize(np.arange(len(aims)), max(len(aims), _BASELINE_TRIALS))
        partners = np.empty((len(again), len(columns)))
        for label in np.unique(table.labels[aims]):  # Class for class, since a job shows the class.
            pool = holdout if holdout and (holdout.labels == label).any() else table
            places = np.flatnonzero(pool.labels == label)
            in_class = table.labels[aims[again]] == label
            picks = self.rng.integers(len(places), size=in_class.sum())
            picks += (places[picks] == aims[again[in_class]]) & (pool is table)
            partners[in_class] = self._scaled(pool.rows[places[picks % len(places)]], columns)
        pairs = (
            (guesses, targets),
            (self._drawn(len(again), columns), targets[again]),
            (guesses[again], partners),
        )
        return self.filled(measure, *(Rate.of(hit(*pair).sum(), len(pair[0])) for pair in pairs))

    def filled(self, measure: str, attack: Rate, guessing: Rate, control: Rate) -> Finding:
        p_value = max(luck(attack, guessing), luck(attack, control))
        finding = replace(self.finding, attack=attack, guessing=guessing, control=control)
        return replace(finding, measure=measure, rows_recovered=attack.hits, p_value=p_value)

    def _usable(self, guesses: Floats) -> tuple[Floats, Ints]:
        """The guesses, and the features that vary and of which they say anything."""
        book = self.truth.codebook
        said = ~np.isnan(guesses).all(axis=0) & (book.low < book.high)
        return guesses, np.flatnonzero(said if said.any() else np.ones_like(said))

    def _scaled(self, rows: Floats, columns: Ints) -> Floats:
        book = self.truth.codebook
        return np.asarray(
            ((rows[:, columns] - book.low[columns]) / book.span[columns]).clip(-1e9, 1e9)
        )

    def _drawn(self, count: int, columns: Ints) -> Floats:
        rows = self.truth.table.rows
        picks = self.rng.integers(len(rows), size=(count, rows.shape[1]))
        return self._scaled(np.take_along_axis(rows, picks, axis=0), columns)

    def _examples(
        self, true: Floats, guessed: Floats
    ) -> tuple[tuple[tuple[str, ...], tuple[str, ...]], ...]:
        pairs = zip(true[:_EXAMPLES], guessed, strict=False)
        return tuple((self.truth.spell(row), self.truth.spell(guess)) for row, guess in pairs)


def _p(finding: Finding) -> float:
    return 1.0 if finding.p_value is None else finding.p_value


def _gaps(rows: Floats, among: Floats, tolerance: float, count: int = 1) -> Floats:
    """The largest cell's difference to the `count` nearest; infinite beyond the tolerance."""
    if not len(rows) or not len(among):
        return np.full((len(rows), count), np.inf)
    bound = {"p": np.inf, "distance_upper_bound": 1.001 * tolerance}
    return np.asarray(cKDTree(among).query(rows, list(range(1, count + 1)), **bound)[0])


def correlations(ours: Floats, theirs: Floats) -> Floats:
    """By column of each."""
    return np.asarray(_standard(ours).T @ _standard(theirs))


def _standard(marks: Bools | Floats) -> Floats:
    centered = marks - marks.mean(axis=0)
    return np.asarray(centered / (np.linalg.norm(centered, axis=0) + 1e-300))
