from pathlib import Path

import pytest

from swarm_tui import events as ev
from tests.scripted import Fail, Raw, Say, delta
from tests.support import write_files

FIXTURES = Path(__file__).parent.parent / "fixtures"


def read(path, **more):
    return {"function": {"name": "read", "arguments": f'{{"path": "{path}"}}'}, **more}


@pytest.fixture(autouse=True)
def two_files(workspace):
    write_files(workspace, {"a.py": "A", "b.py": "B"})


async def test_a_stream_recorded_from_llama_server(server, run):
    server.plays(orchestrator=[Raw((FIXTURES / "llama-server-tool-call.sse").read_bytes())])
    outcome = await run("go")
    assert server.requests[1].results == ["1\tA"]
    assert (outcome.usage.input_tokens, outcome.usage.output_tokens) == (237, 41)


async def test_a_recorded_call_that_the_limit_cut(server, run):
    server.plays(orchestrator=[Raw((FIXTURES / "llama-server-cut-tool-call.sse").read_bytes())])
    await run("go")
    assert "cut short" in server.requests[1].last


async def test_gemini_gives_no_index_ends_with_stop_and_wants_its_extra_content_back(server, run):
    signature = {"google": {"thought_signature": "sig"}}
    calls = [read("a.py", id="", extra_content=signature), read("b.py", id="")]
    server.plays(orchestrator=[Raw.of(delta(tool_calls=calls), delta("stop"))])
    await run("go")
    assert server.requests[1].results == ["1\tA", "1\tB"]
    assert server.requests[1].messages[2]["tool_calls"][0]["extra_content"] == signature


async def test_ollama_gives_parallel_calls_one_index(server, run):
    chunks = [delta(tool_calls=[read(f"{name}.py", index=0, id=name)]) for name in "ab"]
    server.plays(orchestrator=[Raw.of(*chunks, "[DONE]")])
    await run("go")
    assert server.requests[1].results == ["1\tA", "1\tB"]


@pytest.mark.parametrize(
    ("field", "pieces", "whole"),
    [
        ("reasoning", ["hm", "m"], "hmm"),
        ("reasoning_content", ["hm", "m"], "hmm"),
        (
            "reasoning_details",
            [
                [{"type": "reasoning.text", "text": "hm"}],
                [{"type": "reasoning.text", "text": "m", "signature": "s"}],
            ],
            [{"type": "reasoning.text", "text": "hmm", "signature": "s"}],
        ),
    ],
)
async def test_reasoning_is_shown_and_sent_back_as_it_came(server, run, field, pieces, whole):
    chunks = [delta(**{field: piece}) for piece in pieces]
    server.plays(
        orchestrator=[Raw.of(*chunks, delta("tool_calls", tool_calls=[read("a.py", index=0)]))]
    )
    events = []
    await run("go", on_event=events.append)
    assert "".join(e.text for e in events if isinstance(e, ev.Streamed) and e.is_reasoning) == "hmm"
    assert server.requests[1].messages[2][field] == whole


async def test_a_servers_own_price_is_used(server, run):
    usage = {"usage": {"prompt_tokens": 5, "completion_tokens": 1, "cost": 0.25}}
    server.plays(orchestrator=[Raw.of(delta("stop", content="hi"), usage)])
    assert (await run("go")).usage.cost_usd == 0.25


async def test_comments_crlf_and_no_space_after_the_colon(server, run):
    server.plays(
        orchestrator=[
            Raw(b': busy\r\n\r\ndata:{"choices":[{"delta":{"content":"hi"}}]}\r\n\r\ndata: [DONE]')
        ]
    )
    assert (await run("go")).output == "hi"


async def test_an_option_that_the_server_rejects_is_dropped(server, run):
    server.script = lambda seen: (
        Fail(400, "Unknown: stream_options") if "stream_options" in seen.body else Say("hi")
    )
    assert (await run("go")).output == "hi"
