"""No row or column is lost or misread without a word."""

import json
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import veilml
from veilml import VeilError, VeilWarning


def survey(rng, n_rows, words=("Poor", "Average", "Good")):
    frame = pd.DataFrame({"health": rng.choice(words, n_rows)})
    for name in ("sleep", "mood", "pain"):
        frame[name] = pd.array(rng.integers(1, 6, n_rows), dtype="Int64")
    frame.loc[rng.random(n_rows) < 0.02, "pain"] = None
    return frame.assign(outcome=rng.choice(["ill", "well"], n_rows))


WARDS = "ward,beds,cost / a,10,1.5 / b,20,2.5 / c,5,4 / d,7,3"


@pytest.mark.parametrize("word", ["Average", "Below average", "Media", "Total", "Total hip", "Sum"])
@pytest.mark.parametrize("place", [0, 150, 299])
def test_a_respondent_whose_answer_sounds_like_a_total_stays(read, rng, word, place):
    frame = survey(rng, 300, ["Poor", word, "Good"])
    frame.loc[place] = [word, 3, 3, None, "ill"]
    found, notes = read(frame.to_csv(index=False))
    assert found.health.tolist() == frame.health.tolist()
    assert notes == ""


def test_short_batches_of_real_rows_lose_none_and_seldom_get_a_note(read, rng):
    noted = 0
    for n_rows in rng.integers(2, 15, 300):
        found, notes = read(survey(rng, n_rows).to_csv(index=False))
        assert len(found) == n_rows
        noted += bool(notes)
    assert noted <= 6


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (WARDS.replace(" / c", " / ward,beds,cost / c"), "line 4 repeats the header"),
        (f"{WARDS} / Total,42,11", "line 6 holds totals"),
        (f"{WARDS} / Yhteensä,42,11", "line 6 holds totals"),
        (WARDS.replace(" / a", " / ,42,11 / a"), "line 2 holds totals"),
        (f"{WARDS} /  / * Beds as of May", "line 7 starts a footnote"),
        (f"{WARDS} / Source: the ward's own count,,", "line 6 starts a footnote"),
        (WARDS.replace(" / c", " / ,, / c"), "line 4 is empty"),
    ],
)
def test_what_is_surely_no_row_goes_with_a_note_and_a_flag_keeps_it(read, text, told):
    found, notes = read(text)
    pd.testing.assert_frame_equal(found, read(WARDS)[0])
    assert told in notes and "`all_rows=True`" in notes
    assert len(read(text, all_rows=True)[0]) == 5


@pytest.mark.parametrize(
    "last", ["Total,99,2", "Mean,10.5,2.75", "Mary Ann Smith,,", "Beds as of May"]
)
def test_a_doubtful_row_stays_and_the_note_says_how_to_skip_it(read, last):
    found, notes = read(f"{WARDS} / {last}")
    assert len(found) == 5 and "`skip_rows=[6]`" in notes
    pd.testing.assert_frame_equal(read(None, skip_rows=6)[0], read(WARDS)[0])


@pytest.mark.parametrize("name", ["{} Total", "Summe {}", "{} Average"])
def test_subtotals_stay_with_a_note_that_lists_them(read, patients, name):
    parts = []
    for ward, rows in patients.groupby("ward"):
        sums = rows[["age", "marker"]].agg("mean" if "Average" in name else "sum").round(1)
        parts += [rows, pd.DataFrame([{**sums, "ward": name.format(ward)}])]
    found, notes = read(pd.concat(parts).to_csv(index=False))
    assert len(found) == 243
    found, notes = read(None, skip_rows=json.loads(notes.split("`skip_rows=")[1].rstrip("`.")))
    assert (len(found), notes) == (240, "")


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_stray_quotes_swallow_no_rows(read, separator):
    notes = ["none"] * 60
    notes[10], notes[30] = '"dizzy since Monday', 'scar of 2"'
    lines = [f"{age}{separator}{note}{separator}ill" for age, note in enumerate(notes)]
    text = "\n".join([separator.join(["age", "note", "y"]), *lines])
    for options in ({}, {"no_quotes": True}):
        assert read(text, **options)[0].note.tolist() == notes


