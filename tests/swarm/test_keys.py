import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarm_tui import UsageError
from swarm_tui.swarm.keys import expand_keys, files_named_by
from swarm_tui.workspace.listing import ripgrep_path
from tests.support import git, make_repository, write_files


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


ODD_NAMES = ["café.py", "a b.py", "one,two.py", "[id].tsx", 'say"hi".py', "@x.py", "M a.py"]
IN_SRC = [f"src/{name}" for name in ODD_NAMES]


def printed_by(command, folder):
    path = os.pathsep.join([os.path.dirname(ripgrep_path()), os.environ["PATH"]])  # noqa: PTH120
    environment = os.environ | {"PATH": path, "GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.run(
        command, shell=True, cwd=folder, env=environment, input=b"", capture_output=True
    ).stdout.decode()


def by_every_way(workspace, output):
    """Return the keys of a program's output, which must be the same in a file as in "$(…)"."""
    path = workspace.parent / "list.txt"
    path.write_text(output)
    in_a_file = names_from(workspace, [f"@{path}"])
    path.unlink()
    if "\0" not in output:
        assert names_from(workspace, output.rstrip("\n")) == in_a_file
    return sorted(in_a_file)


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists") / "project"
    make_repository(folder, dict.fromkeys(IN_SRC, "old\n"))
    write_files(folder, dict.fromkeys(IN_SRC, "needle\n"))
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "git diff --name-only",
        "git diff --name-only -z",
        "git diff --name-status",
        "git ls-files",
        "git ls-files -z",
        "git status --short",
        "git -c color.status=always status --short --branch",
        "git status --porcelain -z",
        "find .",
        "find src",
        "find . -type f -print0",
        'find "$PWD" -type f',
        "rg -l --color=always needle .",
        "grep -rl --color=always needle .",
        "grep -rl '' .",
        "ls src/*",
        "ls -R src",
    ],
)
def test_a_programs_list_of_files_gives_those_files(changed, command):
    assert by_every_way(changed, printed_by(command, changed)) == sorted(IN_SRC)


@pytest.mark.parametrize(
    "command", ["git diff --name-only", "git status -s", "git status -z", "ls"]
)
def test_paths_start_at_the_subfolder_that_we_are_in(changed, command):
    output = printed_by(command, changed / "src")
    assert by_every_way(changed / "src", output) == sorted(ODD_NAMES)


@pytest.mark.parametrize("name", IN_SRC)
def test_a_list_of_one_file_is_not_split_or_taken_for_a_glob(changed, name):
    for command in (["ls-files"], ["status", "--short"]):
        output = git(changed, "--literal-pathspecs", *command, "--", name)
        assert names_from(changed, output.rstrip("\n")) == (name,)


def test_a_file_outside_the_subfolder_is_refused_with_the_remedy(workspace):
    make_repository(workspace, {"p/a.py": "", "q/b.py": ""})
    write_files(workspace, {"p/a.py": "new", "q/b.py": "new"})
    for command in ("git diff --name-only", "git status -s", "git diff --name-only ../q"):
        with pytest.raises(UsageError, match=r"q/b\.py, outside this folder.*--relative"):
            names_from(workspace / "p", printed_by(command, workspace / "p"))


@pytest.mark.parametrize(
    "command",
    ["git status -s", "git status -z", "git diff HEAD --name-status", "git diff HEAD --name-only"],
)
def test_a_renamed_file_has_its_new_name_and_a_deleted_one_its_old(workspace, command):
    make_repository(workspace, {"old name.py": "text\n", "göne.py": "other\n"})
    git(workspace, "mv", "old name.py", "new name.py")
    (workspace / "göne.py").unlink()
    assert by_every_way(workspace, printed_by(command, workspace)) == ["göne.py", "new name.py"]


