"""Which columns are identifier-like: those whose values could say who a row is about."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.-]*\w")

#: A column with more values than this has many. A value in at most so many rows is rare.
_MANY, _RARE = 20, 10
_SIX_DIGITS, _SEVEN_DIGITS = 100_000, 1_000_000
NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal"}
_TIMES = {"date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"}

# The patterns for names are matched against lower-case words that are joined by underscores.
_PERSON = (
    "account|acct|applicant|borrower|candidate|card|client|contact|cust|customer|defendant|driver|"
    "emp|employee|holder|member|owner|participant|passenger|patient|person|policy|respondent|"
    "student|subject|user"
)
_NAMES_A_PERSON = re.compile(
    rf"^(id|name)$|(^|_)(({_PERSON})_?(id|key|name|no|nr|num|number|ref)|id_({_PERSON})"
    r"|(family|first|fore|full|given|last|maiden|middle|nick|sur)_?name)$"
    r"|(^|_)(guid|iban|mrn|ssn|uuid)(_|$)"
)
_NAMES_A_CODE = re.compile(r"^id_|(^|_)(id|identifier|key|no|nr|number|pid|ref|reference|uid)$")
_NAMES_A_DETAIL = re.compile(
    rf"phone|birth|(^|_)(addr|address|bday|born|dob|fax|ip|mobile|passport|street|tel|{_PERSON})(_|$)"
)
_ORDINARY = re.compile(
    r"(^|_)(age|amount|amt|assets|balance|cost|count|day|debt|duration|fee|hour|income|limit|"
    r"loan|minutes|month|mortgage|pay|payment|population|price|profit|revenue|salary|sales|"
    r"savings|score|spend|tenure|total|value|wage|week|weight|worth|year)s?(_|$)"
)
_CATEGORY = re.compile(
    r"(^|_)(branch|brand|category|city|country|county|department|diagnosis|district|education|"
    r"ethnicity|gender|industry|job|language|nationality|occupation|product|province|purpose|race|"
    r"region|religion|sex|state|status|town|type)(_(code|id|name|of_birth))?$"
)
_DATE = re.compile(r"(^|_)(at|date|month|period|quarter|time|timestamp|week)$")


def is_identifier(name: Hashable, values: pd.Series | pd.Index) -> bool:
    """Whether a column is identifier-like, by the rules in docs/reference/privacy.md."""
    cells = pd.Series(values).dropna()
    try:
        codes, uniques = pd.factorize(cells)
    except TypeError:  # lists or dicts, which can hold anything
        return True
    distinct = pd.Series(np.asarray(uniques)).infer_objects()
    kind, words = infer_dtype(distinct), _words(name)
    is_text = kind not in NUMBER_KINDS | _TIMES
    if is_text and any("@" in text and EMAIL.search(text) for text in map(str, distinct)):
        return True
    is_yes_or_no = len(distinct) <= 2 and all(cell in (0, 1) for cell in distinct)
    if is_yes_or_no or _CATEGORY.search(words):
        return False
    if _NAMES_A_PERSON.search(words):
        return True
    if kind in _TIMES:
        return _is_birth_date(words)
    if is_text:
        return _text_identifies(words, distinct.astype(str), np.bincount(codes))
    return _numbers_identify(words, distinct.to_numpy(np.float64), codes)


def input_is_identifier(
    name: Hashable, categories: Sequence[Any] | None, cells: pd.Series | None
) -> bool:
    """The same for a model's input, from the ``categories`` that it knows and any table's cells."""
    if cells is not None and is_identifier(name, cells):
        return True
    if categories is None:
        words = _words(name)
        named = _NAMES_A_PERSON.search(words) or _NAMES_A_CODE.search(words)
        has_few_cells = cells is None or len(cells) <= _MANY
        return has_few_cells and bool(named) and not _CATEGORY.search(words)
    # Unless a table shows the categories to be common, each is taken to be in a few rows.
    are_common = cells is not None and len(cells) > _RARE * len(categories)
    return is_identifier(name, pd.Series(categories).repeat(_RARE + 1 if are_common else 3))


def index_is_identifier(X: pd.DataFrame) -> bool:
    """The same for a table's index. Row numbers are no identifiers, though each is one row's."""
    for k, name in enumerate(X.index.names):
        level = X.index.get_level_values(k)
        if level.dtype.kind not in "iu" or name not in (None, "index", "row"):
            # One row is enough here: a label of text is there to say whose row it is.
            is_a_label = len(level) == 1 and isinstance(level[0], str)
            if is_a_label or is_identifier(name, level):
                return True
        elif not isinstance(level, pd.RangeIndex) or level.start > 1:
            copied = (c for c, cells in X.items() if np.array_equal(level, cells.dropna()))
            if level.min() >= _SEVEN_DIGITS or any(is_identifier(c, X[c]) for c in copied):
                return True
    return False


def _words(name: Hashable) -> str:
    """``customerID`` and ``("Customer", "id")`` both give ``customer_id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).replace("#", " no")
    return "_".join(re.findall(r"[^\W\d_]+", spaced.casefold()))


def _is_birth_date(words: str) -> bool:
    return re.search(r"birth|(^|_)(bday|born|dob)(_|$)", words) is not None


def _text_identifies(words: str, distinct: pd.Series, counts: np.ndarray) -> bool:
    if _DATE.search(words) and not _is_birth_date(words):
        return False
    mostly_differ = len(distinct) > 2 and 2 * len(distinct) >= counts.sum()
    if mostly_differ or counts.tolist() == [1, 1]:
        return True
    named = _NAMES_A_CODE.search(words) or _NAMES_A_DETAIL.search(words)
    some = distinct.head(1000)
    digits = some.str.count(r"\d")
    if len(distinct) <= _MANY:
        # Bands of an amount have as many digits as a phone number, so the name must agree.
        return bool(named and not _ORDINARY.search(words) and (digits >= 7).mean() > 0.5)
    coded = (digits >= 6) | ((digits >= 2) & some.str.fullmatch(r"[A-Za-z]\S*"))
    return bool(named or coded.mean() > 0.5 or np.median(counts) <= _RARE)


def _numbers_identify(words: str, distinct: np.ndarray, codes: np.ndarray) -> bool:
    if not np.isfinite(distinct).all() or (distinct % 1).any():
        return False
    counts = np.bincount(codes)
    many = len(distinct) > _MANY
    if _NAMES_A_CODE.search(words) and (many or counts.max() == 1):
        return True
    if _ORDINARY.search(words) or (_DATE.search(words) and not _is_birth_date(words)):
        return False
    # One in ten may be a placeholder such as 0. Large amounts are mostly round, and codes are not.
    if np.quantile(distinct, 0.1) >= _SIX_DIGITS and np.mean(distinct % 10 == 0) < 0.5:
        return True
    if _NAMES_A_DETAIL.search(words) and np.median(distinct) >= _SIX_DIGITS:
        return True
    # Measurements this close together would tie here and there by chance. Serial numbers do not.
    close = len(distinct) ** 2 > 10 * np.ptp(distinct)
    in_runs = np.count_nonzero(np.diff(codes)) < len(distinct)
    return bool(many and close and (counts.min() == counts.max() or in_runs))
