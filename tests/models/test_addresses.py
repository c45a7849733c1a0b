"""Base URLs and proxies. Each proxy here is the test's own, and passes nothing on to a real host."""

import asyncio
import os
import ssl
import subprocess
from base64 import b64encode
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest

from swarm_tui.models.addresses import proxy_for
from swarm_tui.models.discovery import served_models
from tests.models.test_protocols import MODELS

HI = b'data: {"choices": [{"delta": {"content": "hi"}, "finish_reason": "stop"}]}\n\n'
ELSEWHERE = {"base_url": "http://model.invalid/v1"}


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.mark.parametrize("model", MODELS)
async def test_a_base_urls_query_follows_the_path(server, run, model):
    await run("go", model=model, settings={"base_url": f"{server.url}/?api-version=2027-01-01"})
    (seen,) = server.requests
    assert seen.path in ("/v1/chat/completions", "/v1/responses", "/v1/messages")
    assert seen.query == "api-version=2027-01-01"


async def test_a_whole_endpoint_may_be_pasted_as_the_base_url(server, run):
    url = f"{server.url}/chat/completions?api-version=1"
    await run("go", settings={"base_url": url})
    assert server.requests[0].path == "/v1/chat/completions"
    server.pages = {"/v1/models": {"data": [{"id": "m"}]}}
    assert await asyncio.to_thread(served_models, url) == ["m"]


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY", "all_proxy"])
async def test_a_proxy_needs_no_scheme(server, run, monkeypatch, variable):
    monkeypatch.setenv(variable, urlsplit(server.url).netloc)
    assert (await run("go", settings=ELSEWHERE)).ok
    assert server.requests[0].headers["host"] == "model.invalid"


async def test_a_proxy_that_turns_https_away_is_named_without_its_password(run, monkeypatch):
    asked = []

    async def turn_away(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(turn_away, "127.0.0.1", 0) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"me:hush@127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        error = (await run("go", settings={"base_url": "https://model.invalid/v1"})).error
    assert asked[0].startswith(b"CONNECT model.invalid:443")
    assert b"Basic " + b64encode(b"me:hush") in asked[0]
    assert "proxy (it answered 407)" in error
    assert "hush" not in error


@pytest.mark.parametrize("is_trusted", [True, False])
@pytest.mark.parametrize("scheme", ["http", "socks5h"])
async def test_tls_goes_through_a_proxy_and_an_unknown_authority_is_named(
    run, monkeypatch, tmp_path, scheme, is_trusted
):
    make = "openssl req -x509 -nodes -newkey ed25519 -keyout key -out certificate -subj /CN=model.invalid"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
    asked = []

    async def answer(reader, writer):
        if scheme == "http":
            asked.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            await reader.read(100)
            writer.write(b"\x05\x00")
            asked.append(await reader.read(100))
            writer.write(b"\x05\x00\x00\x01" + bytes(6))
        with suppress(OSError), closing(writer):
            await writer.start_tls(tls)
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(HI), HI))
            await reader.read()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        outcome = await run("go", settings={"base_url": "https://model.invalid/v1"})
    assert b"model.invalid" in asked[0]
    if is_trusted:
        assert outcome.output == "hi"
    else:
        assert all(part in outcome.error for part in ("signed certificate", "SSL_CERT_FILE"))


async def test_a_proxy_that_cannot_be_used_is_named_and_loopback_needs_none(run, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "ftp://127.0.0.1:1")
    assert "ALL_PROXY cannot be used" in (await run("go", settings=ELSEWHERE)).error
    assert (await run("go")).ok


def test_a_schemes_own_proxy_comes_first_and_no_proxy_before_both(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://all.invalid:1")
    monkeypatch.setenv("HTTPS_PROXY", "own.invalid:2")
    monkeypatch.setenv("NO_PROXY", ".inside.invalid")
    urls = ["https://a.invalid", "http://a.invalid", "https://a.inside.invalid:8443/v1"]
    assert list(map(proxy_for, urls)) == ["http://own.invalid:2", "socks5://all.invalid:1", None]
