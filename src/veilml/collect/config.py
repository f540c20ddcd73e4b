"""From the command's options to a mechanism for each column."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from veilml.collect.measures import for_loss, response_for_loss
from veilml.collect.mechanisms.mechanism import OTHER, Mechanism, NumberMechanism, ResponseMechanism
from veilml.collect.mechanisms.randomizer_file import ANY_COLUMN
from veilml.core.errors import VeilError
from veilml.tables.parsing.text import fold_name, quote
from veilml.tables.schema import Number, Schema

_SETTINGS = ("bounds", "categories", "noise", "prior")


@dataclass(frozen=True)
class Design:
    """Each of the four settings is a list of COL=VALUE, or of a VALUE for all other columns."""

    names: Sequence[str] = ()
    epsilon: float | None = None
    privacy_loss: float | None = None
    multiply: bool = False
    settings: dict[str, Sequence[str]] = field(default_factory=dict)
    schema: Schema | None = None

    def mechanisms(self) -> dict[str, Mechanism]:
        self._check_flags()
        columns = self._columns()
        found = {}
        for name, own in columns.items():
            try:
                found[name] = self._mechanism(own, len(columns))
            except VeilError as error:
                raise VeilError(f"Column {quote(name)}: {error}") from None
        return found

    def _check_flags(self) -> None:
        noise, prior = self.settings.get("noise"), self.settings.get("prior")
        if self.epsilon is not None:
            if self.privacy_loss is not None or noise or prior or self.multiply:
                raise VeilError(
                    "--epsilon takes no --privacy-loss, --noise, --prior or --multiply."
                )
            if self.schema and self.schema.source != "declared":
                raise VeilError(
                    "--epsilon needs bounds from public knowledge, and this schema was learned "
                    "from rows. Fill in one from `veilml schema --blank`."
                )
        elif self.privacy_loss is None and (prior or not noise):
            raise VeilError("Say how much noise: pass --epsilon, --privacy-loss, or --noise alone.")

    def _columns(self) -> dict[str, dict[str, Any]]:
        pairs = [
            (key, *map(str.strip, text.split("=", 1) if "=" in text else (ANY_COLUMN, text)))
            for key in _SETTINGS
            for text in self.settings.get(key, ())
        ]
        declared = {fold_name(c.name): c for c in (self.schema.columns if self.schema else ())}
        listed = [
            *(self.names or [c.name for c in declared.values()]),
            *(n for _, n, _ in pairs if n),
        ]
        spelled = {fold_name(name): name for name in reversed(listed)}
        columns: dict[str, dict[str, Any]] = {}
        for name in (spelled[fold_name(name)] for name in listed):
            own = columns[name] = {}
            if isinstance(column := declared.get(fold_name(name)), Number):
                own["bounds"] = f"{column.low!r},{column.high!r}"
            elif column:
                own["categories"] = column.categories + (OTHER,) * column.other
            named = {key: value for key, of, value in pairs if fold_name(of) == fold_name(name)}
            common = {key: value for key, of, value in pairs if not of}
            if named.keys() - {"categories"}:
                if "categories" in named:
                    raise VeilError(
                        f"Column {quote(name)} has --categories, so it takes no --bounds, --noise "
                        "or --prior."
                    )
                own.pop("categories", None)
            if (own | named).keys() - {"categories"}:  # It is a number column.
                common.pop("categories", None)
            columns[name] = common | own | named
        if not columns:
            raise VeilError("Name the columns, with --columns, --schema, or COL= before a setting.")
        return columns

    def _mechanism(self, own: dict[str, Any], count: int) -> Mechanism:
        if categories := own.get("categories"):
            is_typed = isinstance(categories, str)
            listed = list(filter(str.strip, categories.split(","))) if is_typed else categories
            if self.epsilon is not None:
                return ResponseMechanism.of(self.epsilon / count, listed)
            if self.privacy_loss is None:
                raise VeilError("Categories take --epsilon or --privacy-loss, and not --noise.")
            return response_for_loss(self.privacy_loss, listed)
        bounds = own["bounds"].split(",") if "bounds" in own else None
        kind = "multiply" if self.multiply else "add"
        if self.epsilon is not None:
            if bounds is None:
                raise VeilError(
                    "--epsilon needs its --bounds or --categories, from public knowledge."
                )
            return NumberMechanism.laplace(self.epsilon / count, bounds)
        if self.privacy_loss is None:
            if "noise" not in own:
                raise VeilError("It has no --noise.")
            return NumberMechanism.of(kind, own["noise"], bounds)
        if bounds is None and "prior" not in own:
            raise VeilError(
                '--privacy-loss needs its --prior, such as "norm(50, 15)", or --bounds.'
            )
        return for_loss(
            self.privacy_loss, own.get("prior"), kind, own.get("noise", "uniform"), bounds
        )
