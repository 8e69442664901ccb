"""What the cells of a text file are read as: tidily, as pandas has them, and as written."""

import io
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

import robustxai as rx
from robustxai.io.tables import read_columns

pytestmark = pytest.mark.filterwarnings("error")
AMOUNTS = [f"{k}.25" for k in range(30)]


@pytest.fixture
def column(tmp_path):
    def write(cells, sep=",", beside="x", **options):
        pd.DataFrame({"a": cells, "b": beside}).to_csv(tmp_path / "t.csv", sep=sep, index=False)
        return read_columns(tmp_path / "t.csv", **options)["a"]

    return write


@pytest.mark.parametrize("mark", [".", "?", "\\N", "-", "None", " ?", "--", "na", "#DIV/0!", ".a"])
def test_a_placeholder_is_missing_among_numbers_dates_and_booleans_only(mark, column):
    np.testing.assert_array_equal(column(["1", mark, "2"]).parsed(), [1, np.nan, 2])
    np.testing.assert_array_equal(
        column([*AMOUNTS, mark]).parsed(), [*np.arange(30) + 0.25, np.nan]
    )
    assert column(["2020-01-31", mark]).parsed().tolist() == [datetime(2020, 1, 31), pd.NaT]
    assert column(["TRUE", mark]).parsed().tolist() == [True, pd.NA]
    assert column(["mild", mark]).parsed().tolist() == ["mild", mark.strip()]
    assert column([mark, mark]).parsed().tolist() == [mark.strip()] * 2


@pytest.mark.parametrize(
    ("cells", "sep", "expected"),
    [
        (["5.00%", "-0.7%", "110 %"], ",", [0.05, -0.007, 1.1]),
        (["5,25\u00a0%", "10\u00a0%"], ";", [0.0525, 0.1]),
        (["0", "-$1,200.50", "$3"], ",", [0, -1200.5, 3]),
        (["1\u202f250,5 €", "\u22123 €"], ";", [1250.5, -3]),
        (["+1", "-2", "1e3"], ",", [1, -2, 1000]),
        (["1,5", "2,5", "3,5"], ";", [1.5, 2.5, 3.5]),
        (["1,5", "3,3", "0,25"], ",", [1.5, 3.3, 0.25]),
        (["9007199254740993", "1"], ",", [9007199254740993, 1]),
        (["003", "250.01", "003.1"], ",", ["003", "250.01", "003.1"]),
        (["0x1F", "0x20"], ",", ["0x1F", "0x20"]),
        (["12 Main 2024", "3 High 1999"], ",", ["12 Main 2024", "3 High 1999"]),
    ],
)
def test_numbers_are_read_as_written_and_codes_stay_text(cells, sep, expected, column):
    assert column(cells, sep).parsed().tolist() == expected


@pytest.mark.parametrize("sep", ",;\t")
def test_a_multiple_choice_answer_is_not_a_number(sep, column):
    answers = ["1", "1,2", "2", "2,3", "3"]
    assert column(answers, sep, beside="0.5").parsed().tolist() == answers
    assert column(answers, sep, decimal=".").parsed().tolist() == answers
    assert column([*answers, "1,2,3"], sep).parsed().tolist() == [*answers, "1,2,3"]
    assert column(answers, sep, decimal=",").parsed().tolist() == [1, 1.2, 2, 2.3, 3]
    with pytest.raises(rx.InputError, match="'1,2' in column 'a', line 3, can be a number or a"):
        column(answers, sep).parsed()


@pytest.mark.parametrize(
    "spelling",
    [
        "%d-%b-%y",
        "%d%b%Y:%H:%M:%S",
        "%B %d, %Y",
        "%b %d, %Y, %I:%M %p",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %I:%M%p",
        "%d.%m.%Y %H:%M",
        "%Y/%m/%d",
        "%Y-%m-%d %I:%M %p",
        "%Y-%m-%dT%H:%M:%S.%f",
        "%d/%m/%Y %H:%M:%S.%f",
    ],
)
def test_dates_are_what_python_reads_with_the_format_that_wrote_them(spelling, column):
    moments = np.random.default_rng(0).integers(17 * 10**14, size=300).astype("datetime64[us]")
    cells = [moment.strftime(spelling) for moment in moments.tolist()]
    assert column(cells).parsed().tolist() == [datetime.strptime(c, spelling) for c in cells]


@pytest.mark.parametrize(
    "cell",
    [
        "2020-01-31 10:00:00+00",
        "2020-01-31 10:00:00 UTC",
        "2020-01-31T10:00:00.000Z",
        "2020-01-31 15:30:00 +0530",
        "01/31/2020 6:30 AM -03:30",
    ],
)
def test_a_time_with_a_zone_is_read_in_utc(cell, column):
    assert column([cell]).parsed()[0] == pd.Timestamp("2020-01-31 10:00", tz="UTC")


