"""The rules of keys: the first to ask holds one, until it is done, failed or free again."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from swarm_tui.errors import Refusal
from swarm_tui.text import printable, some_of

KeyState = Literal["free", "held", "checking", "done", "failed"]


def _plain(key: str) -> str:
    """A model retypes a key: with other case, accents composed, or quotes round it."""
    return unicodedata.normalize("NFC", printable(key)).strip(" `'\"").removeprefix("./").casefold()


def named_whole(text: str, keys: Iterable[str]) -> list[str]:
    """The keys that stand in `text` by themselves: `data.py` and `src/a.py` do not name `a.py`."""
    text = unicodedata.normalize("NFC", text)
    present = {
        key: spelled for key in keys if (spelled := unicodedata.normalize("NFC", key)) in text
    }
    named = set()
    for key in sorted(present, key=len, reverse=True):
        alone = rf"(?<![\w/.-])(?:\./)?{re.escape(present[key])}(?![\w/+#-]|\.\w)"
        text, times = re.subn(alone, " ", text)
        if times:
            named.add(key)
    return [key for key in present if key in named]


@dataclass
class Claims:
    keys: tuple[str, ...] = ()
    hold: int = 0
    free: dict[str, None] = field(init=False)
    holders: dict[str, str] = field(default_factory=dict)
    done: dict[str, str] = field(default_factory=dict)
    """Who finished each key."""
    failed: dict[str, None] = field(default_factory=dict)
    checking: set[str] = field(default_factory=set)
    """Held keys whose submission waits for its verdict."""
    tried_by: dict[str, set[str]] = field(default_factory=dict)
    """The members that have had each key and got nowhere."""
    _held: dict[str, dict[str, None]] = field(default_factory=dict)
    _spellings: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        self.free = dict.fromkeys(self.keys)
        self._spellings = {_plain(key): key for key in self.keys} | {key: key for key in self.keys}

    def held_by(self, member: str) -> list[str]:
        return list(self._held.get(member, ()))

    @property
    def is_covered(self) -> bool:
        return bool(self.keys) and len(self.done) == len(self.keys)

    @property
    def is_settled(self) -> bool:
        return bool(self.keys) and len(self.done) + len(self.failed) == len(self.keys)

    def state_of(self, key: str) -> KeyState:
        if key in self.holders:
            return "checking" if key in self.checking else "held"
        return "done" if key in self.done else "failed" if key in self.failed else "free"

    def member_of(self, key: str) -> str | None:
        """Who holds it, or has finished it."""
        return self.holders.get(key) or self.done.get(key)

    def listed(self, given: str) -> str:
        if key := self._spellings.get(given) or self._spellings.get(_plain(given)):
            return key
        raise self._refusal(f"{given} is an unknown key.")

    def grantable(self, member: str, given: str | None) -> str:
        """The key that `member` gets by asking for this one. None asks when no key is free for it."""
        key = self.listed(given) if given else None
        if key is not None:
            self._require_open_to(member, key)
        held = self.held_by(member)
        if self.hold and len(held) >= self.hold and key not in held:
            raise self._refusal(
                f"You are at your bound of {self.hold}: you hold {some_of(held)}. Post a result first."
            )
        if key is None:
            raise Refusal(f"No key is free. {'Finish what you hold' if held else 'End your turn'}.")
        return key

    def reported(self, member: str, given: str | None) -> str:
        """The key that a result is about. A key that its text only mentions does not count."""
        if given:
            key = self.listed(given)
            self._require_open_to(member, key)
            return key
        held = self.held_by(member)
        if len(held) == 1:
            return held[0]
        holding = f" You hold {some_of(held)}." if held else ""
        raise self._refusal(f"Say which key this is about, in `key`, with one post a key.{holding}")

    def _require_open_to(self, member: str, key: str) -> None:
        if key in self.done:
            raise self._refusal(f"{key} is done: {self.done[key]} finished it.")
        if key in self.failed:
            raise self._refusal(f"{key} has failed: it is out of tries.")
        if self.holders.get(key, member) != member:
            raise self._refusal(f"{key} is held by {self.holders[key]}.")

    def _refusal(self, reason: str) -> Refusal:
        return Refusal(f"{reason} {self.free_text()}")

    def free_text(self, limit: int = 5) -> str:
        return f"Free keys: {some_of(self.free, limit)}." if self.free else "No key is free."

    def take(self, member: str, key: str) -> None:
        self.free.pop(key, None)
        self.holders[key] = member
        self._held.setdefault(member, {})[key] = None

    def release(self, key: str) -> None:
        self._let_go(key)
        self.free[key] = None

    def finish(self, member: str, key: str) -> None:
        self._let_go(key)
        self.free.pop(key, None)
        self.done[key] = member

    def miss(self, member: str, key: str, *, is_last_try: bool) -> None:
        """The key leaves a member that did not get it done, or whose work no longer holds."""
        self._let_go(key)
        self.done.pop(key, None)
        self.tried_by.setdefault(key, set()).add(member)
        (self.failed if is_last_try else self.free)[key] = None

    def _let_go(self, key: str) -> None:
        self.checking.discard(key)
        if holder := self.holders.pop(key, None):
            del self._held[holder][key]
