"""From the quasi-identifiers and the criteria to each row's labels, by the method asked for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilml.core.arrays import Bools, Ints
from veilml.core.errors import VeilError
from veilml.publish.anonymity.criteria import Criteria
from veilml.publish.anonymity.lattice import Lattice, Step, datafly
from veilml.publish.anonymity.mondrian import Tree, partition
from veilml.publish.anonymity.optimal import optimal
from veilml.publish.config import Request
from veilml.publish.hierarchies.arx import Hierarchy
from veilml.publish.hierarchies.automatic import build_levels
from veilml.publish.hierarchies.labels import Labelling, Labels, tight_labels
from veilml.publish.hierarchies.levels import Level
from veilml.tables.parsing.domain import Domain
from veilml.tables.parsing.text import quote, quote_some


@dataclass(frozen=True, eq=False)
class Generalised:
    kept: Bools
    # By column. Suppressed rows have labels too.
    by_row: Sequence[Labelling] = ()
    labels: tuple[Labels, ...] = ()
    # Each column's rule and level, or else the tree.
    rules: tuple[Level, ...] = ()
    levels: tuple[int, ...] = ()
    tree: Tree | None = None


def criteria_for(request: Request, sensitive: Sequence[Domain], people: Ints | None) -> Criteria:
    sensitive, least = sensitive if request.limits_values else (), request.l or 1
    for domain in sensitive:
        if request.t_distance == "ordered" and not domain.is_ordered:
            raise VeilError(
                f"The ordered distance needs numbers or dates, and {quote(domain.name)} holds "
                "categories. Number them in their order, or use the equal distance."
            )
        if least > len(domain):
            raise VeilError(
                f"l = {least:g} is impossible: {quote(domain.name)} has only {len(domain):,} "
                "different value(s)."
            )
    ordered = tuple(each.is_ordered and request.t_distance != "equal" for each in sensitive)
    entropy_l = least if request.l_kind == "entropy" else 1
    return Criteria(int(request.k), tuple(sensitive), least, entropy_l, request.t, ordered, people)


def generalise(
    domains: Sequence[Domain],
    hierarchies: Mapping[str, Hierarchy],
    criteria: Criteria,
    request: Request,
) -> Generalised:
    n_rows = len(domains[0].codes)
    if criteria.people is not None and criteria.k > (n_people := int(criteria.people.max()) + 1):
        raise VeilError(
            f"k = {criteria.k:,} is impossible: the table's {n_rows:,} rows are of only "
            f"{n_people:,} person(s). Lower --k, or check the column given to --group."
        )
    if criteria.k > n_rows:
        raise VeilError(f"k = {criteria.k:,} is impossible: the table has only {n_rows:,} row(s).")
    if request.method == "mondrian":
        return _by_mondrian(domains, hierarchies, criteria)
    steps = []
    for domain in domains:
        given = hierarchies.get(domain.name)
        rules = given.rules(domain) if given else build_levels(domain, criteria.k)
        steps.append([Step.of(rule, domain) for rule in rules])
    lattice = Lattice(domains, steps, criteria)
    most = min(math.floor(request.max_suppression * n_rows + 1e-9), n_rows - 1)
    is_greedy = request.method == "datafly"
    node = datafly(lattice, most) if is_greedy else optimal(lattice, most, request.loss)
    if node is None:
        raise VeilError(_why_not(lattice, most))
    chosen = [own[level] for own, level in zip(steps, node, strict=True)]
    return Generalised(
        lattice.kept_rows(node),
        [step.by_value.at(domain.codes) for step, domain in zip(chosen, domains, strict=True)],
        tuple(step.labels for step in chosen),
        tuple(step.rule for step in chosen),
        node,
    )


def _by_mondrian(
    domains: Sequence[Domain], hierarchies: Mapping[str, Hierarchy], criteria: Criteria
) -> Generalised:
    names = [hierarchies[d.name].set_names(d) if d.name in hierarchies else {} for d in domains]
    rows = np.arange(len(domains[0].codes))
    if criteria.judge(0 * rows, 1, rows).failing.any():
        raise VeilError(_too_uneven(criteria))
    # A class exactly on the entropy's bound rounds below it in other tools, so we stay above it.
    above = replace(criteria, entropy_l=criteria.entropy_l * (1 + 1e-9 * (criteria.entropy_l > 1)))
    has_room = not above.judge(0 * rows, 1, rows).failing.any()
    classes, nodes, cuts, seconds = partition(domains, above if has_room else criteria)
    count = int(classes.max()) + 1
    by_class = [tight_labels(d, classes, count, own) for d, own in zip(domains, names, strict=True)]
    by_row = [each.at(classes) for each in by_class]
    labels = (Labels.of(d, *own, d.codes) for d, own in zip(domains, by_row, strict=True))
    tree = Tree(nodes, cuts, seconds, np.column_stack([each.picks for each in by_class]))
    return Generalised(rows >= 0, by_row, tuple(labels), tree=tree)


def _why_not(lattice: Lattice, most: int) -> str:
    topless = [own[-1].labels.name for own in lattice.steps if len(own[-1].labels.texts) > 1]
    if not topless:
        return _too_uneven(lattice.criteria)
    lost = lattice.outcome(tuple(size - 1 for size in lattice.shape)).suppressed
    return (
        f"This is impossible with these hierarchies: at their top levels {lost:,} row(s) still "
        f"fail, and {most:,} may be suppressed. Add a last level of * for {quote_some(topless)}, "
        "raise --max-suppression, or ask for less."
    )


def _too_uneven(criteria: Criteria) -> str:
    """One class of all rows meets any t, and k and distinct l were checked. Entropy is left."""
    shares = {each.name: each.counts / each.counts.sum() for each in criteria.sensitive}
    most, name = min((math.exp(-own @ np.log(own)), name) for name, own in shares.items())
    return (
        f"Entropy l = {criteria.entropy_l:g} is impossible: the values of {quote(name)} are so "
        f"uneven that the whole table has only {math.floor(100 * most) / 100:g}. Ask for less, or "
        "for distinct l."
    )
