import re

import pytest

from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.swarm.wording import is_close
from tests.scripted import HANG, Fail, call
from tests.support import idle, until


def vote(answer, reason=""):
    return call("board_vote", answer=answer, reason=reason)


def by_round(*replies):
    def script(seen):
        opening = re.search(r"Round (\d) of", seen.last)
        return replies[min(int(opening[1]), len(replies)) - 1] if opening else "done"

    return script


async def test_two_of_three_is_not_agreement(server, swarm):
    server.plays(member_3=by_round(vote("Rust")), others=by_round(vote("Go")))
    outcome = await swarm("which?", until="agree")
    assert (outcome.stopped_by, outcome.exit_status, outcome.answer) == ("rounds", 3, None)
    assert outcome.votes == {"member-1": "Go", "member-2": "Go", "member-3": "Rust"}
    assert "not agreed" in outcome.output


async def test_two_of_three_is_a_majority(server, swarm):
    server.plays(member_3=by_round(vote("Rust")), others=by_round(vote("Go")))
    outcome = await swarm("which?", until="majority")
    assert (outcome.stopped_by, outcome.answer, outcome.rounds) == ("majority", "Go", 1)


async def test_the_report_tells_unanimous_from_converged(server, swarm):
    server.plays(others=by_round(vote("Go")))
    assert "unanimous from the start" in (await swarm("which?", until="agree")).output
    server.plays(member_3=by_round(vote("Rust"), vote("**go**.")), others=by_round(vote("Go")))
    report = (await swarm("which?", until="agree")).output
    assert "converged in round 2" in report
    assert "Opening tally: `Go ×2, Rust ×1`" in report
    assert "member-3 from `Rust` to `Go` in round 2" in report
    assert "Final tally: `Go ×3`" in report


async def test_no_first_round_request_holds_another_members_vote(server, swarm):
    def script(seen):
        secret = f"secret-of-{seen.agent}"
        gossip = call("board_post", kind="tell", text=secret, to="member-3")
        return [[vote(secret), gossip], call("board_read"), "done"][min(seen.number, 2)]

    server.script = script
    await swarm("which?", until="agree", rounds=2, concurrency=1)
    for seen in server.requests:
        others = set(re.findall(r"secret-of-(member-\d)", seen.text)) - {seen.agent}
        assert len(others) == (2 if "Round 2" in seen.text else 0)


async def test_the_latest_vote_counts_even_in_the_same_words(server, swarm):
    def line(answer):
        return call("board_post", kind="result", text=f"VOTE: {answer}")

    server.plays(member_1=by_round(line("A"), line("B"), line("A")), others=by_round(line("C")))
    assert (await swarm("which?", until="agree")).votes["member-1"] == "A"


async def test_a_tell_is_no_vote_and_a_second_result_is_refused(server, swarm):
    tell = call("board_post", kind="tell", text="VOTE: A")
    server.plays(member_1=[tell, vote("<answer>"), [vote("B"), vote("C")]])
    outcome = await swarm("which?", until="agree", members=2, rounds=1)
    told, placeholder, counted, second = server.of("member-1")[-1].results
    assert "does not count" in told
    assert "no answer" in placeholder
    assert 'read as "B"' in counted
    assert "end your turn" in second
    assert outcome.votes == {"member-1": "B"}


async def test_a_member_that_dropped_out_loses_its_vote(server, swarm):
    server.plays(
        member_1=lambda seen: Fail(400) if seen.number else vote("Go"),
        others=by_round(vote("Rust"), vote("Rust"), vote("Go")),
    )
    outcome = await swarm("which?", until="agree", rounds=4)
    assert outcome.stopped_by == "members"
    assert "member-1" not in outcome.votes


async def test_one_failed_turn_is_forgiven(server, swarm):
    server.plays(member_1=[Fail(400), vote("Go")], others=by_round(vote("Go")))
    outcome = await swarm("which?", until="agree")
    assert (outcome.stopped_by, outcome.rounds) == ("agreement", 2)


