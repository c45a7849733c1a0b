import json
import shutil
import tarfile
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from swarm_tui import SwarmError
from swarm_tui import events as ev
from swarm_tui.records import Finding, Post, Step, SwarmPlan
from swarm_tui.session.archive import export_session
from swarm_tui.session.export import FORMATS, write_report
from swarm_tui.session.journal import Journal, sessions_folder
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.wire_json import encode
from tests.scripted import call, diligent
from tests.support import FORBIDDEN, HOSTILE, cli, idle, numbered_files
from tests.work.workers import CHECK, WRITERS, broken_project, mend

FIXTURES = Path(__file__).parent.parent / "fixtures"
DAMAGE = "not an event"


def store(workspace, *events):
    path = sessions_folder(workspace) / "s1" / "journal.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [{"type": "journal", "version": 2}, *events]
    path.write_bytes(b"".join(encode(line) + b"\n" for line in lines))


def started(goal="review"):
    return ev.SwarmStarted(SwarmPlan(goal=goal, members=("member-1",), on_board=("member-1",)))


def found(id="f1", severity="high", path="a.py", line=3, text="It leaks.", **more):
    return ev.FindingPosted(
        Finding(id=id, severity=severity, path=path, line=line, text=text, **more)
    )


def exported(workspace, format_name):
    text = export_session(workspace, "", format_name)
    return text if format_name == "md" else json.loads(text)


def results(workspace, *events):
    store(workspace, *events)
    [run] = exported(workspace, "sarif")["runs"]
    return run["results"]


def place(result):
    return result["locations"][0]["physicalLocation"]


async def test_json_has_each_swarm_the_chat_and_the_spend(server, swarm, open_session, workspace):
    keys = broken_project(workspace, "a", "b")
    server.script = mend
    first = await swarm("mend", claim=keys, members=1, check=CHECK, **WRITERS)
    session = await open_session(resume=first.session)
    ballot = call("board_vote", answer="Go", reason="Simple.")
    server.script = lambda seen: ballot if "Round 1" in seen.last else "hello"
    await session.start_swarm(SwarmOptions(goal="which?", until="agree", members=1))
    await idle(session)
    session.say("hi")
    await idle(session)
    session._engine.log.emit(found())
    await session.export(workspace / "out.json")
    whole = json.loads((workspace / "out.json").read_text())
    mended, voted = whole["swarms"]
    assert (whole["session"], whole["damaged_lines"]) == (session.id, [])
    assert [step["swarm"] for step in whole["steps"]] == ["swarm-1", "swarm-2"]
    assert (mended["goal"], mended["stopped_by"], mended["findings"]) == ("mend", "coverage", [])
    assert {key["key"]: key["member"] for key in mended["keys"]} == first.done
    assert [key["state"] for key in mended["keys"]] == ["done", "done"]
    assert [attempt["verdict"] for attempt in mended["attempts"]] == ["landed", "landed"]
    assert mended["attempts"][0]["evidence"][0]["problem"] == ""
    assert (voted["answer"], list(voted["votes"].values()), voted["attempts"]) == ("Go", ["Go"], [])
    assert [post["text"] for post in voted["posts"]] == ["VOTE: Go\nSimple."]
    assert [finding["text"] for finding in voted["findings"]] == ["It leaks."]
    assert [(said["kind"], said["text"]) for said in whole["chat"]] == [
        ("user", "hi"),
        ("reply", "hello"),
    ]
    assert whole["spend"]["total"]["input_tokens"] == 100 * len(server.requests)


def test_sarif_has_levels_encoded_paths_and_regions_only_for_lines(workspace):
    high, medium, low = results(
        workspace,
        started(),
        found("f1", "low", "c:d.py", 0),
        found("f2", "medium", "./docs/é #1?%.md", None),
        found("f3", "high", "src/a.py", 7),
    )
    assert [result["level"] for result in (high, medium, low)] == ["error", "warning", "note"]
    assert place(high)["region"] == {"startLine": 7}
    assert place(medium)["artifactLocation"]["uri"] == "docs/%C3%A9%20%231%3F%25.md"
    assert place(low)["artifactLocation"]["uri"] == "c%3Ad.py"
    assert "region" not in place(medium) | place(low)