@pytest.mark.parametrize("cells", [["9999-12-31", "0001-01-01"], ["31/12/9999", "01/01/0001"]])
def test_the_first_and_last_dates_of_a_database_are_kept(cells, column):
    dates = column([*cells, ""]).parsed()
    assert dates.tolist() == [datetime(9999, 12, 31), datetime(1, 1, 1), pd.NaT]
    X = pd.DataFrame({"ends": dates})
    explained = rx.KernelShap(lambda rows: rows.ends.dt.year.fillna(0), X)(X)
    assert explained.predictions.tolist() == [9999, 1, 0]


def test_nanoseconds_are_kept(column):
    assert column(["2020-01-31 10:00:00.000000007"]).parsed()[0].nanosecond == 7


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01-Jan-20", "01-Jan-55"], "'01-Jan-55' .* line 3, can be in either century"),
        (["31/01/2020", "30/01/2020", "30/02/2020"], "'30/02/2020' .* line 4, is not a date"),
        (["01/31/2020", "01/30/2020", "1/2020"], "'1/2020' .* line 4, is not a date"),
        (["0000-01-01"], "line 2, is not a date"),
        (["2020-01-31 13:00 PM"], "line 2, is not a date"),
        (["2020-01-31 10:00 CST"], "line 2, is not a date"),
        ([*(f"{a}%" for a in AMOUNTS), "5"], "'5' .* line 32, is not a plain number"),
        ([*AMOUNTS, "5%"], "'5%' .* line 32, is not a plain number"),
    ],
)
def test_an_unclear_cell_is_refused_only_when_it_is_parsed(cells, message, column):
    unclear = column(cells)
    assert unclear.as_text().tolist() == unclear.as_pandas().tolist() == cells
    with pytest.raises(rx.InputError, match=f"t.csv: .*{message}"):
        unclear.parsed()


KINDS = [
    [" Male", " Female"],
    ["M   ", "F   "],
    ["01", "02"],
    ["1", "2"],
    [" 39", "40 ", "-7"],
    ["+1", "1e3", "1E-2"],
    ["true", "false"],
    ["True", "FALSE", " true"],
    ["0.1", "1.", ".5", "-0.0", "0.30000000000000004"],
    ["1.0", "2.0"],
    ["inf", "-inf", "1.5"],
    ["0x1F", "10"],
    ["9223372036854775807", "18446744073709551615", "3"],
    ["2020-01-31", "2021-02-28"],
    ["$5", "5%", "Tromsø", "Ko\u0308ln"],
    ['"say ""hi"""', '"two\nlines"', '"a,b;c\td"', ' "spaced"'],
]
EXTRAS = ["", '""', " ", ".", "?", "NA", " NA", "None", "N/A", "nan", "NAN", "null", "NaT", "7"]


@pytest.mark.parametrize(("sep", "decimal"), [",.", ";,", "\t."])
def test_the_cells_are_those_that_pandas_reads(sep, decimal, tmp_path):
    rng = np.random.default_rng(0)
    pools = [kind + extra for kind in KINDS for extra in [[], *([cell] for cell in EXTRAS)]]
    names = [f" c{j}" for j in range(len(pools))]
    rows = [names, *zip(*(rng.choice(pool, 40) for pool in pools), strict=True)]
    text = "".join(sep.join(row).replace(".", decimal) + "\n" for row in rows)
    text = text.replace(f"{sep}{decimal}{sep}", f"{sep}.{sep}")
    (tmp_path / "t.csv").write_text(f"A title\n\n{text}", "utf-8")
    theirs = pd.read_csv(io.StringIO(text), sep=sep, decimal=decimal)
    written = pd.read_csv(io.StringIO(text), sep=sep, dtype=object, na_filter=False)
    ours = read_columns(tmp_path / "t.csv")
    assert [column.header for column in ours.values()] == names
    assert list(ours) == [name.strip() for name in names]
    for column in ours.values():
        name = column.header
        assert_series_equal(column.as_pandas().rename(name), theirs[name], rtol=1e-15, atol=0)
        assert_series_equal(column.as_text().rename(name), written[name])


def test_the_cells_for_a_model_need_the_decimal_mark_too(column):
    with pytest.raises(rx.InputError, match="line 2, can be read in two ways"):
        column(["1.250", "2.500"], ";").as_pandas()
    assert column(["1,250", "2,500"], ";", decimal=",").as_pandas().tolist() == [1.25, 2.5]
    assert column(["1,250", "2,500"], ",").as_pandas().tolist() == ["1,250", "2,500"]
