"""Naive Bayes from each class's reconstructed distribution of each column."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilml.collect.mechanisms.mechanism import OTHER
from veilml.collect.reconstruction.problem import Problem, ReconstructionSettings
from veilml.collect.reconstruction.reports import Classes, Column, per_class
from veilml.core import progress
from veilml.core.arrays import Floats
from veilml.core.guarantee import Guarantee
from veilml.core.threads import serial_blas
from veilml.learn.calibration import Calibration
from veilml.models.interface import Interface
from veilml.models.kinds.binned import BinnedScorer
from veilml.models.model import Model
from veilml.tables import schema
from veilml.tables.parsing.text import quote_some

# The fraction of each class's distribution that is taken from all classes together. Without it, a
# bin that the solver left empty would rule its class out.
_POOLED = 0.02
# So far below 0, the sigmoid is the exponential, and the calibration is Bayes' rule.
_TAIL = -40.0


def train_bayes(
    columns: Sequence[Column],
    classes: Classes,
    settings: ReconstructionSettings,
    guarantee: Guarantee,
    interface: Interface | str,
    class_weight: Floats | float = 1.0,
) -> Model:
    """`interface` is that of plain features, or the label's name for a model with a schema."""
    advance = progress.stage("Reconstructing", len(columns))
    parts = []
    fields = []
    priors = (classes.sizes + 1) / (classes.sizes + 1).sum()
    biases = np.log(priors * class_weight)
    for column in columns:
        problem = column.problem(settings)
        shares = _shares(column, problem, classes, priors)
        logs = np.log(shares)
        field = _field(column, problem, priors @ shares)
        if isinstance(field, schema.Number):
            cuts = problem.edges[1:-1]
            is_scaled = isinstance(interface, str)
            parts.append(
                ((cuts - field.middle) * field.scale if is_scaled else cuts, np.diff(logs))
            )
            biases = biases + logs[:, 0]
        else:
            order = np.argsort(np.equal(column.categories or (), OTHER), kind="stable")
            parts += [(np.array([0.5]), logs[:, [index]]) for index in order]
            if _has_unlisted_missing(column):  # A missing value is evidence for no class.
                parts.append((np.array([0.5]), np.zeros((len(logs), 1))))
        fields.append(field)
        advance()
    if isinstance(interface, str):
        interface = Interface.of_schema(schema.Schema(interface, classes.names, tuple(fields)))
    places = np.repeat(np.arange(len(parts)), [len(cuts) for cuts, _ in parts])
    cuts, steps = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
    calibration = Calibration((1.0,) * len(biases), (_TAIL,) * len(biases))
    if len(biases) == 2:
        steps = np.diff(steps, axis=0)
        biases = np.diff(biases)
        calibration = Calibration((1.0,), (0.0,))
    scorer = BinnedScorer(len(parts), places, cuts, steps, biases)
    return Model(_of_model(guarantee, columns), interface, scorer, calibration=calibration)


def _shares(column: Column, problem: Problem, classes: Classes, priors: Floats) -> Floats:
    """By class and bin. A class with too few values gets the distribution of all."""
    with serial_blas():
        by_class = per_class(column, problem, classes)
        counts = [column.counts(problem)[0] if row is None else row for row in by_class]
        masses = np.array([problem.solve(row, None)[0] for row in counts])
    pooled = (priors @ masses * len(classes.codes) + 1) / (len(classes.codes) + masses.shape[1])
    # A small class is trusted less, as if each bin had one more value.
    taken = np.array([[max(_POOLED, len(pooled) / (len(pooled) + row.sum()))] for row in counts])
    return np.asarray((1 - taken) * masses + taken * pooled)


def _has_unlisted_missing(column: Column) -> bool:
    """Whether a categorical column has missing values, and no category that would take them."""
    return {"", OTHER}.isdisjoint(column.categories or ()) and bool(np.isnan(column.values).any())


def _field(column: Column, problem: Problem, masses: Floats) -> schema.Column:
    if column.categories:
        listed = tuple(name for name in column.categories if name != OTHER)
        if _has_unlisted_missing(column):
            listed += ("",)
        return schema.Category(column.name, listed, other=OTHER in column.categories)
    median = np.interp(0.5, np.append(0, masses.cumsum()), problem.edges)
    low, high = problem.edges[[0, -1]].tolist()
    return schema.Number(column.name, low, high, float(median))


def _of_model(guarantee: Guarantee, columns: Sequence[Column]) -> Guarantee:
    told = guarantee.revealing(
        "The model is made from the reports, and tells no more than they do."
    )
    if clear := [column.name for column in columns if column.mechanism is None]:
        stored = (
            f"Each class's histogram of {quote_some(clear)}, which were not randomized. It has "
            "their least and greatest value, and a thin bin shows single rows."
        )
        parts = (guarantee,) if len(clear) < len(columns) else ()
        return replace(Guarantee("none", "whoever receives the model", (), (stored,)), parts=parts)
    return told
