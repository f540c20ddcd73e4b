"""What a published table's classes give to a reader who knows which class a person is in.

These are counts, not samples, so one row is a leak. Guessing is a reader who does not know the
class. The control is people outside the table, of whom no row tells anything for certain.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from veilml.audit.findings import Finding, Rate
from veilml.audit.scoring.headcount import Headcount
from veilml.core.arrays import Ints
from veilml.publish.anonymity.groups import classes_of
from veilml.publish.config import Roles
from veilml.publish.disclosure.derived_columns import Formula, FormulaFinder, Hidden, read_clue
from veilml.publish.disclosure.exposure import list_some
from veilml.publish.disclosure.singling_out import LEAST_ROWS, find_singling
from veilml.tables.parsing.domain import Domain, DomainReader
from veilml.tables.parsing.text import positions

_GIVEN = "the table, and a person's quasi-identifiers"


def class_findings(
    published: DomainReader,
    original: DomainReader,
    roles: Roles,
    k: int | None,
    headcount: Headcount | None,
) -> Iterator[Finding]:
    """With `headcount`, a class's size is its number of people."""
    n_rows, clues = len(published.table), dict(_given_away(published, original, roles))

    def classes(names: Sequence[str]) -> Ints:
        columns = [*(published.read(name, "category").codes for name in names), *clues.values()]
        return classes_of(((own, int(own.max()) + 1) for own in columns), n_rows)[0]

    advice = "Publish with a higher --k."
    if headcount:
        advice = "Publish with --group, or with a higher --k."
    if clues:
        advice = f"Drop or generalise what gives a quasi-identifier away: {', '.join(clues)}."
    blank = Finding("reidentification", "A person's row", _GIVEN, 0, advice=advice)
    yield _reidentified(blank, classes(roles.quasi), max(k or 0, 2), headcount)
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
        yield _reidentified(blank, classes([*roles.quasi, *rest]), 2, None)


def singling_findings(
    reader: DomainReader, names: Sequence[str], people: Ints | None
) -> Iterator[Finding]:
    """The unchanged columns `names` that single out most rows, alone or in pairs."""
    n_rows = len(reader.table)
    if not names or n_rows < LEAST_ROWS:
        return
    found = find_singling(reader, names, people)
    is_alone = np.zeros(n_rows, bool)
    for singling in found:
        is_alone |= singling.is_alone
    columns = dict.fromkeys(name for singling in found for name in singling.names)
    finding = Finding(
        "singling_out",
        "A person's row, by one or two columns",
        "the table, and a person's values in one or two unchanged columns",
        0,
        measure="rows singled out by a column, or a pair, that singles out most rows",
        note=f"Singled out by {list_some(found)}." if found else "",
        advice=f"Pass what singles out rows to --drop or --quasi: {', '.join(columns)}. Pass what "
        "no reader could know of a person to --sensitive.",
    )
    yield _counted(finding, int(is_alone.sum()), 0, n_rows)


def _reidentified(blank: Finding, classes: Ints, k: int, headcount: Headcount | None) -> Finding:
    sizes = np.bincount(classes)
    fewest, most = headcount.bounds(classes) if headcount else (sizes, sizes)
    risk = {"highest": 1 / int(most.min()), "mean": float((sizes / most).sum() / len(classes))}
    if headcount:
        measure = f"rows in classes of under {k} people"
        guess = "Picking a person of a row's class"
    else:
        measure = (
            "rows that are alone in their class" if k == 2 else f"rows in classes of under {k}"
        )
        guess = "Picking a row of the person's class"
    note = (
        f"{guess} is right {risk['mean']:.1%} of the time, and {risk['highest']:.1%} in the "
        "smallest class."
    )
    if (fewest < most).any():
        note += (
            f" The risk may be higher: the people of {np.sum(fewest < most):,} class(es) could not "
            "be counted from their labels. Pass the key that `veilml publish --key` wrote."
        )
    is_undecided = bool(((fewest < k) & (most >= k)).any())
    finding = replace(blank, measure=measure, risk=risk, note=note, cut_short=is_undecided)
    guessed = len(classes) if len(classes) < k else 0
    return _counted(finding, int(sizes[most < k].sum()), guessed, len(classes))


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
    """For each published row, the true quasi-identifier that unchanged columns tell."""
    spellings = {name: found for name in roles.unchanged if (found := original.table.find(name))}
    others = [replace(read_clue(original, found), name=name) for name, found in spellings.items()]
    finder = FormulaFinder(others, len(original.table))
    for name in filter(original.table.find, roles.quasi):
        spelled = original.read(original.table.require(name), "category")
        labels = published.read(name, "category")
        if (positions(labels.words, spelled.words) >= 0).all():
            continue
        hidden = Hidden(read_clue(original, spelled.name), np.zeros_like(spelled.codes))
        tellers = [other.name for other in others if hidden.is_given_away_by(other)]
        for other in tellers:
            clue = original.read(spellings[other], "category")
            seen = published.read(other, "category")
            told = np.zeros(len(clue) + 1, np.int64)
            told[clue.codes] = spelled.codes
            yield f"{other} (of {name})", told[positions(seen.words, clue.words)][seen.codes]
        if not tellers and (formula := finder.find(hidden)):
            estimates = _estimates(published, formula, hidden.domain)
            if estimates is not None and estimates.max() >= 2 * len(labels):
                yield f"{' with '.join(formula.names)} (of {name})", estimates


def _estimates(published: DomainReader, formula: Formula, true: Domain) -> Ints | None:
    """Numbers the published rows, so that those which the formula cannot tell apart share one."""
    terms = [read_clue(published, name) for name in formula.names]
    if not all(term.is_ordered for term in terms):
        return None
    cells = np.column_stack([term.numbers[term.codes] for term in terms])
    estimates = cells @ formula.weights[:2] + formula.weights[2]
    values = true.numbers[int(true.has_gap) :]
    nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, estimates)]
    step = max(4 * formula.error, np.diff(values).min() / 2)
    steps = np.where(np.isnan(estimates), -1, (nearest - values[0]) // step)
    return np.asarray(pd.factorize(steps)[0])
