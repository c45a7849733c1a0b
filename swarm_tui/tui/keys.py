"""The keys. The `keymap` setting overrides them by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from textual.binding import Binding, BindingType

from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.tui.actions import Action, AnswerQuestion, Do, Run, Scroll, Toggle, TurnPage, Walk


@dataclass(frozen=True)
class Key:
    keys: str
    action: Action
    summary: str


KeyName = Literal[
    "next-member",
    "previous-member",
    "stop-member",
    "back",
    "stop-all",
    "next-page",
    "previous-page",
    "help",
    "split",
    "board",
    "cards",
    "zoom",
    "timeline",
    "scroll-up",
    "scroll-down",
    "scroll-start",
    "scroll-end",
    "switch-side",
    "folds",
    "find",
    "files",
    "apply-file",
    "comment",
    "allow-once",
    "allow-member",
    "allow-run",
    "deny",
    "cancel",
    "quit",
]
# macOS keeps ctrl with the arrows for itself, so those have a second key.
KEYS: dict[KeyName, Key] = {
    "next-member": Key("ctrl+down,f8", Walk(1), "Select the next member, or file of a diff"),
    "previous-member": Key("ctrl+up,f7", Walk(-1), "Select the previous member, or file of a diff"),
    "stop-member": Key("ctrl+delete,f9", Do.STOP_MEMBER, "Stop the selected member"),
    "back": Key("escape", Do.BACK, "Close what lies on top, or else stop everything"),
    "stop-all": Key("f10", Run("/stop all"), "Stop everything, whatever is open"),
    "next-page": Key(
        "ctrl+pagedown,f12",
        TurnPage(1),
        "The next page of cards, panes or attempts, or commit of a diff",
    ),
    "previous-page": Key("ctrl+pageup,f11", TurnPage(-1), "The page or commit before"),
    "help": Key("f1", Run("/help"), "List commands and keys"),
    "split": Key("f2", Toggle("split"), "Toggle the split panes"),
    "board": Key("f3", Toggle("board"), "Toggle the board"),
    "cards": Key("f4", Toggle("cards"), "Toggle the cards"),
    "zoom": Key("f5", Toggle("zoom"), "Zoom the selected pane"),
    "timeline": Key("f6", Toggle("timeline"), "Toggle the timeline"),
    "scroll-up": Key("pageup", Scroll(-1), "Scroll up"),
    "scroll-down": Key("pagedown", Scroll(1), "Scroll down"),
    "scroll-start": Key("ctrl+home", Do.SCROLL_TO_START, "Go to the start"),
    "scroll-end": Key("ctrl+end", Do.SCROLL_TO_END, "Go to the end, and follow it"),
    "switch-side": Key("shift+tab", Do.SWITCH_SIDE, "Scroll the board, or the transcript again"),
    "folds": Key("ctrl+o", Do.TOGGLE_FOLDS, "Unfold or fold all tool calls"),
    "find": Key("ctrl+f", Do.BEGIN_FIND, "Search the transcript"),
    "files": Key("ctrl+l", Run("/files"), "Choose a file of the diff to go to"),
    "apply-file": Key("ctrl+s", Do.APPLY_FILE, "Apply the file at the top of the diff"),
    "comment": Key(
        "ctrl+t", Do.BEGIN_COMMENT, "Comment on a changed line in view, or the next one"
    ),
    "allow-once": Key("ctrl+y", AnswerQuestion("once"), "Allow the request in view"),
    "allow-member": Key("ctrl+g", AnswerQuestion("member"), "Allow that tool for this member"),
    "allow-run": Key("ctrl+r", AnswerQuestion("run"), "Allow that tool for everybody in this run"),
    "deny": Key("ctrl+n", AnswerQuestion("no"), "Refuse the request in view"),
    "cancel": Key("ctrl+c", Do.CANCEL, "Copy, or clear the prompt, or stop everything"),
    "quit": Key("ctrl+q", Do.QUIT, "Leave"),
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


def bindings() -> list[BindingType]:
    """Textual binds only to strings, so each binding names its row of `KEYS` and no more."""
    return [
        Binding(key.keys, f"screen.press({name!r})", key.summary, priority=True, id=name)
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

    def keys(self, name: KeyName) -> list[str]:
        return self.overrides.get(name, KEYS[name].keys).split(",")

    def label(self, name: KeyName) -> str:
        label = self.keys(name)[0]
        for long, short in _SHORT.items():
            label = label.replace(long, short)
        return label

    def rows(self) -> list[tuple[str, str, str]]:
        named = [(", ".join(self.keys(name)), key.summary, name) for name, key in KEYS.items()]
        return [*((keys, summary, "") for keys, summary in FIXED_KEYS.items()), *named]
