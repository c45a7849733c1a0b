"""The colours of the two themes."""

from dataclasses import dataclass
from functools import lru_cache

from rich.style import Style
from textual.theme import Theme

from swarm_tui.tui.actions import Action


@dataclass(frozen=True, eq=False)
class Look:
    name: str
    background: str
    surface: str
    raised: str
    text: str
    muted: str
    faint: str
    accent: str
    good: str
    warning: str
    bad: str
    added: str
    removed: str
    members: tuple[str, ...]

    def member(self, number: int) -> str:
        """Number 0 is the orchestrator."""
        return self.members[(number - 1) % len(self.members)] if number else self.accent

    def style(
        self, color: str = "", on: str = "", *, emphasis: str = "", click: Action | None = None
    ) -> Style:
        """A click on text in this style asks for the action `click`."""
        return _style(color or self.text, on or self.background, emphasis, click)

    @property
    def theme(self) -> Theme:
        return Theme(
            name=f"swarm-{self.name}",
            primary=self.accent,
            accent=self.accent,
            foreground=self.text,
            background=self.background,
            surface=self.surface,
            panel=self.raised,
            success=self.good,
            warning=self.warning,
            error=self.bad,
            dark=self.name == "dark",
        )


@lru_cache(4096)
def _style(color: str, on: str, emphasis: str, click: Action | None) -> Style:
    style = Style.parse(f"{emphasis} {color} on {on}")
    return style + Style(meta={"action": click}) if click else style


def action_of(style: Style) -> Action | None:
    """Return what a click on text in this style asks for, if anything."""
    action: Action | None = style.meta.get("action")
    return action


DARK = Look(
    "dark",
    background="#14161c",
    surface="#1c1f28",
    raised="#2a2f3d",
    text="#d9dde7",
    muted="#949cb0",
    faint="#565e72",
    accent="#82aaff",
    good="#8fd19e",
    warning="#f0c36d",
    bad="#f7858f",
    added="#182b20",
    removed="#341d22",
    members=(
        "#6cc7e6",
        "#c7a0f5",
        "#f2a873",
        "#7ed6b4",
        "#f095c4",
        "#c3d67a",
        "#9fb0ff",
        "#dcc08f",
    ),
)
LIGHT = Look(
    "light",
    background="#fcfcfa",
    surface="#f0f1ee",
    raised="#dfe2e4",
    text="#23272f",
    muted="#5b6370",
    faint="#9aa1ab",
    accent="#2456c4",
    good="#1b7338",
    warning="#8f5b00",
    bad="#bd2433",
    added="#e0f4e4",
    removed="#fbe4e6",
    members=(
        "#0b6e8f",
        "#7440bd",
        "#a84d0c",
        "#0d7557",
        "#ad2a72",
        "#5a6d08",
        "#4350c2",
        "#7d5c1e",
    ),
)
LOOKS = {look.theme.name: look for look in (DARK, LIGHT)}
