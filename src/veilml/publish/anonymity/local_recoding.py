"""The method that gives each equivalence class its own ranges and sets: Mondrian."""

from dataclasses import replace

import numpy as np

from veilml.publish.anonymity.criteria import Criteria
from veilml.publish.anonymity.generalize import Generalized, Task, too_uneven
from veilml.publish.anonymity.methods import Method
from veilml.publish.anonymity.mondrian import Tree, partition
from veilml.publish.hierarchies.labels import Labels, tight_labels


def _search_mondrian(task: Task) -> Generalized:
    set_names = {
        domain.name: task.hierarchies[domain.name].set_names(domain)
        for domain in task.domains
        if domain.name in task.hierarchies
    }
    n_rows = len(task.domains[0].codes)
    criteria = task.criteria
    if not _holds_for_whole_table(criteria, n_rows):
        raise too_uneven(criteria)
    if criteria.entropy_l > 1:
        # An entropy exactly on the bound rounds below it in other tools, so we stay above it.
        stricter = replace(criteria, entropy_l=criteria.entropy_l * (1 + 1e-9))
        if _holds_for_whole_table(stricter, n_rows):
            criteria = stricter
    classes, nodes, cuts, seconds = partition(task.domains, criteria)
    n_classes = int(classes.max()) + 1
    by_class = [
        tight_labels(domain, classes, n_classes, set_names.get(domain.name, {}))
        for domain in task.domains
    ]
    by_row = [labeling.take(classes) for labeling in by_class]
    labels = tuple(
        Labels.of(domain, *labeling, domain.codes)
        for domain, labeling in zip(task.domains, by_row, strict=True)
    )
    tree = Tree(nodes, cuts, seconds, np.column_stack([labeling.picks for labeling in by_class]))
    return Generalized(np.ones(n_rows, bool), by_row, labels, tree=tree)


MONDRIAN = Method(
    _search_mondrian, "Both ends of each range, and all members of each set, are true values."
)


def _holds_for_whole_table(criteria: Criteria, n_rows: int) -> bool:
    return not criteria.judge(np.zeros(n_rows, np.int64), 1, np.arange(n_rows)).failing.any()
