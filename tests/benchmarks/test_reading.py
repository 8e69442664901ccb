"""Reading tables beside pandas, and refusing oversized ones: `make bench ONLY=reading`."""

import bz2
import gzip
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from workbooks import write_ods

ROWS = 100_000
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")

# Each reading has a process of its own, because a process remembers its peak memory.
PEAK = """
import json, re, sys, time
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
"""
READ = """
import pandas as pd
from robustxai.io.tables import read_columns, read_table
def read(path):
    return {call}
read(sys.argv[2])  # a few rows, so that loading the libraries is not counted
before, laps = peak(), []
for lap in range(5):
    start = time.process_time()
    read(sys.argv[1])
    laps.append(time.process_time() - start)
    if lap == 0:
        megabytes = peak() - before
print(json.dumps([min(laps), megabytes]))
"""
AUDIT = """
from robustxai.cli import app
try:
    app(["audit", sys.argv[1], "--model", "mine:score", "--sensitive", "sex"])
except SystemExit as end:
    print(json.dumps([end.code, time.process_time(), peak()]))
"""
CALLS = {
    "read_table": "read_table(path)",
    "as_pandas": "pd.DataFrame({k: c.as_pandas() for k, c in read_columns(path).items()})",
}


def measure(code, *arguments, cwd=None):
    command = [sys.executable, "-c", PEAK + code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=True)
    return *json.loads(done.stdout.splitlines()[-1]), done.stderr


def table(kind):
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=ROWS), "s")
    city = rng.choice(["Oslo", "Tromsø", "New York", ""], ROWS)
    if kind == "floats":
        return pd.DataFrame(rng.normal(size=(ROWS, 20))).add_prefix("x")
    if kind == "counts":
        return pd.DataFrame(rng.integers(100, size=(ROWS, 20))).add_prefix("x")
    if kind == "mixed":
        columns = {
            "id": np.arange(ROWS),
            "age": rng.integers(18, 90, ROWS),
            "pay": rng.lognormal(10, 1, ROWS).round(2),
            "sex": rng.choice(["f", "m"], ROWS),
            "city": city,
            "day": times.date,
            "owner": rng.random(ROWS) < 0.5,
            "score": np.where(rng.random(ROWS) < 0.1, np.nan, rng.random(ROWS)),
        }
    else:
        columns = {
            "id": [f"C{k:08}" for k in range(ROWS)],
            "email": [f"person{k}@mail.example" for k in range(ROWS)],
            "note": [f"Called, and paid {k}" for k in rng.integers(10**6, size=ROWS)],
            "opened": times,
            "closed": times.strftime("%m/%d/%Y %I:%M %p"),
            "city": city,
        }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("kind", ["floats", "counts", "mixed", "text"])
def test_reading_a_csv_beside_pandas(kind, tmp_path, record):
    paths, frame = (tmp_path / "all.csv", tmp_path / "few.csv"), table(kind)
    frame.to_csv(paths[0], index=False)
    frame.head(100).to_csv(paths[1], index=False)
    their_seconds, their_megabytes, _ = measure(READ.format(call="pd.read_csv(path)"), *paths)
    ratios = []
    for reading, call in CALLS.items():
        seconds, megabytes, _ = measure(READ.format(call=call), *paths)
        ratios += [seconds / their_seconds, megabytes / their_megabytes]
        record(
            "speed-reading",
            table=kind,
            reading=reading,
            seconds=seconds,
            MB=megabytes,
            time_ratio=ratios[-2],
            memory_ratio=ratios[-1],
        )
    assert max(ratios) <= 3


def stray_cell(path):
    book = openpyxl.Workbook()
    for row in [["pay", "sex"], [1, "f"], [2, "m"]]:
        book.active.append(row)
    book.active["CL1048576"] = " "
    book.save(path)


def zeros(rows):
    return pa.table(dict.fromkeys(["sex", *map(str, range(99))], pa.array(np.zeros(rows))))


def parquet_folder(path):
    for year in range(10):
        (path / f"year={year}").mkdir(parents=True)
        parquet.write_table(zeros(300_000), path / f"year={year}" / "part.parquet")


def wide():
    return pd.DataFrame(np.random.default_rng(0).random((100, 20_000)).round(2)).add_prefix("x")


def long_csv(path):
    with path.open("w") as file:
        file.write(",".join(f"x{j}" for j in range(100)) + "\n")
        file.writelines([("0," * 99 + "0\n") * 10_000] * 300)


def zip_bomb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("a", "w") as file,
    ):
        file.writelines([b"0,0\n" * 2**18] * 1000)


OVERSIZED = {
    "stray cell.xlsx": stray_cell,
    "bomb.xlsx": zip_bomb,
    "repeated rows.ods": lambda path: write_ods(path, [["pay", "sex"] * 500], repeated=10**6),
    "300M cells.parquet": lambda path: parquet.write_table(zeros(3_000_000), path),
    "300M cells in a folder": parquet_folder,
    "300M cells.feather": lambda path: feather.write_feather(zeros(3_000_000), path, "zstd"),
    "300M cells.csv": long_csv,
    "20,000 columns.csv": lambda path: wide().to_csv(path, index=False),
    "20,000 columns.dta": lambda path: wide().head(5).to_stata(path, version=118),
    "20,000 keys.jsonl": lambda path: path.write_text(
        "".join(f'{{"x{k}": 1}}\n' for k in range(20_000))
    ),
    "bomb.csv.gz": lambda path: path.write_bytes(gzip.compress(b"0,0\n" * 2**20) * 2500),
    "bomb.csv.bz2": lambda path: path.write_bytes(bz2.compress(b"0" * 2**22) * 2500),
    "bomb.zip": zip_bomb,
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_reading_stops_early_for_an_oversized_file(name, tmp_path, record):
    OVERSIZED[name](path := tmp_path / name)
    (tmp_path / "mine.py").write_text("def score(rows): return rows.pay\n")
    code, seconds, megabytes, message = measure(AUDIT, path, cwd=tmp_path)
    record("speed-refusals", file=name, seconds=seconds, MB=megabytes)
    assert code == 2
    assert any(cause in message for cause in ("limits", "unpacks", "almost"))
    assert seconds <= 3
    assert megabytes <= 500
