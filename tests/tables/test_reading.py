import bz2
import gzip
import unicodedata
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilml import VeilError, VeilWarning
from veilml.tables.io.read import Dialect, read_table
from veilml.tables.io.write import to_csv
from veilml.tables.parsing.numbers import NumberReader
from veilml.tables.schema import Category, Number, Schema
from veilml.tables.schema.encode import encode_features
from veilml.tables.schema.file import read_schema, schema_text
from veilml.tables.schema.learn import learn_schema
from veilml.tables.table import Table
from veilml.tables.training import Roles, read_training

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")


@pytest.fixture
def table(tmp_path):
    """Reads text in which ` / ` separates lines."""

    def read(text, **dialect):
        path = tmp_path / "table.csv"
        path.write_bytes(text.replace(" / ", "\n").encode())
        return read_table(path, Dialect(**dialect))

    return read


def learn(**columns):
    frame = pd.DataFrame(columns)
    frame["y"] = np.arange(len(frame)) % 2
    return learn_schema(Table.from_frame(frame), "y")


def encode(schema, **columns):
    return encode_features(schema, Table.from_frame(pd.DataFrame(columns)))


def training(path):
    return read_training(path, Dialect(), Roles("outcome"), None)


SPELLINGS = {
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "pipes": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", " , "),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,,\n \n", 9) + "\n\n",
    "title": lambda text: "Outcomes, by ward\n\nExported:,2024-01-01,,\n" + text,
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "quotes": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "letter case": lambda text: text.replace("north", "NORTH", 5).replace("outcome", "Outcome"),
    "decomposed accents": lambda text: text.replace(
        "Général", unicodedata.normalize("NFD", "Général"), 9
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_as_people_save_it_gives_the_clean_result(folder, spelling):
    text = SPELLINGS[spelling]((folder / "patients.csv").read_text("utf-8").replace("\r", ""))
    (folder / "other.csv").write_bytes(text.encode())
    clean, other = training("patients.csv"), training("other.csv")
    np.testing.assert_array_equal(other.features, clean.features)
    np.testing.assert_array_equal(other.labels, clean.labels)
    table = read_table("other.csv", expect=clean.schema.names)
    np.testing.assert_array_equal(encode_features(clean.schema, table), clean.features)


@pytest.mark.parametrize("name", ["p.csv.gz", "p.tsv", "p.parquet", "p.xlsx", "titled.XLSX"])
def test_every_format_gives_the_same_features(folder, patients, name):
    if name.endswith("parquet"):
        patients.astype({"ward": "category"}).set_axis(patients.index[::-1] * 3).to_parquet(name)
    elif name.lower().endswith("xlsx"):
        with (folder / name).open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as book:
            patients.to_excel(book, index=False, startrow=0 if name == "p.xlsx" else 3)
            if name != "p.xlsx":
                book.sheets["Sheet1"]["A1"] = "Outcomes by ward"
    else:
        patients.to_csv(name, index=False, sep="\t" if name.endswith("tsv") else ",")
    clean, other = training("patients.csv"), training(name)
    assert other.schema == clean.schema
    np.testing.assert_array_equal(other.features, clean.features)


@pytest.mark.parametrize(
    ("name", "pack"), [("a", bytes), ("a.gz", gzip.compress), ("a.bz2", bz2.compress)]
)
def test_libsvm_keeps_its_zeros_and_its_labels_spelling(folder, name, pack):
    (folder / name).write_bytes(pack(b"+1 1:2 3:10\n-1 3:20 # note\n\n-1 2:-4 3:30\n+1 3:30\n"))
    data = read_training(name, Dialect(), Roles(), None)
    assert data.schema.classes == ("-1", "+1")
    np.testing.assert_allclose(
        data.features.toarray(), [[1, 0, -1], [0, 0, 0], [0, -1, 1], [0, 0, 1]]
    )


def test_libsvm_index_base_is_not_guessed_again(table):
    learned = learn_schema(table("1 0:5 2:7 / 2 0:1 2:3"), "label")
    assert learned.names == ["0", "1", "2"]
    unscaled = Schema("label", ("1", "2"), tuple(Number(n, -1, 1, 0) for n in learned.names))
    assert encode_features(unscaled, table("1 1:4 2:7")).toarray().tolist() == [[0, 4, 7]]
    assert encode_features(unscaled, table("1 1:4")).toarray().tolist() == [[0, 4, 0]]


def test_one_row_is_scaled_by_the_training_range():
    schema = learn(x=[0, 20])
    assert encode(schema, x=[15]).tolist() == [[0.5]]
    assert encode(schema, x=[15, 3])[0] == 0.5


def test_constant_column_is_not_blown_up():
    values = [0.1, 0.1, 0.3 - 0.2]
    assert encode(learn(x=values), x=values).tolist() == [[0], [0], [0]]


def test_columns_are_matched_by_name():
    schema = learn(u=[0, 9], v=[9, 0])
    assert encode(schema, other=["x"], V=[0], u=[9]).tolist() == [[1, -1]]
    with pytest.raises(VeilError, match=r"lacks the column.*'v'"):
        encode(schema, u=[9], w=[0])


def test_unseen_category_has_a_code_of_its_own():
    schema = learn(tree=["ash", "elm"] * 10)
    with pytest.warns(VeilWarning, match="'oak'"):
        assert encode(schema, tree=["ash", "elm", "oak"]).tolist() == [[1, 0], [0, 1], [0, 0]]


def test_leading_zeros_survive(table):
    schema = learn_schema(table("postcode,y" + " / 00710,a / 0710,b" * 10), "y")
    assert schema.columns == (Category("postcode", ("00710", "0710")),)


def test_ordinary_words_in_excel_are_not_missing(folder):
    pd.DataFrame({"pain": ["NA", "None", "mild"] * 10, "y": [0, 1] * 15}).to_excel(
        "a.xlsx", index=False
    )
    assert learn_schema(read_table("a.xlsx"), "y").columns[0].categories == ("mild", "NA", "None")


def test_learned_schema_hides_extremes_and_rare_categories():
    schema = learn(x=[21, 34, 987] * 7, tree=["ash"] * 12 + ["yew"] * 9)
    assert schema.columns == (Number("x", 0, 1000, 30), Category("tree", ("ash",), other=True))


@given(st.lists(st.floats(-1e12, 1e12), min_size=2, max_size=9))
def test_training_values_land_inside_the_range(values):
    assert np.abs(encode(learn(x=values), x=values)).max() <= 1 + 1e-3


def test_missing_values_take_the_stored_fill(table):
    schema = learn_schema(
        table("x,y / 0,a / ?,b / 4,a / ,b / 10,a / -999,b"), "y", missing=["?", "-999"]
    )
    assert schema.columns == (Number("x", 0, 10, 4),)
    np.testing.assert_allclose(
        encode_features(schema, table("x,z / ?,1 / ,1 / 10,1")).ravel(), [-0.2, -0.2, 1]
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y / 1.234,5;a / 2;b", [1234.5, 2]),
        ('x,y / "1,234.5",a / 2,b', [1234.5, 2]),
        ("x;y / 1.234;0,5 / 2;1", [1234, 2]),
        ("x;y / 1.234;0.5 / 2;1", [1.234, 2]),
        ("x,y / 1 234,a / −1e-2,b", [1234, -0.01]),
        ("x,y / １２,a / +.5,b", [12, 0.5]),
    ],
)
def test_numbers_in_other_spellings(table, text, expected):
    assert NumberReader(table(text), list(table(text).columns)).read("x").tolist() == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y / 1,a / 2,b / n/a,a", "line 4, column 'x': 'n/a' is not a number.*`missing`"),
        ("x,y / 1,a / 2,b / NaN,a", "line 4.*'NaN' is not a number"),
        ("x,y / 1,a / -inf,b / 3,a", "line 3.*infinite"),
        ("x,y / 1,a / 1e999,b", "line 3.*infinite"),
        ("x,y / $1,a / $2,b", "line 2.*not a number"),
        ('x,y / "1,234",a / 2,b', "line 2.*`decimal"),
        ("x;y / 1.234;a / 2;b", "line 2.*`decimal"),
        ("x;y / 1,5;a / 2,5;b / 3.5;a", "line 4.*decimal mark"),
        ("x,z,y / 1,2,a / 3,4,b / 5,6", "line 4 has 2 cell"),
        ("x,y / 1,a / 2,b / 1,5,b", "line 4 has 3 cell"),
        ('x,y / 1,a / 2,"b / 3,a', "line 3.*quote"),
        ("1,2,a / 3,4,b", "`no_header=True`"),
        ("x,y / 1,a\0", "NUL"),
        ("x,y", "no rows"),
        ("", "is empty"),
        ("1 1:2 / 1 1:3 / 2 1:x / 1 1:2", "line 3 is not"),
        ("1 1:2 / 2 1:inf", "line 2 is not"),
    ],
)
def test_bad_tables_name_the_cause(table, text, words):
    with pytest.raises(VeilError, match=words):
        learn_schema(table(text), "y")


