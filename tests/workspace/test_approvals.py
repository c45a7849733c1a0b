import pytest

from swarm_tui.workspace.permissions import Action, verdict
from tests.scripted import call
from tests.support import COLLECT, idle, spawn, until, write_files

WRITE = call("write", path="a.txt", content="hello\n")


@pytest.mark.parametrize(
    ("mode", "orchestrator", "member"),
    [
        ("spec-draft", "refuse", "refuse"),
        ("ask", "ask", "ask"),
        ("auto", "allow", "ask"),
        ("unsafe", "allow", "allow"),
    ],
)
@pytest.mark.parametrize("kind", ["edit", "command"])
def test_the_four_modes(mode, orchestrator, member, kind):
    action = Action("tool", kind, "")
    assert verdict(mode, action, is_orchestrator=True) == orchestrator
    assert verdict(mode, action, is_orchestrator=False) == member


async def asking(server, open_session, members, replies=(WRITE,)):
    server.plays(orchestrator=[[spawn("worker")] * members, COLLECT], others=replies)
    session = await open_session()
    session.say("go")
    approvals = session
    await until(session, lambda: len(approvals.questions) == members)
    return session, approvals


async def test_eight_ask_at_once_and_each_is_answered_in_turn(server, open_session):
    session, approvals = await asking(server, open_session, 8)
    allowed = []
    for number in range(8):
        question = approvals.questions[0]
        assert question.agent in question.title
        assert "+hello" in question.detail
        approvals.answer(question.id, "once" if number % 2 else "no")
        allowed += [question.agent] * (number % 2)
    await idle(session)
    assert [piece.attempt.member for piece in session.changes.outstanding().pieces] == allowed[:1]


async def test_stopping_a_member_withdraws_its_request(server, open_session):
    session, approvals = await asking(server, open_session, 2)
    session.stop("worker-1")
    assert [question.agent for question in approvals.questions] == ["worker-2"]


async def test_an_answer_can_cover_a_member_or_the_run(server, open_session):
    session, approvals = await asking(
        server, open_session, 3, [WRITE, call("write", path="b", content="")]
    )
    first = approvals.questions[0]
    approvals.answer(first.id, "member")
    await until(session, lambda: session.state.agents[first.agent].status == "done")
    assert len(approvals.questions) == 2
    approvals.answer(approvals.questions[0].id, "run")
    await idle(session)
    assert session.changes.outstanding().paths == ["a.txt", "b"]


async def test_a_stricter_mode_reaches_members_that_are_running(server, open_session):
    session, _ = await asking(server, open_session, 1)
    session.set_mode("spec-draft")
    await idle(session)
    assert session.changes.outstanding().pieces == ()


async def test_a_file_that_changed_during_the_approval_is_not_overwritten(
    server, open_session, workspace
):
    server.plays(orchestrator=[WRITE])
    session = await open_session()
    session.say("go")
    await until(session, lambda: session.questions)
    write_files(workspace, {"a.txt": "the user's own"})
    session.answer(1, "once")
    await idle(session)
    assert (workspace / "a.txt").read_text() == "the user's own"
