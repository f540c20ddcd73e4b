"""Messages name arguments in Python and flags on the command line, and point at the caller."""

import ast
import re
from pathlib import Path

import pytest

import veilml
import veilml.cli.app
from veilml.cli.flags import as_flags

SOURCE = Path(veilml.__file__).parent
PACKAGES = sorted(path.name for path in SOURCE.iterdir() if not path.name.startswith(("_", "cli")))


def texts(path):
    """Every string of a module but its docstrings."""
    tree = ast.parse(path.read_text("utf-8"))
    docstrings = [node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)]
    for node in ast.walk(tree):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text and node not in docstrings:
            yield f"{path.relative_to(SOURCE)}:{node.lineno}", node.value


@pytest.mark.parametrize("package", [name for name in PACKAGES if name != "py.typed"])
def test_the_library_names_no_flag(package):
    paths = (SOURCE / package).rglob("*.py") if "." not in package else [SOURCE / package]
    named = [
        (place, flag)
        for path in paths
        for place, text in texts(path)
        for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", text)
        if flag != "--memory-limit"  # That one is Dask's.
    ]
    assert not named


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("Pass `all_rows=True`.", "Pass --all-rows."),
        ("`skip_rows=[2, 3]` or `header_row`", "--skip-rows 2,3 or --header-row"),
        ("`group='patient id'`", "--group 'patient id'"),
        ("`probability=True` and `C`", "--proba and -C"),
        ("`cells=N`", "--cells N"),
        ("Use `veilml.train_outsourced`.", "Use `veilml outsource`."),
        ("`classes_` is no flag", "`classes_` is no flag"),
        ("The column '`label`' is empty.", "The column '`label`' is empty."),
    ],
)
def test_the_command_line_shows_arguments_as_flags(python, shell):
    assert as_flags(python) == shell


def test_a_warning_points_at_the_callers_line(tmp_path):
    (tmp_path / "t.csv").write_text("A title\n\na,b,c\n1,2,3\n4,5,6\n")
    with pytest.warns(veilml.VeilWarning) as caught:
        veilml.read_table(tmp_path / "t.csv")
    assert {warning.filename for warning in caught} == {__file__}
