import pytest

from swarm_tui.conventions.found import Conventions
from swarm_tui.conventions.instructions import MAX_CHARS, MAX_IMPORT_DEPTH
from swarm_tui.conventions.mentions import mentions_in
from tests.scripted import call
from tests.support import COLLECT, idle, make_repository, spawn, write_files


def texts_in(workspace, files=None):
    write_files(workspace, files or {})
    return [file.text for file in Conventions(workspace).instructions.files]


async def test_every_agent_is_given_claude_md_with_its_imports(server, run, workspace):
    write_files(workspace, {"CLAUDE.md": "See @docs/style.md.", "docs/style.md": "Use tabs."})
    server.plays(orchestrator=[[spawn(), COLLECT]])
    await run("go")
    assert {seen.agent for seen in server.requests} == {"orchestrator", "explorer-1"}
    assert all("Use tabs." in seen.messages[0]["content"] for seen in server.requests)


def test_files_count_from_the_users_own_down_to_the_start_folder(workspace, home, user_config):
    write_files(home, {".codex/AGENTS.md": "codex", ".claude/CLAUDE.md": "claude"})
    write_files(user_config, {"AGENTS.md": "ours"})
    write_files(workspace.parent, {"AGENTS.md": "above the repository"})
    files = {
        ".git/HEAD": "",
        "AGENTS.md": "top",
        ".claude/CLAUDE.md": "top, for Claude",
        ".claude/rules/a/b.md": "a rule",
        "p/AGENTS.md": "overridden",
        "p/AGENTS.override.md": "override",
        "p/q/CLAUDE.local.md": "local",
        "p/q/below/AGENTS.md": "below",
        "other/AGENTS.md": "beside",
    }
    write_files(workspace, files)
    own = ["codex", "claude", "ours"]
    assert texts_in(workspace / "p/q") == [
        *own,
        *("top", "top, for Claude", "a rule", "override", "local"),
    ]


def test_a_link_an_import_and_a_copy_are_given_once(workspace):
    (workspace / "CLAUDE.md").symlink_to("AGENTS.md")
    files = {"AGENTS.md": "a @b.md", "b.md": "b @AGENTS.md", "CLAUDE.local.md": "a @b.md\r\n"}
    assert texts_in(workspace, files) == ["a @b.md", "b @AGENTS.md"]


def test_copilots_file_counts_only_where_there_is_no_other(workspace):
    assert texts_in(workspace, {".github/copilot-instructions.md": "theirs"}) == ["theirs"]
    assert texts_in(workspace, {"AGENTS.md": "ours"}) == ["ours"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("See @a.md, (@b.md) and **@c/__init__.py**.", ("a.md", "b.md", "c/__init__.py")),
        ("- one\n    - @a\\ b.md#part", ("a b.md",)),
        ("`@a.md` and `` x ` @b.md `` me@c.md <!-- @d.md -->", ()),
        ("```\n@a.md\n```\n\n    @b.md\n\n~~~\n@c.md", ()),
    ],
)
def test_a_mention_counts_only_in_prose(text, found):
    assert mentions_in(text) == found


def test_imports_are_bounded_and_cannot_crowd_out_a_main_file(workspace):
    chain = {f"{number}.md": f"@{number + 1}.md" for number in range(1, 20)}
    assert len(texts_in(workspace, {"AGENTS.md": "@1.md", **chain})) == 1 + MAX_IMPORT_DEPTH
    files = {"1.md": "x" * (MAX_CHARS - 5), "CLAUDE.md": "main"}
    assert texts_in(workspace, files) == ["@1.md", "main"]
    assert "over the limit" in Conventions(workspace).warnings[0]


@pytest.mark.parametrize(
    "target", ["../private.md", "{parent}/private.md", ".env", ".git/config", "a/.ssh/notes.md"]
)
def test_no_link_or_import_reaches_a_secret_or_leaves_the_repository(workspace, target):
    target = target.format(parent=workspace.parent)
    write_files(workspace, {target: "hunter2", "AGENTS.md": f"@{target}"})
    for link in ("CLAUDE.md", ".claude/rules/a.md", ".claude/commands/a.md"):
        (workspace / link).parent.mkdir(parents=True, exist_ok=True)
        (workspace / link).symlink_to(workspace / target)
    conventions = Conventions(workspace)
    assert "hunter2" not in conventions.instructions.prompt
    assert not conventions.commands.prompts
    assert conventions.warnings


def test_the_users_own_file_may_import_from_anywhere_but_no_secret(workspace, home):
    files = {".claude/CLAUDE.md": "@../notes.md @../.env", "notes.md": "mine", ".env": "hunter2"}
    write_files(home, files)
    assert texts_in(workspace)[1:] == ["mine"]


async def test_nested_files_come_once_with_a_result_and_again_after_compaction(
    server, open_session, workspace
):
    files = {
        "p/AGENTS.md": "In p, use tabs.",
        "p/a.py": "a",
        "p/b.py": "b",
        "node_modules/x/AGENTS.md": "Not for us.",
        ".claude/rules/sql.md": "---\npaths: '**/*.{sql,ddl}'\n---\nNever drop a table.",
        "q.sql": "q",
    }
    write_files(workspace, files)
    paths = ("p/a.py", "p/b.py", "q.sql")
    reads = [*(call("read", path=path) for path in paths), call("ls", path="node_modules/x")]
    server.script = lambda seen: reads if seen.last == "go" else "done"
    session = await open_session()
    session.say("go")
    await idle(session)
    first, last = server.requests[0], server.requests[-1]
    assert ["use tabs" in result for result in last.results] == [True, False, False, False]
    assert ["Never drop" in result for result in last.results] == [False, False, True, False]
    assert "Not for us" not in last.text
    assert "use tabs" not in first.text
    assert first.messages[0] == last.messages[0]

    for step in (session.compact, lambda: session.say("go")):
        step()
        await idle(session)
    assert "Notes on the conversation" in server.requests[-1].text
    assert server.requests[-1].text.count("use tabs") == 1


async def test_a_member_is_given_the_nested_file_of_its_own_copy(server, by_a_worker, workspace):
    make_repository(workspace, {"p/AGENTS.md": "old rule", "p/a.py": "a", ".env": "hunter2"})
    rewrite = call("bash", command="echo 'new rule @../.env' > p/AGENTS.md")
    await by_a_worker(rewrite, call("read", path="p/a.py"))
    result = server.of("worker-1")[-1].results[-1]
    assert '<instructions file="p/AGENTS.md">\nnew rule' in result
    assert "hunter2" not in result
