"""The scripted server that every contender talks to, in a process of its own.

A word in the prompt sets what it does:

- `stream:SECONDS` streams dense Markdown at 50 chunks a second.
- `burst:CALLS` answers that many requests with 200 unpaced chunks each, all but the last ending
  in a tool call.
- `slow:CALLS` answers that many requests with a paced reply of a third to half a second, all but
  the last ending in a tool call, and times the gap until each next request. With the word `whole`,
  the call comes in the last chunk and not in pieces. With `closing`, no connection is kept alive.
- `flood:1` answers every request with a call of the shell that runs `yes`.
- `spawn:N:SECONDS` has the program start N subagents of its own kind, each told to stream. With
  the word `flooding`, each is told to flood.
- `code:KB` streams one code block of that size, 2,000 chunks a second.
"""

import asyncio
import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count, cycle, islice
from urllib.request import urlopen

from aiohttp import web

RATE = 50
BURST_CHUNKS = 200
MARKDOWN = """## the `parse_{n}` path
the **reader** splits each line, and *only then* checks the [header](docs/h{n}.md) of part {n}.

- `load_{n}()` opens the file and keeps **one** handle
- it calls `check({n})`, which can _raise_ on bad input

```python
def load_{n}(path, limit={n}):
    with open(path) as file:  # closed on error
        return [parse(line) for line in file][:limit]
```

| step | calls | cost |
|---|---|---|
| read | {n} | `low` |
| parse | 12 | **high** |

"""
ids = count(1)
stats = {"open": 0, "chunks": 0, "calls": 0, "started": [], "closed": [], "gaps": []}
reply_ends = {}
"""When each slow reply ended, by the id of its tool call."""
LIST_FOLDER = {"name": "ls", "arguments": '{"path": "."}'}


def tokens(first):
    """No two streams share a line, so no cache in a client is flattered."""
    for number in count(first * 1000):
        yield from re.findall(r"\s*\S{1,5}", "\n\n" + MARKDOWN.format(n=number))


def event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


class Chat:
    def __init__(self):
        self.id = f"chatcmpl-{next(ids)}"

    def chunk(self, choices, **more):
        head = {"id": self.id, "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
        return event({**head, "choices": choices, **more})

    def start(self):
        return self.chunk([{"index": 0, "delta": {"role": "assistant", "content": ""}}])

    def text(self, piece):
        return self.chunk([{"index": 0, "delta": {"content": piece}, "finish_reason": None}])

    def call_piece(self, **fields):
        return self.chunk([{"index": 0, "delta": {"tool_calls": [{"index": 0, **fields}]}}])

    def end(self, text, calls):
        made = [
            {
                "index": n,
                "id": f"call_{next(ids)}",
                "type": "function",
                "function": {"name": c["name"], "arguments": c["arguments"]},
            }
            for n, c in enumerate(calls)
        ]
        if not made:
            return self.finish("stop")
        return self.chunk([{"index": 0, "delta": {"tool_calls": made}}]) + self.finish("tool_calls")

    def finish(self, reason):
        usage = {"prompt_tokens": 100, "completion_tokens": 100, "total_tokens": 200}
        return (
            self.chunk([{"index": 0, "delta": {}, "finish_reason": reason}])
            + self.chunk([], usage=usage)
            + b"data: [DONE]\n\n"
        )


class Responses:
    def __init__(self):
        self.message = {
            "type": "message",
            "id": f"msg_{next(ids)}",
            "role": "assistant",
            "content": [],
        }

    def start(self):
        added = {"type": "response.output_item.added", "output_index": 0, "item": self.message}
        return event({"type": "response.created", "response": {"id": "r"}}) + event(added)

    def text(self, piece):
        place = {"item_id": self.message["id"], "output_index": 0, "content_index": 0}
        return event({"type": "response.output_text.delta", **place, "delta": piece})

    def end(self, text, calls):
        items = [self.message | {"content": [{"type": "output_text", "text": text}]}]
        items += [
            {"type": "function_call", "call_id": f"call_{next(ids)}", **call} for call in calls
        ]
        usage = {"input_tokens": 100, "output_tokens": 100, "total_tokens": 200}
        done = b"".join(
            event({"type": "response.output_item.done", "item": item}) for item in items
        )
        return done + event({"type": "response.completed", "response": {"id": "r", "usage": usage}})


class Anthropic:
    def start(self):
        block = {
            "type": "content_block_start",
            "index": 0,
            "content_block": {"type": "text", "text": ""},
        }
        return event(
            {"type": "message_start", "message": {"usage": {"input_tokens": 100}}}
        ) + event(block)

    def text(self, piece):
        return event(
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": piece},
            }
        )

    def end(self, text, calls):
        last = {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": 100},
        }
        return event(last) + event({"type": "message_stop"})


def tools_of(body):
    for tool in body.get("tools") or ():
        for inner in tool.get("tools") or [tool.get("function", tool)]:
            yield inner.get("name"), tool.get("name") if "tools" in tool else None, inner


