import pytest

from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.workspace.permissions import Action, verdict
from tests.scripted import call
from tests.support import COLLECT, git, idle, make_repository, spawn, until, write_files
from tests.work.workers import CHECK, bash, broken_project, result, write
from tests.workspace.sandboxes import needs_sandbox, without_sandbox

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
    await until(session, lambda: session.questions)
    session.answer(session.questions[0].id, "no")
    await until(session, lambda: len(session.questions) == members)
    return session


async def test_eight_ask_at_once_and_each_is_answered_in_turn(server, open_session):
    session = await asking(server, open_session, 8)
    allowed = []
    for number in range(8):
        question = session.questions[0]
        assert question.agent in question.title
        assert "+hello" in question.detail
        session.answer(question.id, "once" if number % 2 else "no")
        allowed += [question.agent] * (number % 2)
    await idle(session)
    wrote = [seen.agent for seen in server.requests if seen.last == "Created a.txt."]
    assert sorted(wrote) == sorted(allowed)


async def test_stopping_a_member_withdraws_its_request(server, open_session):
    session = await asking(server, open_session, 2)
    session.stop("worker-1")
    assert [question.agent for question in session.questions] == ["worker-2"]


async def test_an_answer_can_cover_a_member_or_the_run(server, open_session):
    session = await asking(server, open_session, 3, [WRITE, call("write", path="b", content="")])
    first = session.questions[0]
    session.answer(first.id, "member")
    await until(session, lambda: session.state.agents[first.agent].status == "done")
    assert len(session.questions) == 2
    session.answer(session.questions[0].id, "run")
    await idle(session)
    assert session.changes.outstanding().paths == ["a.txt", "b"]


async def test_a_stricter_mode_reaches_members_that_are_running(server, open_session):
    session = await asking(server, open_session, 1)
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


async def answering(session, *answers):
    """Gives these answers in turn, and returns every question that was asked."""
    asked = []
    for answer in answers:
        await until(session, lambda: session.questions)
        asked.append(session.questions[0])
        session.answer(asked[-1].id, *answer.split(" ", 1))
    await idle(session)
    return asked


@needs_sandbox
@pytest.mark.parametrize("mode", ["ask", "auto"])
async def test_one_question_covers_all_that_writers_do_in_a_run(
    server, open_session, workspace, mode
):
    keys = broken_project(workspace, *"abcd")
    server.script = lambda seen: [bash("cat *"), write(seen.key), bash("true"), result()]
    session = await open_session(mode=mode)
    for _ in range(2):
        await session.start_swarm(
            SwarmOptions("go", 3, "worker", claim=keys, deal=True, check=CHECK)
        )
        (question,) = await answering(session, "once")
        assert (question.kind, session.state.swarm.ended.stopped_by) == ("writers", "coverage")


@needs_sandbox
async def test_that_question_covers_neither_the_orchestrator_nor_the_network(server, open_session):
    outside = call("bash", command="true", outside=True)
    server.plays(orchestrator=[[spawn("worker"), COLLECT], WRITE], others=[outside, outside])
    session = await open_session(allow="bash")
    session.say("go")
    asked = await answering(session, "once", "run", "run", "no")
    assert [question.kind for question in asked] == ["writers", "outside", "outside", "edit"]


async def test_a_refusal_carries_its_reason_and_is_about_that_call_alone(
    server, open_session, workspace
):
    server.plays(orchestrator=[WRITE, WRITE])
    session = await open_session()
    session.say("go")
    await answering(session, "no use tabs there", "once")
    assert server.requests[1].last.endswith("They said: use tabs there")
    assert (workspace / "a.txt").exists()


@needs_sandbox
async def test_the_orchestrator_commits_and_branches_after_one_approval_each(
    server, open_session, workspace
):
    make_repository(workspace, {"a": ""})
    write_files(workspace, {"a": "new"})
    commit = "git -c user.name=u -c user.email=u@example.com commit -qam mine"
    steps = [
        bash(commit),
        *(call("bash", command=text, outside=True) for text in (commit, "git branch made")),
    ]
    server.plays(orchestrator=steps)
    session = await open_session(mode="auto")
    session.say("go")
    await answering(session, "once", "once")
    assert "outside=true" in server.requests[1].last
    assert git(workspace, "log", "-1", "--format=%s", "made") == "mine\n"


async def test_with_no_sandbox_allowing_bash_lets_no_member_loose(
    server, by_a_worker, workspace, monkeypatch
):
    without_sandbox(monkeypatch)
    await by_a_worker(bash(f"touch {workspace}/escaped"), settings={"mode": "ask", "allow": "bash"})
    assert not (workspace / "escaped").exists()
    assert "--mode unsafe" in server.of("worker-1")[1].last


async def test_the_users_own_command_asks_nobody_and_the_orchestrator_sees_it(
    server, open_session, workspace
):
    make_repository(workspace, {"a": ""})
    session = await open_session()
    session.run_command("git branch mine; git branch --list mine; exit 3")
    await idle(session)
    assert not server.requests
    session.run_command("echo begun; sleep 600")
    await until(
        session,
        lambda: any(
            "begun" in text for _, text in session.state.orchestrator.running_calls.values()
        ),
    )
    session.stop_all()
    await idle(session)
    session.say("what happened?")
    await idle(session)
    assert "mine\n[Exit status 3]" in server.requests[0].text
    assert "[It was stopped.]" in server.requests[0].text
