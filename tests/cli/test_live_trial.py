import pytest

from swarm_tui.cli.live_trial import try_model
from swarm_tui.settings import Settings
from tests.scripted import Fail, Say, call
from tests.support import at, cli

COUNTING = Say("one two three " * 9)
CALLING = Say(calls=[call("open_drawer", drawer="north")], reasoning="odd", usage=(5100, 9, 5000))
PRICED = "anthropic:claude-sonnet-4-5"


def answering(seen):
    return f"It is {seen.last}."


async def trial(server, replies, model=PRICED, **settings):
    server.plays(doctor=replies)
    lines = []
    await try_model(Settings(**server.settings | {"model": model} | settings), lines.append)
    return {line.subject: line for line in lines}


@pytest.mark.parametrize("model", [PRICED, "openai:gpt-5", "openrouter:openai/gpt-5"])
async def test_a_sound_model_passes_all_five(server, model):
    lines = await trial(server, [COUNTING, CALLING, answering], model)
    assert {subject: line.grade for subject, line in lines.items()} == dict.fromkeys(
        ["streaming", "tools", "reasoning", "caching", "cost"], "ok"
    )


@pytest.mark.parametrize(
    ("replies", "failed"),
    [
        ([Fail(401, "bad key")], {"streaming"}),
        ([COUNTING, Say("The north one.", usage=(5100, 9, 5000))], {"tools"}),
        ([COUNTING, CALLING, "I do not know."], {"tools"}),
        ([COUNTING, CALLING, Fail(400, "no good")], {"tools", "reasoning"}),
        ([COUNTING, Say(calls=CALLING.calls), answering], {"caching"}),
        ([Say(COUNTING.text, usage=None), CALLING, answering], {"cost"}),
    ],
)
async def test_what_fails_is_named(server, replies, failed):
    lines = await trial(server, replies, "openrouter:openai/gpt-5")
    assert {subject for subject, line in lines.items() if line.grade == "FAIL"} == failed


async def test_a_trial_that_would_pass_the_budget_sends_nothing(server):
    lines = await trial(server, [COUNTING], budget={"usd": 0.001})
    assert ("would cost more" in lines["streaming"].text, server.requests) == (True, [])


def test_the_command_fails_with_the_trial_and_never_prints_the_key(server, workspace, monkeypatch):
    monkeypatch.setenv("SWARM_TUI_API_KEY", "sk-0123456789")
    server.plays(doctor=[COUNTING, "Your key is sk-0123456789"])
    done = cli(workspace, "doctor", "--live", *at(server))
    assert done.returncode == 1
    assert "FAIL  tools" in done.stdout
    assert "sk-0123456789" not in done.stdout
