import re

from tests.scripted import Fail, call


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
    server.plays(member_1=[tell, vote("<answer>"), vote("B"), vote("C")])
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
        others=by_round(vote("Rust"), vote("Go")),
    )
    outcome = await swarm("which?", until="agree")
    assert outcome.stopped_by == "rounds"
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
