import pytest

from swarm_tui import AgentType
from swarm_tui.agents.roster import Roster, can_write
from swarm_tui.settings import Settings
from tests.support import COLLECT, spawn, write_files

NOT_YAML = """---
name: Deploy Checker
description: Run before a deploy. Example: <example>user: "go"\\nassistant: "on it"</example>
Context: the line runs on
user: "and on"
tools: Read, Grep, Glob, WebFetch
model: sonnet
color: green
---
You check deploys.
"""


def roster_of(workspace, files, **settings):
    write_files(workspace, files)
    return Roster(workspace, Settings(**settings))


def test_the_built_in_types_and_which_can_write(workspace):
    writers = {
        name: can_write(entry.definition)
        for name, entry in roster_of(workspace, {}).entries.items()
    }
    assert writers == {
        **dict.fromkeys(["member", "explorer", "code-review"], False),
        **dict.fromkeys(["teammate", "subagent", "worker"], True),
    }


@pytest.mark.parametrize(
    "text",
    [NOT_YAML, "\ufeff\r\n" + NOT_YAML.replace("\n", "\r\n"), NOT_YAML.replace("tools:", "Tools:")],
)
def test_a_file_that_is_not_yaml_loads(workspace, text):
    entry = roster_of(workspace, {".claude/agents/x.md": text}).entries["deploy-checker"]
    assert entry.definition.tools == ("read", "grep", "find")
    assert entry.definition.prompt == "You check deploys."
    assert entry.definition.description.endswith('user: "and on"')
    assert entry.definition.model is None
    assert entry.notes == (
        "left out: WebFetch",
        "inherits the model: sonnet is not in modelAliases",
    )


@pytest.mark.parametrize(
    "tools", ["READ, grep", "[Read, Grep]", "\n  - read\n  - Grep", "read grep", '"read,grep,"']
)
def test_tools_come_in_any_form(workspace, tools):
    roster = roster_of(workspace, {".swarm-tui/agents/a.md": f"---\ntools: {tools}\n---\n"})
    assert roster.get("a").tools == ("read", "grep")


def test_with_no_tools_ours_is_read_only_and_theirs_is_not(workspace):
    text = "---\ndescription: d\n---\nbody"
    barred = "---\ndisallowedTools: Write, Edit, Bash\n---\n"
    files = {
        ".swarm-tui/agents/ours.md": text,
        ".claude/agents/theirs.md": text,
        ".claude/agents/barred.md": barred,
    }
    roster = roster_of(workspace, files)
    assert [can_write(roster.get(name)) for name in ("ours", "theirs", "barred")] == [
        False,
        True,
        False,
    ]


def test_extends_inherits_from_a_later_file(workspace, user_config):
    write_files(
        user_config,
        {"agents/a.md": "---\nextends: z\n---\nmore", "agents/z.md": "---\ntools: ls\n---\nbase"},
    )
    child = roster_of(workspace, {}).get("a")
    assert (child.tools, child.prompt) == (("ls",), "base\n\nmore")


def test_a_broken_file_is_named_with_its_cause_and_a_readme_is_skipped(workspace):
    files = {
        "README.md": "hello",
        "plain.md": "no header",
        "loop.md": "---\nextends: loop\n---\n",
        "bin.md": b"\xff\xfe",
    }
    roster = roster_of(
        workspace, {f".swarm-tui/agents/{name}": text for name, text in files.items()}
    )
    problems = " ".join(roster.problems)
    assert len(roster.problems) == 3
    assert all(
        part in problems for part in ("plain.md", "no front matter", "extends loop", "UTF-8")
    )


async def test_a_member_runs_on_its_own_model_or_the_orchestrators(server, run, workspace):
    write_files(workspace, {".claude/agents/x.md": NOT_YAML, "agents.MD": "\ufeffUse tabs.\r\n"})
    server.plays(orchestrator=[[spawn("deploy-checker"), spawn("mine")], COLLECT])
    await run(
        "go",
        settings={"model_aliases": {"sonnet": "big"}},
        agent_types=[AgentType("mine", "Be mine.")],
    )
    assert server.of("deploy-checker-1")[0].body["model"] == "big"
    assert server.of("mine-1")[0].body["model"] == "scripted"
    assert all("Use tabs." in seen.messages[0]["content"] for seen in server.requests)


async def test_agents_md_cannot_link_to_a_file_outside(server, run, workspace):
    write_files(workspace.parent, {"private.txt": "outside secret"})
    (workspace / "AGENTS.md").symlink_to("../private.txt")
    await run("go")
    assert "outside secret" not in server.requests[0].text
