"""The rules of keys: the first to ask holds one, until it is done, failed or free again."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from swarm_tui.errors import Refusal
from swarm_tui.text import printable, some_of

KeyState = Literal["waiting", "free", "held", "checking", "done", "failed"]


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


class KeyRefusal(Refusal):
    """The member is told the reason and what to do next. The board shows the reason alone."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(f"{reason} {advice}")
        self.reason = reason


@dataclass
class Claims:
    keys: tuple[str, ...] = ()
    hold: int = 0
    after: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    best_of: int = 1
    free: dict[str, None] = field(init=False)
    """The keys that have room for another attempt."""
    waiting: dict[str, set[str]] = field(init=False)
    """What each still waits for."""
    done: dict[str, str] = field(default_factory=dict)
    """Who finished each key."""
    failed: dict[str, str | None] = field(default_factory=dict)
    """Each with the key that it waited for in vain, if that is why."""
    checking: set[str] = field(default_factory=set)
    """Held keys whose submission waits for its verdict."""
    tried_by: dict[str, set[str]] = field(default_factory=dict)
    """The members that have had each key and got nowhere."""
    entrants: dict[str, set[str]] = field(default_factory=dict)
    """Those that have a place in each key's present race. Without best of N, that is its holder."""
    _places: dict[str, int] = field(default_factory=dict)
    _holders: dict[str, dict[str, None]] = field(default_factory=dict)
    _held: dict[str, dict[str, None]] = field(default_factory=dict)
    _followers: dict[str, list[str]] = field(default_factory=dict)
    _spellings: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        self.waiting = {key: set(earlier) for key, earlier in self.after.items() if earlier}
        self.free = dict.fromkeys(key for key in self.keys if key not in self.waiting)
        self._spellings = {_plain(key): key for key in self.keys} | {key: key for key in self.keys}
        for key, earlier in self.after.items():
            for other in earlier:
                self._followers.setdefault(other, []).append(key)

    @property
    def holders(self) -> dict[str, str]:
        """The first holder of each key."""
        return {key: next(iter(members)) for key, members in self._holders.items()}

    def holders_of(self, key: str) -> list[str]:
        return list(self._holders.get(key, ()))

    def holds(self, member: str, key: str) -> bool:
        return member in self._holders.get(key, ())

    def has(self, key: str) -> bool:
        return self._spellings.get(key) == key

    def is_open(self, key: str) -> bool:
        return self.has(key) and key not in self.done and key not in self.failed

    def held_by(self, member: str) -> list[str]:
        return list(self._held.get(member, ()))

    @property
    def is_covered(self) -> bool:
        return bool(self.keys) and len(self.done) == len(self.keys)

    @property
    def is_settled(self) -> bool:
        return bool(self.keys) and len(self.done) + len(self.failed) == len(self.keys)

    def state_of(self, key: str) -> KeyState:
        if key in self._holders:
            return "checking" if key in self.checking else "held"
        if key in self.done or key in self.failed:
            return "done" if key in self.done else "failed"
        return "free" if key in self.free else "waiting" if key in self.waiting else "checking"

    def member_of(self, key: str) -> str | None:
        """Who holds it, or has finished it."""
        return next(iter(self._holders.get(key, ())), self.done.get(key))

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
            raise KeyRefusal(
                "No key is free.", "Finish what you hold." if held else "End your turn."
            )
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
            raise self._refusal(f"{key} has failed.")
        if key in self.waiting:
            raise self._refusal(f"{key} waits for {some_of(sorted(self.waiting[key]))}.")
        if self.holds(member, key):
            return
        if self.best_of > 1 and (key not in self.free or member in self.entrants.get(key, ())):
            raise self._refusal(f"{key} has no place left for you.")
        if key not in self.free:
            raise self._refusal(f"{key} is held by {self.member_of(key)}.")

    def _refusal(self, reason: str) -> KeyRefusal:
        return KeyRefusal(reason, self.free_text())

    def free_text(self, limit: int = 5) -> str:
        return f"Free keys: {some_of(self.free, limit)}." if self.free else "No key is free."

    def take(self, member: str, key: str) -> None:
        self.entrants.setdefault(key, set()).add(member)
        if len(self.entrants[key]) >= self._places.get(key, self.best_of):
            self.free.pop(key, None)
        self._holders.setdefault(key, {})[member] = None
        self._held.setdefault(member, {})[key] = None

    def release(self, member: str, key: str) -> None:
        """Its place is free for anybody."""
        self.let_go(member, key)
        self.entrants[key].discard(member)
        if not self.entrants[key]:
            del self.entrants[key]
        self.free[key] = None

    def let_go(self, member: str, key: str) -> None:
        self.checking.discard(key)
        del self._held[member][key], self._holders[key][member]
        if not self._holders[key]:
            del self._holders[key]

    def finish(self, member: str, key: str) -> None:
        self._close(key)
        self.done[key] = member
        for follower in self._followers.get(key, ()):
            if follower in self.waiting:
                self.waiting[follower].discard(key)
                if not self.waiting[follower]:
                    del self.waiting[follower]
                    self.free[follower] = None

    def miss(self, members: Iterable[str], key: str, *, tries_left: int) -> None:
        """The key leaves members that did not get it done, or whose work no longer holds."""
        self.tried_by.setdefault(key, set()).update(members)
        self._close(key)
        if tries_left > 0:
            self.free[key], self._places[key] = None, min(self.best_of, tries_left)
            return
        self.failed[key], fallen = None, [key]
        for earlier in fallen:
            for follower in self._followers.get(earlier, ()):
                if self.waiting.pop(follower, None):
                    self.failed[follower] = earlier
                    fallen.append(follower)

    def keep_for(self, member: str, key: str, everybody: Iterable[str]) -> None:
        """Only this member may take it, for one attempt."""
        self.entrants[key] = set(everybody) - {member}
        self.free[key], self._places[key] = None, len(self.entrants[key]) + 1

    def add(self, keys: Sequence[str]) -> None:
        self.keys += tuple(keys)
        self.free.update(dict.fromkeys(keys))
        own = {key: key for key in keys}
        self._spellings = {_plain(key): key for key in keys} | self._spellings | own

    def remove(self, key: str) -> None:
        self._close(key)
        self.keys = tuple(other for other in self.keys if other != key)
        self._spellings = {name: own for name, own in self._spellings.items() if own != key}

    def _close(self, key: str) -> None:
        for holder in self.holders_of(key):
            self.let_go(holder, key)
        for record in (self.free, self.done, self.failed, self.entrants, self._places):
            record.pop(key, None)
