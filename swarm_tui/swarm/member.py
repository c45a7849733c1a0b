"""A board member's part in its turn."""

from collections.abc import Callable, Sequence

from swarm_tui import events as ev
from swarm_tui.agents.role import Role
from swarm_tui.agents.roster import can_write
from swarm_tui.messages import AssistantMessage, ToolResult
from swarm_tui.models.protocol import Guide
from swarm_tui.records import USER, Post
from swarm_tui.swarm import moves
from swarm_tui.swarm.acts import Acts
from swarm_tui.swarm.forgetting import MORE_TO_DO, STILL_HELD, TRIED_BEFORE, still_needed
from swarm_tui.swarm.handout import standing, talk_text
from swarm_tui.swarm.key_files import KeyFiles
from swarm_tui.swarm.key_work import KeyWork
from swarm_tui.swarm.mending import Mending
from swarm_tui.text import one_line, some_of
from swarm_tui.tools.protocol import Tool
from swarm_tui.work.attempts import Work
from swarm_tui.work.feedback import earlier_tries, tries_left
from swarm_tui.workspace.root import Root

_ONLY_SPEAKING = ("board_post", "board_vote", "board_finding")
"""The tools that return nothing but a receipt."""


class MemberRole(Role):
    """For a member with no keys to work on."""

    shared_messages = 1
    pinned_messages = 2

    def __init__(
        self,
        work: Work,
        acts: Acts,
        tools: Sequence[Tool],
        member: str,
        is_over: Callable[[], bool],
    ) -> None:
        self._work = work
        self._acts = acts
        self._state = acts.state
        self._agent = work.runtime.agents[member]
        self._member = member
        self._tools = tools
        self._is_over = is_over
        self._has_board = member in acts.state.plan.on_board
        self._posts_before_reply = len(acts.state.turn_posts.get(member, ()))

    @property
    def guide(self) -> Callable[[], Guide] | None:
        return self._guide if self._has_board else None

    async def tools(self) -> Sequence[Tool]:
        return self._tools

    def offers(self, tool: str) -> bool:
        """A schema is paid for in every request. With dealt keys, the handouts are news enough."""
        return not (tool == "board_read" and self._state.plan.deal)

    async def root(self) -> Root | None:
        return await self._work.places.root_for(self._member)

    def model(self) -> str | None:
        attempts = self._work.state.open_of(self._member)
        return next(filter(None, (attempt.item.model for attempt in attempts)), None)

    async def before_call(self) -> None:
        self._pass_on_talk()
        if self._work.state.open_of(self._member):
            await self.root()

    def after_tools(self) -> bool:
        posts = self._state.turn_posts.get(self._member, [])
        new_posts = posts[self._posts_before_reply :]
        self._posts_before_reply = len(posts)
        has_said_all = any(map(self._is_last_act, new_posts)) and self._has_nothing_to_read()
        return self._is_over() or has_said_all

    def needs_answer(self) -> bool:
        return not (self._has_board and self._state.turn_posts.get(self._member))

    def restate(self) -> str:
        state = self._state
        if not self._has_board:
            return f"You are {self._member}."
        now = f"You are {self._member}, and it is now round {state.round} of {state.plan.rounds}."
        return f"{now}\n{standing(state, self._member)}".strip()

    def _guide(self) -> Guide:
        return moves.guide(self._state, self._agent, self._work.runtime.workspace)

    def _is_last_act(self, post: Post) -> bool:
        """Ending a writer's turn submits its changes, so its result alone must not do that."""
        if self._state.plan.has_vote:
            return post.vote is not None
        return post.kind in ("result", "failed") and not can_write(self._agent.definition)

    def _has_nothing_to_read(self) -> bool:
        """Say whether its last reply got only receipts, and nothing else has come for it."""
        for message in reversed(self._agent.messages):
            if isinstance(message, AssistantMessage):
                only_spoke = all(call.name in _ONLY_SPEAKING for call in message.tool_calls)
                return only_spoke and not self._agent.queued
            if isinstance(message, ToolResult) and message.is_error:
                break
        return False

    def _pass_on_talk(self) -> None:
        state, member = self._state, self._member
        posts = state.talk_for(member, max(state.seen[member], state.heard[member]))
        if posts and self._has_board:
            self._tell(talk_text("New on the board:", posts))
            self._acts.log.emit(ev.PostsHeard(member, len(state.board.posts)))

    def _tell(self, text: str) -> None:
        self._acts.log.emit(ev.Told(self._member, text, "board"))