async def test_camps_are_dealt_and_the_vote_alone_ends_the_run(server, swarm):
    server.plays(others=by_round(vote("Zig")))
    outcome = await swarm("which?", until="agree", claim="Python,Go,Rust")
    camps = [
        re.search(r"position is (\w+)", server.of(f"member-{n}")[0].text)[1] for n in (1, 2, 3)
    ]
    assert camps == ["Python", "Go", "Rust"]
    assert (outcome.stopped_by, outcome.answer, outcome.open) == ("agreement", "Zig", [])


async def test_private_mail_and_answers_reach_the_right_readers(server, swarm):
    server.plays(
        member_1=[call("board_post", kind="ask", text="who knows?")],
        member_2=[
            [
                call("board_post", kind="tell", text="I do", re="p1"),
                call("board_post", kind="tell", text="psst", to="member-1"),
                call("board_post", kind="tell", text="lost", to="membr-1"),
            ]
        ],
    )
    outcome = await swarm("talk", rounds=2, concurrency=1)
    assert re.search(r"Answering you:\n.*I do\n.*psst", server.of("member-1")[-1].last)
    bystander = server.of("member-3")[-1].text
    assert "I do" in bystander
    assert "psst" not in bystander
    assert "member-1, member-2, member-3" in server.of("member-2")[1].last
    assert (outcome.stopped_by, outcome.ok) == ("rounds", True)


def section(report, opening):
    return next(part for part in report.split("\n\n") if part.startswith(opening))


async def test_the_report_keeps_the_argument_that_moved_a_vote_and_the_abandoned_side(
    server, swarm
):
    server.plays(
        member_1=by_round(vote("Rust", "No pauses."), vote("Go", "Hiring settles it.")),
        member_2=by_round(vote("Go", "Easy to hire for."), vote("Go", "Long and late. " * 9)),
        member_3=by_round(vote("Go"), vote("Go")),
    )
    report = (await swarm("which?", until="agree", concurrency=1)).output
    winner = section(report, "**Best argument for `Go`**")
    assert "p2 by member-2 in round 1 · 1 vote followed it" in winner
    assert "> Easy to hire for." in winner
    assert "> No pauses." in section(report, "**Best argument for `Rust` (abandoned)**")
    change = section(report, "**member-1 changed**")
    assert "just shown p2 by member-2, p3 by member-3\n" in change
    assert "> Hiring settles it." in change
    assert report.count("Easy to hire for.") == 1


@pytest.mark.parametrize(("answered", "best"), [("p1", "Short."), (None, "Rather fuller.")])
async def test_with_no_vote_moved_the_answered_argument_is_best_or_else_the_fullest(
    server, swarm, answered, best
):
    objection = call("board_post", kind="tell", text="Not so.", re=answered)
    server.plays(
        member_1=by_round(vote("Go", "Short."), "pass"),
        member_2=by_round(vote("Go", "Rather fuller."), "pass"),
        member_3=by_round(vote("Rust"), objection),
    )
    report = (await swarm("which?", until="agree", rounds=2, concurrency=1)).output
    assert section(report, "**Best argument for `Go`**").endswith(f"> {best}")


async def test_a_change_names_only_what_reached_that_member_since_its_last_vote(server, swarm):
    def whisper(text, to):
        return call("board_post", kind="tell", text=text, to=to)

    server.plays(
        member_1=by_round(vote("Rust"), vote("Rust"), vote("Go")),
        member_2=by_round(vote("Go"), [whisper("Ops said no.", "member-1")], "pass"),
        member_3=by_round(vote("Go"), [whisper("Not for one.", "member-2")], "pass"),
    )
    report = (await swarm("which?", until="agree", concurrency=1)).output
    assert section(report, "**member-1 changed**").endswith(
        "just shown p5 by member-2 · no reason given"
    )
    assert section(report, "Shown to member-1").endswith("> Ops said no.")
    assert "Not for one." not in report


@pytest.mark.parametrize(
    "pair",
    [
        "Postgres|PostgreSQL",
        "use Redis|Redis",
        "we should use the monorepo|mono-repo",
        "Node.js|nodejs",
        "Python 3|python3",
        "Kubernetes|Kuberntes",
        "Option A|A",
        "go with Go|Go",
    ],
)
def test_answers_that_are_close(pair):
    one, other = pair.split("|")
    assert is_close(one, other)
    assert is_close(other, one)


