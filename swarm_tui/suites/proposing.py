"""Finding the command with which a project runs its own tests."""

import re
from pathlib import Path

from swarm_tui.suites.project_files import makefile_in, package_in, small_text, up_to_the_top

_PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py")
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements-dev.txt")
_PYTHON_TESTS = ("test_*.py", "test*/test_*.py", "test*/*/test_*.py", "test*/*_test.py")
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm"}


def propose_command(workspace: Path) -> str | None:
    """Return the project's own test command, or None if it shows no sign of one."""
    for propose in (_declared_pytest, _package_script, _go, _cargo, _make, _undeclared_pytest):
        if command := propose(workspace):
            return command
    return None


def _declared_pytest(workspace: Path) -> str | None:
    has_config = any((workspace / name).is_file() for name in _PYTEST_FILES)
    is_named = any("pytest" in small_text(workspace / name) for name in _PYTHON_MANIFESTS)
    return _pytest(workspace) if has_config or is_named else None


def _undeclared_pytest(workspace: Path) -> str | None:
    has_tests = any(next(workspace.glob(pattern), None) for pattern in _PYTHON_TESTS)
    return _pytest(workspace) if has_tests else None


def _pytest(workspace: Path) -> str:
    folders = up_to_the_top(workspace)
    # The sandbox activates the project's environment, which needs neither a cache nor the network.
    for folder in folders:
        if any((folder / name / "bin/pytest").is_file() for name in (".venv", "venv", "env")):
            return "python -m pytest"
    if any((folder / "uv.lock").is_file() for folder in folders):
        return "uv run pytest"
    # Poetry keeps other environments in the user's home, which the sandbox does not show.
    return "pytest"


def _package_script(workspace: Path) -> str | None:
    script = str(package_in(workspace).scripts.get("test", ""))
    if not script or "no test specified" in script:
        return None
    for folder in up_to_the_top(workspace):
        named = [package_in(folder).packageManager.partition("@")[0]]
        named += [program for lock, program in _LOCK_FILES.items() if (folder / lock).is_file()]
        for program in named:
            if program in _LOCK_FILES.values():
                return f"{program} test"
    return "npm test"


def _go(workspace: Path) -> str | None:
    is_module = any((folder / "go.mod").is_file() for folder in up_to_the_top(workspace))
    has_code = (workspace / "go.mod").is_file() or next(workspace.glob("*.go"), None)
    return "go test ./..." if is_module and has_code else None


def _cargo(workspace: Path) -> str | None:
    return "cargo test" if (workspace / "Cargo.toml").is_file() else None


def _make(workspace: Path) -> str | None:
    has_rule = re.search(r"^test *:(?!=)", makefile_in(workspace), re.MULTILINE)
    return "make test" if has_rule else None
