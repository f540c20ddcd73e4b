"""What the steward asks for, and the role that follows for each column."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from numbers import Integral, Real
from typing import Any

from veilml.core.errors import VeilError
from veilml.publish.disclosure.identifiers import direct_identifiers
from veilml.tables.parsing.domain import DomainReader
from veilml.tables.parsing.text import quote
from veilml.tables.source import as_names, columns
from veilml.tables.table import Table

_CHOICES: dict[str, tuple[str | None, ...]] = {
    "method": ("optimal", "mondrian", "datafly"),
    "loss": ("discernibility", "width"),
    "l_kind": ("distinct", "entropy"),
    "t_distance": (None, "equal", "ordered"),
}


@dataclass(frozen=True)
class Roles:
    """Names as the table spells them. The sensitive columns are unchanged or perturbed too."""

    quasi: tuple[str, ...]
    sensitive: tuple[str, ...]
    perturbed: tuple[str, ...]
    unchanged: tuple[str, ...]
    dropped: tuple[str, ...]


@dataclass(frozen=True)
class Request:
    """The fields are the arguments of `anonymize`, and mean the same."""

    quasi: Any = None
    k: int = 5
    method: str = "optimal"
    hierarchies: Mapping[Any, Any] = field(default_factory=dict)
    max_suppression: float = 0.0
    sensitive: Any = None
    l: float | None = None  # noqa: E741
    t: float | None = None
    l_kind: str = "distinct"
    t_distance: str | None = None
    loss: str = "discernibility"
    perturb: Any = None
    drop: Any = None
    keep: Any = None
    label: Any = None
    group: Any = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in choices:
                listed = ", ".join(map(repr, filter(None, choices)))
                raise VeilError(f"{name} must be one of {listed}, not {given!r}.")
        is_entropy = self.l_kind == "entropy"
        rules = {
            "k must be a whole number from 1 up": (self.k, _is(Integral, self.k) and self.k >= 1),
            "max_suppression must be a share from 0 to 1, such as 0.05": (
                self.max_suppression,
                _is(Real, self.max_suppression) and 0 <= self.max_suppression <= 1,
            ),
            f"l must be a {'whole ' * (not is_entropy)}number from 1 up": (
                self.l,
                self.l is None
                or (_is(Real, self.l) and self.l >= 1 and (is_entropy or self.l % 1 == 0)),
            ),
            "t must be a number from 0 to 1": (
                self.t,
                self.t is None or (_is(Real, self.t) and 0 <= self.t <= 1),
            ),
            "hierarchies must map column names to files or lists of lines": (
                type(self.hierarchies),
                isinstance(self.hierarchies, Mapping),
            ),
        }
        for rule, (given, holds) in rules.items():
            if not holds:
                raise VeilError(f"{rule}, not {given!r}.")
        self._check_together()

    @property
    def limits_values(self) -> bool:
        return self.l is not None or self.t is not None

    def group_in(self, table: Table) -> str | None:
        return group_column(table, self.group)

    def roles_in(self, reader: DomainReader) -> Roles:
        table = reader.table
        given = {
            "a quasi-identifier": columns(table, self.quasi),
            "perturbed": columns(table, self.perturb),
            "dropped": columns(table, self.drop),
            "kept": columns(table, self.keep),
            "the label": columns(table, self.label),
            "sensitive": columns(table, self.sensitive),
        }
        quasi, perturbed, dropped, *_, sensitive = given.values()
        if not quasi and not perturbed:
            raise VeilError("Name the quasi-identifiers (--quasi), or columns to --perturb.")
        for (one, names), (other, others) in combinations(given.items(), 2):
            goes_out = one in ("kept", "the label")
            is_allowed = (one, other) == ("perturbed", "sensitive") and not self.limits_values
            for name in () if goes_out or is_allowed else sorted({*names} & {*others}):
                raise VeilError(f"The column {quote(name)} cannot be both {one} and {other}.")
        group = self.group_in(table)
        for role, names in given.items():
            if group in names and role != "dropped":
                raise VeilError(
                    f"The column {quote(str(group))} cannot be both the group and {role}, since "
                    "the group's column is never published."
                )
        if group is not None and group not in dropped:
            dropped += (group,)
        named = {*dropped, *(name for names in given.values() for name in names)}
        dropped += direct_identifiers(reader, [name for name in table.columns if name not in named])
        changed = {*quasi, *perturbed, *dropped}
        unchanged = tuple(name for name in table.columns if name not in changed)
        return Roles(quasi, sensitive, perturbed, unchanged, dropped)

    def _check_together(self) -> None:
        if self.limits_values and not (as_names(self.sensitive) and as_names(self.quasi)):
            raise VeilError("l and t need a sensitive column (--sensitive), and quasi-identifiers.")
        if self.l is None and self.l_kind != "distinct":
            raise VeilError("l_kind needs l (--l).")
        if self.t is None and self.t_distance:
            raise VeilError("t_distance needs t (--t).")
        if self.loss != "discernibility" and self.method != "optimal":
            raise VeilError(f"loss applies to the method 'optimal' only, not to {self.method!r}.")


def group_column(table: Table, given: Any) -> str | None:
    names = columns(table, given)
    if as_names(given) and len(names) != 1:
        raise VeilError("The group (--group) is one column, which has each row's person.")
    return names[0] if names else None


def _is(kind: Any, value: object) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
