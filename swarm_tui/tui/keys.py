"""The keys. The `keymap` setting overrides them by name."""

from collections.abc import Mapping
from dataclasses import dataclass

from textual.binding import Binding, BindingType

from swarm_tui.errors import UsageError, did_you_mean


@dataclass(frozen=True)
class Key:
    keys: str
    action: str
    summary: str


# macOS keeps ctrl with the arrows for itself, so those have a second key.
KEYS = {
    "next-member": Key("ctrl+down,f8", "walk(1)", "Select the next member"),
    "previous-member": Key("ctrl+up,f7", "walk(-1)", "Select the previous member"),
    "stop-member": Key("ctrl+delete,f9", "stop_member", "Stop the selected member"),
    "back": Key("escape", "back", "Close what lies on top, or else stop everything"),
    "stop-all": Key("f10", "run('/stop all')", "Stop everything, whatever is open"),
    "next-page": Key("ctrl+pagedown,f12", "turn_page(1)", "The next page of cards or panes"),
    "previous-page": Key("ctrl+pageup,f11", "turn_page(-1)", "The page before"),
    "help": Key("f1", "run('/help')", "List commands and keys"),
    "split": Key("f2", "toggle('split')", "Toggle the split panes"),
    "board": Key("f3", "toggle('board')", "Toggle the board"),
    "cards": Key("f4", "toggle('cards')", "Toggle the cards"),
    "zoom": Key("f5", "toggle('zoom')", "Zoom the selected pane"),
    "timeline": Key("f6", "toggle('timeline')", "Toggle the timeline"),
    "scroll-up": Key("pageup", "scroll(-1)", "Scroll up"),
    "scroll-down": Key("pagedown", "scroll(1)", "Scroll down"),
    "scroll-start": Key("ctrl+home", "scroll_to_start", "Go to the start"),
    "scroll-end": Key("ctrl+end", "scroll_to_end", "Go to the end, and follow it"),
    "switch-side": Key("shift+tab", "switch_side", "Scroll the board, or the transcript again"),
    "folds": Key("ctrl+o", "toggle_folds", "Unfold or fold all tool calls"),
    "find": Key("ctrl+f", "begin_find", "Search the transcript"),
    "allow-once": Key("ctrl+y", "answer('allow-once')", "Allow the request in view"),
    "allow-member": Key("ctrl+g", "answer('allow-member')", "Allow that tool for this member"),
    "allow-run": Key("ctrl+r", "answer('allow-run')", "Allow that tool for everybody in this run"),
    "deny": Key("ctrl+n", "answer('deny')", "Refuse the request in view"),
    "cancel": Key("ctrl+c", "cancel", "Copy, or clear the prompt, or stop everything"),
    "quit": Key("ctrl+q", "quit", "Leave"),
}
FIXED_KEYS = {
    "enter": "Send. On an empty prompt, open the selected member",
    "ctrl+j, shift+enter": "Start a new line",
    "up, down": "Walk the history or the completions",
    "tab": "Take the completion",
    "ctrl+p": "Open the command palette",
}
_SHORT = {
    "ctrl+": "^",
    "escape": "esc",
    "delete": "del",
    "pagedown": "pgdn",
    "pageup": "pgup",
    "down": "↓",
    "^up": "^↑",
}


def as_action(call: str) -> str:
    """From a call on `Controls`, such as `walk(1)`, to a Textual action."""
    name, _, arguments = call.partition("(")
    return f"screen.control('{name}', [{arguments.removesuffix(')')}])"


def bindings() -> list[BindingType]:
    return [
        Binding(key.keys, as_action(key.action), key.summary, priority=True, id=name)
        for name, key in KEYS.items()
    ]


@dataclass(frozen=True)
class Keymap:
    overrides: Mapping[str, str]

    @classmethod
    def checked(cls, setting: Mapping[str, str]) -> "Keymap":
        overrides = {name.lower(): keys.lower().replace(" ", "") for name, keys in setting.items()}
        for name, keys in overrides.items():
            if name not in KEYS:
                raise UsageError(f"The keymap has no action {name!r}.{did_you_mean(name, KEYS)}")
            if not all(keys.split(",")):
                raise UsageError(f"The keymap gives {name} an empty key. Write one such as ctrl+k.")
        return cls(overrides)

    def keys(self, name: str) -> list[str]:
        return self.overrides.get(name, KEYS[name].keys).split(",")

    def label(self, name: str) -> str:
        label = self.keys(name)[0]
        for long, short in _SHORT.items():
            label = label.replace(long, short)
        return label

    def rows(self) -> list[tuple[str, str, str]]:
        named = [(", ".join(self.keys(name)), key.summary, name) for name, key in KEYS.items()]
        return [*((keys, summary, "") for keys, summary in FIXED_KEYS.items()), *named]
