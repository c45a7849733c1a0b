"""What members are told, and which requests they are spared."""

import re

import pytest

from swarm_tui.swarm.board import MAX_POST_CHARS
from swarm_tui.swarm.options import SwarmOptions
from tests.scripted import call, diligent
from tests.support import idle, numbered_files, write_files
from tests.work.workers import CHECK, GATE, WRITERS, broken_project, mend, result, write

VOTE = call("board_vote", answer="Go", reason="It is simple.")
TELL = call("board_post", kind="tell", text="I take the parser.")


def schemas(seen):
    return {tool["function"]["name"]: tool["function"] for tool in seen.body["tools"]}


def arguments_of(seen, tool):
    return schemas(seen)[tool]["parameters"]["properties"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"until": "agree"},
        {"claim": "a,b", "findings": True, "members": 1},
        {"claim": "a,b", "check": "true", "hold": 2, "members": 1, "tries": 1},
    ],
    ids=["talk", "vote", "findings", "check"],
)
async def test_every_argument_of_a_board_tool_is_described(server, swarm, options):
    await swarm("look", rounds=1, **options)
    first = server.requests[0]
    for name in first.tools:
        if name.startswith("board_") or name == "check":
            assert schemas(first)[name]["description"]
            assert all(field.get("description") for field in arguments_of(first, name).values())
    post = arguments_of(first, "board_post")
    assert all(f"{kind}: " in post["kind"]["description"] for kind in post["kind"]["enum"])
    assert f"{MAX_POST_CHARS:,}" in post["text"]["description"]
    assert ("key" in post) == ("claim" in options)


@pytest.mark.parametrize("choices", [(), ("Go", "Rust")])
async def test_a_vote_as_long_as_its_description_allows_is_counted(server, swarm, choices):
    def longest(seen):
        fields = arguments_of(seen, "board_vote")
        room = {
            name: int(found[1].replace(",", ""))
            for name, field in fields.items()
            if (found := re.search(r"most ([\d,]+) characters", field["description"]))
        }
        answer = fields["answer"]["enum"][-1] if choices else "a" * room["answer"]
        return call("board_vote", answer=answer, reason="r" * room["reason"])

    server.plays(member_1=[longest])
    outcome = await swarm("which?", until="agree", members=1, choices=choices)
    assert len(outcome.posts[0].text) == MAX_POST_CHARS


@pytest.mark.parametrize(
    ("reply", "until"),
    [
        (VOTE, "agree"),
        ([TELL, VOTE], "agree"),
        (result(text="VOTE: Go"), "agree"),
        (result(text="It parses."), None),
    ],
)
async def test_a_last_act_costs_no_second_request(server, swarm, reply, until):
    server.plays(others=[reply])
    outcome = await swarm("which?", until=until, rounds=1)
    assert outcome.ok
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    "reply",
    [TELL, [VOTE, call("ls")], [call("board_post", kind="tell", text="Hi", to="nobody"), VOTE]],
    ids=["no vote yet", "something to read", "a call failed"],
)
async def test_a_reply_that_needs_an_answer_gets_one(server, swarm, reply):
    server.plays(member_1=[reply])
    await swarm("which?", until="agree", members=1, rounds=1)
    assert len(server.requests) == 2


async def test_what_the_user_types_during_a_vote_is_read_in_that_turn(server, open_session):
    session = await open_session()
    server.plays(member_1=[server.after("typed", VOTE)])
    await session.start_swarm(SwarmOptions("which?", members=1, until="agree"))
    await server.until(lambda: server.requests)
    session.steer("member-1", "think of the tests")
    server.release("typed")
    await idle(session)
    assert server.requests[1].last == "think of the tests"
    assert session.state.swarm.turns == 1


async def test_a_writers_result_does_not_submit_work_that_it_has_yet_to_do(
    server, swarm, workspace
):
    broken_project(workspace, "a")
    server.plays(worker_1=[result(), write("a"), "Mended a."])
    options = WRITERS | {"deal": False}
    await swarm("mend", members=1, rounds=1, apply=True, **options)
    assert (workspace / "a").read_text() == "fixed\n"


async def test_a_dealt_key_leaves_the_conversation_when_it_is_done(server, swarm, workspace):
    numbered_files(workspace, 3)
    server.script = diligent
    await swarm("describe", claim="*.py", deal=True, members=1)
    assert re.findall(r"Your key: (\S+)", server.requests[-1].text) == ["f2.py"]
    assert re.findall(r"content of (\S+)", server.requests[-1].text) == ["f2.py"]


async def test_members_share_their_tools_system_prompt_and_brief(server, swarm, workspace):
    keys = broken_project(workspace, "a", "b", "c")
    server.script = server.together(3, mend)
    await swarm("mend", claim=keys, check=CHECK, gate=GATE, tries=5, **WRITERS)
    first, *others = server.requests
    shared = first.text.partition("You are worker-")[0]
    assert len(others) == 2
    for seen in others:
        assert seen.body["tools"] == first.body["tools"]
        assert seen.text.partition("You are worker-")[0] == shared
    assert "members are worker-1, worker-2, worker-3" in shared
    assert "tries (5 in all)" in shared
    assert "your check and then the gate" in schemas(first)["check"]["description"]


async def test_voters_are_told_what_is_sealed_and_what_ends_the_vote(server, swarm):
    server.script = lambda seen: VOTE
    await swarm("which?", until="majority", members=5, rounds=4)
    assert "first round is sealed" in server.requests[0].text
    assert "has 3 votes, or with no verdict after 4 rounds" in server.requests[0].text


async def test_rivals_are_offered_no_talk_that_nobody_would_hear(server, swarm, workspace):
    write_files(workspace, {"a": ""})
    server.script = lambda seen: result()
    await swarm("name it", best_of=2, members=2, pick="first")
    assert arguments_of(server.requests[0], "board_post")["kind"]["enum"] == ["result", "failed"]
