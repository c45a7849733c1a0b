import json
from pathlib import Path

import pytest

from tests.scripted import Call, Fail, Raw, Say, call
from tests.support import write_files

FIXTURES = Path(__file__).parent.parent / "fixtures"


async def test_calling_a_tool_that_does_not_exist_ends_the_turn_after_a_few_tries(server, run):
    server.script = lambda seen: call("teleport", to=seen.number)
    outcome = await run("go")
    assert (outcome.exit_status, len(server.requests)) == (3, 4)


@pytest.mark.parametrize("way", ["run", "swarm"])
async def test_a_model_that_never_stops_calling_tools_is_ended_by_the_defaults(
    server, run, swarm, workspace, way
):
    write_files(workspace, {"a.txt": "line\n" * 1000})
    server.script = lambda seen: call("read", path="a.txt", offset=seen.number + 1, limit=1)
    outcome = await (run("go") if way == "run" else swarm("go", members=1))
    assert (outcome.ok, outcome.exit_status) == (False, 3)
    assert "no progress" in outcome.output
    assert "model calls left" in server.requests[-1].text


async def test_endless_writing_is_ended_too(server, run):
    server.script = lambda seen: call("write", path="a.txt", content=str(seen.number))
    outcome = await run("go", settings={"mode": "unsafe", "limits": {"calls_per_turn": 70}})
    assert (outcome.exit_status, len(server.requests)) == (3, 70)


@pytest.mark.parametrize(
    "useless", ["", '```json\n{"name": "read", "arguments": {"path": "a"}}\n```']
)
async def test_a_useless_answer_is_asked_for_once_more_and_then_explained(server, run, useless):
    server.plays(orchestrator=[call("ls"), useless, useless])
    outcome = await run("go")
    assert (outcome.exit_status, len(server.requests)) == (1, 3)
    assert "ls (1 call)" in outcome.error
    assert "--guided" in outcome.error


async def test_a_call_cut_by_the_output_limit_is_never_run(server, run, workspace):
    server.plays(
        orchestrator=[Say(calls=[call("write", path="a", content="half")], finish="length")]
    )
    await run("go", settings={"mode": "unsafe"})
    assert "cut short" in server.requests[1].last
    assert not (workspace / "a").exists()


async def test_a_cut_answer_is_continued(server, run):
    server.plays(orchestrator=[Say("first half, ", finish="length"), "second half"])
    assert (await run("go")).output == "first half, second half"


@pytest.mark.parametrize("arguments", ['{"path": ', "[1]", '{"path": 5}', '{"file": "a"}'])
async def test_malformed_arguments_go_back_and_do_not_poison_the_conversation(
    server, run, arguments
):
    server.plays(orchestrator=[Call("read", arguments)])
    assert (await run("go")).ok
    assert "arguments" in server.requests[1].last
    sent_back = server.requests[1].messages[-2]["tool_calls"][0]["function"]["arguments"]
    assert isinstance(json.loads(sent_back), dict)


async def test_an_overflow_compacts_and_goes_on(server, run, workspace):
    write_files(workspace, {f"{n}.txt": f"file {n} " * 200 + "\n" for n in range(8)})
    overflow = Raw((FIXTURES / "llama-server-overflow-400.json").read_bytes(), 400)
    reads = iter(range(8))

    def script(seen):
        if len(seen.text) > 8000:
            return overflow
        if "Summarize" in seen.last:
            return "my notes"
        return "finished" if (n := next(reads, None)) is None else call("read", path=f"{n}.txt")

    server.script = script
    assert (await run("the original request")).output == "finished"
    last = server.requests[-1]
    assert all(part in last.text for part in ("the original request", "my notes", "file 7"))


async def test_one_result_larger_than_the_window_is_clipped(server, run, workspace):
    write_files(workspace, {"big.txt": "some words\n" * 1900})
    too_long = Fail(400, "prompt is too long")
    server.script = lambda seen: (
        too_long if len(seen.text) > 6000 else "ok" if seen.number else call("read", path="big.txt")
    )
    assert (await run("go")).output == "ok"
    assert "characters left out" in server.requests[-1].last


async def test_one_call_larger_than_the_window_does_not_wedge_the_conversation(server, run):
    def script(seen):
        if len(json.dumps(seen.messages)) > 12_000:
            return Fail(400, "prompt is too long")
        return "ok" if seen.number else call("write", path="a", content="word " * 6000)

    server.script = script
    assert (await run("go", settings={"mode": "unsafe"})).output == "ok"


async def test_a_prompt_that_fits_is_sent_whole_and_nothing_is_compacted_in_vain(server, run):
    prompt = "word " * 11_000
    server.plays(
        orchestrator=[
            Say(calls=[call("ls", path="./" * n or ".")], usage=(14_000, 10)) for n in range(5)
        ]
    )
    await run(prompt, settings={"requests": {"context_window": 16_000}})
    assert len(server.requests) == 6
    assert prompt in server.requests[-1].text


async def test_a_check_that_keeps_failing_between_new_commands_is_no_loop(server, run):
    steps = [
        call("bash", command=command) for n in range(6) for command in (f"echo {n} > a", "false")
    ]
    server.plays(orchestrator=steps)
    assert (await run("go", settings={"mode": "unsafe"})).ok


async def test_the_mask_over_a_key_is_never_written_to_a_file(use_tools, workspace):
    write_files(workspace, {"a.py": "key = 'sk-0123456789'"})
    _, refused = await use_tools(
        call("read", path="a.py"),
        call("write", path="a.py", content="key = '[key removed]'"),
        api_key="sk-0123456789",
    )
    assert "hides an API key" in refused
    assert await use_tools(call("write", path="b", content="lm-studio"), api_key="lm-studio") == [
        "Created b."
    ]
