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
        (AMOUNTS.replace("\n", "\n$")[:-1], "'\\$0.5' in column 'a', line 2"),
        (CLEAN + "Source: a bank\n", "line 5 has 1 cells"),
        (AMOUNTS + "?,x\n" * 20, r"'\?' in column 'a', line 32"),
        (CLEAN + "Total,1253.75,6,,\n", "line 5 .'Total'. is a total or a note"),
        ("a,b\n0,1,x\n1,2,y\n", "line 2 has 3 cells, but the header on line 1 has 2"),
        (CLEAN + CLEAN, "line 5 repeats the header"),
        ("a,a\n1,2\n", "'a' more than once"),
        ("a,,c\n1,2,3\n", "column 2 has no name"),
        ('a,b\n1,"x\n2,y\n', "never closed"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
        (CLEAN.encode("cp1252"), "not utf-8 text"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(text, message, tmp_path):
    with pytest.raises(rx.InputError, match=message):
        read(tmp_path, text)


def test_an_accent_is_the_same_letter_however_it_is_stored(tmp_path):
    assert read(tmp_path, "city\nK\u00f6ln\nKo\u0308ln\n")["city"].tolist() == ["Köln", "Köln"]
