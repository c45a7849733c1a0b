"""A key that is a file comes with its content."""

import json
import re

from swarm_tui.swarm.key_files import MAX_SHARED_CHARS
from tests.scripted import call, diligent
from tests.support import numbered_files, write_files
from tests.tools.test_images import picture
from tests.work.workers import WRITERS, bash, broken_project, result, write

HALF = "a line\n" * (MAX_SHARED_CHARS // 2 // len("a line\n") + 1)
"""Two files of this size do not share a request."""


async def test_a_dealt_key_takes_one_request_and_its_file_then_leaves(server, swarm, workspace):
    names = numbered_files(workspace, 2)
    server.script = diligent
    await swarm("describe", claim="*.py", deal=True, members=1)
    assert [(seen.key, seen.files) for seen in server.requests] == [
        (name, [name]) for name in names
    ]
    assert "File f1.py:\n1\t# the content of f1.py" in server.requests[1].last
    assert "content of f0.py" not in server.requests[1].text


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
    server.plays(member_1=[[call("board_take")] * 2, [result("src/a.py"), result("src/b.py")]])
    await swarm("describe", claim="src/*.py", members=1)
    assert server.requests[1].files == ["src/a.py", "src/b.py"]
    assert server.requests[1].text.count("Mind the tabs.") == 1


async def test_a_writer_is_shown_its_copy_and_may_change_the_file_at_once(server, swarm, workspace):
    broken_project(workspace, "a", "b")
    first = [write("a"), bash("echo begun > b"), result()]
    server.plays(worker_1=[first, [write("b"), result()]])
    await swarm("mend", claim="a,b", members=1, apply=True, **WRITERS)
    assert [seen.files for seen in server.requests] == [["a"], ["b"]]
    assert server.requests[1].last.endswith("File b:\n1\tbegun")
    assert (workspace / "b").read_text() == "fixed\n"
