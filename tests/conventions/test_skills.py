import pytest

from swarm_tui.agents.roster import Roster, can_load_skills
from swarm_tui.conventions.saved_prompts import find_skills
from swarm_tui.conventions.skills import MAX_LIST_CHARS, skill_list
from swarm_tui.settings import Settings
from swarm_tui.workspace.sandbox import sandbox_problem
from tests.scripted import call
from tests.support import make_repository, write_files

PDF = "---\nname: pdf\ndescription: Fills in forms. Use when: there is a PDF.\n---\nRun fill.sh."
DEPLOY = "---\ndescription: Ships it.\ndisable-model-invocation: yes\n---\nPush to production."


async def test_with_no_skill_nothing_is_added(server, run, workspace):
    await run("go")
    assert "skill" not in str(server.requests[0].body["tools"]).lower()


async def test_a_skill_is_listed_first_and_loaded_on_demand(server, use_tools, workspace):
    files = {
        ".agents/skills/pdf/SKILL.md": PDF,
        ".agents/skills/pdf/forms.md": "About forms.",
        ".agents/skills/pdf/.env": "hunter2",
        ".agents/skills/deploy/SKILL.md": DEPLOY,
        ".claude/notes.txt": "hunter2",
    }
    write_files(workspace, files)
    (workspace / ".claude/skills").symlink_to("../.agents/skills")
    loaded, other_file, search, *refused = await use_tools(
        call("skill", name="pdf"),
        call("skill", name="pdf", file="forms.md"),
        call("skill", name="fill a form"),
        call("skill", name="deploy"),
        call("skill", name="deploy", file="SKILL.md"),
        call("skill", name="pdf", file=".env"),
        call("skill", name="pdf", file="../../../.claude/notes.txt"),
    )
    first = str(server.requests[0].body)
    assert first.count("pdf: Fills in forms. Use when: there is a PDF.") == 1
    assert not any(text in first for text in ("fill.sh", "Ships it"))
    assert all(part in loaded for part in ("Run fill.sh.", ".agents/skills/pdf", "forms.md"))
    assert other_file == "About forms."
    assert "- pdf: Fills" in search
    assert not any("hunter2" in result or "production" in result for result in refused)


@pytest.mark.parametrize("count", [1, 40, 700])
def test_the_list_is_bounded(workspace, count):
    text = f"---\ndescription: {'word ' * 300}\n---\nbody"
    write_files(workspace, {f".claude/skills/skill-{n}/SKILL.md": text for n in range(count)})
    listed = skill_list(find_skills(workspace).by_name())
    assert "skill-0" in listed
    assert len(listed) <= MAX_LIST_CHARS


def test_a_skill_folder_that_leads_outside_is_left_out(workspace):
    write_files(workspace.parent, {"elsewhere/pdf/SKILL.md": PDF})
    (workspace / ".claude").mkdir()
    (workspace / ".claude/skills").symlink_to("../../elsewhere")
    skills = find_skills(workspace)
    assert not skills.prompts
    assert "outside the repository" in str(skills.left_out[0])


@pytest.mark.skipif(bool(sandbox_problem()), reason="needs a sandbox")
async def test_a_member_runs_a_script_of_the_users_skill_but_sees_no_secret(
    server, by_a_worker, workspace, home
):
    folder = home / ".claude/skills/pdf"
    write_files(folder, {"SKILL.md": PDF, "fill.sh": "echo filled", "credentials.json": "hunter2"})
    write_files(home, {".claude/history.jsonl": "hunter2"})
    make_repository(workspace, {"a.py": ""})
    command = f"cd {folder}; sh fill.sh; cat credentials.json ../../history.jsonl; touch new"
    await by_a_worker(call("skill", name="pdf"), call("bash", command=command))
    loaded, ran = server.of("worker-1")[-1].results
    assert str(folder) in loaded
    assert "filled" in ran
    assert "hunter2" not in ran
    assert not (folder / "new").exists()


def test_an_agent_file_preloads_skills_or_does_without_them(workspace):
    files = {
        ".claude/skills/pdf/SKILL.md": PDF,
        ".claude/skills/deploy/SKILL.md": DEPLOY,
        ".claude/agents/with.md": "---\nskills: [pdf, deploy]\ntools: Skill\n---\nbody",
        ".claude/agents/without.md": "---\ndisallowedTools: Skill\n---\nbody",
    }
    write_files(workspace, files)
    roster = Roster(workspace, Settings())
    entry = roster.entries["with"]
    assert "Run fill.sh." in entry.definition.prompt
    assert "production" not in entry.definition.prompt
    assert "the skill deploy" in entry.notes[0]
    assert can_load_skills(entry.definition)
    assert not can_load_skills(roster.get("without"))