def spawning(body, members, job):
    """The calls with which each program starts its subagents, and then waits for them."""
    tools = {name: (space, tool) for name, space, tool in tools_of(body)}
    outputs = [
        m
        for m in body.get("input") or body["messages"]
        if m.get("role") == "tool" or m.get("type") == "function_call_output"
    ]

    def call(name, **arguments):
        space, tool = tools[name]
        known = {k: v for k, v in arguments.items() if k in tool["parameters"]["properties"]}
        return {"name": name, "arguments": json.dumps(known)} | (
            {"namespace": space} if space else {}
        )

    # Our orchestrator has to load its tools for teams first, and that request is timed too.
    if "read" in tools and "tool_search" in tools and not outputs:
        return [call("tool_search", query="swarm")]
    if "swarm_spawn" in tools and len(outputs) == 1:
        return [
            call("swarm_spawn", agent_type="worker", description=f"part {n}", task=job)
            for n in range(members)
        ]
    if "swarm_collect" in tools and len(outputs) == 1 + members:
        return [call("swarm_collect")]
    if "task" in tools and not outputs:
        return [
            call("task", description=f"part {n}", prompt=job, subagent_type="general")
            for n in range(members)
        ]
    if "spawn_agent" in tools and not outputs:
        return [
            call("spawn_agent", message=job, task_name=f"part_{n}", fork_turns="none")
            for n in range(members)
        ]
    if "wait_agent" in tools and len(outputs) == members:
        agents = re.findall(r'agent_id\\*": ?\\*"([\w-]+)', json.dumps(outputs))
        return [call("wait_agent", targets=agents, timeout_ms=120_000)]
    return []


async def paced(response, speaker, pieces, interval, batch=1):
    loop, written = asyncio.get_running_loop(), []
    begun = loop.time()
    stats["open"] += 1
    stats["started"].append(time.monotonic())
    try:
        for number in count(1):
            if not (some := list(islice(pieces, batch))):
                return "".join(written)
            await response.write(b"".join(map(speaker.text, some)))
            written += some
            stats["chunks"] += len(some)
            await asyncio.sleep(begun + number * interval - loop.time())
    finally:
        stats["open"] -= 1
        stats["closed"].append(time.monotonic())


async def slow_reply(response, speaker, *, has_call, is_whole):
    """Replies differ in length, so that members do not stay in step."""
    number = next(ids)
    await paced(response, speaker, islice(tokens(number), 16 + number % 9), 1 / RATE)
    if not has_call:
        return await response.write_eof(speaker.finish("stop"))
    call_id, last = f"call_{number}", b""
    if is_whole:
        last = speaker.call_piece(id=call_id, type="function", function=LIST_FOLDER)
    else:
        opening = LIST_FOLDER | {"arguments": ""}
        await response.write(speaker.call_piece(id=call_id, type="function", function=opening))
        for piece in re.findall(".{1,5}", LIST_FOLDER["arguments"]):
            await response.write(speaker.call_piece(function={"arguments": piece}))
            await asyncio.sleep(1 / RATE)
    last += speaker.finish("tool_calls")
    reply_ends[call_id] = time.monotonic()
    return await response.write_eof(last)


async def complete(request):
    data = await request.read()
    arrived = time.monotonic()
    body = json.loads(data)
    messages = body.get("input") or body["messages"]
    results = [message for message in messages if message.get("role") == "tool"]
    if results and results[-1]["tool_call_id"] in reply_ends:
        stats["gaps"].append(arrived - reply_ends.pop(results[-1]["tool_call_id"]))
    asked = json.dumps([message for message in messages if message.get("role") == "user"])
    orders = (
        re.findall(r"(stream|burst|slow|flood|spawn|code):(\d+)(?::(\d+))?", asked)
        if body.get("tools")
        else []
    )
    kind, amount, seconds = orders[-1] if orders else ("", "0", "")
    speaker = {"completions": Chat, "responses": Responses, "messages": Anthropic}[
        request.path.rpartition("/")[2]
    ]()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    if kind == "slow" and "closing" in asked:
        response.force_close()
    await response.prepare(request)
    await response.write(speaker.start())
    stats["calls"] += 1
    text, calls = "ok", []
    has_call = len(results) < int(amount) - 1
    try:
        if kind == "slow":
            await slow_reply(response, speaker, has_call=has_call, is_whole="whole" in asked)
            return response
        if kind == "flood":
            # A member that repeats one call word for word is stopped.
            command = f"yes {next(ids)}"
            calls = [{"name": "bash", "arguments": json.dumps({"command": command})}]
        elif kind == "stream":
            text = await paced(
                response, speaker, islice(tokens(next(ids)), int(amount) * RATE), 1 / RATE
            )
        elif kind == "code":
            lines = "".join(
                f"value_{n} = compute({n}, 'text')  # why\n"
                for n in range(int(amount) * 1000 // 40)
            )
            text = await paced(
                response,
                speaker,
                iter(re.findall(r".{1,16}", f"```python\n{lines}```", re.S)),
                0.01,
                20,
            )
        elif kind == "burst":
            for piece in islice(cycle(["some ", "words "]), BURST_CHUNKS):
                await response.write(speaker.text(piece))
            calls = [LIST_FOLDER] * has_call
        else:
            await response.write(speaker.text(text))
            job = "flood:1" if "flooding" in asked else f"stream:{seconds}"
            calls = spawning(body, int(amount), job) if kind else []
        await response.write(speaker.end(text, calls))
    except ConnectionResetError:
        pass
    return response


async def report(request):
    answer = web.json_response(stats)
    if "reset" in request.query:
        stats.update(chunks=0, calls=0, started=[], closed=[], gaps=[])
    return answer


async def serve():
    app = web.Application(client_max_size=1 << 28)
    app.add_routes([web.get("/stats", report), web.post("/{path:.*}", complete)])
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


class LoadServer:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}/v1"

    def stats(self, *, reset=False):
        with urlopen(self.url.replace("/v1", "/stats") + "?reset" * reset) as answer:
            return json.load(answer)


@contextmanager
def load_server():
    with subprocess.Popen(
        [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        try:
            yield LoadServer(int(process.stdout.readline()))
        finally:
            process.kill()


if __name__ == "__main__":
    asyncio.run(serve())