def test_a_cell_of_two_lines_stays_one_cell(read):
    found, _ = read('id,address,y / 1,"12 Main St, Apt 3\nSpringfield, IL",yes / 2,"a\nb",no')
    assert found.address.tolist() == ["12 Main St, Apt 3\nSpringfield, IL", "a\nb"]


def test_qualtrics_rows_are_part_of_the_header(read):
    ids = '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"'
    found, notes = read(f'Q1,Q2 / Do you agree?,"How\nold?" / {ids}' + " / yes,30 / no,40" * 100)
    assert (len(found), found.Q2.sum()) == (200, 7000)
    assert "survey's header" in notes


def test_a_row_of_questions_above_categories_gets_a_note(read):
    found, notes = read("Q1,Q2 / Do you agree?,Your sex" + " / yes,m / no,f" * 30)
    assert len(found) == 61 and "`skip_rows=[2]`" in notes


def test_a_row_of_units_is_named_as_the_cause(cli, refused, patients):
    lines = patients.to_csv(index=False).splitlines()
    Path("units.csv").write_text("\n".join([lines[0], "years,mg/l,,", *lines[1:]]), "utf-8")
    cli("train patients.csv --label outcome -o model")
    assert "pass --skip-rows 2" in refused("predict model units.csv")
    clean = cli("predict model patients.csv").stdout
    assert cli("predict model units.csv --skip-rows 2").stdout == clean


@pytest.mark.parametrize("kind", ["xlsx", "csv"])
def test_a_header_of_two_rows_gives_the_clean_result(cli, patients, kind):
    rows = [["ward", "Vitals", None, "outcome"], [None, "age", "marker", None]]
    rows += patients[["ward", "age", "marker", "outcome"]].replace({np.nan: None}).values.tolist()
    if kind == "csv":
        pd.DataFrame(rows).to_csv("two.csv", index=False, header=False)
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in ("A1:A2", "B1:C1", "D1:D2"):
            book.active.merge_cells(cells)
        book.save("two.xlsx")
    cli("train patients.csv --label outcome -o clean")
    cli(f"train two.{kind} --label outcome -o model")
    expected = cli("predict clean patients.csv").stdout
    assert cli("predict model patients.csv").stdout == expected
    assert cli(f"predict clean two.{kind}").stdout == expected


def test_the_header_can_be_named(read):
    text = '"A title / ' + "note / " * 70 + "id,Before,,After, / ,low,high,low,high / a,1,2,3,4"
    found, _ = read(text, header_row="72-73")
    assert found.to_dict("records") == [
        {"id": "a", "Before low": 1, "Before high": 2, "After low": 3, "After high": 4}
    ]
    assert read("x,y / 2023,2024 / 1,2", header_row=2)[0].to_dict("list") == {
        "2023": [1],
        "2024": [2],
    }


@pytest.mark.parametrize("rows", [0, "a", "3-2", "1,,2", -1])
def test_bad_row_numbers_are_refused(read, rows):
    with pytest.raises(VeilError, match="takes row numbers"):
        read(WARDS, skip_rows=rows)


def test_rows_can_be_skipped_in_any_format(read, patients):
    patients.to_parquet("p.parquet")
    assert read(None, "p.parquet", skip_rows="1,4-")[0].age.tolist() == patients.age[1:3].tolist()


def test_hidden_rows_and_columns_are_named_and_can_be_left_out(cli, read, patients):
    with pd.ExcelWriter("p.xlsx") as book:
        patients.to_excel(book, index=False)
        book.sheets["Sheet1"].column_dimensions["B"].hidden = True
        for row in range(12, 42):
            book.sheets["Sheet1"].row_dimensions[row].hidden = True
    told = cli("publish p.xlsx --quasi age -o public.csv").stderr
    assert "30 hidden or filtered row(s), from row 12 on" in told and "'marker'" in told
    found, notes = read(None, "p.xlsx", visible_only=True)
    assert list(found) == ["age", "ward", "outcome"] and notes == ""
    assert found.age.tolist() == patients.age.drop(range(10, 40)).tolist()


