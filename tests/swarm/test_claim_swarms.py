import json
from pathlib import Path

import pytest

from swarm_tui import UsageError
from swarm_tui.swarm.options import SwarmOptions
from tests.scripted import HANG, Fail, call, diligent
from tests.support import idle, numbered_files, until, write_files


def result(key=None, text="found"):
    return call("board_post", kind="result", text=text, key=key)


async def test_three_who_ask_at_once_get_one_grant_and_two_refusals_naming_the_holder(
    server, swarm
):
    server.plays(others=[server.together(3, call("board_take", key="a.py"))])
    await swarm("go", claim="a.py,b.py,c.py", rounds=1)
    answers = {seen.agent: seen.last for seen in server.requests if seen.number == 1}
    (holder,) = [member for member, text in answers.items() if text.startswith("Granted")]
    refusals = [text for member, text in answers.items() if member != holder]
    assert len(refusals) == 2
    assert all(f"held by {holder}" in text and "b.py" in text for text in refusals)


@pytest.mark.parametrize("options", [{}, {"hold": 1}, {"deal": True}])
async def test_seven_files_give_exactly_seven_results(server, swarm, workspace, options):
    names = numbered_files(workspace, 7)
    server.script = diligent
    outcome = await swarm("describe", claim="*.py", **options)
    assert (outcome.stopped_by, outcome.ok, outcome.rounds) == ("coverage", True, 1)
    assert sorted(post.key for post in outcome.posts) == names
    assert all(f"About {name}." in outcome.output for name in names)


async def test_300_keys_finish_under_default_caps_without_the_context_growing(
    server, swarm, workspace
):
    numbered_files(workspace, 300)
    server.script = diligent
    outcome = await swarm("describe", claim="*.py")
    assert (outcome.stopped_by, len(outcome.done), len(outcome.posts)) == ("coverage", 300, 300)
    assert max(len(seen.messages) for seen in server.requests) <= 8


async def test_a_model_that_ends_its_turn_after_each_key_still_finishes(server, swarm, workspace):
    numbered_files(workspace, 20)
    server.script = lambda seen: "Did one." if seen.last.startswith("Posted") else diligent(seen)
    outcome = await swarm("describe", claim="*.py", members=2)
    assert (outcome.stopped_by, outcome.rounds) == ("coverage", 1)


async def test_work_on_a_key_still_held_stays_when_another_is_done(server, swarm, workspace):
    numbered_files(workspace, 2)
    reads = [[call("board_take"), call("read", path=name)] for name in ("f0.py", "f1.py")]
    server.plays(others=[*reads, result("f0.py"), result("f1.py")])
    await swarm("describe", claim="*.py", members=1)
    assert "content of f1.py" in server.requests[-1].text
    assert "content of f0.py" not in server.requests[-1].text


async def test_members_share_a_prefix_and_their_identity_comes_after_it(server, swarm, workspace):
    write_files(workspace, {"AGENTS.md": "Use tabs."})
    await swarm("the goal", claim="a,b,c", rounds=1)
    prefixes = {json.dumps(seen.body).partition("You are member-")[0] for seen in server.requests}
    (prefix,) = prefixes
    assert all(part in prefix for part in ("board_take", "Use tabs.", "the goal"))


async def test_keys_left_open_at_the_round_cap_are_not_success(server, swarm):
    server.plays(member_1=[result("a")])
    outcome = await swarm("go", claim="a,b")
    assert (outcome.stopped_by, outcome.ok, outcome.exit_status) == ("rounds", False, 3)
    assert (outcome.done, outcome.open) == ({"a": "member-1"}, ["b"])
    assert "Not done:** `b`" in outcome.output


async def test_control_is_a_fan_out(server, swarm):
    server.script = lambda seen: f"answer of {seen.agent}"
    outcome = await swarm("go", claim="a.py,b.py", control=True)
    assert (outcome.rounds, outcome.turns, outcome.posts, outcome.ok) == (1, 3, [], True)
    assert all("a.py, b.py" in seen.text for seen in server.requests)
    assert not any(name.startswith("board") for seen in server.requests for name in seen.tools)
    assert "answer of member-3" in outcome.output


async def test_an_agent_without_the_board_runs_with_a_word_about_it(swarm):
    events = []
    outcome = await swarm("go", agent="explorer", on_event=events.append)
    assert outcome.ok
    assert any("fan-out" in getattr(event, "text", "") for event in events)


