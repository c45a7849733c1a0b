"""`swarm-tui doctor --live`: three small requests that try what a day's work needs of a model."""

import secrets
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from time import monotonic

from swarm_tui.errors import Diagnosis, SwarmError
from swarm_tui.messages import AssistantMessage, Message, ToolResult, Usage, UserMessage
from swarm_tui.models.guided import GuidedModel
from swarm_tui.models.names import LOCAL, Remote
from swarm_tui.models.pool import ModelPool
from swarm_tui.models.protocol import (
    Forecast,
    Guide,
    Model,
    Move,
    Request,
    ToolSpec,
    arguments_or_nothing,
)
from swarm_tui.settings import Settings
from swarm_tui.text import CHARS_PER_TOKEN, counted, dollars, one_line

MOST_USD = 0.50
REPLY_TOKENS = 2000
CACHEABLE_TOKENS = 5000
"""Some providers cache no prompt that is shorter than 4,096 tokens."""
FREE_PROMPT_TOKENS = 300
"""A model on the user's own machine caches any length, and reads slowly."""
DRAWERS = ("north", "south")
OPEN_DRAWER = ToolSpec(
    "open_drawer",
    "Open a drawer, and return the number on the ticket inside it.",
    {
        "type": "object",
        "properties": {"drawer": {"type": "string", "enum": list(DRAWERS)}},
        "required": ["drawer"],
    },
)
_COUNT = "Write the numbers from one to twenty in words, and nothing else."
# The sum is there to make a reasoning model think before it calls the tool.
_ERRAND = (
    "If 17 times 23 is odd, the ticket is in the north drawer, and otherwise in the south one. "
    "Open that drawer with open_drawer, and then tell me the ticket's number."
)
_GUIDING = "Try --guided, or another model."


@dataclass
class _Meter:
    """Watches the trial's requests, and keeps them within its price."""

    most_usd: float
    usages: list[Usage] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)
    """Seconds from the latest request to each piece of its text."""
    _sent_at: float = 0

    @property
    def total(self) -> Usage:
        return sum(self.usages, Usage())

    @asynccontextmanager
    async def admit(self, forecast: Callable[[], Forecast]) -> AsyncIterator[int]:
        expected = forecast()
        if (self.total.cost_usd or 0) + expected.likely.usd > self.most_usd:
            raise SwarmError(f"It would cost more than the trial's {dollars(self.most_usd)}.")
        yield expected.reply_limits[-1]

    def sending(self) -> None:
        self._sent_at, self.arrivals = monotonic(), []

    def text(self, delta: str) -> None:
        self.arrivals.append(monotonic() - self._sent_at)

    def reasoning(self, delta: str) -> None: ...

    def spent(self, usage: Usage) -> None:
        self.usages.append(usage)

    def waiting(self, reason: str, seconds: float) -> None: ...


async def try_model(settings: Settings, show: Callable[[Diagnosis], None]) -> None:
    """Shows one line for each of streaming, tools, reasoning, caching and cost."""
    name = settings.model or LOCAL
    # Somebody is waiting for the answer, and a fault is what they came to hear about.
    requests = settings.requests.model_copy(update={"retries": min(1, settings.requests.retries)})
    pool = ModelPool(settings.model_copy(update={"requests": requests}), lambda label, part: None)
    try:
        place = pool.check(name)
        is_free = place.is_free if isinstance(place, Remote) else True
        trial = _Trial(await pool.get(name), min(MOST_USD, settings.budget.usd), is_free=is_free)
        async for line in trial.run():
            show(line)
    except SwarmError as error:
        show(Diagnosis("FAIL", "streaming", f"{error} Nothing more was tried."))
    finally:
        await pool.close()


