"""What the word at the cursor could become."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from swarm_tui.commands.swarm_flags import FLAGS
from swarm_tui.commands.table import AGENT, CHANGE, COMMANDS, MEMBER, saved_commands
from swarm_tui.session.session import Session
from swarm_tui.text import one_line

MAX_SUGGESTIONS = 50


@dataclass(frozen=True)
class Suggestion:
    text: str
    remark: str = ""


@dataclass(frozen=True)
class Completion:
    typed: str
    """The end of the text, which a suggestion replaces."""
    suggestions: Sequence[Suggestion]


class FileIndex:
    """One string, so that a keystroke searches 50,000 names in a single call."""

    def __init__(self, paths: Sequence[str] = ()) -> None:
        self.paths = [path for path in paths if "\n" not in path]
        self._lowered = "".join(f"\n{path.lower()}" for path in self.paths) + "\n"

    def search(self, typed: str) -> Iterator[str]:
        found: set[int] = set()
        for needle in (f"\n{typed.lower()}", f"/{typed.lower()}", typed.lower()):
            at = counted_to = line = 0
            while 0 <= (at := self._lowered.find(needle, at)) < len(self._lowered) - 1:
                line += self._lowered.count("\n", counted_to, at + 1)
                counted_to = at + 1
                if line not in found:
                    found.add(line)
                    yield self.paths[line - 1]
                at = self._lowered.find("\n", at + 1)


def complete(text: str, session: Session, files: FileIndex) -> Completion:
    """`text` is all that stands before the cursor."""
    typed = re.split(r"[\s,]", text[-500:])[-1]
    words = text[: len(text) - len(typed)].split() if text.startswith("/") else ["chat"]
    command = words[0].lower() if words else ""
    found: Iterable[Suggestion] = ()
    if not words:
        everything = [Suggestion(f"/{c.name}", c.summary) for c in COMMANDS.values()]
        everything += [
            Suggestion(f"/{name}", one_line(f"{prompt.argument_hint} {prompt.description}", 120))
            for name, prompt in saved_commands(session).items()
        ]
        found = sorted(_starting(typed, everything), key=lambda s: s.text != typed)
    elif typed.startswith("@") and command == "/post":
        found = _starting(typed, (Suggestion(f"@{m.text}") for m in _expand([MEMBER], session)))
    elif typed.startswith("@"):
        found = (Suggestion(f"@{path}") for path in files.search(typed[1:]))
    elif command in ("/swarm", "/fix"):
        is_in_list = text[: len(text) - len(typed)].endswith(",") and len(words) > 2
        found = _swarm(typed, words[-2 if is_in_list else -1], session, files)
    elif (known := COMMANDS.get(command[1:])) and (len(words) == 1 or words[-2] == "--from"):
        found = _starting(typed, _expand(known.words, session))
    suggestions = list(islice(found, MAX_SUGGESTIONS))
    is_complete = len(suggestions) == 1 and suggestions[0].text == typed
    return Completion(typed, [] if is_complete else suggestions)


def _swarm(typed: str, before: str, session: Session, files: FileIndex) -> Iterable[Suggestion]:
    if typed.startswith("-"):
        return _starting(typed, (Suggestion(f"--{name}", f.help) for name, f in FLAGS.items()))
    if before == "--claim":
        return map(Suggestion, files.search(typed))
    values = {"--agent": [AGENT], "--until": ["agree", "majority"]}.get(before, [])
    return _starting(typed, _expand(values, session))


def _expand(words: Iterable[str], session: Session) -> Iterator[Suggestion]:
    for word in words:
        if word == MEMBER:
            yield from (Suggestion(a.id, a.status) for a in session.state.agents.members)
        elif word == CHANGE:
            pieces = session.changes.outstanding().pieces
            names = {p.attempt.member: "" for p in pieces} | {
                p.attempt.id: p.attempt.key or p.attempt.member for p in pieces
            }
            names |= {path: "" for piece in pieces if piece.is_on_trunk for path in piece.paths}
            yield from (Suggestion(name, remark) for name, remark in names.items())
        elif word == AGENT:
            entries = session.roster.entries.items()
            yield from (Suggestion(name, entry.definition.description) for name, entry in entries)
        else:
            yield Suggestion(word)


def _starting(typed: str, suggestions: Iterable[Suggestion]) -> Iterator[Suggestion]:
    return (suggestion for suggestion in suggestions if suggestion.text.startswith(typed.lower()))
