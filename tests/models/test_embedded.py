"""The real 135M model, on a server that we did not write. Nothing here asserts on wording."""

import asyncio
import subprocess
import urllib.error
import urllib.request

import psutil
import pytest

import swarm_tui
from swarm_tui import events as ev
from swarm_tui.models.local import convert, fetch
from swarm_tui.models.local.process import EmbeddedServer
from tests.support import PROGRAM, idle, numbered_files

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = [pytest.mark.timeout(600), pytest.mark.xdist_group("embedded")]


def servers(parent=None):
    children = psutil.Process(parent).children(recursive=True)
    return [child for child in children if "swarm_tui.models.local.serve" in child.cmdline()]


async def test_a_claim_swarm_covers_its_keys(workspace):
    names, events = numbered_files(workspace, 3), []
    outcome = await swarm_tui.run_swarm(
        "describe each file you take",
        claim="*.py",
        hold=1,
        model=f"local:{SMALL}",
        workspace=workspace,
        on_event=events.append,
    )
    assert outcome.stopped_by == "coverage"
    assert sorted(post.key for post in outcome.posts) == names
    assert {
        event.key: event.member for event in events if isinstance(event, ev.KeyTaken)
    } == outcome.done
    assert not servers()


async def test_a_vote_ends_with_a_true_tally(workspace):
    outcome = await swarm_tui.run_swarm(
        "Which language?",
        until="agree",
        choices="Python,Go",
        rounds=2,
        model=f"local:{SMALL}",
        workspace=workspace,
    )
    assert outcome.votes == {post.sender: post.vote for post in outcome.posts}
    assert len(outcome.votes) == 3
    assert outcome.ok == (len(set(outcome.votes.values())) == 1)


async def test_all_three_protocols_and_the_servers_key(workspace):
    embedded = EmbeddedServer(SMALL, None, lambda *_: None)
    try:
        server = (await embedded.running()).server
        settings = {
            "base_url": server.url,
            "api_key": server.key,
            "requests": {"max_output_tokens": 8},
        }
        for model in ("small", "openai:small", "anthropic:small"):
            events = []
            outcome = await swarm_tui.run(
                "Say hi.",
                model=model,
                workspace=workspace,
                settings=settings,
                on_event=events.append,
            )
            assert any(isinstance(event, ev.Replied) and event.message.text for event in events), (
                model
            )
            assert outcome.usage.input_tokens and not outcome.usage.estimated
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(f"{server.url}/chat/completions", b"{}")
    finally:
        await embedded.stop()


async def test_a_dead_server_is_started_again(open_session):
    session = await open_session(model=f"local:{SMALL}", requests={"backoff_seconds": 0.2})
    for _ in range(2):
        session.say("Say hi.")
        await idle(session)
        assert session.state.orchestrator.ending == "done"
        (child,) = servers()
        child.kill()


async def test_the_server_ends_when_the_app_is_killed(workspace):
    command = [*PROGRAM, "swarm", "--json", "--rounds", "100", "--model", f"local:{SMALL}", "talk"]
    with subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE) as app:
        next(line for line in app.stdout if b'"call_started"' in line)
        children = servers(app.pid)
        app.kill()
    assert children
    async with asyncio.timeout(10):
        while children[0].is_running() and children[0].status() != psutil.STATUS_ZOMBIE:
            await asyncio.to_thread(psutil.wait_procs, children, 0.2)


def test_an_interrupted_conversion_leaves_nothing_that_breaks_the_next_start(tmp_path, monkeypatch):
    target = tmp_path / "model.gguf"
    monkeypatch.setattr(fetch, "stored_path", lambda hub_id: target)

    def interrupted(writer):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(convert.gguf.GGUFWriter, "write_tensors_to_file", interrupted)
        fetch.fetch(SMALL, lambda *_: None)
    assert not target.exists()
    assert fetch.fetch(SMALL, lambda *_: None).stat().st_size > 100_000_000
    assert not target.with_suffix(".unfinished").exists()