def test_an_error_cell_gets_a_note(read, patients):
    with pd.ExcelWriter("p.xlsx") as book:
        patients.to_excel(book, index=False)
        book.sheets["Sheet1"]["B7"] = "#DIV/0!"
    assert "row 7 has an error" in read(None, "p.xlsx")[1]


def test_an_opendocument_sheet_has_merged_and_hidden_cells_too(read):
    from odf import opendocument, table, text

    def row(*words, span=1, **marks):
        made = table.TableRow(**marks)
        for column, word in enumerate(words):
            spanned = {"numberrowsspanned": span} if column == 1 else {}
            cell = (
                table.TableCell(valuetype="string", **spanned) if word else table.CoveredTableCell()
            )
            if word:
                cell.addElement(text.P(text=word))
            made.addElement(cell)
        return made

    book, cover, sheet = (
        opendocument.OpenDocumentSpreadsheet(),
        table.Table(name="A"),
        table.Table(name="B"),
    )
    cover.addElement(row("x", "y", visibility="collapse"))
    sheet.addElement(table.TableColumn(numbercolumnsrepeated=2))
    sheet.addElement(table.TableColumn(visibility="collapse"))
    for made in (
        row("id", "ward", "name"),
        row("a", "north", "Ann", span=3),
        row("b", "", "Bob", numberrowsrepeated=2),
        row("c", "south", "Cy", visibility="filter"),
    ):
        sheet.addElement(made)
    book.spreadsheet.addElement(cover)
    book.spreadsheet.addElement(sheet)
    book.save("p.ods")
    assert read(None, "p.ods", sheet="B")[0].ward.tolist() == ["north"] * 3 + ["south"]
    visible, _ = read(None, "p.ods", sheet="B", visible_only=True)
    assert visible.to_dict("list") == {"id": ["a", "b", "b"], "ward": ["north"] * 3}


def test_a_name_that_repeats_can_be_dropped_or_used_but_never_confused(cli, refused, patients):
    doubled = pd.concat([patients, patients.ward, patients.ward], axis=1)
    doubled.set_axis([*patients, "Complete?", "Complete?"], axis=1).to_csv("r.csv", index=False)
    cli("train r.csv --label outcome --drop Complete? -o model")
    assert veilml.inspect("model").about["columns"] == ["age", "marker", "ward"]
    assert "2 columns named" in cli("train r.csv --label outcome -o both").stderr
    assert veilml.inspect("both").about["columns"][3:] == ["Complete? (1)", "Complete? (2)"]
    assert "more than one column" in refused("train r.csv --label Complete? -o other")


@pytest.mark.parametrize("separator", ["\t", " ", ",", ";"])
def test_the_row_names_of_r_are_no_column(read, separator):
    text = '"age"|"outcome" / "1"|54|"no" / "2"|61|"not sure"'.replace("|", separator)
    assert read(text)[0].to_dict("list") == {"age": [54, 61], "outcome": ["no", "not sure"]}


def test_decimal_commas_do_not_pass_for_row_names(read):
    with pytest.raises(VeilError, match="line 2 has 4 cell"):
        read("id,weight,outcome / 1,70,5,no / 2,81,5,yes")


def test_rows_may_omit_their_last_empty_cells(read):
    found, notes = read("a,b,c / 1,2 / 3,4,5 / 6")
    pd.testing.assert_frame_equal(found, read("a,b,c / 1,2, / 3,4,5 / 6,,")[0])
    assert "line 2 has 2 of 3 cells" in notes
    for damaged in ("a,b,c / 1,2,3 / 4,5", "a,b,c / 1,2 / 3,4, / 5,6,7"):
        with pytest.raises(VeilError, match="Check that the file is whole"):
            read(damaged)


