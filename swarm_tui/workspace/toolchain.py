"""What a command needs of the user's machine, and what it must not get."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

SYSTEM_FOLDERS = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys"),
    *("/nix/store", "/snap", "/home/linuxbrew", "/run/current-system"),
)
SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private")
_HOME_TOOLCHAINS = (
    *(".pyenv", ".rustup", ".cargo/bin", ".cargo/registry", ".cargo/git", ".nvm", ".volta"),
    *(".asdf", ".rbenv", ".sdkman", ".bun/bin", ".deno/bin", "go", ".m2/repository"),
    *(".local/lib", ".local/pipx", ".local/share/pipx", ".local/share/uv/python"),
    *(".local/share/uv/tools", ".local/share/mise", ".local/share/virtualenvs"),
    ".cache/pypoetry/virtualenvs",
)
_PREFIX_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "RUSTUP_HOME")
_SECRET_VARIABLE = re.compile(
    r"KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH(?!OR_)|COOKIE|HEADERS|_PAT$|_DSN$"
    r"|^(SWARM_TUI|AWS|SSH|GPG|DBUS|XDG|TMUX|GIT)_?",
    re.IGNORECASE,
)
_URL_WITH_PASSWORD = re.compile(r"://[^/\s]*:[^/\s]*@")


def command_environment(workspace: Path, secrets: Iterable[str]) -> dict[str, str]:
    env = {
        name: value
        for name, value in os.environ.items()
        if not (_SECRET_VARIABLE.search(name) or _URL_WITH_PASSWORD.search(value))
        and not any(secret in value for secret in secrets)
    }
    if environment := _project_environment(workspace):
        env["VIRTUAL_ENV"] = str(environment)
        env["PATH"] = f"{environment}/bin:{env.get('PATH', os.defpath)}"
    return env | {"TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_PAGER": "cat"}


def _project_environment(workspace: Path) -> Path | None:
    found = (workspace / name for name in (".venv", "venv", "env"))
    return next((folder for folder in found if (folder / "pyvenv.cfg").is_file()), None)


def toolchain_folders(workspace: Path, env: dict[str, str]) -> list[Path]:
    """Folders outside the workspace that hold the user's compilers, interpreters and libraries."""
    home = Path.home()
    wanted = [home / name for name in _HOME_TOOLCHAINS]
    wanted += [Path(env[name]) for name in _PREFIX_VARIABLES if env.get(name)]
    for entry in filter(None, env.get("PATH", "").split(os.pathsep)):
        wanted += _installation(Path(entry))
    return [
        folder
        for folder in dict.fromkeys(wanted)
        if folder.is_absolute()
        and os.path.isdir(folder)  # noqa: PTH112 (`Path.is_dir` raises where access is denied)
        and not any(
            private.is_relative_to(folder) for private in (home / ".local/share", workspace)
        )
        and not folder.is_relative_to(workspace)
    ]


def _installation(programs: Path) -> Iterator[Path]:
    yield programs
    prefix = programs.parent
    if programs.name in ("bin", "shims") and any(
        os.path.isdir(prefix / name)  # noqa: PTH112
        for name in ("lib", "libexec", "versions")
    ):
        yield prefix
    if os.path.islink(programs / "python"):  # noqa: PTH114
        # A virtual environment runs an interpreter that lives elsewhere.
        for target in (
            programs / (programs / "python").readlink(),
            (programs / "python").resolve(),
        ):
            if target.parent != programs and target.parent.name == "bin":
                yield target.parent.parent
