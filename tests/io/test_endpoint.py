import numpy as np
import pandas as pd
import pytest

import robustxai as rx
from oracles import people
from robustxai.io import Endpoint
from servers import serving

X = people(25)
TOKEN = "s3cret/token"


def income(request):
    request.predict(request.rows["income"])


def test_rows_go_in_batches_and_come_back_in_order_to_the_last_bit():
    with serving(income) as server:
        reply = Endpoint(server.url, batch_rows=10)(X)
    assert reply[0].tolist() == X["income"].tolist()
    assert [len(request.rows) for request in server.requests] == [10, 10, 5]


def test_gaps_dates_and_whole_numbers_are_sent_as_json_has_them():
    table = pd.DataFrame(
        {"n": [1, 2], "x": [0.5, np.nan], "day": pd.to_datetime(["2024-03-04"] * 2)}
    )
    with serving(lambda request: request.predict([0, 1])) as server:
        Endpoint(server.url.removesuffix("/invocations"))(table)
    (request,) = server.requests
    assert request.path == "/invocations"
    assert request.rows.dtypes["n"] == "int64"
    assert request.rows["x"].isna().tolist() == [False, True]
    assert request.rows["day"][0] == "2024-03-04T00:00:00"


def test_a_busy_server_is_tried_again_but_not_for_ever():
    def busy_twice(request):
        busy = len(request.server.requests) <= 2
        request.send(b"busy", 503, Retry_After=0) if busy else income(request)

    with serving(busy_twice) as server:
        assert len(Endpoint(server.url, retries=2)(X)) == len(X)
    with serving(busy_twice) as server, pytest.raises(rx.ModelUnavailable, match="in 2 tries"):
        Endpoint(server.url, retries=1)(X)
    assert len(server.requests) == 2


def test_no_row_is_sent_past_the_budget():
    with serving(income) as server, pytest.raises(rx.ModelUnavailable, match="budget of 20"):
        Endpoint(server.url, batch_rows=10, max_queries=20)(X)
    assert sum(len(request.rows) for request in server.requests) == 20


def test_the_token_is_sent_and_never_shown():
    def echo(request):
        request.send({"error": request.headers["Authorization"] + request.path}, 401)

    with serving(echo) as server, pytest.raises(rx.ModelUnavailable, match="401") as caught:
        (endpoint := Endpoint(server.url + "?key=hunter2", token=TOKEN))(X)
    assert server.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"
    shown = f"{caught.value} {endpoint!r} {endpoint.name}"
    assert "s3cret" not in shown
    assert "hunter2" not in shown


def test_a_redirect_is_not_followed():
    with (
        serving(income) as other,
        serving(lambda request: request.send(b"", 307, Location=other.url)) as server,
        pytest.raises(rx.ModelUnavailable, match="status 307"),
    ):
        Endpoint(server.url, token=TOKEN)(X)
    assert other.requests == []


@pytest.mark.parametrize(
    ("url", "message"), [("http://scores.invalid/invocations", "Use https"), ("ftp://x", "a URL")]
)
def test_an_unsafe_address_is_refused_before_anything_is_sent(url, message):
    with pytest.raises(rx.InputError, match=message):
        Endpoint(url, token=TOKEN)