def test_sarif_with_no_findings_has_an_empty_list_of_results(workspace):
    assert results(workspace) == []


def test_sarif_has_each_finding_once_and_none_that_is_refuted(workspace):
    kept = results(
        workspace,
        started(),
        found("f1", text="Wrong."),
        found("f1", text="Wrong.", status="refuted"),
        found("f2", text="Twice."),
        started(),
        found("f1", text="Twice.", status="confirmed"),
        found("f2", text="New."),
        found("f3", text="Wrong."),
    )
    assert [(r["message"]["text"], r["properties"]["status"]) for r in kept] == [
        ("New.", "unverified"),
        ("Twice.", "confirmed"),
    ]


def test_a_fingerprint_survives_a_move_and_a_regrading_and_tells_twins_apart(workspace):
    [before] = results(workspace, started(), found())
    moved, twin, elsewhere = results(
        workspace,
        started(),
        found("f7", "low", line=90),
        found("f8", "low", line=40),
        found("f9", "low", path="b.py"),
    )
    prints = [result["partialFingerprints"] for result in (moved, twin, elsewhere)]
    assert [each == before["partialFingerprints"] for each in prints] == [True, False, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f'{0}' in list[int]", "f'{{0}}' in list[int]"),
        (r"[see\](1) or hooks[0](x)", r"\[see\\\](1) or hooks\[0\](x)"),
        ("a\x1b[31mb", "ab"),
    ],
)
def test_a_sarif_message_has_no_placeholder_link_or_control(workspace, text, message):
    [result] = results(workspace, started(), found(text=text))
    assert result["message"] == {"text": message}


async def test_markdown_has_each_result_once(server, swarm, workspace):
    server.script = diligent
    outcome = await swarm("go", claim=numbered_files(workspace, 3), members=2)
    report = exported(workspace, "md")
    texts = [post.text for post in outcome.posts]
    for post in outcome.posts:
        assert report.count(f"> {post.text}\n") == texts.count(post.text)
        assert f"**{post.id} {post.sender}** · result · `{post.key}` · quoted in step 1" in report


@pytest.mark.parametrize("name", ["swarm-1", None])
def test_a_continued_swarm_has_one_report_and_the_board_keeps_the_rest(workspace, name):
    def post(id, text):
        return ev.Posted(Post(id, "member-1", "result", text))

    store(
        workspace,
        started(),
        post("p1", "Early."),
        ev.StepAdded(Step(1, "/swarm review", "Cut short.\n\nmember-1\n> Early.", swarm=name)),
        post("p2", "Late."),
        post("p3", "Late.\nAnd more."),
        ev.StepAdded(Step(2, "/swarm review", "member-1\n> Late.\n> And more.", swarm=name)),
        started("another"),
        found(text="Not reported yet."),
    )
    report = exported(workspace, "md")
    assert "Cut short." not in report
    assert "Its report is step 2." in report
    texts = ("Early.", "Late.", "And more.", "Not reported yet.")
    assert [report.count(text) for text in texts] == [1, 2, 1, 1]
    assert [step["number"] for step in exported(workspace, "json")["steps"]] == [2]


def test_outside_text_stays_text(workspace):
    text = f"{HOSTILE}\n\n# Heading\n<script>x</script> ![i](i.png)"
    store(
        workspace,
        started(text),
        ev.Told("orchestrator", text, "user"),
        ev.Posted(Post("p1", "member-1", "tell", text, key=text)),
        found(path=text, text=text, reason=text),
    )
    for format_name in FORMATS:
        assert set(export_session(workspace, "", format_name)).isdisjoint(FORBIDDEN)
    html = MarkdownIt().render(exported(workspace, "md"))
    assert not any(tag in html for tag in ("<script", "<img", "<h1>Heading"))
    assert exported(workspace, "json")["swarms"][0]["goal"] == text.replace("\ud800", "?")


