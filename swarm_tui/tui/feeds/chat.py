"""The chat: the orchestrator's conversation, with notices, steps and a running swarm's results."""

from collections import deque
from collections.abc import Sequence

from textual.strip import Strip

from swarm_tui import events as ev
from swarm_tui.records import Step, SwarmPlan
from swarm_tui.session.state import SessionState
from swarm_tui.shelf import Shelf, ShelvedList
from swarm_tui.swarm.report import result_section
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.terms import FIX_GOAL
from swarm_tui.text import counted, one_line, some_of
from swarm_tui.tools.todo import todo_progress
from swarm_tui.tui.drawing.blocks import BLANK, Block, Fold, Plain, Prose, plain, prose
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import row
from swarm_tui.tui.feeds.conversation import Conversation
from swarm_tui.work.state import WorkState

LIVE_RESULT_BLOCKS = 120
BLOCKS_IN_MEMORY = 1000
_NOTICES = {"info": ("muted", "· "), "warning": ("warning", "! "), "error": ("bad", "✗ ")}


class ChatFeed(Conversation):
    def __init__(self, state: SessionState, shelf: Shelf, split_key: str) -> None:
        super().__init__(state.orchestrator)
        self.blocks: ShelvedList[Block] = ShelvedList()
        self._shelf = shelf
        self._shelved_at = 0
        self._state = state
        self.is_at_rest = False
        """Nothing is running, so the user can be reminded of changes to apply."""
        self._hint = Plain(
            f"Results appear here as they land. {split_key} toggles the members' panes.", "muted"
        )
        self._greeting: Sequence[Block] = ()
        self._swarm: SwarmState | None = None
        self._events_read = 0
        self._results: deque[Block] = deque(maxlen=LIVE_RESULT_BLOCKS)

    def greet(self, blocks: Sequence[Block]) -> None:
        """It stays until the first work begins."""
        self._greeting = blocks
        self.blocks[:0] = blocks
        self.settled += len(blocks)

    def sync(self) -> None:
        if self._greeting and self._state.run:
            del self.blocks[: len(self._greeting)]
            self.settled -= len(self._greeting)
            self._greeting, self.reveal = (), None
        super().sync()
        self._shelve_old_blocks()
        if (swarm := self._state.swarm) and not swarm.ended:
            self._read_results(swarm)
            self.blocks += self._results or (BLANK, self._hint)
        self.blocks += _running_checks(self._state.work)

    def _shelve_old_blocks(self) -> None:
        """A schedule can fill the chat for weeks. What is scrolled to or searched comes back."""
        if self.settled - self._shelved_at >= BLOCKS_IN_MEMORY:
            self._shelved_at = self.settled
            self.blocks.shelve(self._shelf, keep_last=BLOCKS_IN_MEMORY, stays=_cannot_be_stored)

    def _read_results(self, swarm: SwarmState) -> None:
        if swarm is not self._swarm:
            self._swarm, self._events_read = swarm, 0
            self._results.clear()
        for event in swarm.history[self._events_read :][-LIVE_RESULT_BLOCKS:]:
            if blocks := _result(event, swarm):
                self._results += [BLANK, *blocks]
        self._events_read = len(swarm.history)

    def blocks_for(self, event: ev.Event) -> list[Block]:
        match event:
            case ev.Noticed():
                return plain(event.text, *_NOTICES[event.level])
            case ev.SwarmStarted():
                return _swarm_opening(event.plan, is_ordered=self.awaits_tool("swarm_run"))
            case ev.TaskCreated():
                return plain(
                    f"/step {event.member}: {event.description}", "text", "❯ ", "bold", "surface"
                )
            case ev.StepAdded():
                return _step(event.step)
        return super().blocks_for(event)

    def header(self, width: int, look: Look, *, is_focused: bool) -> list[Strip]:
        return []

    def footer(self, width: int, look: Look) -> list[Strip]:
        """What must stay in view, however long the report or the checks' output above it is."""
        agent, work, rows = self.agent, self._state.work, []
        if agent.status == "running" and not (agent.live or agent.running_calls):
            rows.append(row([(" ◌ thinking…", look.style(look.muted))], width, look.style()))
        if any(todo.status != "completed" for todo in agent.todos) and not self.is_at_rest:
            progress = f" ☐ {todo_progress(agent.todos)}"
            rows.append(row([(progress, look.style(look.muted))], width, look.style()))
        if work.queue:
            rows.append(_queue_row(work, width, look))
        if self.is_at_rest:
            rows += _unapplied_rows(work, width, look)
        return rows


