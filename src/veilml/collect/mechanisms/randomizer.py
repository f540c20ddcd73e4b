"""Randomizer: what a respondent does to a value before sending it."""

from typing import Any, Self

import numpy as np
import pandas as pd

from veilml.collect import guarantees, measures
from veilml.collect.mechanisms.mechanism import (
    Mechanism,
    NumberMechanism,
    ResponseMechanism,
    as_numbers,
)
from veilml.collect.mechanisms.randomizer_file import (
    ANY_COLUMN,
    read_randomizers,
    write_randomizers,
)
from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.core.guarantee import Guarantee
from veilml.tables.parsing.text import fold_name, quote_some


class Randomizer:
    """Combines each value with fresh noise from the operating system. It holds no secret.

    This is obfuscation. `laplace` and `randomized_response` make ones with a proof.

    Parameters
    ----------
    kind : "add", "multiply", or a function (x, e) -> z of two arrays
    noise : a SciPy distribution, such as `scipy.stats.uniform(-2, 4)`
    bounds : (low, high) from public knowledge. Values are clipped to them first.
    """

    _mechanism: Mechanism
    # The categories as they were given, so that reports have their type.
    _values: Any = None

    def __init__(self, kind: Any, noise: Any, *, bounds: Any = None) -> None:
        self._mechanism = NumberMechanism.of(kind, noise, bounds)

    @classmethod
    def laplace(cls, epsilon: float, bounds: Any) -> Self:
        """Local differential privacy for a number within `bounds`, which are (low, high)."""
        return cls._of(NumberMechanism.laplace(epsilon, bounds))

    @classmethod
    def randomized_response(cls, epsilon: float, categories: Any) -> Self:
        """Local differential privacy for one of `categories`. "(other)" takes all the rest."""
        is_list = np.iterable(categories) and not isinstance(categories, str)
        listed = list(categories) if is_list else []
        made = cls._of(ResponseMechanism.of(epsilon, listed))
        made._values = pd.Series(listed).to_numpy()
        return made

    @classmethod
    def for_privacy_loss(
        cls,
        loss: float,
        prior: Any,
        kind: Any = "add",
        noise: str = "uniform",
        *,
        bounds: Any = None,
    ) -> Self:
        """With noise as wide as gives this privacy loss, if the values follow `prior`.

        `prior` is a SciPy distribution or a public sample. `noise` is "uniform", "normal" or
        "laplace", and lies about 0, or for "multiply" about 1.
        """
        return cls._of(measures.for_loss(loss, prior, kind, noise, bounds))

    @classmethod
    def load(cls, path: PathLike, column: str | None = None) -> Self:
        """Read a randomizer file. If it has several columns, name one."""
        found = read_randomizers(path)
        names = [
            name
            for name in found
            if column is None or fold_name(name) in (fold_name(column), ANY_COLUMN)
        ]
        if len(names) != 1:
            raise VeilError(f"Pass column= with one of those in {path}: {quote_some(list(found))}.")
        return cls._of(found[names[0]])

    @classmethod
    def _of(cls, mechanism: Mechanism) -> Self:
        made = cls.__new__(cls)
        made._mechanism = mechanism
        return made

    def __repr__(self) -> str:
        return f"<veilml randomizer: {self._mechanism}>"

    @property
    def kind(self) -> str:
        """One of "add", "multiply", "function", "laplace" and "response"."""
        return self._mechanism.kind

    @property
    def noise(self) -> Any:
        """The SciPy distribution; None for randomised response."""
        return (
            self._mechanism.noise.source if isinstance(self._mechanism, NumberMechanism) else None
        )

    @property
    def guarantee(self) -> Guarantee:
        """For one report of one value."""
        return guarantees.of_values(self._mechanism)

    def randomize(self, x: Any) -> Any:
        """The reports for one value or an array of them, in its shape and order.

        Each cell is a report of its own, so a row of d cells costs d times the epsilon.
        """
        mechanism = self._mechanism
        if isinstance(mechanism, ResponseMechanism):
            cells = np.asarray(x, dtype=object)
            names = np.array(mechanism.categories, object) if self._values is None else self._values
            reports = names[mechanism.randomize(mechanism.codes(cells.ravel(), "x"))]
        else:
            cells = as_numbers(x, "x", any_size=bool(mechanism.epsilon))
            reports = mechanism.randomize(cells.ravel(), "x")
        return reports.reshape(cells.shape)[()]

    def privacy_loss(self, prior: Any = None) -> float:
        """1 − 2^−I(X; Z): 0 if a report tells nothing of its value, and near 1 if it tells all.

        `prior` is a SciPy distribution, a sample, a reconstruction, or for categories a dict of
        shares. By default it is even over the bounds or the categories.
        """
        return measures.loss_of(self._mechanism, prior)

    def save(self, path: PathLike) -> None:
        """Write a TOML file for respondents and collector. A function cannot be saved."""
        write_randomizers({ANY_COLUMN: self._mechanism}, path)


def mechanism_of(randomizer: Any) -> Mechanism:
    if not isinstance(randomizer, Randomizer):
        raise VeilError(f"A veilml.Randomizer is needed, not a {type(randomizer).__name__}.")
    return randomizer._mechanism
