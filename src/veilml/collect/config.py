"""From the arguments of `design_randomizer` to a mechanism for each column."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from veilml.collect.measures import for_loss, response_for_loss
from veilml.collect.mechanisms.mechanism import OTHER, Mechanism, NumberMechanism, ResponseMechanism
from veilml.collect.mechanisms.randomizer_file import ANY_COLUMN
from veilml.core.errors import VeilError
from veilml.tables.parsing.text import fold_name, quote
from veilml.tables.schema import Number, Schema
from veilml.tables.source import as_names
from veilml.tables.training import as_schema

# Each is one value for all columns, or a dict by column.
_SETTINGS = ("bounds", "categories", "noise", "prior")


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """The fields are the arguments of `design_randomizer`, and mean the same."""

    columns: Any = None
    epsilon: float | None = None
    privacy_loss: float | None = None
    noise: Any = None
    multiply: bool = False
    bounds: Any = None
    categories: Any = None
    prior: Any = None
    schema: Any = None

    @property
    def names(self) -> list[str]:
        """Text is split at commas. In a list, so is a name that no setting or schema spells."""
        whole = {name for setting in _SETTINGS for name in self._by_column(setting)}
        whole.update(self._schema.names if self._schema else ())
        names = []
        for text in as_names(self.columns):
            names += [text] if text in whole else text.split(",")
        return list(filter(None, map(str.strip, names)))

    @property
    def chooses_noise(self) -> bool:
        """Whether anything but the columns is given."""
        others = (field for field in fields(self) if field.name not in ("columns", "multiply"))
        return self.multiply or any(getattr(self, field.name) is not None for field in others)

    def mechanisms(self) -> dict[str, Mechanism]:
        self._check_amount()
        columns = self._settings_by_column()
        found = {}
        for name, settings in columns.items():
            try:
                found[name] = self._mechanism(settings, len(columns))
            except VeilError as error:
                raise VeilError(f"Column {quote(name)}: {error}") from None
        return found

    @cached_property
    def _schema(self) -> Schema | None:
        return as_schema(self.schema)

    def _by_column(self, setting: str) -> dict[str, Any]:
        given = getattr(self, setting)
        named = given if isinstance(given, Mapping) else {None: given}
        return {
            ANY_COLUMN if name is None else str(name).strip(): value
            for name, value in named.items()
            if value is not None and not (isinstance(value, str) and not value)
        }

    def _check_amount(self) -> None:
        noise = self._by_column("noise")
        prior = self._by_column("prior")
        if self.epsilon is not None:
            if self.privacy_loss is not None or noise or prior or self.multiply:
                raise VeilError(
                    "`epsilon` takes no `privacy_loss`, `noise`, `prior` or `multiply`."
                )
            if self._schema and self._schema.source != "declared":
                raise VeilError(
                    "`epsilon` needs bounds from public knowledge, and this schema was learned "
                    "from rows. Fill in one from `veilml.Schema.blank`."
                )
        elif self.privacy_loss is None and (prior or not noise):
            raise VeilError("Say how much noise: pass `epsilon`, `privacy_loss`, or `noise` alone.")

    def _settings_by_column(self) -> dict[str, dict[str, Any]]:
        """A setting that names the column comes first, then the schema's, then a common one."""
        given = [
            (setting, name, value)
            for setting in _SETTINGS
            for name, value in self._by_column(setting).items()
        ]
        listed = self.names or (self._schema.names if self._schema else [])
        spelled: dict[str, str] = {}
        for name in (*listed, *(name for _, name, _ in given if name)):
            spelled.setdefault(fold_name(name), name)
        if not spelled:
            raise VeilError(
                "Name the columns, with `columns`, `schema`, or a setting that names its column."
            )
        columns = {}
        for folded, name in spelled.items():
            declared = self._declared(folded)
            named = {setting: value for setting, of, value in given if fold_name(of) == folded}
            common = {setting: value for setting, of, value in given if not of}
            if named.keys() - {"categories"}:
                if "categories" in named:
                    raise VeilError(
                        f"Column {quote(name)} has `categories`, so it takes no `bounds`, `noise` "
                        "or `prior`."
                    )
                declared.pop("categories", None)
            if (declared | named).keys() - {"categories"}:  # It is a number column.
                common.pop("categories", None)
            columns[name] = common | declared | named
        return columns

    def _declared(self, folded_name: str) -> dict[str, Any]:
        """The settings that the schema gives a column."""
        for column in self._schema.columns if self._schema else ():
            if fold_name(column.name) == folded_name:
                if column.type == "date":
                    raise VeilError(
                        f"The schema has {quote(column.name)} as a date, which no randomizer "
                        "takes. Make it a number, such as the year, or leave it out."
                    )
                if isinstance(column, Number):
                    return {"bounds": (column.low, column.high)}
                other = (OTHER,) if column.other else ()
                return {"categories": column.categories + other}
        return {}

    def _mechanism(self, settings: dict[str, Any], n_columns: int) -> Mechanism:
        epsilon = None if self.epsilon is None else _divided(self.epsilon, n_columns)
        if "categories" in settings:
            categories = settings["categories"]
            if isinstance(categories, str):
                categories = list(filter(str.strip, categories.split(",")))
            if epsilon is not None:
                return ResponseMechanism.of(epsilon, categories)
            if self.privacy_loss is None:
                raise VeilError("Categories take `epsilon` or `privacy_loss`, and not `noise`.")
            return response_for_loss(self.privacy_loss, categories)
        bounds = settings.get("bounds")
        if isinstance(bounds, str):
            bounds = bounds.split(",")
        kind = "multiply" if self.multiply else "add"
        if epsilon is not None:
            if bounds is None:
                raise VeilError(
                    "`epsilon` needs its `bounds` or `categories`, from public knowledge."
                )
            return NumberMechanism.laplace(epsilon, bounds)
        if self.privacy_loss is None:
            if "noise" not in settings:
                raise VeilError("It has no `noise`.")
            return NumberMechanism.of(kind, settings["noise"], bounds)
        if bounds is None and "prior" not in settings:
            raise VeilError(
                '`privacy_loss` needs its `prior`, such as "norm(50, 15)", or `bounds`.'
            )
        shape = settings.get("noise", "uniform")
        return for_loss(self.privacy_loss, settings.get("prior"), kind, shape, bounds)


def _divided(epsilon: Any, n_columns: int) -> float:
    try:
        return float(epsilon / n_columns)
    except (TypeError, OverflowError):
        raise VeilError(f"`epsilon` is one number for the whole row, not {epsilon!r}.") from None
