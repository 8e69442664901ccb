"""One HTTP exchange with a scoring server: its address, its credentials and its time-out."""

import ipaddress
import logging
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from robustxai.core.errors import InputError, ModelUnavailable
from robustxai.io._redaction import MASK

_THREAD = "robustxai-endpoint"
_LONG_SECRET = 8

# httpx logs each request's whole URL, with its password and its query.
logging.getLogger("httpx").addFilter(lambda record: record.threadName != _THREAD)


@dataclass(frozen=True)
class Response:
    """What came of one request. The ``text`` is raw, and may echo credentials and rows."""

    #: ``None`` if no whole reply came. The text is then the reason, or empty after a time-out.
    status: int | None
    text: str = field(repr=False)
    #: The seconds that the server asks us to wait, if it says.
    retry_after: float | None = None


class HttpConnection:
    """Posts JSON to ``url``, and gives each exchange ``timeout`` seconds in all."""

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise InputError("The endpoint must be a URL like http://127.0.0.1:5000/invocations.")
        if address.path == "/":
            address = address.copy_with(path="/invocations")
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token has a character that cannot be sent in a header.")
        self._local = _is_loopback(address.host)
        if (token or address.password) and address.scheme == "http" and not self._local:
            raise InputError("Over http, anyone on the way could read the token. Use https.")
        self._url, self._token, self.timeout = str(address), token, timeout
        self._client: httpx.Client | None = None

        secrets = [token, address.username, address.password]
        secrets += [value or key for key, value in address.params.multi_items()]
        if address.userinfo:
            secrets.append(f"{address.username}:{address.password}")
        self.secrets = [secret for secret in secrets if secret]
        #: The URL without its credentials.
        self.name = str(address.copy_with(userinfo=b"", query=None, fragment=None))
        if len(token) >= _LONG_SECRET:
            self.name = self.name.replace(token, MASK)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_client": None}

    def post(self, body: bytes, max_bytes: int) -> Response:
        """Send one body, once. A reply of over ``max_bytes`` is an error."""
        return self._send("POST", self._url, body, max_bytes)

    def get_beside(self, page: str, max_bytes: int) -> Response | None:
        """One of the server's pages beside ``/invocations``, if that is where the URL ends."""
        address = httpx.URL(self._url)
        if not address.path.endswith("/invocations"):
            return None
        beside = address.copy_with(path=address.path.removesuffix("invocations") + page)
        return self._send("GET", str(beside), b"", max_bytes)

    def _send(self, method: str, url: str, body: bytes, max_bytes: int) -> Response:
        if self._client is None:
            self._client = httpx.Client(
                headers={"Authorization": f"Bearer {self._token}"} if self._token else {},
                timeout=self.timeout,
                trust_env=not self._local,  # a proxy has no business with this machine's servers
            )
        client = self._client
        outcome: Future[Response] = Future()

        def exchange() -> None:
            try:
                outcome.set_result(self._exchange(client, method, url, body, max_bytes))
            except Exception as error:
                outcome.set_exception(error)

        # httpx times each read, so a server that drips its headers or its reply would never be
        # timed out. Closing the client ends the thread that is left reading.
        threading.Thread(target=exchange, name=_THREAD, daemon=True).start()
        try:
            return outcome.result(self.timeout)
        except TimeoutError:
            self._client = None
            client.close()
            return Response(None, "")

    def _exchange(
        self, client: httpx.Client, method: str, url: str, body: bytes, max_bytes: int
    ) -> Response:
        """httpx's errors hold the request, so none is passed on or chained."""
        content, headers = bytearray(), {"Content-Type": "application/json"}
        try:
            with client.stream(method, url, content=body, headers=headers) as response:
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > max_bytes:
                        raise ModelUnavailable(f"{self.name} sent a reply that is far too long.")
        except httpx.TimeoutException:
            return Response(None, "")
        except httpx.HTTPError as error:
            return Response(None, str(error) or type(error).__name__)
        text = content.decode(response.encoding or "utf-8", errors="replace")
        return Response(response.status_code, text.removeprefix("\ufeff"), _asked(response.headers))


def _asked(headers: httpx.Headers) -> float | None:
    """``Retry-After`` in seconds. A date is read by the server's own clock, if it gives that."""
    asked = headers.get("Retry-After", "")
    if asked.replace(".", "", 1).isdecimal():
        return float(asked)
    if (until := _date(asked)) is None:
        return None
    return (until - (_date(headers.get("Date", "")) or datetime.now(UTC))).total_seconds()


def _date(text: str) -> datetime | None:
    try:
        date = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
