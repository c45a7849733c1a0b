"""Every setting, with its default and its description."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from swarm_tui.settings.mcp_entry import McpServer as McpServer

Mode = Literal["spec-draft", "ask", "auto", "unsafe"]
MODES: tuple[Mode, ...] = get_args(Mode)
"""From the strictest to the loosest."""


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _names(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _inside_home(given: str) -> str:
    parts = given.removeprefix("~/").rstrip("/").split("/")
    if {"", ".", ".."}.intersection(parts):
        raise ValueError("give a path inside your home, such as .config/NAME")
    return "/".join(parts)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, str_strip_whitespace=True, defer_build=True
    )


class Budget(Section):
    usd: float = Field(default=5.0, gt=0, allow_inf_nan=False)
    """Dollars that one run may spend."""
    tokens: int = Field(default=5_000_000, gt=0)
    """Tokens that one run may use. Cache reads are not counted."""


class Swarm(Section):
    max_team_size: int = Field(default=8, ge=1)
    """Members of one team that run at once. The rest queue."""


class Limits(Section):
    calls_without_progress: int = Field(default=60, ge=1)
    """Model calls in a turn with no file changed, key finished or result collected."""
    calls_per_turn: int = Field(default=300, ge=1)
    """Model calls in a turn. A finished key starts the count again."""
    spawns: int = Field(default=100, ge=1)
    """Members that the orchestrator may spawn in a session."""
    check_seconds: float = Field(default=600, gt=0, allow_inf_nan=False)
    """Seconds that a check or a gate may run before it counts as failed."""
    program_silence_seconds: float = Field(default=900, gt=0, allow_inf_nan=False)
    """Seconds that an agent program may show no sign of life before it counts as hung."""


class Requests(Section):
    retries: int = Field(default=5, ge=0)
    """Further tries after a request fails in a way that may pass."""
    backoff_seconds: float = Field(default=0.5, ge=0)
    """The wait before the first retry. It doubles each time."""
    stall_seconds: float = Field(default=180, gt=0)
    """Silence after which a request counts as stalled and is sent again."""
    max_output_tokens: int | None = Field(default=None, ge=1)
    """The longest reply. Unset, the provider and the budget decide."""
    context_window: int | None = Field(default=None, ge=256)
    """The model's window in tokens, for a model whose window is not known."""


class Sandbox(Section):
    readable: list[str] = Field(default_factory=list)
    """More folders that commands may read, such as a toolchain in an unusual place."""
    variables: list[str] = Field(default_factory=list)
    """More environment variables that commands get, by name or by a pattern such as `MYAPP_*`."""
    cores: int | None = Field(default=None, ge=1)
    """Commands and checks that may be busy at once. Unset, one for each core."""
    memory_mb: int | None = Field(default=None, ge=1)
    """Megabytes of memory for one agent's commands. Unset, three quarters of the machine's."""
    processes: int = Field(default=1024, ge=8)
    """Processes that one agent's commands may have at once."""
    scratch_mb: int = Field(default=20_000, ge=1)
    """Megabytes that one agent may keep in its `/tmp`, home and dependency folders."""
    overlays: bool = True
    """Lend dependency folders and caches through overlays, where the system has them."""


class ProgramEntry(Section):
    command: str | None = None
    """The program to start. It must speak the Agent Client Protocol on its standard streams."""
    args: list[str] = Field(default_factory=list)
    """More arguments for it."""
    env: dict[str, str] = Field(default_factory=dict)
    """More environment variables. `${NAME}` is taken from yours."""
    files: list[Annotated[str, AfterValidator(_inside_home)]] = Field(default_factory=list)
    """Paths from your home that it may read, such as its login."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SWARM_TUI_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        use_attribute_docstrings=True,
        str_strip_whitespace=True,
    )

    model: str | None = None
    """The session's model, such as `anthropic:NAME` or `local`."""
    base_url: str | None = None
    """A server of your own, such as `http://localhost:8080/v1`."""
    api_key: SecretStr | None = None
    """The key for `baseUrl`. No other key is ever sent there."""
    guided: bool = False
    """Guide the model through legal moves, in place of free tool calling."""
    mode: Annotated[Mode, BeforeValidator(_lowered)] = "ask"
    """`spec-draft`, `ask`, `auto` or `unsafe`."""
    allow: Annotated[list[str], NoDecode, BeforeValidator(_names)] = Field(default_factory=list)
    """Tools that never ask for approval."""
    check: str | None = None
    """The `--check` of a swarm whose members write, when none is given."""
    gate: str | None = None
    """The `--gate` of a swarm whose members write, when none is given."""
    cluster: str | None = None
    """The address of a Dask scheduler on whose workers checks and gates run, or `off`."""
    setup: str | None = None
    """The command that installs the project's dependencies on a cluster's worker."""
    model_aliases: dict[str, str] = Field(default_factory=dict)
    """Short names for models, such as the `sonnet` of an agent file."""
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)
    """MCP servers by name."""
    programs: dict[str, ProgramEntry] = Field(default_factory=dict)
    """Agent programs by name: more of them, or changes to the four that are known."""
    theme: Annotated[Literal["dark", "light"], BeforeValidator(_lowered)] = "dark"
    """`dark` or `light`."""
    bell: bool = True
    """Ring when an approval is needed or a run ends."""
    keymap: dict[str, str] = Field(default_factory=dict)
    """Keys by action, such as `{"stop-member": "ctrl+k"}`."""
    budget: Budget = Field(default_factory=Budget)
    swarm: Swarm = Field(default_factory=Swarm)
    limits: Limits = Field(default_factory=Limits)
    requests: Requests = Field(default_factory=Requests)
    sandbox: Sandbox = Field(default_factory=Sandbox)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        *_: object,
        **__: object,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """`load_settings` reads each source apart, so that an error can name the one at fault."""
        return (init_settings,)
