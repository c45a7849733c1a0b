"""The caches of package managers, which a command may use offline but never change for the user."""

import os
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from swarm_tui.workspace.lending import Mirror, Recipe
from swarm_tui.workspace.scratch import Scratch, layer_name
from swarm_tui.workspace.uv_cache import unused_wheels


@dataclass(frozen=True)
class Cache:
    place: str
    """Where a command finds it, from its home. The user's is there too, unless it was moved."""
    moved_to: tuple[str, ...] = ()
    """Where else the user's may be, the likeliest first."""
    manifest: str = ""
    """Without overlays, it is mirrored only for a project that has this file."""
    recipe: Recipe | None = None
    is_content_addressed: bool = False
    """Only such a cache stays warm between one-off commands, as it cannot change their results."""

    def layer(self, scratch: Scratch) -> Path:
        folder = scratch.caches if self.is_content_addressed else scratch.layers
        return folder / layer_name(self.place)

    def source(self) -> Path | None:
        for pattern in (*self.moved_to, f"~/{self.place}"):
            folder = Path(os.path.expandvars(pattern)).expanduser()
            if folder.is_absolute() and os.path.isdir(folder):  # noqa: PTH112
                return folder.resolve()
        return None

    def mirror(self, target: Path, original: Path, projects: list[Path], cancelled: Event) -> None:
        """Make the private cache. It starts as a mirror of the user's if a project has use for it."""
        source = self.source()
        is_used = any((project / self.manifest).is_file() for project in projects)
        if source and self.recipe and is_used and not target.exists():
            left_out = unused_wheels(source, projects) if self is _UV else []
            Mirror(source, self.recipe, original, cancelled, left_out).make(target)
        target.mkdir(parents=True, exist_ok=True)


GO_MODULES = Cache("go/pkg/mod", ("$GOMODCACHE", "$GOPATH/pkg/mod"), is_content_addressed=True)
_GO_BUILDS = Cache(
    ".cache/go-build",
    ("$GOCACHE", "$XDG_CACHE_HOME/go-build", "~/Library/Caches/go-build"),
    "go.mod",
    Recipe(linked=r"../.*-d"),
    is_content_addressed=True,
)
_UV = Cache(
    ".cache/uv",
    ("$UV_CACHE_DIR", "$XDG_CACHE_HOME/uv"),
    "pyproject.toml",
    Recipe(
        linked=r"sdists-v\d+/.*/src",
        # uv does not install from a link to a folder.
        linked_files=r"archive-v\d+/.*",
        left_out=r"(builds|environments)-v\d+",
    ),
)
CACHES = (
    GO_MODULES,
    _GO_BUILDS,
    _UV,
    Cache(
        ".npm/_cacache",
        ("$npm_config_cache/_cacache", "$NPM_CONFIG_CACHE/_cacache"),
        "package.json",
        Recipe(linked=r"content-v2(/[^/]+){4}", left_out="tmp"),
        is_content_addressed=True,
    ),
    Cache(
        ".cargo/registry",
        ("$CARGO_HOME/registry",),
        "Cargo.toml",
        Recipe(linked=r".*\.crate", left_out="src"),
    ),
    Cache(".cargo/git", ("$CARGO_HOME/git",), "Cargo.toml", Recipe(left_out="checkouts")),
    Cache(".m2/repository", (), "pom.xml", Recipe(linked=r".*\.jar")),
)


def cache_variables(home: Path, *, has_network: bool) -> dict[str, str]:
    """Point each tool at the command's own cache, whatever the user's settings files say."""
    env = {
        "GOMODCACHE": str(home / GO_MODULES.place),
        "GOCACHE": str(home / _GO_BUILDS.place),
        "UV_CACHE_DIR": str(home / _UV.place),
        # A hard link would let a change to an installed package reach the cache.
        "UV_LINK_MODE": "copy",
        "npm_config_cache": str(home / ".npm"),
        "npm_config_update_notifier": "false",
    }
    if not has_network:
        # They would otherwise retry for minutes before they looked in their caches.
        env |= {"UV_OFFLINE": "1", "CARGO_NET_OFFLINE": "true", "npm_config_offline": "true"}
    return env


def go_proxy_variables(modules: Path) -> dict[str, str]:
    """Have Go fill a private cache from the user's, whose downloads are laid out like a proxy."""
    return {"GOPROXY": (modules / "cache/download").as_uri(), "GONOPROXY": "none"}
