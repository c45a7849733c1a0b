"""What differs between test runners: how to spot each, hook into it and protect its tests."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

JUNIT = "{junit}"


@dataclass(frozen=True)
class Runner:
    spotted_by: str
    """A pattern for a command or a script that may start it."""
    protect: tuple[str, ...]
    hooks: Mapping[str, str] = field(default_factory=dict)
    """The files of `hooks/` that it needs, each with the name that it gets in `$SWARM_HOOKS`."""
    setup: str = ""
    """The shell commands that make it load them."""
    variable: str = ""
    """The variable that leads it to them, which a script may overwrite."""
    programs: str = ""
    """The programs that then get a stand-in, which puts the variable right again."""

    def is_in(self, script: str) -> bool:
        return re.search(rf"(?<![\w.-])({self.spotted_by})(?![\w./-])", script) is not None


TEST_FOLDERS = ("**/{test,tests,__tests__}/**",)
_SCRIPT = "{js,jsx,ts,tsx,mjs,cjs,mts,cts}"
PYTEST = Runner(
    r"pytest|py\.test",
    (
        "**/{test_*,*_test,tests,conftest,sitecustomize,usercustomize,pytest}.py",
        "**/{pyproject.toml,tox.ini,setup.cfg,uv.toml,{,.}pytest.{ini,toml}}",
        "**/{__snapshots__,sitecustomize,usercustomize}/**",
        "{testing,pytest,_pytest}/**",
    ),
    {"pytest_report.py": "swarm_tui_report.py", "pytest_clues.py": "swarm_tui_clues.py"},
    'export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$SWARM_HOOKS" '
    'PYTEST_PLUGINS="${PYTEST_PLUGINS:+$PYTEST_PLUGINS,}swarm_tui_report"',
    "PYTHONPATH",
    "pytest py.test python python3 uv poetry coverage",
)
# The hook touches nothing but vitest, so it may wait behind any package manager.
NODE = Runner(
    r"vitest(\.mjs)?|jest|mocha|npm|npx|pnpm|yarn|node",
    (
        f"**/*.{{test,spec,test-d}}.{_SCRIPT}",
        f"**/{{test,setupTests,test-setup}}.{_SCRIPT}",
        "**/{vitest,vite,jest,babel}.{config,workspace,projects,setup}.*",
        "**/{vitest,jest}.*.config.*",
        "**/{package.json,.npmrc,.mocharc*,.babelrc,pnpm-workspace.yaml,*.snap}",
        "**/{__snapshots__,__mocks__,__fixtures__}/**",
    ),
    {"vitest_flags.cjs": "vitest_flags.cjs", "vitest_report.mjs": "vitest_report.mjs"},
    'export CI=true NODE_OPTIONS="$NODE_OPTIONS --require \\"$SWARM_HOOKS/vitest_flags.cjs\\""',
    "NODE_OPTIONS",
    "node",
)
GO = Runner(
    r"(go|\$[({]GO\w*[)}])\s+(-C\s+\S+\s+)?test",
    ("**/*_test.go", "**/testdata/**", "**/go.{mod,work}"),
    {"go.sh": "bin/go"},
)
CARGO = Runner(
    r"cargo", ("**/{Cargo.toml,tests.rs,*_test.rs,*_tests.rs,*.snap}", "**/.cargo/config{,.toml}")
)
MAKE = Runner(r"g?make", ("**/{Makefile,makefile,GNUmakefile,*.mk}",))
RUNNERS = (PYTEST, NODE, GO, CARGO, MAKE)
OTHER_RUNNERS_FILES = (
    "**/{spec,specs,fixtures}/**",
    "**/{test_*,*_test.*,*_spec.*,*.test.*,*.spec.*,*Test.*,*Tests.*,*.bats}",
    "**/{noxfile.py,pom.xml,build.gradle*,phpunit.xml*,.rspec,Rakefile,justfile,CMakeLists.txt}",
)
_REPORTING = Runner(rf"{PYTEST.spotted_by}|vitest|{GO.spotted_by}", ())


def names_a_runner(command: str) -> bool:
    """Say whether the command itself starts a runner whose outcomes we read."""
    return _REPORTING.is_in(command)
