import json

from swarm_tui.tools.todo import restate_todos
from tests.scripted import call
from tests.support import idle

TODOS = [
    {"text": "Read it", "status": "completed"},
    {"text": "Mend\n[b]it\x1b[31m", "status": "in_progress"},
    {"text": "Test it", "status": None},
]


async def test_the_list_outlasts_bad_calls_and_a_resume(server, open_session, tmp_path):
    bad = [[{"text": "a", "status": "busy"}], [{"text": " "}], [{"text": "a"}] * 31]
    calls = [call("todo", todos=todos) for todos in (json.dumps(TODOS), *bad)]
    server.plays(orchestrator=[calls])
    session = await open_session(mode="spec-draft")
    session.say("go")
    await idle(session)
    await session.export(tmp_path / "out.md")
    await session.close()
    kept, status, empty, many = server.requests[-1].results
    assert kept == "1 of 3 completed."
    assert "in_progress" in status and "entry 1" in empty and "30 entries" in many
    todos = (await open_session(resume=session.id)).state.orchestrator.todos
    assert restate_todos(todos) == (
        "Your to-do list:\n- [x] Read it\n- [ ] (in progress) Mend [b]it\n- [ ] Test it"
    )
    assert restate_todos(todos[:1]) == ""
    assert "> - [x] Read it" in (tmp_path / "out.md").read_text()
