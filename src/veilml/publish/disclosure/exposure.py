"""What the unchanged columns of a finished table tell about who a row is."""

from collections.abc import Sequence
from typing import NamedTuple

from veilml.core.arrays import Ints
from veilml.publish.config import Roles
from veilml.publish.disclosure.identifiers import suspicion_of
from veilml.publish.disclosure.singling_out import Singling, find_singling
from veilml.tables.parsing.domain import DomainReader
from veilml.tables.parsing.text import quote

_MOST_WARNINGS = 5
_FIX = "to `drop` or `quasi`. To publish without this warning, pass"


class Exposure(NamedTuple):
    leak_warnings: list[str]
    # For the guarantee. It has the kept columns too, and no exact count.
    reveals: list[str]


def exposure_of(
    reader: DomainReader, roles: Roles, kept: Sequence[str], people: Ints | None
) -> Exposure:
    """`reader` has the rows that go out. A reader is not assumed to know a sensitive column."""
    names = [name for name in roles.unchanged if name not in roles.sensitive]
    found = find_singling(reader, names, people)
    exposure = Exposure([], [])
    if found:
        listed = "; ".join(" with ".join(singling.names) for singling in found)
        exposure.reveals.append(f"Most rows are singled out, to a reader who knows: {listed}.")

    unaccepted = [singling for singling in found if not set(singling.names) <= set(kept)]
    identifying = [singling for singling in unaccepted if not singling.by_measurement]
    exposure.leak_warnings.extend(_warnings_of(identifying))
    if measured := [singling for singling in unaccepted if singling.by_measurement]:
        exposure.leak_warnings.append(
            f"Unchanged measurements single out most rows: {list_some(measured)}. If a reader "
            "could know them exactly, pass them to `quasi` or `drop`, and if not, to `sensitive`."
        )

    named = {*kept, *(name for singling in identifying for name in singling.names)}
    for name in names:
        if name not in named and (suspicion := suspicion_of(reader, name)):
            text = f"The column {quote(name)} goes out unchanged, and {suspicion}."
            exposure.reveals.append(text)
            exposure.leak_warnings.append(
                f"{text} If it identifies people, pass it {_FIX} it to `keep`."
            )
    return exposure


def _warnings_of(found: Sequence[Singling]) -> list[str]:
    texts = []
    for singling in found:
        names = " and ".join(map(quote, singling.names))
        count = f"{singling.is_alone.sum():,} of {singling.n_filled:,} rows"
        if len(singling.names) == 1:
            pronoun = "it"
            claim = f"The column {names} goes out unchanged, and singles out {count}"
        else:
            pronoun = "them"
            claim = f"The columns {names} go out unchanged, and together single out {count}"
        texts.append(
            f"{claim}. A reader who knows {pronoun} finds the person, whatever k is: pass "
            f"{pronoun} {_FIX} {pronoun} to `keep`."
        )
    if len(found) > _MOST_WARNINGS:
        rest = "; ".join(map(str, found[_MOST_WARNINGS - 1 :]))
        texts[_MOST_WARNINGS - 1 :] = [f"These unchanged columns single out most rows too: {rest}."]
    return texts


def list_some(found: Sequence[Singling]) -> str:
    listed = "; ".join(map(str, found[:_MOST_WARNINGS]))
    return (
        listed
        if len(found) <= _MOST_WARNINGS
        else f"{listed}; and {len(found) - _MOST_WARNINGS:,} more"
    )
