"""What a request says of its sender, and answers that only HTTP itself makes unusual."""

import asyncio
import gzip

import pytest

from tests.models.test_addresses import HI


async def test_a_vendor_gets_the_headers_of_the_users_account(server, run, monkeypatch):
    for vendor in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{vendor}_API_KEY", f"key-of-{vendor}")
        monkeypatch.setenv(f"{vendor}_BASE_URL", server.url)
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", f"X-One: {vendor}\nX-Two:a:b\n")
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project")
    for model in ("openai:x", "anthropic:x"):
        await run("go", model=model, settings={"base_url": None})
    openai, anthropic = (seen.headers for seen in server.requests)
    assert openai["authorization"] == "Bearer key-of-OPENAI"
    assert (openai["openai-organization"], openai["openai-project"]) == ("org", "project")
    assert (openai["x-one"], anthropic["x-one"], openai["x-two"]) == ("OPENAI", "ANTHROPIC", "a:b")
    assert anthropic["x-api-key"] == "key-of-ANTHROPIC"
    assert anthropic["anthropic-version"] == "2023-06-01"
    assert not {"authorization", "openai-organization"} & anthropic.keys()


async def test_a_name_in_the_url_gives_way_to_the_api_key(server, run, monkeypatch):
    monkeypatch.setenv("SWARM_TUI_API_KEY", "own")
    await run("go", settings={"base_url": server.url.replace("//", "//me@")})
    assert server.requests[0].headers["authorization"] == "Bearer own"


@pytest.mark.parametrize(
    ("variable", "value"), [("OPENAI_API_KEY", "hush\nhush"), ("OPENAI_BASE_URL", "no-scheme/v1")]
)
async def test_a_request_that_cannot_be_made_names_what_to_check(
    server, run, monkeypatch, variable, value
):
    monkeypatch.setenv("OPENAI_API_KEY", "hush")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv(variable, value)
    error = (await run("go", model="openai:x", settings={"base_url": None})).error
    assert "Check the base URL, and the API key in OPENAI_API_KEY." in error
    assert "hush" not in error
    assert not server.requests


@pytest.mark.parametrize(
    ("answer", "output", "error"),
    [
        (b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(HI), "hi", ""),
        (b"HTTP/1.0 200 OK\r\n\r\n" + HI, "hi", ""),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nrubbish\r\n", "", "was lost"),
        (b"SSH-2.0-OpenSSH\r\n", "", "was lost"),
    ],
    ids=["compressed", "ended by closing", "broken chunks", "no HTTP"],
)
async def test_an_unusual_answer_is_read_or_named(run, answer, output, error):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(answer)
        writer.write_eof()
        await reader.read()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as raw:
        url = f"http://127.0.0.1:{raw.sockets[0].getsockname()[1]}"
        result = await run("go", settings={"base_url": url, "requests": {"retries": 0}})
    assert output in result.output
    assert error in (result.error or result.output)
    assert result.ok == (not error)
