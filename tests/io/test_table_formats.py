"""Each file format, and the limits on its size."""

import bz2
import gzip
import json
import lzma
import os
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from pyarrow import feather, parquet

import robustxai as rx
from robustxai.io import read_table
from robustxai.io.tables import read_columns
from workbooks import write_ods

LOANS = pd.DataFrame(
    {
        "zip": ["02134", "90210", "00501"],
        "pay": [1250.5, np.nan, 0.1],
        "n": [1, 2, 3],
        "city": ["Tromsø", "NA", np.nan],
        "opened_at": pd.to_datetime(["2024-01-02", None, "2024-03-04"]),
    }
)
CSV = LOANS.to_csv(index=False).encode()


def to_json(path, **options):
    LOANS.to_json(path, orient="records", date_format="iso", **options)


def zip_of(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def workbook(path, rows, merged=(), **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for name, value in cells.items():
        book.active[name] = value
    for area in merged:
        book.active.merge_cells(area)
    book.save(path)
    return path


def edit_sheet(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    zip_of(path, **{name: part.replace(old, new) for name, part in parts.items()})


WRITERS = {
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV)),
    "a.CSV.BZ2": lambda path: path.write_bytes(bz2.compress(CSV)),
    "a.csv.xz": lambda path: path.write_bytes(lzma.compress(CSV)),
    "a.csv.zst": lambda path: path.write_bytes(pa.compress(CSV, "zstd", asbytes=True)),
    "a.zip": lambda path: zip_of(path, **{"d/": "", "d/a.csv": CSV, "__MACOSX/d/._a.csv": "x"}),
    "a.json": lambda path: to_json(path, indent=2),
    "a.jsonl.gz": lambda path: to_json(path, lines=True),
    "json lines.txt": lambda path: to_json(path, lines=True),
    "a.feather": LOANS.to_feather,
    "a.parquet.gzip": lambda path: LOANS.to_parquet(path, compression="gzip"),
    "a.dta": lambda path: LOANS.to_stata(path, write_index=False, version=118),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    table = read_table(path)
    if name == "a.dta":  # which has its own sizes of integers and times
        table = table.astype(LOANS.dtypes[["n", "opened_at"]])
    assert_frame_equal(table, LOANS, check_exact=True)
    assert read_table(path, columns=["N", "zip"]).to_dict("list") == {
        "N": [1, 2, 3],
        "zip": ["02134", "90210", "00501"],
    }


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "json lines.txt"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.6])
def test_a_file_cut_short_is_refused(name, kept, tmp_path):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(rx.InputError, match=name):
        read_table(path)


@pytest.mark.parametrize("kind", ["excel", "parquet", "feather", "stata", "json", "folder"])
def test_typed_cells_are_those_that_pandas_reads(kind, tmp_path):
    frame = LOANS.assign(sex=[" f", "m  ", "None"], owner=[True, False, True], code=["1", "2", "."])
    if kind != "stata":
        frame = frame.assign(day=date(2024, 1, 2), maybe=[True, None, False])
    path = tmp_path / {"excel": "a.xlsx", "stata": "a.dta"}.get(kind, f"a.{kind}")
    if kind == "json":
        frame.to_json(path, orient="records", lines=True, date_format="iso")
        theirs = pd.read_json(path, lines=True, precise_float=True)
    elif kind == "folder":
        frame.to_parquet(path, partition_cols=["n"])
        theirs = pd.read_parquet(path)
    else:
        options = {"excel": {"index": False}, "stata": {"write_index": False}}.get(kind, {})
        getattr(frame, f"to_{kind}")(path, **options)
        theirs = getattr(pd, f"read_{kind}")(path)
    columns = read_columns(path).values()
    ours = pd.DataFrame({column.header: column.as_pandas() for column in columns})
    assert_frame_equal(ours, theirs, check_exact=True)
    assert [column.as_text() for column in columns] == [None] * theirs.shape[1]


def test_a_parquet_folder_has_its_partitions_as_columns(tmp_path):
    LOANS.to_parquet(tmp_path / "loans", partition_cols=["n"])
    (tmp_path / "loans" / "_SUCCESS").touch()
    assert_frame_equal(read_table(tmp_path / "loans")[list(LOANS)], LOANS, check_dtype=False)
    (part,) = (tmp_path / "loans" / "n=2").iterdir()
    assert list(read_table(part)) == ["zip", "pay", "city", "opened_at"]


def test_parquet_keeps_a_named_range_decimals_and_far_dates(tmp_path):
    frame = pd.DataFrame({"pay": [Decimal("1.10"), None], "ends": [date(9999, 12, 31), None]})
    frame.rename_axis("id").to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert table.iloc[0].to_dict() == {"id": 0, "pay": 1.1, "ends": datetime(9999, 12, 31)}
    assert table.iloc[1].isna().tolist() == [False, True, True]
    assert read_table(tmp_path / "a.parquet", columns=["id"])["id"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n\n{"a": 2,}\n', "line 3 is not JSON"),
        ('{"a": "2020-01-31"}\n\n{"a": "2020-02-31"}\n', "'2020-02-31' in column 'a', line 3"),
        ('[{"a": "2020-01-31"}, {"a": "2020-02-31"}]', "'2020-02-31' in column 'a', record 2"),
        (LOANS[["n"]].to_json(), "not a list of JSON records"),
        ("[[1, 2], [3, 4]]", "not a list of JSON records"),
    ],
)
def test_json_that_is_no_table_is_refused(text, message, tmp_path):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(rx.InputError, match=message):
        read_table(tmp_path / "a.json")