async def test_types_and_models_are_dealt_round_the_members(server, swarm):
    await swarm("go", agent="member,explorer", model="m1,m2", rounds=1)
    used = {seen.agent: seen.body["model"] for seen in server.requests}
    assert used == {"member-1": "m1", "explorer-1": "m2", "member-2": "m1"}


async def test_no_more_run_at_once_than_the_concurrency(server, swarm):
    server.plays(others=[server.together(2, "done")])
    outcome = await swarm("go", members=6, concurrency=2, rounds=1)
    assert (server.most_open, outcome.turns) == (2, 6)


async def test_a_member_that_drops_out_loses_its_key_to_another(server, swarm):
    def rescuer(seen):
        return result("a") if "Round 3" in seen.last and "Free keys: a" in seen.last else "waiting"

    server.plays(member_1=[call("board_take"), Fail(400), Fail(400)], member_2=rescuer)
    outcome = await swarm("go", claim="a", members=2)
    assert outcome.done == {"a": "member-2"}
    assert "member-1 dropped out" in outcome.output


async def test_all_dropping_out_is_a_failure(server, swarm):
    server.script = lambda seen: Fail(400, "no thanks")
    outcome = await swarm("go")
    assert (outcome.stopped_by, outcome.exit_status, outcome.turns) == ("members", 1, 6)
    assert "no thanks" in outcome.error


async def test_a_custom_rule_stops_the_run_at_once(server, swarm):
    server.plays(member_1=[call("board_post", kind="tell", text="eureka")], others=[HANG])
    outcome = await swarm("go", until=lambda posts: any("eureka" in post.text for post in posts))
    assert (outcome.stopped_by, outcome.ok) == ("finished", True)


async def test_stopping_one_closes_its_connection_and_frees_its_keys(server, open_session):
    server.plays(others=[call("board_take"), HANG])
    session = await open_session()
    await session.start_swarm(SwarmOptions("go", claim="a,b,c"))
    await server.until(lambda: len(server.requests) == 6 and server.open.total() == 3)
    claims = session.state.swarm.claims
    held = claims.held_by("member-2")
    session.stop("member-2")
    assert list(claims.free) == held
    await server.until(lambda: set(server.open) == {"member-1", "member-3"})


async def test_a_stopped_swarm_continues_from_where_it_was(server, open_session):
    server.plays(member_1=[result("a"), HANG, result("b")])
    session = await open_session()
    await session.start_swarm(SwarmOptions("go", members=1, claim="a,b"))
    await until(session, lambda: session.state.agents["member-1"].live)
    session.stop_all()
    await idle(session)
    assert session.state.swarm.ended.stopped_by == "user"
    session.go_on()
    await idle(session)
    assert session.state.swarm.ended.stopped_by == "coverage"
    assert "Working on it" not in server.requests[-1].text


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"members": 0}, "--members"),
        ({"members": 100_000}, "512"),
        ({"hold": -1}, "--hold"),
        ({"agent": "membr"}, "Did you mean member"),
        ({"claim": "nothing/*.py"}, "matches no file"),
        ({"claim": "@missing.txt"}, "does not exist"),
        ({"claim": ","}, "no key"),
        ({"until": "forever"}, "agree or majority"),
        ({"choices": "a,b"}, "--until"),
        ({"deal": True}, "--claim"),
        ({"agent": "forgetful"}, "lifetime: task"),
        ({"settings": {"mode": "spec-draft"}}, "spec-draft"),
    ],
)
async def test_a_wrong_call_is_refused_before_anything_is_stored(
    server, swarm, workspace, options, named
):
    write_files(
        workspace, {".swarm-tui/agents/forgetful.md": "---\ntools: board\nlifetime: task\n---\n"}
    )
    with pytest.raises(UsageError, match=named):
        await swarm("go", **options)
    assert not server.requests
    assert not (workspace / ".swarm-tui/sessions").exists()


async def test_a_fan_out_with_a_failed_member_is_no_success(server, swarm):
    server.plays(member_1=[Fail(400)])
    assert (await swarm("go", control=True)).exit_status == 1


async def test_an_answer_in_words_is_not_replaced_by_a_later_round(server, swarm):
    server.plays(others=["the real answer", "nothing to add", "nothing to add"])
    report = (await swarm("go", members=1)).output
    assert (report.count("the real answer"), report.count("nothing to add")) == (1, 1)


async def test_the_items_of_a_python_list_are_taken_as_they_are(swarm):
    assert (await swarm("go", claim=["Paris, Texas", Path("a.py")], rounds=1)).open == [
        "Paris, Texas",
        "a.py",
    ]
