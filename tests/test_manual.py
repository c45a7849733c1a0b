import re
import subprocess
import sys

import pytest

from swarm_tui.agents.roster import Roster
from swarm_tui.settings.load import load_settings
from tests.reference import PAGES, ROOT, up_to_date
from tests.scripted import call, diligent
from tests.support import numbered_files, write_files


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def run_python(server, workspace, monkeypatch):
    monkeypatch.setenv("SWARM_TUI_BASE_URL", server.url)
    monkeypatch.setenv("SWARM_TUI_MODEL", "scripted")
    return lambda *words: subprocess.check_output(
        [sys.executable, *words], cwd=workspace, text=True
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_match_the_code_and_links_lead_somewhere(page):
    text = page.read_text()
    assert text == up_to_date(text), "run python -m tests.reference"
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()


def test_the_claim_swarm_example(server, workspace, run_python):
    numbered_files(workspace, 30)

    def buggy(seen):
        reply = diligent(seen)
        if reply.name == "board_post":
            reply.arguments["text"] = "BUG here"
        return reply

    server.script = buggy
    checked, left = map(
        int, re.findall(r"(\d+) (?:files|left)", run_python(ROOT / "docs/examples/first_bugs.py"))
    )
    assert 2 <= checked <= 4
    assert checked + left == 30


def test_the_debate_example(server, run_python):
    def debater(seen):
        camp = re.search(r"position is (\w+)", seen.last)
        return (
            call("board_vote", answer=camp[1] if camp else "SQLite")
            if "Round" in seen.last
            else "done"
        )

    server.script = debater
    output = run_python(ROOT / "docs/examples/debate.py")
    assert "round 1: debater-3 votes DuckDB" in output
    assert output.endswith("Agreed on SQLite\n")


def test_the_python_in_the_scripting_page(server, workspace, run_python):
    write_files(workspace, {"src/a.py": ""})
    server.script = diligent
    (program,) = blocks("python", "docs/scripting.md")
    assert "About src/a.py." in run_python("-c", program)


@pytest.mark.parametrize(
    "page", ["docs/settings.md", "docs/agent-files.md", "docs/keys-and-commands.md"]
)
def test_the_sample_config_and_agent_files_load(workspace, user_config, page):
    (config,) = blocks("json", page)
    agent_file = "".join(blocks("markdown", page)) or "---\n---\n"
    write_files(user_config, {"config.json": config, "agents/a.md": agent_file})
    roster = Roster(workspace, load_settings(workspace).settings)
    assert not roster.problems
    assert not any(entry.notes for entry in roster.entries.values())
