import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import robustxai as rx
from robustxai.io import read_table

CLEAN = (
    "zip,pay,n,city,day\n02134,1250.5,1,Tromsø,2024-01-02\n90210,,2,NA,\n00501,3.25,3,,2024-03-04\n"
)
EXPECTED = pd.DataFrame(
    {
        "zip": ["02134", "90210", "00501"],
        "pay": [1250.5, np.nan, 3.25],
        "n": [1, 2, 3],
        "city": ["Tromsø", "NA", np.nan],
        "day": pd.to_datetime(["2024-01-02", None, "2024-03-04"]),
    }
)
SAVED_AS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Loans, 2024\n\n" + CLEAN,
    "padded title": "Loans,,,,\n,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "missing marker": CLEAN.replace("90210,,", "90210,N/A,"),
    "named months": CLEAN.replace("2024-01-02", "2 Jan 2024").replace("2024-03-04", "4 Mar 2024"),
    "row numbers": EXPECTED.to_csv(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "currency": CLEAN.replace("1250.5", '"$1,250.50"').replace("3.25", "$3.25"),
    "source note": CLEAN + "\nSource: a bank\n",
    "old Mac": CLEAN.replace("\n", "\r"),
    "underlined": CLEAN.replace("day\n", "day\n---,---,-,----,---\n"),
    "some trailing commas": CLEAN.replace("-02\n", "-02,,\n"),
    "quotes after spaces": CLEAN.replace(",", ", ")
    .replace("1250.5", '"1,250.5"')
    .replace("NA", '"NA"'),
    "lines of spaces": CLEAN.replace("\n", "\n  \n"),
    "totals": CLEAN + "Total,1253.75,6,,\n",
}


def read(tmp_path, text, **options):
    path = tmp_path / "loans.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, **options)


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(form, tmp_path):
    assert_frame_equal(read(tmp_path, SAVED_AS[form]), EXPECTED, check_exact=True)


def test_floats_come_back_to_the_last_bit(tmp_path):
    frame = rx.datasets.load("mvnorm").X.head(50)
    assert_frame_equal(read(tmp_path, frame.to_csv(index=False)), frame, check_exact=True)


@pytest.mark.parametrize("days", ["01.02.2024\n25.12.2024", "2/1/2024\n12/25/2024"])
def test_one_telling_date_settles_the_order_for_its_column(days, tmp_path):
    assert read(tmp_path, f"day\n{days}\n")["day"][0] == pd.Timestamp("2024-02-01")


def test_an_option_settles_what_is_ambiguous(tmp_path):
    text = "a;b\n1.250;x\n2.500;y\n"
    assert read(tmp_path, text, decimal=",")["a"].tolist() == [1250, 2500]
    assert read(tmp_path, text, decimal=".")["a"].tolist() == [1.25, 2.5]
    assert_frame_equal(read(tmp_path, CLEAN.encode("cp1252"), encoding="cp1252"), EXPECTED)


