"""What the footer and the empty prompt say: the keys that work now, the most useful first."""

from collections.abc import Iterator

from swarm_tui.agents.state import BUSY
from swarm_tui.text import counted
from swarm_tui.tui.actions import Do, Run, Walk
from swarm_tui.tui.feeds.attempts import AttemptsFeed
from swarm_tui.tui.feeds.changes import ChangesFeed
from swarm_tui.tui.feeds.review import ReviewFeed
from swarm_tui.tui.keys import KEYS, KeyName
from swarm_tui.tui.stage import Stage
from swarm_tui.tui.widgets.bars import Hint


def placeholder(stage: Stage) -> str:
    if member := stage.opened_member:
        return f"Steer {member}"
    if stage.selected:
        return f"Press enter to open {stage.selected}, or write to the orchestrator"
    return "Ask the orchestrator, or type / for commands"


def hints(stage: Stage, *, is_prompt_covered: bool) -> Iterator[Hint]:
    def hint(name: KeyName, label: str) -> Hint:
        return stage.keymap.label(name), label, KEYS[name].action

    session, state = stage.session, stage.session.state
    has_members = len(state.agents.by_id) > 1
    if stage.questions_put_away and not stage.question_feed:
        yield hint("allow-once", f"show {counted(stage.questions_put_away, 'request')}")
    if is_prompt_covered or stage.question_feed or stage.page_feed or stage.reading.is_searching:
        yield hint("back", "later" if stage.question_feed else "close")
        if session.is_busy:
            yield hint("stop-all", "stop all")
    elif session.is_busy:
        yield hint("back", "stop all")
    elif state.halted:
        yield "/continue", "go on", Run("/continue all")
    walk = stage.keymap.label("previous-member") + stage.keymap.label("next-member").lstrip("^")
    if isinstance(review := stage.page_feed, ReviewFeed):
        yield walk, "file", Walk(1)
        if isinstance(review, ChangesFeed):
            yield hint("apply-file", "apply file")
        elif isinstance(review, AttemptsFeed):
            yield "/pick", "choose", Run("/pick")
            if review.has_pages:
                yield hint("next-page", "next attempt")
        yield hint("comment", "comment")
        yield hint("files", "files")
        if isinstance(review, ChangesFeed) and len(review.selection.pieces) > 1:
            yield hint("next-page", "commit")
    elif has_members:
        yield walk, "select", Walk(1)
    if stage.selected and state.agents[stage.selected].status in (*BUSY, "pending", "waiting"):
        yield hint("stop-member", "stop")
    if has_members:
        yield hint("split", "unsplit" if stage.is_on("split") else "split")
    if state.swarm and state.swarm.plan.on_board:
        yield hint("board", "board")
    if stage.panes.display:
        yield hint("zoom", "unzoom" if stage.is_on("zoom") else "zoom")
        ids, size = [agent.id for agent in stage.members_of_this_run()], stage.panes.page_size
        if len(ids) > size:
            page = ids.index(stage.selected) // size + 1 if stage.selected in ids else 1
            yield hint("next-page", f"page {page}/{-(-len(ids) // size)}")
    yield hint("help", "help")
    if has_members:
        yield hint("timeline", "timeline")
        yield hint("cards", "cards")
    yield "^p", "palette", Do.OPEN_PALETTE
    yield hint("find", "find")
    yield hint("folds", "unfold")
    yield hint("quit", "quit")
