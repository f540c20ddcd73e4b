"""Following one value through a pipeline's steps, to find what it is as a function of the input."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from veilml.core.errors import VeilError
from veilml.models.pipeline.preprocessing import NO_SLOT, REFUSED, Feature, Lookup


@dataclass(frozen=True, eq=False)
class Trace:
    """A column between two steps. It has the fields of a `Feature`, but may still hold text."""

    column: int
    lookup: Lookup | None = None
    slot: int | None = None
    center: float = 0.0
    scale: float = 1.0
    shift: float = 0.0
    low: float | None = None
    high: float | None = None
    fill: Any = None
    marker: Any = None
    marker_fill: Any = None

    @property
    def is_input(self) -> bool:
        """Whether the values that are present are still those of the input column."""
        steps = self.lookup, self.center, self.scale, self.shift, self.low, self.high
        return steps == (None, 0, 1, 0, None, None)

    def rescaled(self, center: float, scale: float, shift: float) -> Self:
        """Followed by (x − center)·scale + shift."""

        def moved(value: Any) -> float | None:
            return None if value is None else (float(value) - center) * scale + shift

        low, high = (self.low, self.high) if scale >= 0 else (self.high, self.low)
        result = replace(
            self,
            low=moved(low),
            high=moved(high),
            fill=moved(self.fill),
            marker_fill=moved(self.marker_fill),
        )
        if self.is_input:  # Subtracting first keeps the digits of a column far from zero.
            return replace(result, center=center, scale=scale, shift=shift)
        new_shift = (self.shift - center) * scale + shift
        return replace(result, scale=self.scale * scale, shift=new_shift)

    def clipped(self, low: float, high: float) -> Self:
        def held(value: Any, otherwise: float | None) -> Any:
            return otherwise if value is None else float(np.clip(float(value), low, high))

        return replace(
            self,
            low=held(self.low, low),
            high=held(self.high, high),
            fill=held(self.fill, None),
            marker_fill=held(self.marker_fill, None),
        )

    def imputed(self, marker: Any, value: Any) -> Self:
        """Followed by an imputer that puts `value` in place of `marker`."""
        if pd.isna(marker):
            return replace(self, fill=value) if self.fill is None else self
        if not self.is_input or self.fill is not None or self.marker is not None:
            raise VeilError(
                f"A SimpleImputer with missing_values={marker!r} must be the first step that its "
                "columns pass."
            )
        return replace(self, marker=marker, marker_fill=value)

    def indicator(self, is_text: bool) -> "Trace":
        """1 where the value is missing, or is the marker if there is one."""
        if self.marker is None:
            lookup = Lookup(self.column, is_text, (), (), 0, NO_SLOT)
        else:
            marker: Any = self.marker if is_text else float(self.marker)
            lookup = Lookup(self.column, is_text, (marker,), (0,), NO_SLOT, NO_SLOT)
        return Trace(self.column, lookup, 0)

    def one_hot(self, slots: dict[Any, int], unknown_slot: int, width: int) -> list["Trace"]:
        """Followed by an encoder with a slot for each category, NaN and None among them."""
        if self.lookup and replace(self, lookup=None).is_input:  # A flag of 0 or 1.
            slot_of_0, slot_of_1 = (slots.get(flag, unknown_slot) for flag in (0, 1))
            ends = [(float(slot_of_0 == slot), float(slot_of_1 == slot)) for slot in range(width)]
            return [self.rescaled(0.0, at_1 - at_0, at_0) for at_0, at_1 in ends]
        if not self.is_input:
            raise VeilError("A OneHotEncoder must come before any scaler of its columns.")
        present = {}
        missing_slots = []
        for category, slot in slots.items():
            if pd.isna(category) or (isinstance(category, str) and not category.strip()):
                missing_slots.append(slot)
            else:
                present[category] = slot
        if self.marker is not None:
            present[self.marker] = slots.get(self.marker_fill, unknown_slot)
        if self.fill is not None:
            missing_slots.append(slots.get(self.fill, unknown_slot))
        if len(set(missing_slots)) > 1:
            raise VeilError(
                "A OneHotEncoder tells NaN, None and empty text apart, or got one that the "
                "SimpleImputer did not fill. A saved model has one kind of missing value. Use one "
                "kind, and pass it to the SimpleImputer as missing_values."
            )
        missing_slot = missing_slots[0] if missing_slots else unknown_slot
        is_text, categories = _plain_categories(list(present))
        lookup = Lookup(
            self.column, is_text, categories, tuple(present.values()), missing_slot, unknown_slot
        )
        return [Trace(self.column, lookup, slot) for slot in range(width)]

    def as_feature(self, lookup_number: int | None) -> Feature:
        numbers = self.low, self.high, self.fill, self.marker, self.marker_fill
        return Feature(
            self.column,
            lookup_number,
            self.slot,
            self.center,
            self.scale,
            self.shift,
            *(None if number is None else float(number) for number in numbers),
        )


def unknown_slot_of(handle_unknown: str, infrequent_slot: int) -> int:
    """Where a OneHotEncoder puts a category that it has not seen."""
    slots = {
        "error": REFUSED,
        "ignore": NO_SLOT,
        "infrequent_if_exist": infrequent_slot,
        "warn": infrequent_slot,
    }
    if handle_unknown not in slots:
        raise VeilError(f"A OneHotEncoder with handle_unknown={handle_unknown!r} cannot be saved.")
    return slots[handle_unknown]


def _plain_categories(values: list[Any]) -> tuple[bool, tuple[Any, ...]]:
    """Whether the categories are text, and each as a file can hold it."""
    is_text = all(isinstance(value, str) for value in values)
    if is_text:
        categories: tuple[Any, ...] = tuple(map(str, values))
        distinct = {value.strip() for value in values}
    elif all(isinstance(value, int | float | np.number | np.bool_) for value in values):
        categories = tuple(map(float, values))
        distinct = set(categories)
    else:
        raise VeilError(
            "The categories of a OneHotEncoder must be all text, or all numbers or booleans. "
            "Turn the column into text."
        )
    if len(distinct) < len(values):
        raise VeilError(
            "A OneHotEncoder has categories that differ only in the spaces around them, or beyond "
            "the 15th digit. Trim them, or turn the numbers into text."
        )
    return is_text, categories
