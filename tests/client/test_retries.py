"""Both clients behind a gateway on loopback that fails as it is told to."""

import asyncio
import io
import json
import os
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from kith.client import AsyncClient, Client, RateLimited, Refused, Unavailable, Unreachable, transport
from kith.client.calls import Call


class Gateway(BaseHTTPRequestHandler):
    """A fault is a status, `lost` (the server's reply is dropped) or `cut` (it breaks off)."""

    def do_POST(self):
        body = self.body()
        self.server.seen.append((self.headers["Idempotency-Key"], body))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, int):
            return self.answer(fault, b"<h1>Sorry</h1>")
        headers = {name: value for name, value in self.headers.items() if name != "Transfer-Encoding"}
        url = self.server.upstream + self.path
        reply = httpx.request(self.command, url, headers=headers, content=body, trust_env=False, verify=False)
        if fault != "lost":
            self.answer(reply.status_code, reply.content, missing=int(fault == "cut"))
        return None

    do_GET = do_POST

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def answer(self, status, body, missing=0):
        self.send_response_only(status)
        self.send_header("Content-Length", len(body) + missing)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(params=["sync", "async"])
def through(request, server, api, monkeypatch):
    """Gives a function that calls a method, and the list of what the gateway saw."""
    monkeypatch.setattr(transport, "_FIRST_PAUSE", 0.001)

    @contextmanager
    def gateway(*faults):
        with HTTPServer(("127.0.0.1", 0), Gateway) as http:
            http.faults, http.seen, http.upstream = list(faults), [], server.url
            threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
            url = f"http://127.0.0.1:{http.server_port}"

            async def awaited(name, *args, **kwargs):
                async with AsyncClient(url, api.key) as client:
                    return await getattr(client, name)(*args, **kwargs)

            def call(name, *args, **kwargs):
                if request.param == "async":
                    return asyncio.run(awaited(name, *args, **kwargs))
                with Client(url, api.key) as client:
                    return getattr(client, name)(*args, **kwargs)

            try:
                yield call, http.seen
            finally:
                http.shutdown()

    return gateway


def test_a_write_whose_reply_is_lost_happens_once(through):
    with through("lost", 502, "cut") as (call, seen):
        assert call("save", email="ola@quillon.example").created
        assert len(seen) == 4
        assert len(set(seen)) == 1
        assert not call("save", email="ola@quillon.example").created
    assert json.loads(seen[0][1]) == {"email": "ola@quillon.example"}


@pytest.mark.parametrize(
    ("fault", "error", "tries"),
    [
        (429, RateLimited, 4),
        (503, Unavailable, 4),
        (504, Unavailable, 4),
        ("lost", Unreachable, 4),
        (500, Refused, 1),
        (200, Unreachable, 1),
    ],
)
def test_tries_are_bounded(through, fault, error, tries):
    with through(*[fault] * 9) as (call, seen), pytest.raises(error):
        call("status")
    assert len(seen) == tries


def test_only_an_upload_that_can_be_rewound_is_sent_again(through):
    rows = b"Email\nola@quillon.example\n"
    with through(503) as (call, seen):
        assert call("start_import", io.BytesIO(rows), wait=10).created == 1
    reading, writing = os.pipe()
    os.write(writing, rows)
    os.close(writing)
    with through(503) as (call, seen), os.fdopen(reading, "rb") as pipe, pytest.raises(Unavailable):
        call("start_import", pipe)
    assert [rows in body for _, body in seen] == [True]


def test_an_export_that_has_begun_is_not_written_twice(through):
    with through(503, "cut") as (call, seen), pytest.raises(Unreachable):
        call("export", io.BytesIO())
    assert len(seen) == 2


def test_retry_after_is_honoured_within_reason():
    def pause(header):
        return transport.pause_after(
            Call("GET", "/"), httpx.Response(429, headers={"Retry-After": header}), 0, 3
        )

    assert pause("7") == 7
    assert 20 < pause(format_datetime(datetime.now(UTC) + timedelta(seconds=30))) <= 30
    assert pause("soon") <= 0.25
    assert pause("3600") is None