AMOUNTS = "a,b\n" + "".join(f"{k}.5,x\n" for k in range(30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1.250;x\n2.500;y\n", "'1.250' in column 'a', line 2, can be read in two ways"),
        ("a,b\n01/02/2024,1\n03/04/2024,2\n", "line 2, can be day first or month first"),
        ("a,b\n2024-02-30,1\n", "is not a date"),
        (AMOUNTS + "unknown,x\n", "'unknown' in column 'a', line 32"),
        (AMOUNTS.replace("\n", "\n$") + "1,x\n€2,x\n", "'€2' in column 'a', line 33"),
        (CLEAN + "as of June\n", "line 5 has 1 cells"),
        (CLEAN + "Total,1253.75,6,Paris,\n", "line 5 .'Total'. may be a total"),
        ("a,b\n0,1,x\n1,2,y\n", "line 2 has 3 cells, but the header on line 1 has 2"),
        (CLEAN + CLEAN, "line 5 repeats the header"),
        ("a,a\n1,2\n", "'a' more than once"),
        ("a,,c\n1,2,3\n", "column 2 has no name"),
        ('a,b\n1,"x\n2,y\n', "never closed"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
        (b"PK\x03\x04\x00\x00", "not text"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(text, message, tmp_path):
    with pytest.raises(rx.InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ("unknown,Ann Lee\n", "'unknown' in column 'a', line 35"),
        ("1,Ann Lee,x\n", "line 35 has 3 cells"),
        ("Ann Lee\n" * 2000, "line 1034 has 1 cells"),
        ('1,"Ann Lee\n2,x\n', "line 35 is never closed"),
        ('1,"Ann Lee\n' + "2,x\n" * 200_000, "line 35 .* never closed"),
        ('"one\n2,Ann Lee\n",x\n', "'one' in column 'a', line 35"),
    ],
    ids=["word", "long row", "short rows", "open quote", "open quote far from the end", "two rows"],
)
def test_an_error_gives_the_line_in_the_file_and_no_other_cell(tail, message, tmp_path):
    text = AMOUNTS + '\n7,"two\nlines"\n' + tail
    with pytest.raises(rx.InputError, match=message) as caught:
        read(tmp_path, text)
    assert "Ann" not in str(caught.value)


def test_windows_text_is_noticed_far_from_the_top(tmp_path):
    text = "n,city\n" + "1,Oslo\n" * 400_000 + "2,Tromsø\n"
    with pytest.warns(rx.ReadWarning, match="Western European"):
        assert read(tmp_path, text.encode("cp1252"))["city"].iloc[-1] == "Tromsø"


def test_commas_in_long_quoted_notes_are_not_the_separator(tmp_path):
    note = "Called\nonce, twice\nagain, later\nDone"
    assert read(tmp_path, f'n;note\n1;"{note}"\n2;"{note}"\n')["note"].tolist() == [note, note]


def test_an_accent_is_the_same_letter_however_it_is_stored(tmp_path):
    assert read(tmp_path, "city\nK\u00f6ln\nKo\u0308ln\n")["city"].tolist() == ["Köln", "Köln"]


def test_windows_text_is_read_with_a_note_that_says_how(tmp_path):
    with pytest.warns(rx.ReadWarning, match="Western European"):
        assert_frame_equal(read(tmp_path, CLEAN.encode("cp1252")), EXPECTED)


def test_one_telling_number_settles_the_decimal_mark_for_the_file(tmp_path):
    assert read(tmp_path, "a;b\n1.250;0,5\n2.500;1,5\n")["a"].tolist() == [1250, 2500]


def test_only_the_columns_asked_for_are_read_in_the_case_asked_for(tmp_path):
    text = "ID,Pay,Day\n1,2.5,01/02/2024\n2,3.5,03/04/2024\n"
    assert read(tmp_path, text, columns=["pay", "id"]).to_dict("list") == {
        "pay": [2.5, 3.5],
        "id": [1, 2],
    }
    assert list(read(tmp_path, text, drop=["day"])) == ["ID", "Pay"]
    with pytest.raises(rx.InputError, match="Did you mean 'Pay'"):
        read(tmp_path, text, columns=["pays"])


def test_parquet_and_excel_give_the_same_table(tmp_path):
    EXPECTED.to_parquet(tmp_path / "loans.parquet")
    with pd.ExcelWriter(tmp_path / "loans.xlsx") as book:
        pd.DataFrame(["Loans of 2024"]).to_excel(book, sheet_name="About", index=False)
        EXPECTED.to_excel(book, sheet_name="Loans", index=False, startrow=3, startcol=1)
        book.sheets["Loans"]["A1"] = "Loans of 2024"
    for name in ("loans.parquet", "loans.xlsx"):
        assert_frame_equal(read_table(tmp_path / name), EXPECTED, check_exact=True)


def test_a_named_index_in_parquet_is_a_column(tmp_path):
    EXPECTED.set_index("zip").to_parquet(tmp_path / "loans.parquet")
    assert_frame_equal(read_table(tmp_path / "loans.parquet"), EXPECTED)


def test_a_workbook_with_two_tables_asks_which(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "loans.xlsx") as book:
        EXPECTED.assign(n=0).to_excel(book, sheet_name="Old", index=False)
        EXPECTED.to_excel(book, sheet_name="New", index=False)
    with pytest.raises(rx.InputError, match=r"\['Old', 'New'\]"):
        read_table(path)
    assert_frame_equal(read_table(path, sheet="new"), EXPECTED)


@pytest.mark.parametrize(("name", "kind"), [("a.xlsx", "a workbook"), ("a.parquet", "Parquet")])
def test_a_damaged_file_is_refused(name, kind, tmp_path):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(rx.InputError, match=f"cannot be read as {kind}"):
        read_table(tmp_path / name)