def test_a_zip_of_two_files_is_refused(tmp_path):
    zip_of(tmp_path / "a.zip", train=CSV, test=CSV)
    with pytest.raises(rx.InputError, match="holds 2 files"):
        read_table(tmp_path / "a.zip")


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd")
def test_a_pipe_is_read():
    outlet, inlet = os.pipe()
    os.write(inlet, CSV)
    os.close(inlet)
    assert_frame_equal(read_table(f"/dev/fd/{outlet}"), LOANS)
    os.close(outlet)


def test_merged_cells_all_hold_the_value(tmp_path):
    rows = [["Loans"], ["sex", "a", "b"], ["f", 1, 2], [None, 3, None], ["m", 5, 6], ["Note: few"]]
    workbook(tmp_path / "a.xlsx", rows, merged=["A1:C1", "A3:A4", "B4:C4", "A6:C6"])
    expected = {"sex": ["f", "f", "m"], "a": [1, 3, 5], "b": [2, 3, 6]}
    assert read_table(tmp_path / "a.xlsx").to_dict("list") == expected
    merged = (
        '<table:table-cell table:number-rows-spanned="2" office:value-type="string">'
        "<text:p>f</text:p></table:table-cell>"
    )
    rows = [["sex", "a", "b"], [merged, 1, 2], ["<table:covered-table-cell/>", 3, 3], ["m", 5, 6]]
    write_ods(tmp_path / "a.ods", rows)
    assert read_table(tmp_path / "a.ods").to_dict("list") == expected


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter", "ods"])
def test_a_formula_that_was_never_calculated_is_refused(writer, tmp_path):
    rows = [["pay", "twice"], [1, "=A2*2"], [2, "=A3*2"], ["Total", "=SUM(B2:B3)"]]
    path = workbook(tmp_path / "a.xlsx", rows)
    if writer == "xlsxwriter":  # which saves a zero
        edit_sheet(path, b"<v />", b"<v>0</v>")
    if writer == "ods":
        formula = '<table:table-cell table:formula="of:=[.A2]*2"/>'
        write_ods(path := tmp_path / "a.ods", [rows[0], [1, formula], [2, formula]])
    column = read_columns(path)["twice"]
    for reading in (column.parsed, column.as_pandas):
        with pytest.raises(rx.InputError, match="formula in column 'twice', line 2, has no saved"):
            reading()
    assert read_table(path, drop=["twice"]).to_dict("list") == {"pay": [1, 2]}


def test_a_calculated_formula_gives_its_value(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["a", "b"], [0, "=A2"], [1, "=A3"], [2, '=""']])
    edit_sheet(path, b"A2</f><v />", b"A2</f><v>0</v>")
    edit_sheet(path, b"A3</f><v />", b"A3</f><v>1</v>")
    edit_sheet(path, b'r="B4"', b'r="B4" t="str"')
    np.testing.assert_array_equal(read_table(path)["b"], [0, 1, np.nan])


def test_a_workbooks_numbers_do_not_depend_on_the_decimal_mark(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["a", "b"], [1.125, "0,5"], [2.375, "1,5"]])
    for decimal in (None, ","):
        table = read_table(path, decimal=decimal)
        assert table.to_dict("list") == {"a": [1.125, 2.375], "b": [0.5, 1.5]}


def test_a_far_cell_is_refused_unless_it_is_on_another_sheet(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["a", "b"], [1, 2]], CL1048576=" ")
    with pytest.raises(rx.InputError, match="'Sheet' reaches to row 1,048,576 and column 90"):
        read_table(path)
    with pd.ExcelWriter(path, mode="a") as book:
        LOANS.to_excel(book, sheet_name="Loans", index=False)
    assert_frame_equal(read_table(path, sheet="loans"), LOANS)
    write_ods(tmp_path / "a.ods", [["a", "b"] * 500], repeated=10**6)
    with pytest.raises(rx.InputError, match="row 1,000,000 and column 1,000"):
        read_table(tmp_path / "a.ods")


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_only_the_cells_asked_for_count_towards_the_limit(name, tmp_path):
    table = pa.table(dict.fromkeys(map(str, range(1000)), pa.array(np.ones(200_001, bool))))
    (parquet.write_table if "parquet" in name else feather.write_feather)(table, tmp_path / name)
    with pytest.raises(rx.InputError, match="200,001,000 cells"):
        read_table(tmp_path / name)
    assert read_table(tmp_path / name, columns=["7"])["7"].sum() == 200_001


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.dta"])
def test_a_file_that_is_too_wide_gives_a_few_of_its_columns(name, tmp_path):
    frame, path = pd.DataFrame(np.arange(4002).reshape(2, -1)).add_prefix("x"), tmp_path / name
    if name == "a.dta":
        frame.to_stata(path, write_index=False)
    else:
        lines = "\n".join(map(json.dumps, frame.to_dict("records")))
        path.write_text(frame.to_csv(index=False) if name == "a.csv" else lines)
    with pytest.raises(rx.InputError, match="it has 2,001 columns"):
        read_table(path)
    assert read_table(path, columns=["x2000"])["x2000"].tolist() == [2000, 4001]


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx"])
def test_a_compression_bomb_is_refused(name, tmp_path):
    content = b"0,0\n" * 5_000_000
    if name == "a.csv.gz":
        (tmp_path / name).write_bytes(gzip.compress(content))
    else:
        zip_of(tmp_path / name, part=content)
    with pytest.raises(rx.InputError, match="unpacks to more than 200 times"):
        read_table(tmp_path / name)
