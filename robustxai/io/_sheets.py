"""What calamine does not tell about a sheet, read from its XML before the sheet is loaded.

Calamine sets memory aside for every cell up to the last that has a value, and it gives a formula
that was never calculated as an empty cell.
"""

import re
import zipfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from robustxai.core.errors import InputError
from robustxai.io._columns import check_compression, check_size

_HARMLESS_CELLS, _MAX_CELLS_PER_VALUE = 2_000_000, 100
_XLSX_CELL = re.compile(
    rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(.*?)</(?:\w+:)?c>', re.DOTALL
)
_XLSX_FORMULA, _XLSX_VALUE = re.compile(rb"<(\w+:)?f\b"), re.compile(rb"<(?:\w+:)?v>([^<]+)")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass
class SheetSurvey:
    """Rows and columns count from 0."""

    name: str
    shape: tuple[int, int] = (0, 0)
    values: int = 0
    uncalculated: list[tuple[int, int]] = field(default_factory=list)
    merged: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)

    def add(self, row: int, column: int, cells: int = 1) -> None:
        self.shape = max(self.shape[0], row + 1), max(self.shape[1], column + 1)
        self.values += cells

    def check(self) -> None:
        rows, width = self.shape
        if rows * width > max(_HARMLESS_CELLS, _MAX_CELLS_PER_VALUE * self.values):
            raise InputError(
                f"sheet {self.name!r} reaches to row {rows:,} and column {width:,}, but is almost "
                "empty. Delete the rows and columns beyond the table, or save the table as CSV."
            )
        check_size(rows * width, 1)


def survey_xlsx(path: Path, wanted: str | None) -> dict[str, SheetSurvey]:
    surveys = {}
    with _open(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        book = archive.read("xl/workbook.xml")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {
            link.get("Id"): re.sub("^/?(xl/)?", "xl/", link.attrib["Target"]) for link in links
        }
        # XlsxWriter saves 0 for every formula, and asks whoever opens the file to calculate them.
        stale = re.search(rb'fullCalcOnLoad="(1|true)"', book)
        for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet"):
            name = sheet.attrib["name"]
            if wanted is not None and _plain(wanted) != _plain(name):
                continue
            link = next(value for key, value in sheet.items() if key.endswith("}id"))
            survey = surveys[name] = SheetSurvey(name)
            zeros, calculated = [], False
            for cell in _XLSX_CELL.finditer(archive.read(parts[link])):
                place = int(cell[2]) - 1, _column(cell[1])
                survey.add(*place)
                if _XLSX_FORMULA.search(cell[3]):
                    saved = _XLSX_VALUE.search(cell[3])
                    if saved and saved[1] == b"0":
                        zeros.append(place)
                    elif saved:
                        calculated = True
                    elif not re.search(rb't="str".*v ?/?>', cell[0]):  # a formula that gave ""
                        survey.uncalculated.append(place)
            if stale and not calculated:
                survey.uncalculated += zeros
            survey.check()
    return surveys


def survey_ods(path: Path) -> dict[str, SheetSurvey]:
    """All sheets, since calamine loads them all. A row or cell may stand for many equal ones."""
    surveys, survey, row = {}, SheetSurvey(""), 0
    with _open(path) as archive:
        for _, element in ElementTree.iterparse(archive.open("content.xml")):
            if element.tag == f"{_ODS}table":
                survey.name = element.attrib[f"{_ODS}name"]
                survey.check()
                surveys[survey.name], survey, row = survey, SheetSurvey(""), 0
            elif element.tag == f"{_ODS}table-row":
                rows, column = _count(element, "rows-repeated"), 0
                for cell in element:
                    columns = _count(cell, "columns-repeated")
                    has_value = any(key.endswith("}value-type") for key in cell.attrib)
                    if has_value or len(cell) or f"{_ODS}formula" in cell.attrib:
                        survey.add(row + rows - 1, column + columns - 1, columns)
                        if f"{_ODS}formula" in cell.attrib and not (has_value or len(cell)):
                            survey.uncalculated.append((row, column))
                    down, across = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
                    if down * across > 1:
                        survey.merged.append(((row, column), (row + down - 1, column + across - 1)))
                    column += columns
                row += rows
                element.clear()
    return surveys


def _open(path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(path)
    check_compression(path.stat().st_size, sum(part.file_size for part in archive.infolist()))
    return archive


def _plain(name: str) -> str:
    return name.casefold().replace(" ", "_")


@cache
def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**k for k, letter in enumerate(letters[::-1])) - 1


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_ODS}number-{what}", 1))
