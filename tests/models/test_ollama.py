import pytest

from swarm_tui import UsageError
from swarm_tui import events as ev
from swarm_tui.models.ollama import ollama_url
from tests.scripted import Raw, Say, delta

LONG = "word " * 8000
LOADED = {"models": [{"name": "m:latest", "context_length": 4096}]}


@pytest.fixture
def on_ollama(server, run, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    return lambda prompt, **more: run(prompt, model="ollama:m", settings={"base_url": None}, **more)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        (":11500", "http://127.0.0.1:11500/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("::", "http://[::1]:11434/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        (' "box" ', "http://box:11434/v1"),
        ("https://box/ollama/", "https://box/ollama/v1"),
        ("http://box:1/v1", "http://box:1/v1"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert ollama_url() == url


def test_an_ollama_host_that_is_no_address_is_named(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "box:port")
    with pytest.raises(UsageError, match="OLLAMA_HOST"):
        ollama_url()


@pytest.mark.parametrize("pages", [{}, {"/api/ps": LOADED}], ids=["window unknown", "window told"])
async def test_a_reply_to_a_prompt_that_ollama_cut_is_not_used(server, on_ollama, pages):
    server.pages = pages
    server.script = lambda seen: Say("What task?", usage=(2050, 3))
    outcome = await on_ollama(LONG * 2)
    assert "OLLAMA_CONTEXT_LENGTH" in outcome.error
    assert "What task?" not in outcome.output


async def test_ollama_behind_a_base_url_is_known_by_its_stream(server, run):
    usage = {"usage": {"prompt_tokens": 2050}, "system_fingerprint": "fp_ollama"}
    server.script = lambda seen: Raw.of(delta("stop", content="What task?"), usage)
    assert "OLLAMA_CONTEXT_LENGTH" in (await run(LONG * 2)).error


async def test_a_prompt_that_fits_a_raised_window_is_answered_without_a_warning(server, on_ollama):
    server.pages = {"/api/ps": {"models": [{"name": "m", "context_length": 65536}]}}
    server.script = lambda seen: Say("fine", usage=(9000, 3))
    events = []
    assert (await on_ollama(LONG, on_event=events.append)).output == "fine"
    assert not [event for event in events if isinstance(event, ev.Noticed)]


async def test_a_small_window_is_named_before_anything_is_cut(server, on_ollama):
    server.pages = {"/api/ps": {"models": [{"name": "m", "context_length": 15000}]}}
    server.script = lambda seen: Say("fine", usage=(5000, 3))
    events = []
    assert (await on_ollama("go", on_event=events.append)).output == "fine"
    (notice,) = [event for event in events if isinstance(event, ev.Noticed)]
    assert "15,000 tokens" in notice.text