def _cannot_be_stored(block: Block) -> bool:
    return not isinstance(block, Plain | Prose | Fold)


def _result(event: ev.Event, swarm: SwarmState) -> list[Block]:
    """A submission is shown only with its verdict, so that a claim of success is never taken for one."""
    if isinstance(event, ev.Posted) and event.post.kind == "result":
        is_submission = event.post.attempt and not event.post.finishes
        return [] if is_submission else prose(result_section(event.post))
    if not isinstance(event, ev.AttemptEnded) or event.verdict == "stopped":
        return []
    if event.verdict != "landed":
        return [
            Plain(f"{event.key or event.attempt} · {event.member}: {event.reason}", "bad", "✗ ")
        ]
    post = swarm.board.get(swarm.results.get(event.key or ""))
    return prose(result_section(post)) if post else []


def _running_checks(work: WorkState) -> list[Block]:
    folds = [Fold(check.title, check.output, "running") for check in work.checks.values()]
    return [BLANK, *folds] if folds else []


def _queue_row(work: WorkState, width: int, look: Look) -> Strip:
    waiting = [f"{a.key or a.item.about.title} ({a.member})" for a in work.queue.values()]
    text = f" ⇣ Landing queue of {len(waiting)}: {some_of(waiting, 6)}"
    style = look.style(look.accent, look.surface)
    return row([(text, style)], width, style)


def _unapplied_rows(work: WorkState, width: int, look: Look) -> list[Strip]:
    """Remind the user of landed work until it is applied, discarded or on a branch."""
    unapplied = work.unapplied_on_trunk()
    if not unapplied:
        return []
    if any(branch.commit and branch.trunk == work.tip for branch in work.branches.values()):
        return []
    files = counted(len({path for attempt in unapplied for path in attempt.unapplied}), "file")
    text = f"Changes to {files} are not in your files yet. See /diff, /apply or /branch."
    return Plain(text, "warning", "± ", on="surface").rows(width, look)


def _swarm_title(plan: SwarmPlan, *, is_ordered: bool) -> list[Block]:
    """Only a swarm that the user started is shown as a command that was typed."""
    if is_ordered:
        return plain(f"Plan: {plan.goal}", "text", "⚑ ", "bold", "surface")
    note = plan.goal.removeprefix(FIX_GOAL).strip()
    command = f"/fix {note}" if plan.is_fix else f"/swarm {plan.goal}"
    return plain(command, "text", "❯ ", "bold", "surface")


def _swarm_opening(plan: SwarmPlan, *, is_ordered: bool) -> list[Block]:
    holding = "dealt" if plan.deal else f"hold {plan.hold or 'any number'}"
    facts = [
        counted(len(plan.members), "member"),
        counted(len(plan.keys), "key") if plan.keys else "",
        holding if plan.has_claims else "",
        f"until {plan.until}" if plan.until else "",
        some_of(plan.choices),
        f"up to {counted(plan.rounds, 'round')}" if plan.on_board else "a fan-out, with no board",
    ]
    terms = plan.terms
    if terms.is_checked:
        facts.append(f"{terms.tries} {'try' if terms.tries == 1 else 'tries'}")
        facts.append(f"the last on {terms.escalate}" if terms.escalate else "")
    lines = [
        " · ".join(filter(None, facts)),
        terms.check and f"check: {terms.check}",
        terms.gate and f"gate: {terms.gate}",
        terms.tests and f"tests: {terms.tests}",
    ]
    return [
        *_swarm_title(plan, is_ordered=is_ordered),
        *(Plain(line, "muted", "  ", "", "surface") for line in lines if line),
    ]


def _step(step: Step) -> list[Block]:
    sign, color = ("✓ ", "good") if step.ok else ("■ ", "warning")
    title = f"Step {step.number}{'' if step.ok else ', not finished'}: {one_line(step.title, 100)}"
    hint = f"/quote {step.number} shows this to the orchestrator."
    if any(finding.status != "refuted" for finding in step.findings):
        hint += f"\nTo fix the findings: /swarm --from {step.number} --agent worker --deal fix this"
    return [Plain(title, color, sign, "bold"), BLANK, *prose(step.text), Plain(hint, "muted")]
