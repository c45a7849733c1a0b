"""What a command can reach: the session, and the screen through a narrow protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from swarm_tui.commands.listings import Listing
from swarm_tui.errors import UsageError
from swarm_tui.session.session import Session
from swarm_tui.work.review import ShownCommit
from swarm_tui.work.selection import Piece, Selection

Panel = Literal["split", "board", "cards", "zoom", "timeline"]


class ShownFile(Protocol):
    """This is one file of one commit, in the version that the open page shows."""

    @property
    def piece(self) -> Piece: ...

    @property
    def name(self) -> str:
        """This is its path, spelled so that it can be shown and typed."""

    @property
    def reference(self) -> str:
        """This is the shortest name that no other file on the page has."""

    @property
    def summary(self) -> str: ...

    def code_at(self, number: int) -> str | None:
        """Return a line that is shown. A removed one goes by its old number, made negative."""


class View(Protocol):
    @property
    def opened_member(self) -> str | None: ...

    @property
    def shown_changes(self) -> Selection | None:
        """What the diff that is open shows."""

    @property
    def shown_files(self) -> Sequence[ShownFile]:
        """These are the files of the diff or the attempts that are open."""

    def say(self, text: str) -> None: ...

    def show(self, *listings: Listing) -> None: ...

    def show_page(self, title: str, *listings: Listing) -> None: ...

    def close_page(self) -> None: ...

    async def show_changes(self, commits: Sequence[ShownCommit], note: str) -> None: ...

    async def show_attempts(self, commits: Sequence[ShownCommit], first: str) -> None:
        """If `first` is the id of one of them, that one is among those in view."""

    def go_to_file(self, file: ShownFile) -> None: ...

    def note_in_review(self, text: str) -> None:
        """Say this at the foot of the diff or the attempts, if either is open."""

    def drop_applied(self, applied: Selection) -> None:
        """The diff stays open on what is left, and closes if that is nothing."""

    def close_changes(self) -> None: ...

    def open_member(self, member: str) -> None: ...

    def select(self, member: str) -> None: ...

    def set_panel(self, panel: Panel, is_on: bool | None) -> None:
        """None toggles it."""

    def filter_board(self, member_or_kind: str | None) -> None: ...

    def find(self, text: str) -> None: ...

    def copy_last(self) -> None: ...

    def offer_link(self, url: str, text: str) -> None:
        """Show both at once, for a command that goes on to wait, and copy the link."""

    def set_theme(self, name: str) -> None: ...

    def question_in_view(self) -> int | None:
        """Any that were put away come back into view, to be answered once they are seen."""

    def key_listing(self) -> Listing: ...

    async def choose(
        self, title: str, options: Sequence[tuple[str, str]], detail: str = "", current: str = ""
    ) -> str | None:
        """Each option is a value and a remark. None if the user backs out."""

    async def switch_session(self, resume: str | None) -> None: ...

    def quit(self) -> None: ...


@dataclass(frozen=True)
class Context:
    session: Session
    view: View

    def member_or_all(self, argument: str) -> str | None:
        """With no argument, the member whose session is open. None means all."""
        if argument.lower() == "all":
            return None
        return self.session.member(argument) if argument else self.view.opened_member


def on_or_off(argument: str) -> bool | None:
    if argument.lower() not in ("", "on", "off"):
        raise UsageError(f"Write on or off, not {argument!r}.")
    return argument.lower() == "on" if argument else None


def first_word(text: str) -> tuple[str, str]:
    word, *rest = text.split(None, 1) or [""]
    return word, "".join(rest)
