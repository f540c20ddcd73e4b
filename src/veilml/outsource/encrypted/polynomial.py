"""A Taylor or linear model as forms in a row's entries, scaled so that CKKS cannot overflow.

A Taylor feature is head · u^k / √k!, for |k| ≤ d. With the entries z = head^(1/d) · (1, u), each is
a product of d entries, so a score less its bias is a form of degree d in z. A row's features have
a norm of at most 1, so with weights of norm 1 every value is within ±1, whatever the row.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from veilml.core.arrays import Floats, Matrix, dense, squared_norms
from veilml.core.errors import VeilError, check_limit
from veilml.crypto.seal.parameters import MAX_DEGREE, Parameters
from veilml.learn.taylor.expansion import envelope, heads
from veilml.learn.taylor.monomials import monomials
from veilml.models.kinds.local import LocalScorer
from veilml.models.kinds.taylor import LinearScorer, TaylorScorer
from veilml.models.model import Scorer
from veilml.provider.methods.ckks import MAX_PRODUCTS, Forms

# What a score may be off by. A model or row that cannot be held to it is refused.
TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Polynomial:
    """score = norm · factor · form(entries) + bias, by each form's norm and each row's factor."""

    scorer: TaylorScorer | LinearScorer
    forms: Forms
    weights: Floats
    norms: Floats

    @classmethod
    def of(cls, scorer: Scorer) -> "Polynomial":
        if not isinstance(scorer, TaylorScorer | LinearScorer):
            raise VeilError(_why_not(scorer))
        width = len(scorer.scaling.scale)
        if isinstance(scorer, LinearScorer):
            forms = Forms(Parameters(1, True), width, scorer.n_scores)
        elif scorer.degree <= MAX_DEGREE:
            forms = Forms(Parameters(scorer.degree, True), width + 1, scorer.n_scores)
        else:
            raise VeilError(
                f"Encrypted prediction takes a degree of at most {MAX_DEGREE}, and this model has "
                f"{scorer.degree}. Train or release it with a lower `degree`."
            )
        fix = "Use a lower degree, or fewer columns (`max_columns`)."
        check_limit("weights in an encrypted prediction", forms.n_weights, MAX_PRODUCTS, fix)
        weights = scorer.weights / (_units(scorer) if isinstance(scorer, LinearScorer) else 1)
        norms = np.linalg.norm(weights, axis=1)
        weights = weights / np.where(norms, norms, 1)[:, None]
        if isinstance(scorer, TaylorScorer):
            # By degree and then by variable, monomials of u are in the order of products of z.
            weights = weights * monomials(width, scorer.degree).norms
        polynomial = cls(scorer, forms, weights, norms)
        if not polynomial.error <= TOLERANCE:
            raise VeilError(
                f"This model's weights are so large that encrypted scores could be off by "
                f"{polynomial.error:.1g}. Train it with a lower C, or predict on this machine."
            )
        quick = replace(
            polynomial, forms=replace(forms, parameters=Parameters(forms.degree, False))
        )
        # A linear model's error also grows with the rows, which must not steer what is sent.
        return (
            quick if isinstance(scorer, TaylorScorer) and quick.error <= TOLERANCE else polynomial
        )

    @property
    def error(self) -> float:
        """Eight standard deviations, at most, of a score's noise in a row whose factor is 1."""
        degree = self.forms.degree
        # ‖z‖² is at most d!^(1/d) for unit features, and about d/e for the others.
        longest = math.factorial(degree) ** (0.5 / degree)
        slope = math.hypot(degree * longest ** (degree - 1), longest**degree)
        return float(8 * self.forms.parameters.noise * slope * self.norms.max())

    def entries(self, rows: Matrix) -> tuple[Floats, Floats]:
        """By entry and row, and each row's factor. A row that is too large gets an infinite one."""
        scorer = self.scorer
        # A LIBSVM model has no width: its support vectors are zero in all later columns.
        known, later = rows[:, : scorer.n_features], rows[:, scorer.n_features :]
        with np.errstate(over="ignore", invalid="ignore"):
            if isinstance(scorer, LinearScorer):
                points = dense(scorer.scaling.apply(known)) * _units(scorer)
                factors = np.maximum(np.sqrt(squared_norms(points)), 1)
                entries = points.T / factors
            else:
                known = known if scorer.columns is None else known[:, scorer.columns]
                u = dense(scorer.scaling.apply(known)) * np.sqrt(2 * scorer.gamma)
                root = heads(squared_norms(u), scorer.degree, scorer.unit) ** (1 / scorer.degree)
                entries = np.vstack([root, root * u.T])
                factors = envelope(scorer.gamma * squared_norms(later))
            fits = np.isfinite(entries).all(axis=0) & (factors * self.error <= TOLERANCE)
        return entries, np.where(fits, factors, np.inf)

    def scores(self, values: Floats, factors: Floats) -> Floats:
        """From the forms' values by form and row."""
        return np.asarray(values.T * factors[:, None] * self.norms + self.scorer.biases)


def _units(scorer: LinearScorer) -> Floats:
    """Powers of two that even out the weights, so that a column in large units drowns no other."""
    largest = np.abs(scorer.weights).max(axis=0)
    return np.asarray(np.ldexp(1.0, np.frexp(np.maximum(largest, 1e-100))[1]))


def _why_not(scorer: Scorer) -> str:
    if isinstance(scorer, LocalScorer):
        return (
            "A model with local expansions cannot predict on encrypted rows, since a row's cluster "
            "must be found first. Train it without `cells`, or predict on this machine."
        )
    fix = "Train"
    if scorer.type == "landmark":
        fix = "Convert it with `veilml.convert_svc`, or train"
    return (
        f"Encrypted prediction takes a Taylor model, and this is a {scorer.describe()['method']}. "
        f"{fix} one with `veilml.train`."
    )
