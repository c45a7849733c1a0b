"""A scripted model for the real agent programs, which speaks each one's protocol and tool names.

A script is a function from a `Request` to a move. The first part of a request's path says which
program is asking.
"""

import asyncio
import json
import re
import threading
from dataclasses import dataclass, field

from aiohttp import web

from benchmarks.load_server import Chat, Responses, event, ids
from swarm_tui.models.dialect import Counts
from swarm_tui.text import CHARS_PER_TOKEN

OUTPUT_TOKENS = 300
"""Of every reply. Most of them stand for thinking that a program does not show."""
_ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "It writes."}


@dataclass
class Move:
    text: str = ""
    tool: str = ""
    """`shell`, `write`, `plan` or one of the board's tools."""
    arguments: dict = field(default_factory=dict)
    wait: float = 0


def shell(command, text=""):
    return Move(text, "shell", {"command": command})


def write(path, content, text=""):
    return Move(text, "write", {"path": path, "content": content})


def plan(*steps):
    return Move("", "plan", {"steps": steps})


def board(tool, **arguments):
    return Move("", tool, arguments)


@dataclass
class Request:
    program: str
    body: dict
    counts: Counts = field(default_factory=lambda: Counts(100, 10))
    """What its reply says that it used."""

    @property
    def size(self):
        return len(json.dumps(self.body)) // CHARS_PER_TOKEN

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or self.body["contents"]

    @property
    def text(self):
        return "\n".join(_strings(self.messages))

    @property
    def is_aside(self):
        """The programs also ask for titles and the like, and offer no board then."""
        inline = [part for part in self.messages if part.get("type") == "additional_tools"]
        return not re.search("board_post|swarm_send", json.dumps([self.body.get("tools"), inline]))


def _strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for part in value for text in _strings(part)]
    return [value] if isinstance(value, str) else []


def _native_call(program, move):
    """The name and the arguments by which this program knows the move."""
    given = move.arguments
    command, path, content = given.get("command"), given.get("path"), given.get("content", "")
    todos = [
        (step, "pending" if n else "in_progress") for n, step in enumerate(given.get("steps", ()))
    ]
    added = "".join(f"+{line}\n" for line in content.splitlines())
    patch = f"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\nEOF"
    listed = [{"content": t, "status": s, "activeForm": t, "priority": "high"} for t, s in todos]
    calls = {
        "claude": {
            "shell": ("Bash", {"command": command}),
            "write": ("Write", {"file_path": path, "content": content}),
            "plan": ("TaskCreate", {"subject": todos and todos[0][0], "description": "A step."}),
            "board": f"mcp__swarm__{move.tool}",
        },
        "codex": {
            "shell": (
                "exec_command",
                {"cmd": command} | (_ESCALATED if given.get("escalated") else {}),
            ),
            "write": ("exec_command", {"cmd": patch}),
            "plan": ("update_plan", {"plan": [{"step": t, "status": s} for t, s in todos]}),
            "board": f"mcp__swarm.{move.tool}",
        },
        "opencode": {
            "shell": ("bash", {"command": command, "description": "Run it"}),
            "write": ("write", {"filePath": path, "content": content}),
            "plan": ("todowrite", {"todos": listed}),
            "board": f"swarm_{move.tool}",
        },
        "gemini": {
            "shell": ("run_shell_command", {"command": command}),
            "write": ("write_file", {"file_path": path, "content": content}),
            # It does not pass its own plan on, so it uses our tool.
            "plan": ("mcp_swarm_todo", {"todos": [{"text": t, "status": s} for t, s in todos]}),
            "board": f"mcp_swarm_{move.tool}",
        },
        "worker": {
            "shell": ("bash", given),
            "write": ("write", given),
            "plan": ("todo", {"todos": [{"text": t, "status": s} for t, s in todos]}),
            "board": move.tool,
        },
    }[program]
    return calls.get(move.tool) or (calls["board"], given)


