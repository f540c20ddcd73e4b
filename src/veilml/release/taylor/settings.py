"""The choices for training on Taylor features."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from veilml.core import defaults
from veilml.core.arrays import Floats
from veilml.core.errors import VeilError, is_within
from veilml.core.randomness import Seed
from veilml.learn.clusters import LEAST_MEMBERS
from veilml.learn.metrics import Scoring, check_scoring
from veilml.learn.selection import (
    DEFAULT_CS,
    DEFAULT_GAMMAS,
    Ranking,
    Task,
    grid_values,
    rank,
)
from veilml.learn.taylor.expansion import check_degree
from veilml.models.interface import Interface


@dataclass(frozen=True)
class TaylorSettings:
    """The fields are TaylorSVC's arguments, and mean the same."""

    degree: int = 2
    gamma: Any = "auto"
    C: Any = 1.0
    class_weight: Any = None
    cv: Any = defaults.CV
    scoring: Any = defaults.SCORING
    max_columns: int | None = None
    cells: int | None = None
    min_cell_rows: int = defaults.MIN_CELL_ROWS
    probability: bool = False
    threshold: float | None = None
    random_state: Seed = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        check_degree(self.degree)
        check_scoring(self.reported_scoring)
        if self.seconds is not None and not is_within(self.seconds, 1e-9, 1e9):
            raise VeilError(f"`seconds` must be a number above 0, not {self.seconds!r}.")
        for name, least in {"max_columns": 1, "cells": 1, "min_cell_rows": LEAST_MEMBERS}.items():
            value = getattr(self, name)
            optional = value is None and least == 1
            if not optional and not (isinstance(value, Integral) and int(value) >= least):
                raise VeilError(f"`{name}` must be an integer from {least} up, not {value!r}.")
        self.grid(1.0)

    def grid(self, automatic: float) -> tuple[tuple[float, ...], tuple[float, ...]]:
        gamma = automatic if isinstance(self.gamma, str) and self.gamma == "auto" else self.gamma
        return grid_values("C", self.C, DEFAULT_CS), grid_values("gamma", gamma, DEFAULT_GAMMAS)

    def scales_robustly(self, interface: Interface) -> bool:
        """Only what a schema scaled, and not under a given gamma, which is in those units."""
        return interface.schema is not None and (self.gamma is None or isinstance(self.gamma, str))

    def rank(self, held_out: Floats, task: Task) -> Ranking:
        """Without a scoring the loss decides: with a rare class, most points tie in accuracy."""
        return rank(held_out, task, by_loss=self.scoring is None)

    @property
    def reported_scoring(self) -> Scoring:
        return defaults.SCORING if self.scoring is None else self.scoring

    @property
    def cross_validates(self) -> bool:
        """To search, or for the held-out scores on which probabilities are calibrated."""
        searches = any(given is None or np.ndim(given) for given in (self.C, self.gamma))
        return searches or bool(self.probability) or self.threshold is not None
