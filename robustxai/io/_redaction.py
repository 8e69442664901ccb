"""What may be quoted of a server's error, which can echo the credentials and rows it was sent."""

import base64
import html
import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

import numpy as np

from robustxai.core.text import printable

MASK = "***"

_QUOTED = 300  # characters from each end
_SEARCHED = 20_000  # likewise
_FRAGMENT = 5  # so many characters in a row from a secret count as the secret
_NESTED_ESCAPES = 5

_MLFLOW_ECHO = re.compile(
    r"(Failed to (?:predict|enforce schema))(?: of)? data '.*?'\.\s+Error: ", re.S
)
_BACKSLASHED = re.compile(r"""(?:\\x[0-9a-fA-F]{2})+|(?:\\u[0-9a-fA-F]{4})+|\\[nrt/\\"']""")
_BASE64_OR_HEX = re.compile(r"(?=[A-Za-z+]*\d)(?=[\d+]*[A-Za-z])[A-Za-z\d+]{24,}=*")
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"(?<![^\W_])\d+(?:\.(\d+))?(?:[eE]([-+]?\d{1,3}))?")
# Forms and the URL-safe alphabet of base64 swap these characters for each other.
_ALIKE = str.maketrans("+-_", "  /")


def quote(said: str, secrets: Iterable[str], columns: list[Any], rows: list[list[Any]]) -> str:
    """The start and the end of an error, without the ``secrets`` or the cells of the ``rows``."""
    text = _unescaped(_MLFLOW_ECHO.sub(r"\1: ", _message(said)))
    text = _BASE64_OR_HEX.sub(MASK, _without_secrets(_ends(text, _SEARCHED), secrets))
    text = _without_cells(" ".join(text.split()), columns, rows)
    text = re.sub(r"\*\*\*(?:[\W_]*\*\*\*)+", MASK, text)
    return printable(_ends(text, _QUOTED))


def _message(said: str) -> str:
    """MLflow gives a model's own exception only at the end of a ``stack_trace``."""
    try:
        error = json.loads(said)
        exception = re.split(r'\n  File ".*(?:\n    .*)*', error.get("stack_trace") or "")[-1]
        return f"{error['error_code']}: {error['message']} {exception}"
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return said


def _ends(text: str, length: int) -> str:
    """The text without its middle. No word is cut in two, which would hide it from the masks."""
    if len(text) <= 2 * length:
        return text
    start = re.sub(r"^\w+", "", text[:length][::-1])[::-1]
    end = re.sub(r"^\w+", "", text[-length:])
    return f"{start} ... {end}"


def _unescaped(text: str) -> str:
    """The text with the escapes of URLs, HTML, JSON and Python undone, however they are nested."""
    for _ in range(_NESTED_ESCAPES):
        text = _BACKSLASHED.sub(_unslashed, unquote(html.unescape(text)))
    return text


def _unslashed(escape: re.Match[str]) -> str:
    if escape[0].startswith("\\x"):
        return bytes.fromhex(escape[0].replace("\\x", "")).decode(errors="replace")
    return "'" if escape[0] == "\\'" else json.loads(f'"{escape[0]}"')


def _folded(text: str) -> str:
    """The text in one case and alphabet, with each character still in its place."""
    return "".join(char.lower()[0] for char in text).translate(_ALIKE)


def _forms(secret: str) -> list[str]:
    """The secret in hex and in base64, where its spelling depends on what stands before it."""
    raw = secret.encode()
    shifted = [base64.b64encode(raw[skip:]).decode().rstrip("=") for skip in range(3)]
    return [secret, _unescaped(secret), raw.hex(), *(s for s in shifted if len(s) >= _FRAGMENT)]


def _without_secrets(text: str, secrets: Iterable[str]) -> str:
    folded, hidden = _folded(text), np.zeros(len(text), dtype=bool)
    for form in {_folded(form) for secret in secrets for form in _forms(secret)}:
        if len(form) < _FRAGMENT:
            patterns = {rf"(?<![^\W_])({re.escape(form)})(?![^\W_])"}
        else:
            starts = range(len(form) - _FRAGMENT + 1)
            patterns = {f"(?=({re.escape(form[i : i + _FRAGMENT])}))" for i in starts}
        for pattern in patterns:
            for found in re.finditer(pattern, folded):
                hidden[found.start(1) : found.end(1)] = True
    marked = "".join("\0" if hide else char for char, hide in zip(text, hidden, strict=True))
    return re.sub(r"[\w\0]+", lambda word: MASK if "\0" in word[0] else word[0], marked)


def _without_cells(text: str, columns: list[Any], rows: list[list[Any]]) -> str:
    """Cells are matched word by word and to the digits shown, since echoes cut and round them."""
    cells = [cell for row in rows for cell in row if cell is not None]
    numbers = np.unique([abs(float(cell)) for cell in cells if type(cell) in (int, float)])
    texts = " ".join({str(cell) for cell in cells if type(cell) not in (int, float)})
    texts = texts + " " + re.sub(r"(?<=\d)T(?=\d)", " ", texts)  # a date apart from its time
    names = set(_WORD.findall(" ".join(map(str, columns)).casefold()))
    words = set(_WORD.findall(f"{texts} {_unescaped(texts)}".casefold())) - names

    def word(found: re.Match[str]) -> str:
        own, after = found[0].casefold(), found.string[found.end() : found.end() + 4]
        is_cut = after.startswith(("...", " ...", "…")) or not after.strip("\"'}]")
        is_cell = own in words or (is_cut and any(whole.startswith(own) for whole in words))
        return MASK if is_cell else found[0]

    def number(found: re.Match[str]) -> str:
        if found[1] or found[2]:
            last_digit = float(f"1e{int(found[2] or 0) - len(found[1] or '')}")
            return MASK if (np.abs(numbers - float(found[0])) <= last_digit).any() else found[0]
        counted = re.match(r" ([a-z]+)", found.string[found.end() : found.end() + 40])
        if len(found[0]) <= 3 and counted and counted[1] not in names:  # as in "has 3 features"
            return found[0]
        return MASK if (np.floor(numbers) == float(found[0])).any() else found[0]

    # Words go before numbers, or "39 male" would pass for a count. Digits from text cells go last.
    lettered = _WORD.sub(lambda found: found[0] if found[0].isdecimal() else word(found), text)
    return _WORD.sub(word, _NUMBER.sub(number, lettered))
