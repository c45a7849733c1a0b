"""The middle of the screen: which parts are in view, and what each of them shows."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from swarm_tui.agents.state import AgentState
from swarm_tui.commands.context import Panel
from swarm_tui.session.session import Session
from swarm_tui.session.swarms import swarm_of_run
from swarm_tui.tui.feeds.board import BoardFeed
from swarm_tui.tui.feeds.chat import ChatFeed
from swarm_tui.tui.feeds.conversation import Conversation
from swarm_tui.tui.feeds.feed import Feed
from swarm_tui.tui.feeds.pages import Timeline
from swarm_tui.tui.feeds.question import QuestionFeed
from swarm_tui.tui.keys import Keymap
from swarm_tui.tui.widgets.cards import CARD_HEIGHT, Cards
from swarm_tui.tui.widgets.panes import Panes
from swarm_tui.tui.widgets.transcript import Transcript

ROOM_FOR_BOARD_BESIDE_PANES = 110
LOW_SCREEN = 30
ROWS_AROUND_A_PLAN = 7


class Stage(Vertical):
    def __init__(self, session: Session, keymap: Keymap) -> None:
        super().__init__()
        self.session = session
        self.keymap = keymap
        self.chat = Transcript(id="chat")
        self.chat.feed = self.chat_feed = ChatFeed(
            session.state, session.shelf, keymap.label("split")
        )
        self.page = Transcript(id="page")
        self.board = Transcript(id="board")
        self.question = Transcript(id="question")
        self.panes = Panes()
        self.cards = Cards()

        self._selected: str | None = None
        self._page_feed: Feed | None = None
        self._is_split = self._is_zoomed = self._is_chat_wanted = False
        self._wants_cards = True
        self._wants_board: bool | None = None
        """None leaves it to the room that there is."""
        self._board_filter: str | None = None
        self._put_away: set[int] = set()
        """Questions that esc has taken out of view. They still wait."""

    def compose(self) -> ComposeResult:
        with Horizontal(id="centre"):
            with Vertical(id="main"):
                yield self.panes
                yield self.page
                yield self.chat
            yield self.board
        yield self.cards
        yield self.question

    def members(self) -> list[AgentState]:
        """By team, the one last added to first."""
        teams: dict[str, list[AgentState]] = {}
        for agent in self.session.state.agents.members:
            if not agent.is_retired:
                teams[agent.team] = teams.pop(agent.team, [])
                teams[agent.team].append(agent)
        return [agent for team in reversed(teams.values()) for agent in team]

    def members_of_this_run(self) -> list[AgentState]:
        members, run = self.members(), self.session.state.run
        recent = [agent for agent in members if run and agent.active_at >= run.at]
        has_selected = self._selected is None or any(agent.id == self._selected for agent in recent)
        return recent if recent and has_selected else members

    @property
    def selected(self) -> str | None:
        return self._selected

    @property
    def page_feed(self) -> Feed | None:
        """This is what lies over the chat: a child session, a diff or the timeline."""
        return self._page_feed

    @property
    def questions_put_away(self) -> int:
        return len(self._put_away)

    @property
    def opened_member(self) -> str | None:
        return self._page_feed.agent.id if isinstance(self._page_feed, Conversation) else None

    @property
    def front(self) -> Transcript:
        return self.page if self._page_feed else self.chat

    @property
    def question_feed(self) -> QuestionFeed | None:
        feed = self.question.feed
        return feed if isinstance(feed, QuestionFeed) and self.question.display else None

    @property
    def reading(self) -> Transcript:
        """The transcript that the scroll and search keys are for."""
        if self.question_feed:
            return self.question
        if self.board.is_focused and self.board.display:
            return self.board
        chosen = (pane for pane in self.panes.visible_panes if pane.is_focused)
        return (
            next(chosen, self.front)
            if self.panes.display and not self._is_chat_wanted
            else self.front
        )

    def shows_stream_of(self, agent: str) -> bool:
        return self.panes.display or agent == (
            self.opened_member or self.session.state.orchestrator.id
        )

    def is_on(self, panel: Panel) -> bool:
        return {
            "split": self._is_split,
            "zoom": self._is_zoomed,
            "board": self.board.display,
            "cards": self._wants_cards,
            "timeline": isinstance(self._page_feed, Timeline),
        }[panel]

    # What follows changes what is wanted. The next `redraw` brings it to the screen.

    def select(self, member: str) -> None:
        self._selected = member
        self.shrink_chat()

    def deselect(self) -> None:
        self._selected = None

    def open_member(self, member: str) -> None:
        self.select(member)
        self.open_page(Conversation(self.session.state.agents[member], is_child_session=True))

    def open_page(self, feed: Feed) -> None:
        self._page_feed = feed

    def close_page(self) -> None:
        self._page_feed = None

    def expand_chat(self) -> None:
        """Give the chat its room and the scroll keys, even under the split panes."""
        self._is_chat_wanted = True

    def shrink_chat(self) -> None:
        """Let the split panes, if they are on, have the room and the scroll keys again."""
        self._is_chat_wanted = False

    def set_panel(self, panel: Panel, is_on: bool) -> None:
        match panel:
            case "board":
                self._wants_board = is_on
            case "cards":
                self._wants_cards = is_on
            case "timeline":
                if is_on:
                    self.open_page(Timeline(self.members_of_this_run))
                elif self.is_on("timeline"):
                    self.close_page()
            case "split" | "zoom":
                # Leaving the zoom goes back to the split panes, and not to the chat.
                self._is_split = is_on or (panel == "zoom" and self._is_zoomed)
                self._is_zoomed = is_on and panel == "zoom"
                self.close_page()
                self.shrink_chat()

    def filter_board(self, member_or_kind: str | None) -> None:
        self._board_filter = member_or_kind
        self._wants_board = True

    def switch_side(self) -> None:
        """Move the focus to the board, or away from it again."""
        self.board.is_focused = self.board.display and not self.board.is_focused

    def put_questions_away(self) -> None:
        self._put_away = {question.id for question in self.session.questions}

    def bring_questions_back(self) -> None:
        self._put_away.clear()

    def redraw(self) -> None:
        members = self.members()
        has_panes = self._is_split and bool(members) and self._page_feed is None
        self.panes.display, self.page.display = has_panes, self._page_feed is not None
        self.chat.display = self._page_feed is None
        self.chat.set_class(
            has_panes and self.session.is_busy and not self._is_chat_wanted, "strip"
        )
        if has_panes:
            self.panes.show(self.members_of_this_run(), self._selected, is_zoomed=self._is_zoomed)
        self.front.show(self._page_feed or self.chat.feed)
        self._redraw_board(has_panes=has_panes)
        self._redraw_question()
        is_crowded = has_panes or (
            self.screen.size.height < LOW_SCREEN and (self._page_feed or self.question_feed)
        )
        most_rows = max(1, self.screen.size.height // 4 // CARD_HEIGHT)
        card_rows = most_rows if self._wants_cards and not is_crowded else 0
        self.cards.show(self.session.state, members, self._selected, card_rows)

    def _redraw_board(self, *, has_panes: bool) -> None:
        state, feed = self.session.state, self.board.feed
        swarm, width = state.swarm, self.screen.size.width
        if swarm is None or not swarm.plan.on_board:
            self.board.display = False
            return
        if not (isinstance(feed, BoardFeed) and feed.swarm is swarm):
            self._wants_board = self._board_filter = None
        if not (
            isinstance(feed, BoardFeed) and feed.swarm is swarm and feed.only == self._board_filter
        ):
            feed = BoardFeed(swarm, state.work, state.agents, self._board_filter)
        feed.is_compact = self.screen.size.height < LOW_SCREEN
        is_narrow = width < ROOM_FOR_BOARD_BESIDE_PANES
        is_current = not swarm.ended or (not is_narrow and swarm_of_run(state) is swarm)
        is_in_the_way = is_narrow and (has_panes or self._page_feed)
        by_default = bool(is_current and not is_in_the_way)
        self.board.display = by_default if self._wants_board is None else self._wants_board
        if self.board.display:
            self.board.show(feed)
        else:
            self.board.feed = feed

    def _redraw_question(self) -> None:
        waiting = self.session.questions
        self._put_away &= {question.id for question in waiting}
        if len(self._put_away) == len(waiting):
            self.question.fit_height(0)
            return
        feed, (width, height) = self.question.feed, self.screen.size
        if not (isinstance(feed, QuestionFeed) and feed.question == waiting[0]):
            feed = QuestionFeed(waiting[0], self.keymap.label)
        feed.waiting = len(waiting)
        most_rows = height // 2
        if feed.question.kind == "plan":
            most_rows = max(most_rows, height - ROWS_AROUND_A_PLAN)
        self.question.fit_height(feed.height(width, self.question.look, most_rows))
        self.question.show(feed)
