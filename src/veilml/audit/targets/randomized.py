"""The audit of randomised columns: how closely the collector can guess each person's value.

Reports are shuffled, so the true values are randomised anew, and scored against those reports.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.stats import binom

from veilml.audit.attacks.randomized.guessing import densest, filter_noise, guess_values
from veilml.audit.findings import Finding, Rate, Report, judge, verdict_of
from veilml.audit.settings import AuditSettings
from veilml.collect import guarantees
from veilml.collect.mechanisms.mechanism import Mechanism, NumberMechanism, ResponseMechanism
from veilml.collect.mechanisms.randomizer import Randomizer, mechanism_of
from veilml.collect.mechanisms.randomizer_file import ANY_COLUMN, mechanisms_of, read_randomizers
from veilml.collect.mechanisms.respond import Statement
from veilml.collect.mechanisms.true_values import true_values
from veilml.collect.reconstruction.collection import with_names
from veilml.collect.reconstruction.problem import Problem, ReconstructionSettings, counted
from veilml.core.arrays import Bools, Floats
from veilml.core.errors import collecting_warnings
from veilml.core.guarantee import Guarantee
from veilml.core.randomness import Entropy, generator
from veilml.tables.parsing.text import quote, quote_some
from veilml.tables.table import Table

# A guess is right within this share of the range that holds 98% of the values.
_CLOSE = 0.05
_ADVICE = "Any report tells something. If this is too much, add noise, or lower the epsilon."


@dataclass(frozen=True)
class Randomized:
    name: str
    mechanisms: dict[str, Mechanism]
    guarantee: Guarantee | None = None
    clear: tuple[str, ...] = ()

    @classmethod
    def open(cls, source: Any) -> Self | None:
        """From a Randomizer, a dict of them, their file, or a table that they made; else None."""
        if isinstance(source, Randomizer | Mapping):
            named = source if isinstance(source, Mapping) else {ANY_COLUMN: source}
            return cls(
                "a randomizer", {str(name): mechanism_of(own) for name, own in named.items()}
            )
        if not isinstance(source, str | os.PathLike):
            return None
        if (path := Path(source)).suffix.lower() == ".toml":
            return cls(path.name, read_randomizers(path))
        if (statement := Statement.beside(path)) is None:
            return None
        statement.check_is_of(path)
        mechanisms = mechanisms_of(statement.columns, path)
        return cls(path.name, mechanisms, statement.guarantee, statement.clear)


def audit_randomized(
    subject: Randomized, table: Table, missing: Sequence[str], settings: AuditSettings
) -> Report:
    mechanisms = with_names(subject.mechanisms, list(table.columns))
    # A stream of its own, or a table that was made with the same seed would be its own noise.
    rng = generator(settings.random_state).spawn(1)[0]
    findings = judge(list(_findings(mechanisms, true_values(table, mechanisms, missing), rng)), 0)
    notes = [
        "The true values were randomised anew. Guessing is the best guess without a report, and "
        "the control scores each guess against another person.",
        "The guesses use no column that travels in the clear. With one, they may be closer.",
    ]
    verdict = verdict_of(findings, {each.name for each in findings})
    if subject.clear:
        notes.append(f"The collector reads {quote_some(subject.clear)} as they are, in every row.")
        verdict = "inconclusive" if verdict == "not_found" else verdict
    return Report(
        verdict=verdict,
        findings=findings,
        remedies=[],
        subject=subject.name,
        guarantee=subject.guarantee or guarantees.of_table(mechanisms),
        rows=len(table),
        columns=list(mechanisms),
        known_rows=0,
        notes=notes,
    )


def _findings(
    mechanisms: Mapping[str, Mechanism], truth: Mapping[str, Floats], rng: np.random.Generator
) -> Iterator[Finding]:
    entropy, added = Entropy(rng.bytes), dict[str, NumberMechanism]()
    sent, targets = dict[str, Floats](), dict[str, _Target]()
    for name, mechanism in mechanisms.items():
        values, title = truth[name], f"Column {quote(name)}"
        with collecting_warnings():  # The respondent has had them.
            if isinstance(mechanism, ResponseMechanism):
                sent[name] = mechanism.simulate(values.astype(np.int64), entropy).astype(np.float64)
            else:
                sent[name] = mechanism.simulate(mechanism.held(values, title), entropy)
            filled = ~np.isnan(values)
            problem = Problem.of(sent[name][filled], mechanism, ReconstructionSettings(), title)
        prior = problem.density(
            counted(sent[name][filled], problem.cuts), guarantees.of_values(mechanism)
        )
        span = np.ptp(np.quantile(values[filled], [0.01, 0.99])) or np.ptp(values[filled])
        reach = 0.0 if prior.categories else _CLOSE * float(span)
        target = targets[name] = _Target(values, reach, rng.permutation(filled.sum()))
        tries = guess_values(sent[name][filled], mechanism, prior, reach, entropy)
        guesses = max(tries, key=lambda own: target.hits(own).sum())
        blank = Finding("value_guessing", f"Each person's {name}", "the reports", 0)
        finding = target.scored(blank, guesses)
        loss = Randomizer._of(mechanism).privacy_loss(prior)
        yield replace(
            finding, note=f"{finding.note} The privacy loss is about {loss:.2f}.".lstrip()
        )
        if isinstance(mechanism, NumberMechanism) and mechanism.is_additive:
            added[name] = mechanism
            if mechanism.noise.is_discrete and (values[filled] % 1).any():
                yield _decimals(name, values[filled], sent[name][filled], mechanism, target.others)
    if len(added) > 1:
        filtered = filter_noise({name: sent[name] for name in added}, added)
        for name, guesses in zip(added, filtered.T, strict=True):
            blank = Finding("noise_filtering", f"{name}, from all columns", "the reports", 0)
            yield targets[name].scored(blank, guesses[~np.isnan(truth[name])])


def _decimals(
    name: str, values: Floats, reports: Floats, mechanism: NumberMechanism, others: Any
) -> Finding:
    blank = Finding("decimals", f"The decimals of {name}", "the reports", 0, gives_values=False)
    pair = values, reports - mechanism.noise.quantile(0.5)
    true, read = (own.round(6) % 1 for own in pair)
    finding = _Target(true.round(6), 0.0, others).scored(blank, read.round(6))
    return replace(finding, advice="Use continuous noise, or round the values first.")


@dataclass(frozen=True, eq=False)
class _Target:
    values: Floats
    reach: float
    others: Any

    def hits(self, guesses: Any) -> Bools:
        return np.asarray(np.abs(guesses - self.values[~np.isnan(self.values)]) <= self.reach)

    def scored(self, blank: Finding, guesses: Floats) -> Finding:
        values = self.values[~np.isnan(self.values)]
        tries = guesses, densest(values, self.reach), guesses[self.others]
        hits, *baselines = map(self.hits, tries)
        # McNemar's test, on the people for whom just one of the two is right.
        chance = max(
            binom.sf(np.sum(hits & ~own) - 1, np.sum(hits ^ own), 0.5) for own in baselines
        )
        attack, guessing, control = (Rate.of(own.sum(), len(own)) for own in (hits, *baselines))
        finding = replace(
            blank,
            measure="values guessed exactly",
            attack=attack,
            guessing=guessing,
            control=control,
            p_value=float(chance),
            rows_recovered=attack.hits,
            advice=_ADVICE,
        )
        if not self.reach:
            return finding
        off, blindly = (np.median(np.abs(own - values)) for own in (guesses, np.median(values)))
        return replace(
            finding,
            measure=f"values guessed within {self.reach:.3g}",
            note=f"Half the guesses are within {off:.3g}; without reports, {blindly:.3g}.",
            relative_error=float(np.sqrt(np.mean((guesses - values) ** 2)) / values.std()),
        )
