"""Columns that identify people by their values, and column types that carry more than cells."""

import json
import pickle
import warnings
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from veilml import LeakWarning, anonymize, run_audit
from veilml.publish.disclosure import singling_out
from veilml.tables.source import reader_of


def words(rng, n_words, n_rows=400):
    letters = rng.choice(list("abcdefghijklmnop"), (n_words, 6))
    return rng.choice(["".join(word).title() for word in letters], n_rows)


@pytest.fixture
def plain(rng):
    return pd.DataFrame({"age": rng.integers(20, 80, 400), "ill": rng.choice(list("abcd"), 400)})


def published(frame, quasi="age", **asked):
    """The result, its leak warnings, and its other notes."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = anonymize(frame, quasi, **asked)
    leaks = [str(warning.message) for warning in caught if warning.category is LeakWarning]
    notes = [str(warning.message) for warning in caught if warning.category is not LeakWarning]
    return result, " ".join(leaks), " ".join(notes)


@pytest.mark.parametrize(
    "names",
    [
        ("name_first", "name_last"),
        ("RecipientFirstName", "RecipientLastName"),
        ("borrower_first_name", "applicant_surname"),
        ("Q1", "Q2"),
    ],
)
def test_a_name_in_two_columns_is_named_and_the_audit_counts_it(names, cli, plain, rng):
    frame = plain.assign(**{names[0]: words(rng, 40), names[1]: words(rng, 120)})
    frame.to_csv("in.csv", index=False)
    n_alone = (~frame.duplicated(list(names), keep=False)).sum()
    said = " ".join(cli("publish in.csv --quasi age -o out.csv").stderr.split())
    assert f"'{names[1]}' and '{names[0]}' go out unchanged" in said
    assert f"{n_alone} of 400 rows" in said and "'ill'" not in said
    report = json.loads(cli("audit out.csv --data in.csv --json", code=3).stdout)
    counted = [found for found in report["findings"] if found["counted"]]
    leaks = {found["name"]: found["rows_recovered"] for found in counted if found["rows_recovered"]}
    assert leaks == {"singling_out": n_alone}
    assert cli(f"publish in.csv --quasi age --drop {','.join(names)} -o out.csv").stderr == ""
    cli("audit out.csv --data in.csv")


COLUMNS = {
    "phone": lambda rng: {"x": [f"555-{n:04}" for n in rng.integers(10_000, size=400)]},
    "phone as a number": lambda rng: {"x": rng.integers(10**9, 10**10, 400)},
    "phone in two parts": lambda rng: dict(
        zip("xy", rng.integers(700, 800, (2, 400)), strict=True)
    ),
    "salary": lambda rng: {"x": rng.lognormal(10, 0.5, 400).round(2)},
    "place": lambda rng: dict(zip("xy", 41 + rng.integers(90, size=(2, 400)) / 1e4, strict=True)),
    "serial with an outlier": lambda rng: {"x": [*range(399), 9999]},
    "mostly empty": lambda rng: {"x": [*words(rng, 5000, 60), *[None] * 340]},
    "surname and year": lambda rng: {"x": words(rng, 90), "y": rng.binomial(200, 0.5, 400) + 1870},
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_values_identify_under_any_header(kind, plain, rng):
    columns = COLUMNS[kind](rng)
    frame = plain.assign(**columns)
    result, leaks, _ = published(frame)
    assert all(f"'{name}'" in leaks for name in columns) and "'ill'" not in leaks
    assert run_audit(result, frame).verdict == "leaks"
    # Keeping a column ends the warning. It does not change what is true.
    result, leaks, _ = published(frame, keep=list(columns))
    assert not leaks and "Most rows are singled out" in str(result.guarantee)
    assert run_audit(result, frame).verdict == "leaks"


@pytest.mark.parametrize("cell", ["write to a.b@x.org", "call (555) 123-4567", "+44 20 7946 0958"])
def test_a_contact_in_a_few_cells_is_named(cell, plain):
    assert (
        "'x' goes out unchanged, and has cells like"
        in published(plain.assign(x=[cell] * 3 + ["none"] * 397))[1]
    )


def test_half_a_name_is_named_though_it_repeats(plain, rng):
    assert "like a person's name" in published(plain.assign(payer_last_name=words(rng, 15)))[1]


def test_a_name_singles_out_a_person_with_several_rows(plain, rng, folder):
    frame = plain.assign(who=range(400), x=words(rng, 40), y=words(rng, 120))
    frame = frame.loc[frame.index.repeat(3)]
    result, leaks, _ = published(frame, group="who")
    n_alone = (frame.groupby(["x", "y"]).who.transform("nunique") == 1).sum()
    assert f"single out {n_alone:,} of 1,200 rows" in leaks
    result.save("out.csv")
    for table in (result, "out.csv"):
        found = {finding.name: finding for finding in run_audit(table, frame).findings}
        assert found["singling_out"].rows_recovered == n_alone


def test_categories_get_no_warning_and_measurements_one_unless_they_are_sensitive(plain, rng):
    frame = plain.assign(sex=rng.integers(2, size=400), ward=words(rng, 12), month=words(rng, 12))
    assert published(frame)[1:] == ("", "")
    frame = frame.assign(
        bmi=rng.normal(27, 4, 400).round(1).astype("float32"),
        glucose=rng.normal(110, 25, 400).round(),
        pay=rng.lognormal(10, 0.5, 400),
    )
    result, leaks, notes = published(frame, sensitive="pay")
    assert leaks.count("single out") == 1 and not notes
    assert "'bmi'" in leaks and "'glucose'" in leaks and "'pay'" not in leaks
    found = {finding.name: finding for finding in run_audit(result, frame).findings}
    assert found["singling_out"].verdict == "leaks" and "'bmi'" in found["singling_out"].note
    assert published(frame, sensitive=["pay", "bmi", "glucose"])[1] == ""


@pytest.mark.parametrize("seed", range(8))
def test_the_search_agrees_with_counting_every_pair(seed):
    rng = np.random.default_rng(seed)
    sizes = [2, 5, 12, 21, 25, 40, 150, 900]
    frame = pd.DataFrame({f"c{size}": words(rng, size, 300) for size in sizes})

    def n_alone(names):
        return list(Counter(map(tuple, frame[list(names)].to_numpy())).values()).count(1)

    singles = {name for name in frame if n_alone([name]) > 150}
    pairs = [pair for pair in combinations(set(frame) - singles, 2) if n_alone(pair) > 150]
    found = singling_out.find_singling(reader_of(frame), list(frame))
    assert all(result.is_alone.sum() == n_alone(result.names) > 150 for result in found)
    varied = {name for name in frame if frame[name].nunique() > 20}
    named = {name for result in found for name in result.names}
    assert named & varied == singles.union(*pairs) & varied


def test_a_wide_table_has_a_bounded_search_that_still_finds_names(monkeypatch, rng):
    frame = pd.DataFrame(
        rng.normal(size=(400, 300)).round(0) * 0.1 + rng.random((400, 300)) // 0.9 / 100
    )
    frame = frame.assign(x=words(rng, 40), y=words(rng, 120)).rename(columns=str)
    tried, count = [], singling_out._singling
    monkeypatch.setattr(singling_out, "_singling", lambda *args: tried.append(1) or count(*args))
    found = singling_out.find_singling(reader_of(frame), list(frame))
    assert ("y", "x") in [result.names for result in found] and len(tried) <= 302 + 3000


@pytest.fixture
def births(rng):
    """So many rows that neither column singles them out."""
    born = pd.Timestamp("1960-01-01") + pd.to_timedelta(rng.integers(2000, size=6000), "D")
    seen = pd.Timestamp("2005-01-01") + pd.to_timedelta(30 * rng.integers(40, size=6000), "D")
    return pd.DataFrame({"born": born, "seen": seen, "age": (seen - born).days / 365.25})


def test_an_exact_age_gives_the_birth_date_away(births):
    leaks = published(births.drop(columns="seen"), "born", k=50)[1]
    assert "'age' is unchanged, and is exact to the day" in leaks
    assert not published(births[["born"]].assign(age=births.age.round(1)), "born", k=50)[1]


def test_an_age_and_a_date_give_the_birth_date_away(births):
    frame = births.assign(age=births.age.round(1))
    result, leaks, _ = published(frame, "born", k=500)
    assert "'age' and 'seen' are unchanged, and together disclose the generalized 'born'" in leaks
    finding = run_audit(result, frame).findings[0]
    assert finding.verdict == "leaks" and "age with seen (of born)" in finding.advice


def test_a_stray_cell_does_not_hide_a_giveaway(plain):
    born = (2020 - plain.age).astype(str).mask(plain.index == 5, "before 1930")
    assert "discloses the generalized 'age'" in published(plain.assign(x=born), k=30)[1]


def arrow(values, kind):
    return pd.arrays.ArrowExtensionArray(pa.array(values, kind))


DICTIONARY = pa.dictionary(pa.int32(), pa.string())
TYPES = {
    "dictionary": lambda values: arrow(values, DICTIONARY),
    "categorical": lambda values: pd.Categorical(values, pd.unique(np.array(values))),
    "ordered": lambda values: pd.Categorical(values, pd.unique(np.array(values)), ordered=True),
    "list": lambda values: arrow([[value] for value in values], pa.list_(DICTIONARY)),
    "struct": lambda values: arrow(
        [{"f": value} for value in values], pa.struct({"f": DICTIONARY})
    ),
    "sparse": lambda values: pd.arrays.SparseArray(values, fill_value=values[0]),
}


@pytest.mark.parametrize("kind", TYPES)
def test_no_type_carries_suppressed_rows_or_the_old_order(kind, folder, rng):
    values = [
        "the suppressed row's secret",
        *(f"value {n} of the table" for n in rng.permutation(40)),
    ]
    frame = pd.DataFrame({"town": ["far", *["near"] * 40], "x": TYPES[kind](values)})
    frame.attrs["note"] = values[0]
    frame.index = values
    result = published(
        frame, "town", max_suppression=0.05, hierarchies={"town": [["far"], ["near"]]}
    )[0]
    assert all(
        values[row] in str(cell) for row, cell in zip(result.key.order, result.table.x, strict=True)
    )
    result.save("out.parquet")
    stored = pq.read_table("out.parquet")
    for table in (result.table, stored, result.recoding.apply(frame[1:])):
        assert b"secret" not in pickle.dumps(table)
    for content in (pickle.dumps(result.table), pickle.dumps(stored)):
        places = [content.index(value.encode()) for value in values[1:]]
        assert places != sorted(places)


def test_a_scale_keeps_its_order(plain):
    scale = pd.Categorical(["low", "mid", "high", "mid"] * 100, ["low", "mid", "high"], True)
    assert published(plain.assign(x=scale))[0].table.x.dtype == scale.dtype


@pytest.mark.parametrize(("n_people", "n_visits"), [(200, 2), (80, 5)])
def test_names_single_out_people_who_have_several_rows(n_people, n_visits, rng):
    people = pd.DataFrame({"a": words(rng, 40, n_people)})
    people["b"] = words(rng, 120, n_people)
    visits = people.loc[people.index.repeat(n_visits)].reset_index(drop=True)
    visits["age"] = rng.integers(20, 80, len(visits))
    with pytest.warns(LeakWarning, match="'[ab]' and '[ab]' go out unchanged"):
        anonymize(visits, quasi=["age"])

    visits["b"] = "about " + visits["a"]  # A code and its description name nobody.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        anonymize(visits, quasi=["age"])
    assert not [warning for warning in caught if "single out" in str(warning.message)]
