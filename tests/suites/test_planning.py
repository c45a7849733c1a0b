import subprocess

import pytest
from wcmatch import glob

from swarm_tui.suites import plan_run, propose_command
from tests.support import write_files

SCRIPT = '{"scripts": {"test": "vitest"}}'


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"pytest.ini": ""}, "pytest"),
        ({"tests/test_a.py": "", "uv.lock": ""}, "uv run pytest"),
        ({"pytest.ini": "", "uv.lock": "", ".venv/bin/pytest": ""}, "python -m pytest"),
        ({"package.json": SCRIPT}, "npm test"),
        ({"package.json": SCRIPT, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": "{", "go.mod": ""}, "go test ./..."),
        ({"Cargo.toml": ""}, "cargo test"),
        ({"Makefile": "test: build\n"}, "make test"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, None),
    ],
)
def test_the_projects_own_command_is_proposed(workspace, files, command):
    write_files(workspace, files)
    assert propose_command(workspace) == command


@pytest.mark.parametrize(
    ("command", "protected", "free"),
    [
        ("pytest", "tests/a.json a/conftest.py pyproject.toml .pytest.ini", "src/a.py Makefile"),
        ("make test", "Makefile ci/run.sh a/a_test.go a/testdata/x", "a/a.go pyproject.toml"),
        ("npm test", "package.json vite.config.ts src/a.spec.tsx a/b.snap", "src/a.ts"),
        ("rspec", "spec/a_spec.rb conftest.py a_test.go package.json", "lib/a.rb"),
    ],
)
def test_the_tests_and_their_config_are_protected(workspace, command, protected, free):
    makefile = "lint:\n\tpytest\ntest: unit\nunit:\n\tsh ci/run.sh\n"
    write_files(workspace, {"Makefile": makefile, "ci/run.sh": "go test ./..."})
    paths = f"{protected} {free}".split()
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB
    matched = glob.globfilter(paths, plan_run(command, workspace).protect, flags=flags)
    assert matched == protected.split()


@pytest.mark.parametrize("word", ["{junit}", "'{junit}'", '"{junit}"', '"$(echo {junit})"'])
def test_the_reports_path_survives_any_quoting(workspace, word):
    text = plan_run(f"printf '<%s>' {word}", workspace).text
    printed = subprocess.check_output(["/bin/sh", "-c", text], env={"SWARM_REPORT": "a  'b"})
    assert printed == b"<a  'b>"