def test_flags_mend_ambiguous_files(table, folder):
    assert NumberReader(table("x;y / 1.234;a", decimal=","), ["x"]).read("x").tolist() == [1234]
    assert list(table("1,2,a / 3,4,b", header=False).columns) == ["c1", "c2", "c3"]
    (folder / "old.csv").write_bytes("café,y\n1,a\n".encode("cp1252"))
    with pytest.raises(VeilError, match="`encoding`"):
        read_table("old.csv")
    assert list(read_table("old.csv", Dialect("cp1252")).columns) == ["café", "y"]


@pytest.mark.parametrize("name", ["a.csv.gz", "a.bz2", "a.parquet", "a.xlsx"])
def test_damaged_files_are_named(folder, name):
    (folder / name).write_bytes(gzip.compress(b"x,y\n1,a\n")[:-9])
    with pytest.raises(VeilError, match=name):
        read_table(name)


@pytest.mark.parametrize(
    "column",
    [
        {"row": np.arange(100)},
        {"case": 10**8 + np.arange(100) * 7919},
        {"patient_id": np.arange(100) // 4},
        {"name": [f"P-{at}" for at in range(100)]},
    ],
)
def test_id_columns_get_a_word(rng, column):
    with pytest.warns(VeilWarning, match=r"looks like an ID.*`drop`"):
        learn(x=rng.random(100), **column)


@pytest.mark.filterwarnings("error")
def test_measurements_get_no_word(rng):
    schema = learn(acid=rng.random(99), income=rng.integers(10**4, 10**6, 99), valid=[0, 1, 1] * 33)
    assert schema.names == ["acid", "income", "valid"]


def test_schema_file_round_trips_awkward_names(tmp_path):
    schema = learn(**{'a "b"\n[c]': [1.5, 2.5] * 10, "é": ["", "x\\y"] * 10})
    (tmp_path / "s.toml").write_text(schema_text(schema), "utf-8")
    assert read_schema(tmp_path / "s.toml") == schema


def test_written_text_is_no_formula():
    frame = pd.DataFrame({"prediction": ["=1+1", "@cmd", "-1", "+", "<=50K"]}, index=list("abcde"))
    assert to_csv(frame).split() == ["prediction", "'=1+1", "'@cmd", "-1", "+", "<=50K"]


def test_spaces_between_thousands_make_a_number_column(table):
    schema = learn_schema(table("x;y / 1\u00a0169;a / 5 951;b / 2 096;a"), "y")
    assert schema.columns == (Number("x", 1100, 6000, 2100),)


def test_an_unused_column_does_not_decide_the_decimal_mark(table):
    rows = table('income,symptoms,y / "80,000","1,2",a / "20,000","3,4",b')
    with pytest.raises(VeilError, match="`decimal"):
        learn_schema(rows, "y", drop=["symptoms"])
    with pytest.raises(VeilError, match="`decimal"):
        encode_features(learn(income=[20_000, 90_000]), rows)


def test_leading_rows_with_gaps_are_data_without_a_header(table):
    assert len(table("30, / 40,80000 / 50,30000", header=False)) == 3
    assert len(table("Export,, / 1,2,3 / 4,5,6", header=False)) == 2


def test_an_emptied_row_is_named(table):
    with pytest.warns(VeilWarning, match="line 3 is empty"):
        assert len(table("a,b / 1,2 / , / 3,4")) == 2


def test_a_number_that_few_rows_have_stays_out_of_the_schema():
    with pytest.warns(VeilWarning, match="only 3 value"):
        schema = learn(x=[0.5, 1.5] * 15, rare=[37, 41, 58] + [np.nan] * 27)
    assert schema.names == ["x"]


WARDS = "ward,beds,cost / a,10,1.5 / b,20,2.5 / c,5,4 / d,7,3"


def test_a_total_in_any_language_is_known_by_its_sums(table):
    rows = " / ".join(f"w{at},{at},{at * at}" for at in range(1, 11))
    with pytest.warns(VeilWarning, match="holds totals"):
        assert len(table(f"ward,beds,cost / {rows} / Yhteensä,55,385")) == 10
    assert len(table(f"ward,beds,cost / {rows} / w11,60,400")) == 11


def test_a_category_that_is_called_total_stays(table):
    text = "operation,age,days / total,60,5 / partial,50,3 / partial,55,4 / total,70,9"
    assert len(table(text)) == 4


def test_a_private_fit_leaves_out_no_row_for_its_values(table):
    assert len(table(f"{WARDS} / Total,42,11 / Source: us,,", titles=False)) == 6


def test_numbers_with_no_break_spaces_prove_their_decimal_comma(table):
    read = table("cost;y / 23\u00a0250,92;a / \u22121\u202f024,5;b")
    assert NumberReader(read, ["cost"]).read("cost").tolist() == [23250.92, -1024.5]


@pytest.mark.parametrize("negative", ["({})", "{}-"])
def test_an_accountants_negatives_do_not_turn_numbers_into_text(negative):
    with pytest.raises(VeilError, match="is not a number"):
        learn(balance=[*(negative.format(at + 0.5) for at in range(30)), "4.5"])


def test_a_cover_sheet_is_passed_over(folder, patients):
    with pd.ExcelWriter("p.xlsx") as book:
        pd.DataFrame({"Exported in May": []}).to_excel(book, sheet_name="Cover", index=False)
        patients.to_excel(book, sheet_name="Rows", index=False)
    with pytest.warns(VeilWarning, match="'Rows' is read"):
        assert training("p.xlsx").schema == training("patients.csv").schema


@pytest.mark.parametrize("word", ["Total hip", "average", "Media", "total"])
def test_no_row_is_lost_for_a_category_that_sounds_like_a_total(table, rng, word):
    for _ in range(20):
        frame = pd.DataFrame(
            {"kind": rng.choice([word, "a", "b"], 200), "age": rng.integers(40, 90, 200)}
        )
        frame = frame.assign(before=rng.integers(0, 4, 200), y=rng.choice(["ok", "ill"], 200))
        with warnings.catch_warnings(action="error"):
            assert len(table(frame.to_csv(index=False))) == 200


def test_all_rows_keeps_what_looks_like_a_total(cli, folder, patients):
    cli("train patients.csv --label outcome -o model")
    with (folder / "patients.csv").open("a") as file:
        file.write(f"{patients.age.sum()},{patients.marker.sum()},Total,\n")
    assert len(cli("predict model patients.csv").stdout.split()) == 241
    assert len(cli("predict model patients.csv --all-rows").stdout.split()) == 242


def test_a_workbook_with_a_code_book_a_hidden_sheet_merged_cells_and_a_source(folder, patients):
    rows = patients.sort_values("ward", kind="stable")
    rows.to_csv("sorted.csv", index=False)
    with pd.ExcelWriter("p.xlsx") as book:
        pd.DataFrame({"name": list(rows), "is": "…"}).to_excel(
            book, sheet_name="Codes", index=False
        )
        rows[:30].to_excel(book, sheet_name="Old", index=False)
        rows.to_excel(book, sheet_name="Rows", index=False, startcol=1)
        book.sheets["Old"].sheet_state = "hidden"
        book.sheets["Rows"].merge_cells("D2:D20")
        book.sheets["Rows"].append([None, "Source:", "the registry"])
    np.testing.assert_array_equal(training("p.xlsx").features, training("sorted.csv").features)