class KeyHolderRole(MemberRole):
    """For a member that takes keys, or is dealt them."""

    def __init__(
        self,
        work: Work,
        acts: Acts,
        keys: KeyWork,
        tools: Sequence[Tool],
        member: str,
        is_over: Callable[[], bool],
    ) -> None:
        super().__init__(work, acts, tools, member, is_over)
        self._keys = keys
        self._files = KeyFiles(work, acts, keys, member)
        self._pruned_at = self._prompted_at = self.milestones()
        self._reminded_of: list[str] = []
        self._mending: Mending | None = None

    async def root(self) -> Root | None:
        return await self._keys.root_for(self._member)

    def key(self) -> str | None:
        held = self._state.claims.held_by(self._member)
        return held[0] if len(held) == 1 else None

    def milestones(self) -> int:
        return self._state.keys_left_behind[self._member]

    def needs_answer(self) -> bool:
        return super().needs_answer() and self._state.has_keys_to_work_on(self._member)

    async def before_call(self) -> None:
        member = self._member
        # Only after a resume is a verdict not heard in the call that asked for it.
        for attempt in self._work.state.open_of(member):
            if attempt.is_submitted:
                await self._work.verdict_on(attempt)
        if member in self._state.unheard_verdicts:
            self._tell(self._keys.hear_verdicts(member) + self._keys.what_is_next(member))
        attempts = self._keys.attempts_of(member)
        for key in attempts:
            if (member, key) in self._state.unbriefed_retries:
                self._brief_on_retry(key, is_only_key=len(attempts) == 1)
        if attempts and self._keys.writes(member):
            await self.root()
        await self._files.hand_over(self.model() or self._agent.model)
        self._pass_on_talk()

    def after_tools(self) -> bool:
        has_left_a_key = self._pruned_at != self.milestones()
        if has_left_a_key:
            self._prune()
        return self._is_over() or (has_left_a_key and self._has_nothing_left())

    async def before_ending(self) -> None:
        """Many models stop after one key, or without reporting it. They are asked to go on."""
        state, member = self._state, self._member
        held = state.claims.held_by(member)
        has_just_moved_on = self._prompted_at != self.milestones()
        if held and state.plan.is_checked and not self._agent.queued:
            attempts = [attempt.id for attempt in self._keys.attempts_of(member).values()]
            if self._reminded_of != attempts:
                self._reminded_of, self._prompted_at = attempts, self.milestones()
                self._tell(
                    f"{STILL_HELD} {some_of(held)}. Words alone submit nothing: do the work and "
                    "board_post a result, or kind=failed to give up.\n"
                    + standing(state, member, is_reminder=True)
                )
                return
            last_words = one_line(self._agent.last_text, 300)
            await self._keys.give_up(member, f"It stopped without a result. It said: {last_words}")
            self._prune()
            has_just_moved_on = True
        if has_just_moved_on and state.has_keys_to_work_on(member):
            self._prompted_at = self.milestones()
            self.move_on()

    def move_on(self) -> None:
        self._tell(MORE_TO_DO + self._keys.what_is_next(self._member))

    def _guide(self) -> Guide:
        attempt = next(iter(self._keys.attempts_of(self._member).values()), None)
        if attempt is None or "edit" not in self._agent.definition.tools:
            return super()._guide()
        if self._mending is None or self._mending.attempt is not attempt:
            self._mending = Mending(self._state, attempt, self._agent.messages)
        return self._mending.guide(self._agent.messages)

    def _has_nothing_left(self) -> bool:
        """Asking the model only for it to say so would cost a whole request."""
        return not (self._state.has_keys_to_work_on(self._member) or self._agent.queued)

    def _prune(self) -> None:
        """A writer's edits and test runs may be for any key that it held, so they stay for those."""
        self._pruned_at = self.milestones()
        messages, held = self._agent.messages, self._state.claims.held_by(self._member)
        if self._keys.writes(self._member) and self._work.state.open_of(self._member):
            return
        keep = still_needed(messages, held)
        if len(keep) < len(messages):
            self._acts.log.emit(ev.ContextCut(self._member, keep))

    def _brief_on_retry(self, key: str, *, is_only_key: bool) -> None:
        """A conversation that went wrong tends to go wrong again, so only its lessons are kept."""
        state, member, log = self._state, self._member, self._acts.log
        item = self._work.state.items[state.item_id(key)]
        if is_only_key and len(self._agent.messages) > 1:
            log.emit(ev.ContextCut(member, keep=(0,)))
            self._tell(self._reminder())
            log.emit(ev.PostsHeard(member, len(state.board.posts)))
        self._tell(
            f"{TRIED_BEFORE} {key}\n{earlier_tries(item)}\nYou start from the trunk, without the "
            f"changes that failed. The key has {tries_left(item)}.\n{standing(state, member)}"
        )
        log.emit(ev.RetryBriefed(member, key))

    def _reminder(self) -> str:
        """What must outlast a fresh start: who it is, and what the user and the others have said."""
        state, member = self._state, self._member
        told = (event for event in self._agent.history if isinstance(event, ev.Told))
        steering = [f"The user told you: {event.text}" for event in told if event.source == "user"]
        from_user = [p for p in state.board.posts if p.sender == USER and p.to in (None, member)]
        said = talk_text("On the board so far:", [*state.talk_for(member, 0), *from_user])
        return "\n".join(filter(None, [f"You are {member}.", *steering, said]))