def test_a_swarm_whose_first_line_is_damaged_keeps_its_own_findings(workspace):
    first_round = ev.RoundStarted(1)
    swarms = [DAMAGE, first_round, found(text="One."), DAMAGE, first_round, found(text="Two.")]
    assert len(results(workspace, *swarms)) == 2
    assert not exported(workspace, "sarif")["runs"][0]["invocations"][0]["executionSuccessful"]
    whole = exported(workspace, "json")
    assert whole["damaged_lines"] == [2, 5]
    assert [swarm["id"] for swarm in whole["swarms"]] == ["swarm-1", "swarm-2"]


async def test_any_one_line_may_be_damaged(server, swarm, workspace):
    server.script = mend
    await swarm("go", claim=broken_project(workspace, "a"), members=1, check=CHECK, **WRITERS)
    path = Journal.find(workspace, None).path
    lines = path.read_bytes().splitlines(keepends=True)
    for number in range(1, len(lines)):
        damaged = b"".join([*lines[:number], b"\0\n", *lines[number + 1 :], b'{"torn'])
        path.write_bytes(damaged)
        assert f"line {number + 1} is left out" in exported(workspace, "md")
        assert exported(workspace, "json")["damaged_lines"] == [number + 1]
        assert exported(workspace, "sarif")["runs"][0]["results"] == []
        assert path.read_bytes() == damaged


@pytest.mark.parametrize("fixture", ["session-v1", "team-v1.tar.xz", "killed-swarm-v1.tar.xz"])
def test_a_journal_of_format_1_is_read_and_left_as_it_is(workspace, fixture):
    if fixture == "session-v1":
        shutil.copytree(FIXTURES / fixture, sessions_folder(workspace) / "old")
    else:
        with tarfile.open(FIXTURES / fixture) as archive:
            archive.extractall(workspace, filter="data")
    path = Journal.find(workspace, None).path
    before = path.read_bytes()
    whole = exported(workspace, "json")
    assert len(whole["swarms"]) == before.count(b'"type":"swarm_started"')
    assert sum(len(swarm["posts"]) for swarm in whole["swarms"]) == before.count(b'"type":"posted"')
    assert "## Spend" in exported(workspace, "md")
    assert exported(workspace, "sarif")["runs"][0]["results"] == []
    assert path.read_bytes() == before


async def test_only_an_earlier_export_is_overwritten(workspace):
    store(workspace, started(), found())
    target = workspace / "out"
    for format_name in (*FORMATS, "md"):
        await write_report(target, export_session(workspace, "", format_name))
    theirs = export_session(workspace, "", "sarif").replace('"swarm-tui"', '"another"')
    for text in (theirs, '{"name": "swarm-tui"}', "# Notes"):
        target.write_text(text)
        with pytest.raises(SwarmError, match="is not a report"):
            await write_report(target, "# Session s1")
        assert target.read_text() == text


def test_the_flag_or_else_the_ending_chooses_the_format(workspace):
    store(workspace, started(), found())
    for name in ("a.SARIF", "a.sarif.json"):
        cli(workspace, "export", "-o", name)
        assert json.loads((workspace / name).read_text())["version"] == "2.1.0"
    cli(workspace, "export", "-o", "a.json", "--format", "md")
    assert (workspace / "a.json").read_text().startswith("# Session s1")
    assert json.loads(cli(workspace, "export", "--format", "json").stdout)["session"] == "s1"
    refused = cli(workspace, "export", "--format", "xml")
    assert refused.returncode == 2
    assert "md, json, sarif" in refused.stderr
