"""Files that could be read in two ways: a row stays where there is doubt, and no column shifts."""

import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

import veilml
from veilml import LeakWarning, VeilError, VeilWarning
from veilml.tables.io.dialect import Dialect
from veilml.tables.schema import Number, Schema
from veilml.tables.schema.declared import check_against, read_declared

SCHEMA = Schema("y", ("ill", "well"), (Number("age", 0, 100, 50),), source="declared")


def private_ages(name="table.csv", **options):
    features = read_declared(name, Dialect.from_options(options), SCHEMA).features
    return ((features[:, 0] + 1) * 50).round().tolist()


@pytest.mark.parametrize(
    "text",
    [
        '"age"\t"y" / "1"\t54\t / "2"\t61\t / "3"\t47\t',
        '"age"\t"y" / "1"\t54\t / "2"\t61\t"ill" / "3"\t47\t',
        'My study /  / "age"\t"y" / "1"\t54\t"ill" / "2"\t61\t"ill" / "3"\t47\t"well"',
        '"age" "y" / "Ann" 54 "ill" / "Bo" 61 "a \\"b c\\" d" / "Cy" 47 "well"',
        "age\ty / 1\t54\till / 2\t61\till / 3\t47\twell",
        '"age","y" / "54","ill", / "61","ill", / "47","well",',
        '"age", "y" / 54, "ill",  / 61, "ill",  / 47, "well", ',
        "age\ty / 54\till\t / 61\till\t / 47\twell\t ",
        '"Patients" / "age","y" / "54","ill" / "61","ill" / "47","well"',
    ],
)
def test_row_names_and_trailing_separators_shift_no_column(read, text):
    for options in ({}, {"all_rows": True}):
        assert read(text, **options)[0].age.tolist() == [54, 61, 47]


@pytest.mark.parametrize(
    "text",
    [
        "age\ty / 54\till\t / 61\till\tx / 47\twell\t",
        '"age","y" / "54","ill", / "61","ill",x / "47","well",',
        '"id","age" / "1","54", / "2","61",x / "3","47",',
    ],
)
def test_one_stray_cell_is_named_and_shifts_no_column(read, text):
    with pytest.raises(VeilError, match="line 3 has 3 cell"):
        read(text)


def test_the_escaped_quote_of_r_is_read_and_a_backslash_stays(read):
    found, _ = read('"a","b" / "say \\"hi\\", twice","2\\"" / "C:\\","x\\""y"')
    assert found.values.tolist() == [['say "hi", twice', '2"'], ["C:\\", 'x\\"y']]


@pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
@pytest.mark.parametrize("options", [{}, {"all_rows": True}])
def test_a_private_fit_does_not_find_row_names_from_the_rows(read, options):
    read('"age"\t"y" / "1"\t54\t"ill" / "2"\t61\t"well"')
    with pytest.raises(VeilError, match=r"row\.names = FALSE"):
        private_ages(**options)
    read('"age"\t"y"\t"note" / "1"\t54\t"ill"\t / "2"\t61\t"well"\t')
    with pytest.raises(VeilError, match=r"row\.names = FALSE"):
        check_against("table.csv", Dialect.from_options(options), SCHEMA)


@pytest.mark.parametrize("cell", ["Flat 2, Rose Ct\n12, High St", "a, b\n1, c, d\n2, e"])
def test_a_valid_cell_of_several_lines_stays_one_row(read, cell):
    found, _ = read(f'age,address,y / 54,"{cell}",ill / 61,x,well')
    assert found.address.tolist() == [cell, "x"]
    assert private_ages() == [54, 61]


def with_stray_quotes(separator):
    notes = ["none"] * 60
    notes[10], notes[30] = '"dizzy since Monday', 'scar of 2"'
    lines = [f"{age}|{note}|ill" for age, note in enumerate(notes)]
    return "\n".join(["age|note|y", *lines]).replace("|", separator)


@pytest.mark.parametrize("options", [{}, {"all_rows": True}])
def test_stray_quotes_between_tabs_swallow_no_row_in_any_reading(read, options):
    assert len(read(with_stray_quotes("\t"), **options)[0]) == 60
    assert private_ages(**options) == list(range(60))


@pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
def test_the_check_names_stray_quotes_between_commas(read):
    assert len(read(with_stray_quotes(","), all_rows=True)[0]) == 60
    with pytest.raises(VeilError, match="`no_quotes=True`"):
        check_against("table.csv", Dialect(), SCHEMA)
    assert check_against("table.csv", Dialect(quotes=False), SCHEMA)["rows"] == 60


@pytest.mark.parametrize("options", [{}, {"header_row": "1-2"}])
def test_the_two_header_rows_of_survey_monkey(read, options):
    text = "Respondent ID,Age,Which apply?,,Happy? / ,Open-Ended Response,Cats,Dogs,Response"
    found, notes = read(text + " / 11,30,Cats,,Yes / 12,41,Cats,Dogs,No" * 5, **options)
    assert list(found) == ["Respondent ID", "Age", "Cats", "Dogs", "Happy?"] and len(found) == 10
    assert bool(options) != ("make one header" in notes)


@pytest.mark.parametrize("note", ["", "seen"])
def test_a_first_row_with_a_remark_is_no_header(read, note):
    rest = "".join(f" / P{n},M,north,{note}" for n in range(2, 20))
    with pytest.raises(VeilError, match=r"line 2 has 4 cell.*Name each column"):
        read("id,sex,ward, / P1,F,ICU,call back" + rest)
    found, notes = read(
        "id,sex,ward,,y / P1,F,ICU,call back,ill"
        + rest.replace(f"north,{note}", f"north,{note},well")
    )
    assert list(found) == ["id", "sex", "ward", "y"] and len(found) == 19
    assert "column 4 has no name" in notes


@pytest.mark.parametrize("title", ["Exported:,today", "Site,North,", "Patients, by ward"])
def test_a_title_of_two_cells_is_no_header(read, title):
    found, _ = read(f"{title} / id,sex,ward / P1,F,a / P2,M,b / P3,M,a")
    assert list(found) == ["id", "sex", "ward"] and len(found) == 3


ONES = "id,n,y" + "".join(f" / P{n},1,no" for n in range(1, 9))
SCORES = "id,a,b,health" + "".join(f" / P{n},{n},{1 + n % 3 // 2},Good" for n in range(1, 10))


@pytest.mark.parametrize(
    ("text", "last"),
    [
        (ONES, "P9,8,yes"),
        (ONES, "P9,8,"),
        (ONES, ",8,yes"),
        (ONES.replace("no", "1"), "Ann,8,8"),
        (SCORES, "P10,,12,Poor"),
        (ONES, "Reason: moved away,,"),
        (ONES, " / Mary Ann Lee,,"),
    ],
)
def test_a_real_last_row_stays_with_a_note(read, text, last):
    found, notes = read(f"{text} / {last}")
    assert len(found) == text.count(" / ") + 1 and "`skip_rows=" in notes


@pytest.mark.parametrize(
    "end",
    [
        "Total,45,12,",
        ",45,12,",
        "Grand Total,,12,",
        "Source: the registry,,,",
        "Total,45,12, / ,,, / Source: the registry / Exported in May",
    ],
)
def test_a_plain_total_or_footnote_gives_the_clean_result(read, end):
    found, notes = read(f"{SCORES} / {end}")
    pd.testing.assert_frame_equal(found, read(SCORES)[0])
    assert "left out" in notes and "could be" not in notes


def test_a_blank_line_is_a_row_in_a_table_of_one_column(read):
    found, notes = read("age / 54 /  / 61")
    assert len(found) == 2 and "line 3 is empty" in notes
    assert read(None, all_rows=True)[0].age.fillna(0).tolist() == [54, 0, 61]
    assert read("age,y / 54,a /  / 61,b", all_rows=True)[0].age.tolist() == [54, 61]


def test_a_formula_without_its_result_gets_a_note(read):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [3, "=A3*2"]):
        book.active.append(row)
    book.save("t.xlsx")
    assert "row 3 has a formula without its result" in read(None, "t.xlsx")[1]


