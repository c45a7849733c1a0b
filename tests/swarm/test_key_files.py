"""A key that is a file comes with its content."""

import json
import re

import pytest

from swarm_tui.swarm.key_files import MAX_SHARED_CHARS
from tests.scripted import call, diligent
from tests.support import numbered_files, write_files
from tests.tools.test_images import picture
from tests.work.workers import WRITERS, bash, broken_project, result, write

HALF = "a line\n" * (MAX_SHARED_CHARS // 2 // len("a line\n") + 1)
"""Two files of this size do not share a request."""


async def test_short_files_are_dealt_together_and_fairly(server, swarm, workspace):
    names = numbered_files(workspace, 7)
    server.script = server.together(3, diligent)
    outcome = await swarm("describe", claim="*.py", deal=True)
    assert sorted(outcome.done) == names
    assert sorted(len(seen.files) for seen in server.requests) == [2, 2, 3]
    for seen in server.requests:
        assert seen.key == seen.files[0]
        assert all(f"File {key}:\n1\t# the content of {key}" in seen.last for key in seen.files)
    assert outcome.output.count("no request of its own") == 4


@pytest.mark.parametrize(
    ("content", "options"),
    [(HALF, {}), ("x", {"hold": 1}), ("x", {"findings": True}), ("x", {"until": lambda posts: 0})],
    ids=["large", "hold", "findings", "stop rule"],
)
async def test_other_work_is_dealt_a_key_at_a_time(server, swarm, workspace, content, options):
    write_files(workspace, {"a": content, "b": content})
    server.script = diligent
    await swarm("describe", claim="a,b", deal=True, members=1, **options)
    assert [seen.files for seen in server.requests] == [["a"], ["b"]]
    assert "File a:" not in server.requests[1].text


async def test_one_who_reports_a_key_a_reply_keeps_its_cache_and_is_then_dealt_one(
    server, swarm, workspace
):
    names = numbered_files(workspace, 6)
    server.script = lambda seen: result()
    outcome = await swarm("describe", claim="*.py", deal=True, members=1)
    assert [post.key for post in outcome.posts] == names
    assert [len(seen.files) for seen in server.requests] == [4, 0, 0, 0, 1, 1]
    first = server.requests[0].messages
    assert server.requests[3].messages[: len(first)] == first


async def test_a_report_about_another_dealt_key_must_name_it(server, swarm, workspace):
    numbered_files(workspace, 2)
    server.plays(member_1=[result(text="f1.py is short.")])
    outcome = await swarm("describe", claim="*.py", deal=True, members=1, rounds=1)
    assert "Say which key" in server.requests[1].last
    assert not outcome.done


async def test_a_taken_file_waits_until_there_is_room_for_it(server, swarm, workspace):
    write_files(workspace, {"a": HALF, "b": HALF})
    server.plays(member_1=[[call("board_take")] * 2, result("a"), result("b")])
    await swarm("describe", claim="a,b", members=1)
    assert [seen.files for seen in server.requests] == [[], ["a"], ["b"]]


async def test_only_what_read_gives_as_text_without_asking_comes_along(server, swarm, workspace):
    files = {
        ".env": "hidden",
        "binary": b"\0hidden",
        "picture.png": picture(),
        "folder/x": "hidden",
    }
    write_files(workspace, files | {"../outside": "hidden"})
    (workspace / "to-secret").symlink_to(".env")
    (workspace / "to-outside").symlink_to("../outside")
    keys = [".env", "binary", "picture.png", "folder", "missing", "to-secret", "to-outside"]
    server.script = lambda seen: result()
    unsafe = {"mode": "unsafe"}
    outcome = await swarm("describe", claim=keys, deal=True, members=1, settings=unsafe)
    assert list(outcome.done) == keys
    for seen in server.requests:
        assert not re.search("hidden|File |image_url", json.dumps(seen.messages))


async def test_a_type_that_may_not_read_gets_no_file(server, swarm, workspace, user_config):
    write_files(user_config, {"agents/blind.md": "---\nname: blind\ntools: ls, board\n---\nGuess."})
    numbered_files(workspace, 1)
    server.script = lambda seen: result()
    await swarm("describe", claim="*.py", deal=True, members=1, agent="blind")
    assert "content of" not in server.requests[0].text


async def test_a_file_too_large_for_a_small_window_is_left_to_read(server, swarm, workspace):
    write_files(workspace, {"a": HALF, "b": "short"})
    server.script = lambda seen: result()
    small = {"requests": {"context_window": 8000}}
    await swarm("describe", claim="a,b", deal=True, members=1, settings=small)
    assert [seen.files for seen in server.requests] == [[], ["b"]]


async def test_a_folders_instructions_come_once_with_its_files(server, swarm, workspace):
    write_files(workspace, {"src/a.py": "", "src/b.py": "", "src/AGENTS.md": "Mind the tabs."})
    server.script = diligent
    await swarm("describe", claim="src/*.py", deal=True, members=1)
    assert server.requests[0].files == ["src/a.py", "src/b.py"]
    assert server.requests[0].text.count("Mind the tabs.") == 1


async def test_a_writer_is_shown_its_copy_and_may_change_the_file_at_once(server, swarm, workspace):
    broken_project(workspace, "a", "b")
    first = [write("a"), bash("echo begun > b"), result()]
    server.plays(worker_1=[first, [write("b"), result()]])
    await swarm("mend", claim="a,b", members=1, apply=True, **WRITERS)
    assert [seen.files for seen in server.requests] == [["a"], ["b"]]
    assert server.requests[1].last.endswith("File b:\n1\tbegun")
    assert (workspace / "b").read_text() == "fixed\n"