def test_text_that_was_written_as_no_formula_comes_back_as_it_was(cli, patients):
    frame = patients.assign(
        ward=np.where(patients.ward == "north", "+ve", "-ve"), outcome="@" + patients.outcome
    ).rename(columns={"age": "=age"})
    frame.to_csv("table.csv", index=False)
    cli("publish table.csv --quasi ward -o public.csv")
    assert "'+ve" in Path("public.csv").read_text()
    assert set(veilml.read_table("public.csv").ward) == {"+ve", "-ve"}
    cli("train table.csv --label outcome -o model")
    model, accuracy = (
        veilml.load("model"),
        json.loads(cli("evaluate model table.csv --json").stdout)["accuracy"],
    )
    assert json.loads(cli("evaluate model public.csv --json").stdout)["accuracy"] == accuracy
    by_pandas = pd.read_csv("public.csv")
    assert model.score(by_pandas, by_pandas.outcome) == accuracy


@pytest.mark.parametrize("classes", [("0", "1"), ("FALSE", "TRUE"), ("no", "yes")])
def test_the_na_of_r_is_no_third_class(cli, refused, patients, classes):
    labels = np.where(patients.outcome == "cured", *classes).astype(object)
    labels[::10] = "NA"
    patients.assign(outcome=labels).to_csv("r.csv", index=False)
    assert "--missing NA" in refused("train r.csv --label outcome -o model")
    cli("train r.csv --label outcome --missing NA -o model")
    assert veilml.inspect("model").about["classes"] == list(classes)
    cli("train r.csv --label outcome --category outcome -o model")
    assert len(veilml.load("model").classes_) == 3


def test_amounts_are_no_classes(refused, rng):
    incomes = rng.lognormal(10.8, 0.3, 1500).round(-2)
    pd.DataFrame({"age": rng.integers(20, 70, 1500), "income": incomes}).to_csv(
        "table.csv", index=False
    )
    assert "looks like a measurement" in refused("train table.csv --label income -o model")


@pytest.mark.parametrize("code", [9999, -999, 99999.9])
def test_a_code_far_from_the_values_is_named(cli, patients, code):
    patients.astype({"age": float}).assign(
        age=np.where(patients.index == 5, code, patients.age)
    ).to_csv("table.csv", index=False)
    told = cli("train table.csv --label outcome -o model").stderr
    assert "line 7, column 'age'" in told and f"--missing {code}" in told
    assert cli(f"train table.csv --label outcome --missing {code} -o model").stderr == ""


@pytest.mark.parametrize("cell", ["<3", "> 100", "≤0.5", "BLQ", "5 mg", "$12"])
def test_a_known_value_gets_no_advice_to_call_it_missing(refused, patients, cell):
    changed = patients.astype({"marker": object})
    changed.loc[9, "marker"] = cell
    changed.to_csv("table.csv", index=False)
    told = refused("train table.csv --label outcome -o model")
    assert "line 11" in told and "--missing" not in told


def test_a_missing_number_matches_in_single_precision(read):
    pd.DataFrame({"x": np.float32([1.5, 999.9, 0.1])}).to_parquet("t.parquet")
    assert read(None, "t.parquet", missing="999.9")[0].x.isna().tolist() == [False, True, False]


def test_binary_values_stay_distinct(read):
    pd.DataFrame({"x": [b"\xff", b"\xfe", b"\t", b"\n", b"ash", None]}).to_parquet("t.parquet")
    assert read(None, "t.parquet")[0].x.nunique() == 5


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_frame_is_read_alike_under_any_of_its_types(cli, patients):
    patients.loc[::7, "ward"] = None
    patients.to_csv("table.csv", index=False)
    cli("train table.csv --label outcome -o model")
    model = veilml.load("model")
    expected = model.decision_function(patients)
    sparse = patients.astype({"age": pd.SparseDtype(float), "ward": pd.SparseDtype(object)})
    np.testing.assert_array_equal(model.decision_function(sparse), expected)
    with pd.option_context("future.infer_string", False), warnings.catch_warnings():
        warnings.simplefilter("error", VeilWarning)
        old_style = patients.astype({"ward": object}).replace({np.nan: None})
        np.testing.assert_array_equal(model.decision_function(old_style), expected)
