"""A scripted model behind real HTTP, speaking all three protocols."""

import asyncio
import inspect
import json
import re
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count
from urllib.parse import unquote

from aiohttp import web

_call_ids = count(1)


@dataclass
class Call:
    name: str
    arguments: dict | str

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


def call(tool, /, **arguments):
    return Call(tool, arguments)


@dataclass
class Say:
    """A reply. A script may also return a string, a `Call` or a list of calls."""

    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    usage: tuple | None = (100, 10)
    finish: str | None = None
    then: str | None = None
    """After the text: `hang`, `cut` (end the stream early) or `reset` (drop the connection)."""


@dataclass
class Fail:
    status: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)
    fields: dict = field(default_factory=dict)
    """More of the error, such as its `code`."""


@dataclass
class Raw:
    """Bytes to send as they are."""

    body: bytes
    status: int = 200

    @classmethod
    def of(cls, *chunks):
        return cls(b"".join(_event(chunk) for chunk in chunks))


HANG = Say("Working on it", then="hang")
HANG_UP = object()
"""Close the connection with no answer at all."""


@dataclass
class Seen:
    agent: str
    number: int
    """How many requests this agent made before."""
    path: str
    headers: dict
    body: dict
    at: float
    query: str = ""

    @property
    def messages(self):
        return self.body.get("messages") or self.body["input"]

    @property
    def key(self):
        return self.headers.get("x-swarm-key") and unquote(self.headers["x-swarm-key"])

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def text(self):
        return "\n".join(_text(message) for message in self.messages)

    @property
    def last(self):
        return _text(self.messages[-1])

    @property
    def files(self):
        """The keys whose files came with the last message."""
        return re.findall(r"^File (.+):$", self.last, re.MULTILINE)

    @property
    def results(self):
        return [_text(message) for message in self.messages if message.get("role") == "tool"]


def _text(part):
    if isinstance(part, list):
        return "\n".join(map(_text, part))
    if isinstance(part, dict):
        return _text(part.get("content") or part.get("text") or part.get("output") or "")
    return part


class ScriptedServer:
    """Runs in a thread of its own, so it serves subprocesses and any event loop alike."""

    def __init__(self):
        self.script = lambda seen: "ok"
        self.requests = []
        self.pages = {}
        """The JSON that a GET is answered with, by its path."""
        self.open = Counter()
        self.most_open = 0
        self._counts = Counter()
        self._changed = threading.Condition()
        self._gates = defaultdict(asyncio.Event)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    @property
    def settings(self):
        return {"base_url": self.url, "model": "scripted", "requests": {"backoff_seconds": 0.001}}

    def plays(self, **replies):
        """Each agent's replies in order, then "done". `member_1` is member-1; `others` is the rest."""

        def script(seen):
            own = replies.get(seen.agent.replace("-", "_"), replies.get("others", []))
            if callable(own):
                return own(seen)
            reply = own[seen.number] if seen.number < len(own) else "done"
            return reply(seen) if callable(reply) else reply

        self.script = script

    def of(self, agent):
        return [seen for seen in self.requests if seen.agent == agent]

    def after(self, gate, reply):
        """A reply that waits until the test calls `release`."""

        async def wait(seen):
            await self._gates[gate].wait()
            return reply

        return wait

    def release(self, gate):
        self._loop.call_soon_threadsafe(lambda: self._gates[gate].set())

    def together(self, parties, reply):
        """A reply that waits until that many requests are waiting for it."""
        barrier = asyncio.Barrier(parties)

        async def wait(seen):
            await barrier.wait()
            return reply(seen) if callable(reply) else reply

        return wait

    def wait_until(self, condition, timeout=30):
        with self._changed:
            assert self._changed.wait_for(condition, timeout), "the server waited in vain"

    async def until(self, condition):
        await asyncio.to_thread(self.wait_until, condition)

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=1 << 28)
        app.router.add_post("/{path:.*}", self._handle)
        app.router.add_get("/{path:.*}", self._page)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    def _count(self, agent, step):
        with self._changed:
            self.open += Counter({agent: step})
            self.most_open = max(self.most_open, self.open.total())
            self._changed.notify_all()

    async def _page(self, request):
        if request.path not in self.pages:
            raise web.HTTPNotFound
        return web.json_response(self.pages[request.path])

    async def _handle(self, request):
        arrived, agent, body = (
            time.monotonic(),
            request.headers["X-Swarm-Agent"],
            await request.json(),
        )
        headers = {name.lower(): value for name, value in request.headers.items()}
        seen = Seen(agent, self._counts[agent], request.path, headers, body, arrived)
        seen.query = request.query_string
        self._counts[agent] += 1
        self.requests.append(seen)
        self._count(agent, 1)
        try:
            reply = self.script(seen)
            return await _send(request, await reply if inspect.isawaitable(reply) else reply)
        except ConnectionResetError:
            return web.Response()
        finally:
            self._count(agent, -1)


