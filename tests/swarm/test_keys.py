import pytest

from swarm_tui import UsageError
from swarm_tui.swarm.keys import expand_keys
from tests.support import write_files


def names_from(workspace, claim):
    return expand_keys(workspace, claim)[0]


def test_a_glob_leaves_out_ignored_and_secret_files(workspace):
    files = ["a.py", "src/b.py", "src/c.ts", "build/d.py", ".env"]
    write_files(workspace, dict.fromkeys(files, "") | {".gitignore": "build/\n"})
    assert names_from(workspace, ["**/*.py"]) == ("a.py", "src/b.py")
    assert names_from(workspace, "src/*.{py,ts},a.py") == ("src/b.py", "src/c.ts", "a.py")
    assert ".env" not in names_from(workspace, ["*"])


def test_untidy_lists_give_the_same_keys(workspace):
    write_files(workspace, {"keys.txt": "\ufeffa b\r\n\r\n  café \r\na b\r\n"})
    assert names_from(workspace, ["@keys.txt"]) == ("a b", "café")
    assert names_from(workspace, "a b, café,a b,") == ("a b", "café")


def test_a_name_that_only_looks_like_a_glob_is_a_key(workspace):
    write_files(workspace, {"app/[id].tsx": ""})
    assert names_from(workspace, "app/[id].tsx,why?") == ("app/[id].tsx", "why?")


def test_too_many_keys_are_refused(workspace):
    write_files(workspace, {"keys.txt": "\n".join(map(str, range(10_001)))})
    with pytest.raises(UsageError, match="10,000"):
        names_from(workspace, ["@keys.txt"])


def test_a_glob_may_begin_with_a_link_or_a_bracketed_folder(workspace):
    write_files(workspace, {"app/[id]/page.tsx": ""})
    (workspace.parent / "link").symlink_to(workspace)
    for pattern in ("app/[id]/*.tsx", f"{workspace.parent}/link/**/*.tsx", "./app/*/*"):
        assert names_from(workspace, pattern) == ("app/[id]/page.tsx",)