@pytest.mark.parametrize(
    "pair",
    [
        "C|C++",
        "C#|C++",
        "Python 2|Python 3",
        "Python|Python3",
        "do|do not",
        "use Redis|don't use Redis",
        "should|shouldnt",
        "Java|JavaScript",
        "server|serverless",
        "synchronous|asynchronous",
        "microservice|macroservice",
        "plan A|plan B",
        "1.5|15",
        "-1|1",
        "x < y|x > y",
        "👍|👎",
        "是|不是",
    ],
)
def test_answers_that_are_not_close(pair):
    one, other = pair.split("|")
    assert not is_close(one, other)
    assert not is_close(other, one)


@pytest.mark.parametrize("as_result", [False, True])
@pytest.mark.parametrize("then", ["Postgres", "PostgreSQL"])
async def test_a_close_vote_is_asked_about_once(server, swarm, then, as_result):
    def cast(answer):
        line = call("board_post", kind="result", text=f"VOTE: {answer}")
        return line if as_result else vote(answer)

    server.plays(
        member_1=by_round(vote("Postgres")),
        member_2=[vote("MySQL"), cast("PostgreSQL"), cast(then)],
    )
    outcome = await swarm("which?", until="agree", members=2, rounds=2)
    asked = server.of("member-2")[-1].last
    assert (
        'not counted yet. Does "PostgreSQL" mean the same as the earlier answer "Postgres"' in asked
    )
    assert outcome.votes == {"member-1": "Postgres", "member-2": then}


async def test_a_close_vote_in_the_sealed_round_is_asked_about_in_the_next_handout(server, swarm):
    server.plays(
        member_1=by_round(vote("Postgres")),
        member_2=by_round(vote("PostgreSQL"), vote("PostgreSQL"), vote("Postgres")),
        member_3=by_round(vote("POSTGRES")),
    )
    outcome = await swarm("which?", until="agree", concurrency=1)
    for seen in server.requests:
        if seen.agent != "member-1" and "Round 2" not in seen.text:
            assert not re.search(r"Postgres\b", seen.text)
    [asked] = [seen for seen in server.requests if "mean the same" in seen.last]
    assert (asked.agent, "Round 2" in asked.last) == ("member-2", True)
    assert (outcome.answer, outcome.rounds) == ("Postgres", 3)
    assert "**member-2 reworded its vote**" in outcome.output


async def test_choices_that_are_close_are_not_asked_about(server, swarm):
    server.plays(
        member_1=by_round(vote("Postgres")),
        member_2=by_round(vote("PostgreSQL")),
    )
    await swarm("which?", until="agree", members=2, choices="Postgres,PostgreSQL")
    assert not any("mean the same" in seen.text for seen in server.requests)


@pytest.mark.parametrize(
    ("rule", "failing", "ending"),
    [
        ("agree", 1, ("members", 2)),
        ("majority", 1, ("rounds", 5)),
        ("majority", 2, ("members", 2)),
    ],
)
async def test_a_vote_ends_when_too_many_have_dropped_out(server, swarm, rule, failing, ending):
    def script(seen):
        is_failing = int(seen.agent[-1]) <= failing
        return Fail(400) if is_failing else by_round(vote(seen.agent))(seen)

    server.script = script
    outcome = await swarm("which?", until=rule, members=4, rounds=5)
    assert (outcome.stopped_by, outcome.rounds) == ending
    assert not outcome.ok
    assert ("cannot be had without member-1" in outcome.output) == (ending[0] == "members")


@pytest.mark.parametrize("continued", [None, ["member-1"]])
async def test_a_vote_that_needs_a_stopped_member_ends_and_can_be_continued(
    server, open_session, continued
):
    server.plays(member_1=lambda seen: HANG, others=by_round(vote("Go")))
    session = await open_session()
    await session.start_swarm(SwarmOptions(goal="which?", until="agree", rounds=5))
    state = session.state.swarm
    await until(session, lambda: len(state.votes.latest) == 2)
    session.stop("member-1")
    await idle(session)
    assert (state.ended.stopped_by, state.round) == ("user", 1)
    assert "`/continue`" in session.state.steps[-1].text
    server.plays(others=by_round(vote("Go")))
    session.go_on(continued)
    await idle(session)
    assert (state.ended.stopped_by, state.round) == ("agreement", 2)
