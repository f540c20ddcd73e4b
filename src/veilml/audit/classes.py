"""What a published table's classes give to a reader who knows which class a person is in.

These are counts, not samples, so one row is a leak. Guessing is a reader who does not know the
class. The control is people outside the table, of whom no row tells anything for certain.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from veilml.audit.findings import Finding, Rate
from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.publish.giveaway import gives_away
from veilml.publish.groups import classes_of
from veilml.publish.request import Roles
from veilml.tables.domain import Domain, DomainReader
from veilml.tables.text import positions

_GIVEN = "the table, and a person's quasi-identifiers"


def class_findings(
    published: DomainReader, original: DomainReader, roles: Roles, k: int | None
) -> Iterator[Finding]:
    n_rows, clues = len(published.table), dict(_given_away(published, original, roles))

    def classes(names: Sequence[str]) -> Ints:
        columns = [*(published.read(name, "category").codes for name in names), *clues.values()]
        return classes_of(((own, int(own.max()) + 1) for own in columns), n_rows)[0]

    known, advice = classes(roles.quasi), "Publish with a higher --k."
    if clues:
        advice = f"Drop or generalise what gives a quasi-identifier away: {', '.join(clues)}."
    blank = Finding("reidentification", "A person's row", _GIVEN, 0, advice=advice)
    yield _reidentified(blank, known, max(k or 0, 2))
    title, advice = "A person's sensitive value", "Publish with --sensitive, and --l or --t."
    blank = Finding("attribute_disclosure", title, _GIVEN, 0, advice=advice)
    targets = [name for name in roles.sensitive if name not in roles.perturbed]
    for name in targets:
        others = [other for other in roles.quasi if other != name]
        yield _disclosed(blank, name, classes(others), published.read(name, "category"))
    if not targets:
        yield replace(blank, note="It did not apply. Name a column with --sensitive.")
    if rest := [name for name in roles.unchanged if name not in roles.sensitive]:
        given = (
            "the table, and all that it holds of a person but the sensitive and perturbed columns"
        )
        advice = "If a reader could know an unchanged column, pass it to --quasi or --drop."
        blank = Finding("linkage", "A person's row, by all columns", given, 0, advice=advice)
        yield _reidentified(blank, classes([*roles.quasi, *rest]), 2)


def _reidentified(blank: Finding, classes: Ints, k: int) -> Finding:
    sizes = np.bincount(classes)
    risk = {"highest": 1 / int(sizes.min()), "mean": len(sizes) / len(classes)}
    measure = "rows that are alone in their class" if k == 2 else f"rows in classes of under {k}"
    note = (
        f"Picking a row of the person's class is right {risk['mean']:.1%} of the time, and "
        f"{risk['highest']:.1%} in the smallest class."
    )
    hits = int(sizes[sizes < k].sum()), len(classes) * (len(classes) < k)
    return _counted(replace(blank, measure=measure, risk=risk, note=note), *hits, len(classes))


def _disclosed(blank: Finding, name: str, classes: Ints, column: Domain) -> Finding:
    # An empty cell is no cover: in a class of flu and empty cells, all that is said is flu.
    filled = (column.codes > 0) | (not column.has_gap or len(column) == 1)
    classes, values = classes[filled], column.codes[filled]
    cells = pd.DataFrame({"class": classes, "value": values}).value_counts().groupby("class")
    most, sizes = cells.max(), cells.sum()
    risk = {"highest": float((most / sizes).max()), "mean": float(most.sum() / len(values))}
    usual = int(np.bincount(values).max())
    note = (
        f"For {name}, the commonest value of the person's class is right {risk['mean']:.1%} of the "
        f"time, and {risk['highest']:.1%} in the worst class. The table's commonest is right "
        f"{usual / len(values):.1%} of the time."
    )
    finding = replace(blank, measure="rows whose whole class has one value", risk=risk, note=note)
    hits = int(sizes[most == sizes].sum()), usual * (usual == len(values))
    return _counted(finding, *hits, len(values))


def _counted(finding: Finding, hits: int, guessed: int, n_rows: int) -> Finding:
    attack, guessing, control = (
        Rate(count, n_rows, *[count / n_rows] * 3) for count in (hits, guessed, 0)
    )
    rates = {"attack": attack, "guessing": guessing, "control": control}
    return replace(finding, **rates, rows_recovered=hits, p_value=float(not hits))  # type: ignore[arg-type]


def _given_away(
    published: DomainReader, original: DomainReader, roles: Roles
) -> Iterator[tuple[str, Ints]]:
    """For each published row, the true quasi-identifier that an unchanged column tells."""
    for name in filter(original.table.find, roles.quasi):
        spelled = original.read(original.table.require(name), "category")
        if (positions(published.read(name, "category").words, spelled.words) >= 0).all():
            continue
        for other in filter(original.table.find, roles.unchanged):
            pair = [original.table.require(each) for each in (other, name)]
            with suppress(VeilError):
                if gives_away(original.read(pair[0]), original.read(pair[1]), 0 * spelled.codes):
                    clue, seen = (
                        original.read(pair[0], "category"),
                        published.read(other, "category"),
                    )
                    told = np.zeros(len(clue) + 1, np.int64)
                    told[clue.codes] = spelled.codes
                    yield (
                        f"{other} (of {name})",
                        told[positions(seen.words, clue.words)][seen.codes],
                    )