def test_pytest_gives_its_failed_tests(workspace):
    tests = (
        "import pytest\n"
        "@pytest.mark.parametrize('x', ['a - b', 'c,d'])\n"
        "def test_bad(x): raise ValueError('see other.py')\n"
        "def test_good(): pass\n"
    )
    write_files(workspace, {"test_it.py": tests})
    plain = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 COLUMNS=200"
    output = printed_by(f"{plain} {sys.executable} -m pytest -v --color=yes", workspace)
    lines = [line for line in output.splitlines() if "FAILED" in line]
    failed = ["test_it.py::test_bad[a - b]", "test_it.py::test_bad[c,d]"]
    for part in (output, "\n".join(lines), "\n".join(lines[:2]), "\n".join(lines[2:])):
        assert by_every_way(workspace, part) == failed
    assert names_from(workspace, lines[-1]) == names_from(workspace, failed[1]) == (failed[1],)
    typed = ("test_it.py::test_good", failed[0])
    assert names_from(workspace, ",".join(typed)) == typed


@pytest.mark.parametrize(
    "text",
    [
        "# To do\n\nSome words.\n\n- [ ] `a.py`\n- [x] finished\n  - [ ] the login page\n",
        "```text\na.py\nthe\xa0login page\n```\n",
        "a.py\nthe login page\0\n",
        "1. a.py\n2. the login page\n",
        "Left to do:\n* [a](a.py)\n* **the login page**\n",
        "# A comment\na.py\n\nthe login page",
    ],
)
def test_a_written_list_gives_what_is_left_to_do(workspace, text):
    assert by_every_way(workspace, text) == ["a.py", "the login page"]


@pytest.mark.parametrize(
    "keys",
    [
        ["AD hoc queries", "MA thesis"],
        ["M a.py", "M b.py"],
        ["- one", "two"],
        ["404. Not found", "500. Server error"],
        ["#12", "#13"],
        ['"quoted words"', "it's", "why?", "-O2", "--force", "C:\\temp", "*.py", "@types/node"],
        ["FAILED logins", "ERROR pages", "3 failed logins in 5s"],
        ["src", "src/odd.py"],
        ["src:", "a title"],
        ["/api/users", "/", "[id]"],
    ],
)
def test_keys_that_only_look_like_a_programs_output_stay_as_they_are(workspace, keys):
    write_files(workspace, dict.fromkeys(["a.py", "M a.py", "src/odd.py", "src/other.py"], ""))
    assert by_every_way(workspace, "\n".join(keys)) == sorted(keys)


@given(st.lists(st.text('ab ,"é\\-[]M?#1.', min_size=1, max_size=6), min_size=1, unique=True))
def test_git_lists_any_names_in_a_way_that_gives_them_back(tmp_path_factory, stems):
    folder = tmp_path_factory.mktemp("names")
    names = {f"{stem.lstrip()}x" for stem in stems}
    write_files(folder, dict.fromkeys(names, ""))
    git(folder, "init", "-q")
    assert set(names_from(folder, [git(folder, "ls-files", "--others")])) == names


@pytest.mark.parametrize("text", ["", "\n", "- [x] a\n- [x] b\n", "..\n2 passed in 0.01s\n"])
def test_a_list_with_nothing_to_do_is_refused(workspace, text):
    write_files(workspace, {"keys.txt": text})
    with pytest.raises(UsageError, match=r"keys\.txt is empty"):
        names_from(workspace, "@keys.txt")
    with pytest.raises(UsageError, match="names no key"):
        names_from(workspace, [f"{text}\n"])


def test_a_long_listing_is_refused_with_the_remedy(changed):
    with pytest.raises(UsageError, match="Leave out -l"):
        names_from(changed, printed_by("ls -l src", changed))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lists_and_plans_may_be_saved_as_people_save_them(workspace, encoding):
    plan = '// Why.\r\n[\r\n"café",\r\n{"key": "b", "brief": "see http://x",},\r\n]'
    files = {"keys.txt": "café\r\nb", "plan.json": plan}
    write_files(workspace, {name: text.encode(encoding) for name, text in files.items()})
    assert (
        names_from(workspace, "@keys.txt") == names_from(workspace, "@plan.json") == ("café", "b")
    )
    assert expand_keys(workspace, "@plan.json")[1]["b"].brief == "see http://x"


def test_a_plan_may_be_given_as_text(workspace):
    keys, details = expand_keys(workspace, json.dumps(["a", {"key": "b", "after": "a"}]))
    assert (keys, details["b"].after) == (("a", "b"), ("a",))


def test_only_a_leading_tilde_is_the_home_folder(workspace):
    assert files_named_by(workspace, "@./~/keys") == [workspace / "~/keys"]