class _Trial:
    def __init__(self, model: Model, most_usd: float, *, is_free: bool) -> None:
        self._model = model
        self._is_free = is_free
        self._meter = _Meter(most_usd)
        self._ticket = str(100_000 + secrets.randbelow(900_000))
        prompt_tokens = FREE_PROMPT_TOKENS if is_free else CACHEABLE_TOKENS
        self._system = _filler(min(prompt_tokens, (model.context_window or 1 << 20) // 3))

    async def run(self) -> AsyncIterator[Diagnosis]:
        yield await self._streaming()
        if isinstance(self._model, GuidedModel):
            lines = [await self._guided_move()]
            lines.append(Diagnosis("note", "reasoning", "A guided model is sent none back."))
            if self._is_free:
                await self._ask([UserMessage(_COUNT)])  # Its prompts never repeat otherwise.
        else:
            lines = await self._round_trip()
        for line in (*lines, self._caching(), *self._cost()):
            yield line

    async def _ask(
        self, messages: Sequence[Message], guide: Callable[[], Guide] | None = None
    ) -> AssistantMessage:
        tools = () if isinstance(self._model, GuidedModel) else [OPEN_DRAWER]
        request = Request(
            "doctor", self._system, messages, tools, 1, max_tokens=REPLY_TOKENS, guide=guide
        )
        return (await self._model.complete(request, self._meter)).message

    async def _streaming(self) -> Diagnosis:
        await self._ask([UserMessage(_COUNT)])
        arrivals = self._meter.arrivals
        if not arrivals:
            return Diagnosis("FAIL", "streaming", "The reply held no text.")
        if len(arrivals) == 1:
            text = "The reply came in one piece, so a long one will look like a stall."
            return Diagnosis("note", "streaming", text)
        text = f"The reply came in {len(arrivals)} pieces, the first after {arrivals[0]:.1f}s."
        return Diagnosis("ok", "streaming", text)

    async def _guided_move(self) -> Diagnosis:
        guide = Guide(_ERRAND, [Move(OPEN_DRAWER.name, choose={"drawer": DRAWERS})])
        try:
            reply = await self._ask([UserMessage(_ERRAND)], lambda: guide)
        except SwarmError as error:
            return Diagnosis("FAIL", "tools", str(error))
        if arguments_or_nothing(reply.tool_calls[0])["drawer"] not in DRAWERS:
            return Diagnosis("FAIL", "tools", "It is guided, and chose a move that was not legal.")
        return Diagnosis("ok", "tools", "It is guided in place of calling tools, and made a move.")

    async def _round_trip(self) -> list[Diagnosis]:
        untried = Diagnosis("note", "reasoning", "It was not tried, for want of a tool call.")
        asked = UserMessage(_ERRAND)
        try:
            calling = await self._ask([asked])
        except SwarmError as error:
            return [Diagnosis("FAIL", "tools", str(error)), untried]
        if problem := _fault_in_call(calling):
            return [Diagnosis("FAIL", "tools", f"{problem} {_GUIDING}"), untried]
        has_reasoned = bool(calling.reasoning or calling.native or calling.tool_calls[0].extra)
        results = [ToolResult(call.id, self._ticket) for call in calling.tool_calls]
        try:
            answer = await self._ask([asked, calling, *results])
        except SwarmError as error:
            refused = Diagnosis("FAIL", "tools", f"The request with the result failed. {error}")
            blamed = Diagnosis("FAIL", "reasoning", "That request was the one to send it back.")
            return [refused, blamed if has_reasoned else _reasoning(has_reasoned)]
        return [self._answer(answer), _reasoning(has_reasoned)]

    def _answer(self, answer: AssistantMessage) -> Diagnosis:
        if self._ticket in answer.text.replace(",", ""):
            return Diagnosis("ok", "tools", "It called the tool, and used the result.")
        said = one_line(answer.text, 80)
        text = f"It called the tool, but its answer ({said!r}) left out the result. {_GUIDING}"
        return Diagnosis("FAIL", "tools", text)

    def _caching(self) -> Diagnosis:
        repeats = self._meter.usages[1:]
        if not repeats or (isinstance(self._model, GuidedModel) and not self._is_free):
            return Diagnosis("note", "caching", "It was not tried: no prompt was sent twice.")
        best = max(repeats, key=lambda usage: usage.cached_tokens)
        if best.cached_tokens:
            text = f"{best.cached_tokens:,} of {best.input_tokens:,} input tokens were cached."
            return Diagnosis("ok", "caching", text)
        text = "A repeated prompt was not reported as cached."
        if not self._meter.total.cost_usd:
            return Diagnosis("note", "caching", text)
        text += " If a second trial says so too, each step will pay for its whole conversation."
        return Diagnosis("FAIL", "caching", text)

    def _cost(self) -> Iterator[Diagnosis]:
        total = self._meter.total
        used = f"{counted(len(self._meter.usages), 'request')} used {total.tokens_text} tokens"
        if total.estimated:
            text = f"The server left out its token counts, so the budget must guess. {used}."
            yield Diagnosis("FAIL", "cost", text)
        elif self._is_free:
            yield Diagnosis("ok", "cost", f"{used}, on a model that costs nothing.")
        elif total.cost_usd is None or total.unpriced_tokens:
            text = f"{used}. No price is known, so only --budget-tokens holds this model."
            yield Diagnosis("note", "cost", text)
        else:
            yield Diagnosis("ok", "cost", f"{used} and cost {total.cost_text}.")


def _filler(tokens: int) -> str:
    sentence = "This line only makes the prompt long enough to be cached. "
    # Plain words run to more characters a token than code does.
    times = tokens * (CHARS_PER_TOKEN + 1) // len(sentence)
    return f"You are checking a connection. Do as the user asks.\n\n{sentence * times}"


def _fault_in_call(reply: AssistantMessage) -> str | None:
    if not reply.tool_calls:
        return f"It called no tool, and said {one_line(reply.text, 80)!r}."
    call = reply.tool_calls[0]
    if call.name != OPEN_DRAWER.name or arguments_or_nothing(call).get("drawer") not in DRAWERS:
        return f"Its call did not fit the tool: {one_line(f'{call.name} {call.arguments}', 80)}."
    return None


def _reasoning(has_reasoned: bool) -> Diagnosis:
    if has_reasoned:
        return Diagnosis("ok", "reasoning", "It reasoned, and the next request was accepted.")
    return Diagnosis("note", "reasoning", "The model showed none, so none was sent back.")