async def _send(request, reply):
    if reply is HANG_UP:
        request.transport.close()
        return web.Response()
    if isinstance(reply, Fail):
        error = {"error": {"message": reply.message, **reply.fields}}
        return web.json_response(error, status=reply.status, headers=reply.headers)
    if isinstance(reply, Raw):
        return web.Response(body=reply.body, status=reply.status, content_type="text/event-stream")
    if isinstance(reply, str):
        reply = Say(reply)
    elif not isinstance(reply, Say):
        reply = Say(calls=reply if isinstance(reply, list) else [reply])
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    speak = {"completions": _chat, "responses": _responses, "messages": _anthropic}
    start, end = speak[request.path.rpartition("/")[2]](reply)
    await response.write(b"".join(map(_event, start if reply.then else start + end)))
    if reply.then == "hang":
        await asyncio.Future()
    if reply.then == "reset":
        request.transport.abort()
    return response


def _event(data):
    name = f"event: {data['type']}\n" if isinstance(data, dict) and "type" in data else ""
    return f"{name}data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()


def _pieces(text):
    return re.findall(r".{1,40}", text, re.DOTALL)


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def _chat(reply):
    start = [delta(reasoning_content=piece) for piece in _pieces(reply.reasoning)]
    start += [delta(content=piece) for piece in _pieces(reply.text)]
    for index, made in enumerate(reply.calls):
        opening = {"index": index, "id": f"c{next(_call_ids)}", "function": {"name": made.name}}
        start.append(delta(tool_calls=[opening]))
        for piece in _pieces(made.json):
            start.append(delta(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
    end = [delta(reply.finish or ("tool_calls" if reply.calls else "stop"))]
    if reply.usage:
        prompt, completion, cached = (*reply.usage, 0)[:3]
        usage = {"prompt_tokens": prompt, "completion_tokens": completion}
        end.append(
            {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": cached}}}
        )
    return start, [*end, "[DONE]"]


def _responses(reply):
    start, items = [], []
    if reply.reasoning:
        start.append({"type": "response.reasoning_summary_text.delta", "delta": reply.reasoning})
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        items.append(
            {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed"}
        )
    start += [
        {"type": "response.output_text.delta", "delta": piece} for piece in _pieces(reply.text)
    ]
    for made in reply.calls:
        call_id = f"c{next(_call_ids)}"
        items.append(
            {"type": "function_call", "call_id": call_id, "name": made.name, "arguments": made.json}
        )
    start += [{"type": "response.output_item.done", "item": item} for item in items]
    prompt, completion, cached = (*(reply.usage or (0, 0)), 0)[:3]
    usage = {
        "input_tokens": prompt,
        "output_tokens": completion,
        "input_tokens_details": {"cached_tokens": cached},
    }
    ending = "incomplete" if reply.finish == "length" else "completed"
    return start, [{"type": f"response.{ending}", "response": {"output": items, "usage": usage}}]


def _anthropic(reply):
    prompt, completion, cached = (*(reply.usage or (0, 0)), 0)[:3]
    usage = {"input_tokens": prompt - cached, "cache_read_input_tokens": cached, "output_tokens": 1}
    blocks = []
    if reply.reasoning:
        deltas = [
            {"type": "thinking_delta", "thinking": reply.reasoning},
            {"type": "signature_delta", "signature": "signed"},
        ]
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if reply.text:
        blocks.append(
            (
                {"type": "text", "text": ""},
                [{"type": "text_delta", "text": p} for p in _pieces(reply.text)],
            )
        )
    for made in reply.calls:
        block = {"type": "tool_use", "id": f"c{next(_call_ids)}", "name": made.name, "input": {}}
        blocks.append(
            (block, [{"type": "input_json_delta", "partial_json": p} for p in _pieces(made.json)])
        )
    start = [{"type": "message_start", "message": {"usage": usage}}]
    for index, (block, deltas) in enumerate(blocks):
        start.append({"type": "content_block_start", "index": index, "content_block": block})
        start += [{"type": "content_block_delta", "index": index, "delta": part} for part in deltas]
        start.append({"type": "content_block_stop", "index": index})
    reason = "max_tokens" if reply.finish == "length" else "tool_use" if reply.calls else "end_turn"
    last = {
        "type": "message_delta",
        "delta": {"stop_reason": reason},
        "usage": {"output_tokens": completion},
    }
    return start, [last, {"type": "message_stop"}]


def diligent(seen):
    """A member that takes a key, reads it and reports, deciding from its request alone."""
    if seen.files:
        posts = [call("board_post", kind="result", key=k, text=f"About {k}.") for k in seen.files]
        return posts if len(posts) > 1 else posts[0]
    if seen.messages[-1]["role"] == "tool":
        made = seen.messages[-2]["tool_calls"][0]["function"]
        if made["name"] == "read":
            key = json.loads(made["arguments"])["path"]
            return call("board_post", kind="result", key=key, text=f"About {key}.")
    if held := re.search(r"(?:[Yy]ou hold|Your key:) (\S+?)[.,]?(?:\s|$)", seen.last):
        return call("read", path=held[1])
    if "No key is" in seen.last:
        return "Nothing is left."
    return call("board_take" if "board_take" in seen.tools else "board_read")
