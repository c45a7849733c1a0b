"""Noticing that a turn is getting nowhere."""

from collections import Counter
from dataclasses import dataclass, field

from swarm_tui.messages import ToolCall
from swarm_tui.settings.schema import Limits
from swarm_tui.text import one_line
from swarm_tui.tools.protocol import ToolOutput

SAME_FAILURES = 4
SAME_SUCCESSES = 8
WARNING_CALLS = 3


@dataclass
class Progress:
    limits: Limits
    _calls: int = 0
    _idle_calls: int = 0
    _repeats: Counter[int] = field(default_factory=Counter)
    _commands: set[int] = field(default_factory=set)
    _loop: str = ""

    def called_model(self) -> None:
        self._calls += 1
        self._idle_calls += 1

    def reached_milestone(self) -> None:
        self._calls = 0
        self._moved_on()

    def _moved_on(self) -> None:
        self._idle_calls, self._loop = 0, ""
        self._repeats.clear()

    def ran_tools(self, runs: list[tuple[ToolCall, ToolOutput]]) -> None:
        if any(output.made_progress for _, output in runs):
            self._moved_on()
        elif any(
            c.name == "bash" and not o.is_error and _sameness(c, o) not in self._commands
            for c, o in runs
        ):
            # A new command may have changed anything, so a check that fails again is no loop.
            self._repeats.clear()
        self._commands.update(_sameness(*run) for run in runs if run[0].name == "bash")
        # A reply counts once, since the model has had no chance to learn from it yet.
        for key, (call, output) in {_sameness(*run): run for run in runs}.items():
            self._repeats[key] += 1
            times = self._repeats[key]
            if output.is_error and times >= SAME_FAILURES:
                self._loop = (
                    f"{call.name} failed the same way {times} times: {one_line(output.text)}"
                )
            elif times >= SAME_SUCCESSES:
                self._loop = (
                    f"It made the same {call.name} call {times} times, with the same result."
                )

    @property
    def calls_left(self) -> int:
        by_idleness = self.limits.calls_without_progress - self._idle_calls
        return min(by_idleness, self.limits.calls_per_turn - self._calls)

    def reason_to_stop(self) -> str:
        if self._loop or self.calls_left > 0:
            return self._loop
        if self._calls >= self.limits.calls_per_turn:
            return f"It made {self._calls} model calls in one turn (limits.callsPerTurn)."
        return f"It made {self._idle_calls} model calls with no progress (limits.callsWithoutProgress)."


def _sameness(call: ToolCall, output: ToolOutput) -> int:
    # Different commands often fail with the same few words; other tools' errors name their cause.
    by_result_alone = output.is_error and call.name != "bash"
    return hash((call.name, "" if by_result_alone else call.arguments, output.text))
