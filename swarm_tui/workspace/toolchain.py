"""Finding the user's compilers and interpreters, behind whatever links and shims lead to them."""

# Unlike the methods of `Path`, the tests in `os.path` do not raise where access is denied.
# ruff: noqa: PTH110, PTH112, PTH113, PTH114

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from os.path import exists, isdir, isfile, islink, realpath
from pathlib import Path

from swarm_tui.workspace.variables import CERTIFICATE_VARIABLES, PREFIX_VARIABLES

SYSTEM_FOLDERS = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys"),
    *("/nix/store", "/gnu/store", "/snap", "/home/linuxbrew/.linuxbrew", "/run/current-system"),
)
SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private")
PYTHON = realpath(sys.executable)
"""The interpreter that runs the keeper."""

_HOME_TOOLCHAINS = (
    *(".pyenv", ".rustup", ".cargo/bin", ".nvm", ".volta", ".asdf", ".rbenv", ".sdkman"),
    *(".bun/bin", ".deno/bin", "go/bin", ".local/lib", ".local/pipx", ".local/share/pipx"),
    *(".local/share/uv/python", ".local/share/uv/tools", ".local/share/mise"),
    *(".local/share/virtualenvs", ".cache/pypoetry/virtualenvs", ".cache/node/corepack"),
    *(".cache/ms-playwright", ".tool-versions", ".python-version", ".config/git/ignore"),
)
# Shims take their versions from these, and package managers the registry that names their cache.
_HOME_SETTINGS = (
    *(".cargo/config.toml", ".config/uv/uv.toml", ".config/pip/pip.conf", ".config/go/env"),
    *(".config/mise/config.toml", ".npmrc"),
)
_CREDENTIAL = re.compile(
    r"token|pass|secret|auth|key|credential|://[^/\s]*@|^\[?env\b", re.I | re.M
)
_SHARED_BY_MANY = (".local/share", ".config", ".cache")
_SIGNS_OF_A_PREFIX = ("lib", "libexec", "versions", "pyvenv.cfg")
_PATH_IN_A_SCRIPT = re.compile(r"(?<![\w/.}])(~|\$HOME|\$\{HOME\})?(/[\w.+@/-]+)")
_SCRIPT_BYTES = 4096


def toolchain_paths(env: Mapping[str, str], project: Path) -> list[Path]:
    """Return the files and folders to show, spelled as the user's programs spell them."""
    home = Path.home()
    wanted = [home / name for name in _HOME_TOOLCHAINS]
    wanted += [home / name for name in _HOME_SETTINGS if _holds_no_credential(home / name)]
    wanted += [Path(env.get(name, "")) for name in (*PREFIX_VARIABLES, *CERTIFICATE_VARIABLES)]
    wanted += [Path(PYTHON), Path(sys.base_prefix, "lib")]
    for entry in env.get("PATH", "").split(os.pathsep):
        if Path(entry).is_relative_to(project):
            wanted += _interpreter_of(Path(entry))
        elif entry.startswith("/") and isdir(entry):
            wanted += _behind(Path(entry), Path(entry).stat().st_mtime_ns, home)
    private = [f"{realpath(home / name)}/" for name in _SHARED_BY_MANY]
    return [
        path
        for path in dict.fromkeys(wanted)
        if path.is_absolute()
        and exists(path)
        and not any(folder.startswith(realpath(path).rstrip("/") + "/") for folder in private)
    ]


def _interpreter_of(programs: Path) -> list[Path]:
    """A clone or a command may have made the project's links, so follow only one to a Python."""
    real = Path(realpath(programs / "python"))
    if real.name.startswith(("python", "pypy")) and isfile(real) and os.access(real, os.X_OK):
        return [programs / "python", *_installation(real)]
    return []


def _holds_no_credential(path: Path) -> bool:
    try:
        return not _CREDENTIAL.search(path.read_text(errors="replace"))
    except OSError:
        return False


@lru_cache(maxsize=256)
def _behind(programs: Path, changed_at: int, home: Path) -> list[Path]:
    """Return a folder of the PATH, and all that its programs need."""
    found = [programs, *_prefix_of(programs), *_prefix_of(Path(realpath(programs)))]
    # What the system installed needs only the system. The user may have linked things elsewhere.
    if _is_system(programs) and not str(programs).startswith(("/usr/local/", "/opt/")):
        return found
    seen: set[Path] = set()
    with suppress(OSError):
        pending = list(programs.iterdir())
        while pending:
            for target in set(_leads_to(pending.pop(), home)) - seen:
                seen.add(target)
                pending.append(target)
                found += _installation(target)
    return [path for path in dict.fromkeys(found) if not _is_system(path)]


def _is_system(path: Path) -> bool:
    return f"{path}/".startswith(tuple(f"{folder}/" for folder in SYSTEM_FOLDERS))


def _leads_to(program: Path, home: Path) -> Iterator[Path]:
    """Yield the target of a link, or the programs that a script names."""
    if not (isfile(program) and os.access(program, os.X_OK)):
        return
    if islink(program):
        target = program.readlink()
        yield Path(os.path.normpath(realpath(program.parent) / target))
        return
    with suppress(OSError), program.open("rb") as file:
        script = os.fsdecode(file.read(_SCRIPT_BYTES))
        lines = script.splitlines() if script.startswith("#!") else []
        for line in lines:
            if line.startswith("#!") or "exec" in line or "$@" in line:
                for from_home, rest in _PATH_IN_A_SCRIPT.findall(line):
                    named = Path(f"{home}{rest}" if from_home else rest)
                    if isfile(named) and os.access(named, os.X_OK):
                        yield named


def _installation(program: Path) -> Iterator[Path]:
    """Yield a program, and the folder that it was installed with, if there is one."""
    yield program
    folder = program.parent
    if "node_modules" in program.parts:
        yield Path(*program.parts[: program.parts.index("node_modules") + 1])
    elif folder.name in ("bin", "libexec"):
        yield folder
        yield from _prefix_of(folder)
    elif isdir(folder / "lib"):
        yield folder


def _prefix_of(programs: Path) -> Iterator[Path]:
    prefix = programs.parent
    is_prefix = any(exists(prefix / name) for name in _SIGNS_OF_A_PREFIX)
    if programs.name in ("bin", "shims", "libexec") and is_prefix:
        yield prefix


def links_along(path: Path, depth: int = 0) -> Iterator[Path]:
    """Yield the real place of each symbolic link that is followed on the way to `path`."""
    for step in (*reversed(path.parents), path):
        if islink(step) and depth < 40:
            link = Path(realpath(step.parent), step.name)
            yield link
            yield from links_along(link.parent / link.readlink(), depth + 1)
