"""Which ignored files are caches, and which folders hold what a project needs in order to run."""

from pathlib import Path

NEVER_WORK = (
    *(".swarm-tui", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".coverage", ".DS_Store", "node_modules", ".venv"),
)
_BUILD_PRODUCTS = (
    *("target", "build", "dist", "coverage", "htmlcov"),
    *(".tox", ".next", ".gradle", ".cache"),
)
_DEPENDENCY_FOLDERS = ("node_modules", "vendor", ".yarn", "bower_components", ".pixi")


def is_disposable(ignored_path: str) -> bool:
    parts = ignored_path.split("/")
    is_cache = any(
        part in (*NEVER_WORK, *_BUILD_PRODUCTS) or part.endswith(".egg-info") for part in parts
    )
    return is_cache or ignored_path.endswith((".pyc", ".o", ".log"))


def holds_dependencies(folder: Path) -> bool:
    is_environment = any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return is_environment or folder.name in _DEPENDENCY_FOLDERS or folder.suffix == ".egg-info"
