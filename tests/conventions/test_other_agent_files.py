import pytest

from swarm_tui.agents.roster import OTHER_TOOLS, READING_TOOLS, Roster
from swarm_tui.cli.conventions import convention_lines
from swarm_tui.conventions.tool_names import our_names
from swarm_tui.settings import Settings
from tests.support import write_files

OPENCODE, COPILOT = ".opencode/agent/a.md", ".github/agents/a.agent.md"


@pytest.mark.parametrize(
    ("path", "line", "more"),
    [
        (OPENCODE, "tools: {write: false}", {"edit", "bash"}),
        (".claude/agents/a.md", "tools:\n  write: false\n  bash: false", {"edit"}),
        (OPENCODE, "tools: {edit: false, srv_*: true}", {"bash", "mcp__srv"}),
        (OPENCODE, "tools: {bash: true}", {"write", "edit", "bash"}),
        (OPENCODE, "permission: {edit: deny, bash: {'*': deny, 'git log': allow}}", set()),
        (OPENCODE, "description: a: b\npermission:\n  edit: deny", {"bash"}),
        (COPILOT, "tools: ['codebase', 'runCommands/terminalLastCommand']", set()),
        (COPILOT, "tools: [search, edit, srv/*]", {"write", "edit", "mcp__srv"}),
        (COPILOT, "tools: [search, execute/runInTerminal, srv/get]", {"bash", "mcp__srv__get"}),
    ],
)
def test_other_programs_ways_to_name_tools(workspace, path, line, more):
    write_files(workspace, {path: f"---\n{line}\nmodel: their/name\n---\nbody"})
    roster = Roster(workspace, Settings(mcp_servers={"srv": {"command": "unused"}}))
    by_default = () if path == COPILOT else OTHER_TOOLS
    assert set(roster.get("a").tools) == {*READING_TOOLS, *by_default, *more}


def test_a_switch_for_all_tools_and_a_model_of_another_program(workspace):
    text = "---\ntools: {'*': false, read: true}\nmodel: anthropic/big\n---\n"
    write_files(workspace, {OPENCODE: text})
    definition = Roster(workspace, Settings(base_url="http://localhost:1")).get("a")
    assert (definition.tools, definition.model) == (("read", "!skill"), None)


def test_claudes_names_for_the_web_and_the_list():
    assert [*our_names("WebFetch"), *our_names("TodoWrite")] == ["web_fetch", "todo"]


def test_the_users_own_agents_load_and_a_clone_does_not_replace_them(workspace, home):
    own = "---\ndescription: d\n---\nmine"
    write_files(home, {".claude/agents/mine.md": own, ".claude/agents/worker.md": own})
    write_files(workspace, {".claude/agents/mine.md": "---\n---\ntheirs"})
    roster = Roster(workspace, Settings())
    assert roster.entries["mine"].source == "~/.claude/agents/mine.md"
    assert roster.entries["worker"].source == "built in"
    assert "your own type mine" in roster.problems[0]


@pytest.mark.parametrize("target", ["../private.md", ".ssh/notes.md"])
def test_an_agent_file_cannot_link_to_a_private_file(workspace, target):
    write_files(workspace, {target: "---\nname: a\n---\nhunter2", ".claude/agents/README.md": ""})
    (workspace / ".claude/agents/a.md").symlink_to(workspace / target)
    roster = Roster(workspace, Settings())
    assert "a" not in roster.entries
    assert len(roster.problems) == 1


def test_doctor_names_every_file_that_counts_or_does_not(workspace):
    files = {
        "CLAUDE.md": "@gone.md",
        "p/AGENTS.md": "nested",
        "p/.claude/skills/deep/SKILL.md": "deep",
        ".claude/skills/pdf/SKILL.md": "---\nmodel: opus\n---\nbody",
        ".claude/commands/fix.md": "mine",
        ".claude/agents/a.md": "---\n---\n",
        COPILOT: "---\n---\n",
        ".claude/settings.json": '{"hooks": {}}',
        ".cursor/rules/a.mdc": "rule",
    }
    write_files(workspace, files)
    lines = convention_lines(workspace, Roster(workspace, Settings()))
    report = "\n".join(text for _, _, text in lines)
    expected = (
        "Every agent is given CLAUDE.md",
        "gone.md, which CLAUDE.md imports, was not loaded",
        "below them: p/AGENTS.md",
        "p/.claude/skills was not loaded",
        "1 skill: pdf",
        "The key model does nothing",
        ".claude/commands/fix.md is /project:fix",
        f"{COPILOT} was not loaded: .claude/agents/a.md has the same name",
        "hooks are never run",
        ".cursor/rules was not loaded",
    )
    assert [text for text in expected if text not in report] == []
