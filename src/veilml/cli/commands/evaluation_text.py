"""An evaluation as text for a terminal."""

from itertools import groupby
from typing import Any

from veilml.cli.flags import as_flags
from veilml.cli.output import plain, print_table, report

_TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "brier_score": "Brier score",
}
# The figures whose intervals fit beside a subgroup. The others' are in the JSON and the report.
_WITH_INTERVAL = ("accuracy", "auc")


def print_evaluation(facts: dict[str, Any]) -> None:
    """From `Evaluation.to_dict`."""
    report({name: facts[name] for name in ("rows", *_TITLES)}, None, as_json=False)
    for reason, absent in groupby(facts["unavailable"], facts["unavailable"].get):
        print(f"{', '.join(_TITLES[name] for name in absent)}: none. {as_flags(reason)}")
    print("\n95% confidence intervals:")
    for name, (low, high) in facts["intervals"].items():
        print(f"  {_TITLES[name]:<21}{low:.4f} to {high:.4f}")
    _print_confusion(list(map(plain, facts["classes"])), facts["confusion_matrix"])
    names = list(facts["intervals"])
    for column, groups in groupby(facts["subgroups"], lambda group: group["column"]):
        print(f"\nSubgroups by {plain(column)}, with 95% intervals:")
        header = [column, "Rows", *(_TITLES[name] for name in names)]
        print_table(header, [_subgroup_line(group, names) for group in groups])


def _print_confusion(classes: list[str], matrix: list[list[int]]) -> None:
    rows = [classes, *([str(count) for count in counts] for counts in matrix)]
    width = max(len(cell) for row in rows for cell in row) + 2
    print("\nConfusion matrix (true classes down, predicted across):")
    for name, row in zip(["", *classes], rows, strict=True):
        print(f"{name:<{width}}" + "".join(f"{cell:>{width}}" for cell in row))


def _subgroup_line(group: dict[str, Any], names: list[str]) -> list[str]:
    cells = ["(no value)" if group["value"] is None else group["value"], f"{group['rows']:,}"]
    for name in names:
        if group[name] is None:
            cells.append("one class")
        elif name in _WITH_INTERVAL:
            cells.append("{:.3f} ({:.2f}-{:.2f})".format(group[name], *group["intervals"][name]))
        else:
            cells.append(f"{group[name]:.3f}")
    return cells
