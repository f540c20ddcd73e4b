"""How `randomize` reads its rows, extreme numbers, and the outputs of the collect commands."""

import errno
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import veilml
from veilml import Randomizer, VeilError
from veilml.cli.app import app
from veilml.privacy.noise import Noise

INCOMES = "randomize t.csv --epsilon 1 --bounds income=0,200000 -o z.csv"


@pytest.fixture
def noiseless(monkeypatch):
    """Each report is then the value that the noise would have been added to."""
    monkeypatch.setattr(Noise, "laplace", lambda self, values, *_: values)
    monkeypatch.setattr(Noise, "respond", lambda self, codes, *_: codes)


def sent(cli, line, rows, header="id,income"):
    Path("t.csv").write_text("\n".join([header, *rows]) + "\n")
    notes = cli(f"{line} --keep id").stderr
    return pd.read_csv("z.csv", dtype={"id": str}).set_index("id").income.to_dict(), notes


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,250.50", 1250.5),
        ("12,5", 12.5),
        ("1.250,50", 1250.5),
        ("", 100_000),
        ("1e300", 200_000),
        ("-3", 0),
    ],
)
def test_one_cell_changes_no_other_report(cell, value, cli, noiseless):
    rows = ['a,"45,120"', '"1,5",45.120', '"2,125",7', f'3,"{cell}"']
    found, notes = sent(cli, INCOMES, rows)
    assert found == {"a": 45120, "1,5": 45.12, "2,125": 7, "3": value}
    assert "'45,120' is read as 45120" in notes


@pytest.mark.parametrize("cell", ["12,5", "1,250.50"])
def test_a_hidden_cell_does_not_show_in_a_clear_column(cell, cli, noiseless):
    assert set(sent(cli, INCOMES, ['"2,125",7', f'"3,125","{cell}"'])[0]) == {"2,125", "3,125"}


def test_the_bounds_or_the_flag_settle_an_ambiguous_cell(cli, refused, noiseless):
    assert sent(cli, INCOMES.replace("200000", "99"), ['a,"45,120"'])[0] == {"a": 45.12}
    assert sent(cli, f"{INCOMES} --decimal ,", ['a,"45,120"']) == ({"a": 45.12}, "")
    assert sent(cli, f"{INCOMES} --decimal ,", ["a;45.120"], "id;income")[0] == {"a": 45120}
    assert "Pass --decimal" in refused(INCOMES)
    Path("t.csv").write_text("id,income\na,$45\n")
    assert "line 2, column 'income': '$45' is not a number" in refused(INCOMES)
    assert sent(cli, f"{INCOMES} --missing $45", ["a,$45"])[0] == {"a": 100_000}


@pytest.mark.parametrize("first", [10, 11])
def test_a_row_is_sent_whether_or_not_it_is_the_sum_of_the_others(first, cli, noiseless):
    rows = [f"a,{first},1", "b,20,2", "c,30,3", "d,40,4", "Total,100,10"]
    assert sent(cli, INCOMES, rows, "id,income,n")[0]["Total"] == 100


def test_in_python_no_value_affects_another(noiseless):
    response = Randomizer.randomized_response(1, ["1", "True", "(other)"])
    assert response.randomize([True, 1]).tolist() == ["True", "1"]
    assert response.randomize([1, True]).tolist() == ["1", "True"]
    with pytest.warns(veilml.VeilWarning):
        reports = Randomizer.laplace(1, (0, 10)).randomize([3, np.inf, -1e308, None])
    assert reports.tolist() == [3, 10, 0, 5]


@pytest.fixture
def reports(cli):
    cli("randomize patients.csv --noise age=norm(0,5) --label outcome -o z.csv")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("reconstruct z.csv --bins -1e308,0,1e308", "within ±1e+50"),
        ("reconstruct z.csv --bins 0,1e-320,200", "too narrow"),
        (f"reconstruct z.csv --bins {'9' * 5000}", "within ±1e+50"),
        ("randomizer -o r.toml --noise x=norm(0,1e300)", "Change the unit"),
        ("randomizer -o r.toml --noise x=norm(0,1e-320)", "Change the unit"),
        ("randomizer -o r.toml --noise x=poisson(1e17)", "parameter beyond"),
        ("randomizer -o r.toml --epsilon 1 --bounds x=-1e308,1e308", "within ±1e+50"),
        ("randomize z.csv --noise age=norm(0,5) -o z.csv.guarantee.json", "z.csv.guarantee.json"),
        ("reconstruct z.csv -o z.csv.guarantee.json", "z.csv.guarantee.json"),
    ],
    ids=lambda text: text[:60],
)
def test_extreme_numbers_and_inputs_as_outputs_are_refused(line, words, reports, refused):
    assert words in refused(line)


@pytest.mark.parametrize(
    "call",
    [
        lambda huge: Randomizer.laplace(huge, (0, 1)),
        lambda huge: Randomizer.laplace(1, (0, huge)),
        lambda huge: Randomizer.for_privacy_loss(huge, "norm(0, 1)"),
        lambda huge: veilml.tradeoff_curve("norm(0, 1)", huge),
        lambda huge: veilml.reconstruct_density(
            range(20), Randomizer("add", "norm()"), [0, 1, huge]
        ),
    ],
)
def test_an_integer_that_no_float_holds_is_refused(call):
    with pytest.raises(VeilError):
        call(10**400)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("randomizer --noise age=norm(0,1) -o r.toml", 1),
        ("randomize patients.csv --noise age=norm(0,9) -o z.csv --plot p.png", 3),
        ("reconstruct z.csv --bins 4 --label outcome --model m --plot p.png -o b.csv", 3),
    ],
)
def test_the_outputs_appear_together_or_not_at_all(
    line, count, error, reports, folder, monkeypatch
):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    written = []

    def fail_at_the_last_file(descriptor):
        written.append(descriptor)
        if len(written) == count:
            raise error

    monkeypatch.setattr(os, "fsync", fail_at_the_last_file)
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code != 0 and len(written) == count
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