@pytest.mark.parametrize("kind", ["int64", "Int64", "category"])
def test_the_keys_of_a_partitioned_folder_are_read_as_text(read, kind):
    frame = pd.DataFrame({"zip": ["00710", "10115"], "age": [54, 61], "y": "ill"})
    frame.astype({"age": kind}).to_parquet("parts", partition_cols=["zip", "age"])
    Path("parts/README.md").write_text("The patients.")
    found, notes = read(None, "parts")
    assert found.zip.tolist() == ["00710", "10115"] and found.age.tolist() == [54, 61]
    assert "README.md" in notes
    Path("parts/zip=10115/age=61").rename("parts/zip=10115/age=unknown")
    assert private_ages("parts") == [54, 50]


def test_an_arrow_stream_is_read(read):
    arrow = pa.table({"age": [54, 61]})
    with pa.ipc.new_stream("t.arrow", arrow.schema) as stream:
        stream.write_table(arrow)
    assert read(None, "t.arrow")[0].age.tolist() == [54, 61]


def test_labels_that_are_other_numbers_than_their_codes_get_a_note(read):
    frame = pd.DataFrame({"dose": [1, 2], "grade": [1, 2]})
    labels = {"dose": {1: "10", 2: "50"}, "grade": {1: "1", 2: "2"}}
    pyreadstat.write_sav(frame, "t.sav", variable_value_labels=labels)
    found, notes = read(None, "t.sav")
    assert found.dose.tolist() == [10, 50]
    assert "10 for the code 1" in notes and "grade" not in notes


def test_codes_without_their_labels_get_a_note_and_ids_stay_whole(cli, patients):
    wards = np.r_[[3] * 4, np.arange(236) % 2 + 1]
    frame = patients.assign(ward=wards, id=range(11, 251))
    labels = {"ward": {1: "north", 2: "south", 3: "rare"}}
    pyreadstat.write_sav(frame, "t.sav", variable_value_labels=labels)
    frame.to_csv("codes.csv", index=False)
    cli("train t.sav --label outcome --drop id -o model")
    assert "column 'ward'" in cli("predict model codes.csv").stderr
    assert cli("predict model t.sav --keep id").stdout.split()[1].startswith("11,")


def test_flags_for_rows_are_never_ignored(cli, refused, patients):
    cli("train patients.csv --label outcome -o model")
    assert (
        len(cli("predict model patients.csv --skip-rows 2,3 --skip-rows 9").stdout.split()) == 238
    )
    assert "ends before line 999" in refused("predict model patients.csv --header-row 999")
    patients.to_parquet("t.parquet")
    line = "train t.parquet --label outcome -o m --scheduler absent.json --skip-rows 2"
    assert "--skip-rows does not work on a cluster" in refused(line)


def test_an_id_in_the_index_can_be_kept(cli, patients):
    cli("train patients.csv --label outcome -o model")
    frame = patients.set_axis(pd.RangeIndex(500, 740, name="id"))
    result = veilml.predict("model", frame, keep="id").table
    assert result.id.tolist() == list(range(500, 740))
    assert len(result.merge(frame.reset_index(), on="id")) == 240


def test_an_id_in_the_index_can_be_the_group():
    frame = pd.DataFrame({"who": np.arange(100) // 5, "age": np.arange(100) // 5}).set_index("who")
    with pytest.warns(LeakWarning, match="index 'who' repeats"):
        veilml.anonymize(frame, "age", 5, "mondrian")
    result = veilml.anonymize(frame, "age", 5, "mondrian", group="who")
    assert list(result.table) == list(result.recoding.apply(frame)) == ["age"]
    assert result.table.age.value_counts().min() >= 25


def test_ids_that_differ_in_leading_zeros_are_one_person():
    frame = pd.DataFrame({"who": ["007", "7", "0", "00"], "x": [1, 1, 2, 2]})
    with warnings.catch_warnings(action="ignore", category=VeilWarning):
        assert veilml.anonymize(frame, "x", 2, "mondrian", group="who").report.people == 2
