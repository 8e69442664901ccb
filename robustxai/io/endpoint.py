"""A model behind an HTTP endpoint that speaks MLflow's scoring protocol."""

import ipaddress
import json
import time
from typing import Any

import httpx
import numpy as np
import pandas as pd

from robustxai.core.errors import (
    InputError,
    ModelError,
    ModelUnavailable,
    Unanswered,
    check_between,
    check_count,
)
from robustxai.core.text import printable
from robustxai.core.types import Table

_BUSY = (408, 429, 502, 503, 504)
_REJECTED = (400, 422)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_BYTES_A_ROW = 20_000
_QUOTED = 300


class Endpoint:
    """A function of a table that posts it to ``url``, ``batch_rows`` rows at a time.

    A request that takes over ``timeout`` seconds, or meets a busy or broken connection, is tried
    ``retries`` more times. No more than ``max_queries`` rows are ever sent, retries included.
    ``token`` is sent as a bearer token, and never shown.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        batch_rows: int = 5000,
        timeout: float = 60.0,
        retries: int = 2,
        max_queries: int = 10_000_000,
    ) -> None:
        self._batch_rows = check_count("batch_rows", batch_rows)
        self._timeout = check_between("timeout", timeout, 0)
        self._retries = check_count("retries", retries, minimum=0)
        self._max_queries = check_count("max_queries", max_queries)
        self.n_queries = 0
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise InputError("The endpoint must be a URL like http://127.0.0.1:5000/invocations.")
        self._url = address.copy_with(path="/invocations") if address.path == "/" else address
        #: The URL without a password or a query, either of which may be a secret.
        self.name = str(self._url.copy_with(userinfo=b"", query=None, fragment=None))
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token has a character that cannot be sent in a header.")
        local = _is_loopback(address.host)
        if (token or address.password) and address.scheme == "http" and not local:
            raise InputError("Over http, anyone on the way could read the token. Use https.")
        secrets = [token, address.password, *address.params.values()]
        self._secrets = [secret for secret in secrets if secret]
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=self._timeout,
            trust_env=not local,  # a proxy has no business with this machine's own servers
        )

    def __repr__(self) -> str:
        return f"Endpoint({self.name!r})"

    def __call__(self, X: Table) -> Any:
        table, answers = pd.DataFrame(X), []
        for start in range(0, len(table), self._batch_rows):
            batch = table.iloc[start : start + self._batch_rows]
            answers += self._predictions(self._post(_request(batch), len(batch)), len(batch))
        try:
            reply = pd.DataFrame(answers)
        except (TypeError, ValueError, AttributeError):
            raise self._failure("gave answers of several shapes") from None
        if reply.isna().any(axis=None) or reply.isin([np.inf, -np.inf]).any(axis=None):
            raise Unanswered(f"{self.name} left some rows without an answer.", reply)
        return reply

    def _post(self, body: bytes, n_rows: int) -> bytes:
        for attempt in range(self._retries + 1):
            if self.n_queries + n_rows > self._max_queries:
                raise ModelUnavailable(
                    f"The budget of {self._max_queries:,} queries is spent. Raise it, or use "
                    "fewer rows."
                )
            self.n_queries += n_rows
            pause = _FIRST_PAUSE * 2**attempt
            try:
                response, content = self._exchange(body, n_rows)
            except httpx.TimeoutException:
                problem = f"did not answer within {self._timeout:g} seconds"
            except httpx.HTTPError as error:
                problem = f"could not be reached, or broke off ({self._quote(str(error))})"
            else:
                if (status := response.status_code) == 200:
                    return content
                problem = f"answered with status {status}: {self._quote(content)}"
                if status in _REJECTED:
                    raise ModelError(f"{self.name} {problem}")
                if status not in _BUSY:
                    raise self._failure(problem)
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = float(asked)
            if attempt < self._retries:
                time.sleep(min(pause, _LONGEST_PAUSE))
        raise self._failure(problem + f", in {self._retries + 1} tries" * bool(self._retries))

    def _exchange(self, body: bytes, n_rows: int) -> tuple[httpx.Response, bytes]:
        # httpx times each read, so a server that drips its reply would never be timed out.
        deadline, content = time.monotonic() + self._timeout, bytearray()
        headers = {"Content-Type": "application/json"}
        with self._client.stream("POST", self._url, content=body, headers=headers) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("")
                if len(content) > _BYTES_A_ROW * (n_rows + 50):
                    raise self._failure("sent a reply that is far too long")
        return response, bytes(content)

    def _predictions(self, content: bytes, n_rows: int) -> list[Any]:
        try:
            reply = json.loads(content)
        except ValueError:
            reply = None
        answers = reply.get("predictions") if isinstance(reply, dict) else reply
        if not isinstance(answers, list):
            raise self._failure(f'gave no list of "predictions": {self._quote(content)}')
        if len(answers) != n_rows:
            raise self._failure(f"gave {len(answers)} predictions for {n_rows} rows")
        return answers

    def _quote(self, said: bytes | str) -> str:
        """The start of what the other side said, which may echo our secrets."""
        text = said if isinstance(said, str) else said.decode(errors="replace")
        for secret in self._secrets:
            for form in (secret, json.dumps(secret)[1:-1], secret.replace("/", "\\/")):
                text = text.replace(form, "***")
        return printable(" ".join(text.split())[:_QUOTED])

    def _failure(self, problem: str) -> ModelUnavailable:
        return ModelUnavailable(f"{self.name} {problem.rstrip('.')}.")


def _request(batch: pd.DataFrame) -> bytes:
    # pandas' own JSON rounds numbers, which can move a row across a tree's threshold.
    cells = batch.astype(object).where(batch.notna(), None).to_numpy().tolist()
    split = {"columns": batch.columns.tolist(), "data": cells}
    return json.dumps({"dataframe_split": split}, default=_plain, allow_nan=False).encode()


def _plain(cell: Any) -> Any:
    return (
        cell.item() if isinstance(cell, np.generic) else getattr(cell, "isoformat", cell.__str__)()
    )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