def _counts(request, earlier):
    """Count as a provider would that caches the earlier request and keeps its thinking."""
    if earlier is None or len(request.messages) <= len(earlier.messages):
        return Counts(request.size, OUTPUT_TOKENS)
    added = max(0, request.size - earlier.size)
    before = earlier.counts
    return Counts(before.input + before.output + added, OUTPUT_TOKENS, before.input)


def _openai(speaker, text, call, counts):
    calls = []
    if call:
        space, _, name = call[0].rpartition(".")
        calls = [{"name": name, "arguments": json.dumps(call[1])}]
        calls[0] |= {"namespace": space} if space else {}
    sent, got = ("prompt", "completion") if isinstance(speaker, Chat) else ("input", "output")
    usage = {
        f"{sent}_tokens": counts.input,
        f"{sent}_tokens_details": {"cached_tokens": counts.cache_read},
        f"{got}_tokens": counts.output,
        "total_tokens": counts.input + counts.output,
    }
    stream = speaker.start() + speaker.text(text) + speaker.end(text, calls)
    return re.sub(rb'"usage": \{.*?\}', f'"usage": {json.dumps(usage)}'.encode(), stream)


def _anthropic(text, call, model, counts):
    usage = {"input_tokens": counts.input - counts.cache_read, "output_tokens": 0}
    usage["cache_read_input_tokens"] = counts.cache_read
    message = {"id": f"msg_{next(ids)}", "type": "message", "role": "assistant", "content": []}
    events = [{"type": "message_start", "message": message | {"model": model, "usage": usage}}]
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})] if text else []
    if call:
        block = {"type": "tool_use", "id": f"toolu_{next(ids)}", "name": call[0], "input": {}}
        blocks.append((block, {"type": "input_json_delta", "partial_json": json.dumps(call[1])}))
    for index, (block, delta) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    reason = {"stop_reason": "tool_use" if call else "end_turn"}
    events.append(
        {"type": "message_delta", "delta": reason, "usage": {"output_tokens": counts.output}}
    )
    return b"".join(map(event, [*events, {"type": "message_stop"}]))


def _gemini(text, call, counts):
    parts = [{"text": text}] if text else []
    if call:
        parts.append({"functionCall": {"name": call[0], "args": call[1]}})
    usage = {
        "promptTokenCount": counts.input,
        "cachedContentTokenCount": counts.cache_read,
        "candidatesTokenCount": counts.output,
        "totalTokenCount": counts.input + counts.output,
    }
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return {"candidates": [candidate], "usageMetadata": usage}


class ScriptedModel:
    def __init__(self):
        self.script = lambda request: Move("ok")
        self.requests = []
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def of(self, program):
        return [request for request in self.requests if request.program == program]

    async def _start(self):
        app = web.Application(client_max_size=1 << 28)
        app.router.add_post("/{program}/{rest:.*}", self._answer)
        runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    async def _answer(self, http):
        request = Request(http.match_info["program"], await http.json())
        endpoint = http.path.replace(":", "/").rpartition("/")[2]
        if endpoint in ("count_tokens", "countTokens"):
            return web.json_response({"input_tokens": request.size, "totalTokens": request.size})
        move = Move("ok")
        if not request.is_aside:
            request.counts = _counts(request, [None, *self.of(request.program)][-1])
            self.requests.append(request)
            move = self.script(request)
        await asyncio.sleep(move.wait)
        call = _native_call(request.program, move) if move.tool else None
        if endpoint == "generateContent":
            return web.json_response(_gemini(move.text, call, request.counts))
        speakers = {
            "completions": lambda: _openai(Chat(), move.text, call, request.counts),
            "responses": lambda: _openai(Responses(), move.text, call, request.counts),
            "messages": lambda: _anthropic(
                move.text, call, request.body.get("model"), request.counts
            ),
            "streamGenerateContent": lambda: event(_gemini(move.text, call, request.counts)),
        }
        return web.Response(body=speakers[endpoint](), content_type="text/event-stream")
