"""Replays recordings of real providers through the installed swarm-tui, from a loopback server.

    python benchmarks/replay.py pydantic-ai/tests/models ai/packages

Each recording is answered to a new session in an empty folder, with nobody there to approve a tool.
It prints what came out wrong, and then the table of docs/models.md.
"""

import argparse
import asyncio
import json
import os
import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import swarm_tui
from swarm_tui import events as ev
from swarm_tui.session.session import Session

# The checkout comes last, so that it cannot take the place of the installed program.
sys.path.append(str(Path(__file__).parent.parent))
from benchmarks.recordings import load, parts_of, stream_of, whole_reply
from tests.scripted import Raw, ScriptedServer

PREFIXES = {"chat": "", "responses": "openai:", "messages": "anthropic:"}
ASKED_FOR = ("text", "thinking", "redacted_thinking", "tool_use")
ASKED_FOR += ("message", "reasoning", "function_call")
"""The kinds of output that swarm-tui's requests allow. The others come from a provider's own tools."""
WORTH_RETRYING = re.compile(r"tool_use_failed|rate-limited|RESOURCE_EXHAUSTED")
COLUMNS = ("streams", "whole replies", "follow-ups", "errors", "not asked for")


@dataclass
class Played:
    events: list
    requests: list

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def problem(self):
        return self.all(ev.TurnEnded)[0].problem


async def play(server, workspace, exchange):
    """Has a session get the recorded answer, and then send the request that follows it."""
    answers = [_raw(recorded) for recorded in (exchange.before, exchange) if recorded]
    server.requests = []
    server.script = lambda seen: answers.pop(0) if answers else "The end."
    settings = {
        "base_url": server.url,
        "model": PREFIXES[exchange.api] + exchange.model,
        "requests": {"max_output_tokens": 1000},
    }
    session, events = await Session.open(workspace, settings), []

    def note(event):
        events.append(event)
        if isinstance(event, ev.Waited):
            asyncio.get_running_loop().call_soon(session.stop_all)

    session.subscribe(note)
    try:
        for prompt in ("Begin.", "Go on."):
            if len(server.requests) < 2 and not any(isinstance(e, ev.Waited) for e in events):
                session.say(prompt)
                await session.rested()
            if exchange.status != 200 and not answers:
                break
    finally:
        await session.close()
    return Played(events, server.requests)


def _raw(exchange):
    if exchange.status == 200:
        return Raw.of(*stream_of(exchange))
    return Raw(json.dumps(exchange.body).encode(), exchange.status)


def output_of(api, whole):
    """Returns a whole reply as the messages that would hold it in a request."""
    if api == "responses":
        return whole.get("output", [])
    if api == "messages":
        return [{"role": "assistant", "content": whole["content"]}]
    return [choice["message"] | {"role": "assistant"} for choice in whole["choices"][:1]]


def facts(messages):
    """Yields what the model wrote in these messages, in order, in a form that all protocols share."""
    for message in messages:
        if message.get("type") == "function_call":
            yield "call", message["call_id"], message["name"], _arguments(message["arguments"])
        elif message.get("type") == "reasoning":
            yield from _present(message, "encrypted_content", "content")
        elif message.get("role") == "assistant":
            yield from _facts_of_message(message)
        else:
            continue
        yield from _present(message, "id", "phase")


def _facts_of_message(message):
    yield from _present(message, "reasoning", "reasoning_content", "extra_content")
    for detail in message.get("reasoning_details") or ():
        yield from _present(detail, "text", "summary", "signature", "data", label="detail ")
    for part in parts_of(message.get("content")):
        if part["type"] in ("text", "output_text"):
            yield "said", part["text"]
        elif part["type"] == "tool_use":
            yield "call", part["id"], part["name"], _arguments(json.dumps(part["input"]))
        elif "thinking" in part["type"]:
            yield from _present(part, "thinking", "signature", "data")
    for call in message.get("tool_calls") or ():
        function = call.get("function") or {}
        yield "call", call.get("id"), function.get("name"), _arguments(function.get("arguments"))
        yield from _present(call, "extra_content")


def _present(item, *fields, label=""):
    return ((label + f, json.dumps(item[f], sort_keys=True)) for f in fields if item.get(f))


def _arguments(text):
    try:
        return json.dumps(json.loads(text or "{}"), sort_keys=True)
    except ValueError:
        return text


def _words(found):
    """Replies in several parts are joined with blank lines, so spaces are not compared."""
    return "".join("".join(fact[1].split()) for fact in found if fact[0] == "said")


def recorded_tokens(api, usage):
    """Returns all the input, the output, and the part of the input that was read from a cache."""
    cached = re.findall(r'"(?:\w*cached_tokens|cache_read_input_tokens)": (\d+)', json.dumps(usage))
    read = max(map(int, cached), default=0)
    if api == "chat":
        prompt = usage["prompt_tokens"]
        return prompt, usage.get("total_tokens", prompt + usage["completion_tokens"]) - prompt, read
    if api == "responses":
        return usage["input_tokens"], usage["output_tokens"], read
    written = usage.get("cache_creation_input_tokens") or 0
    return usage["input_tokens"] + read + written, usage["output_tokens"], read


def faults_in_reading(exchange, whole, played):
    """Yields each way in which the reply that was stored differs from the recorded one."""
    if whole.get("error"):
        yield from faults_in_handling(whole, played, sent=1)
        return
    if re.search(
        r'"(stop_reason|type|finish_reason)": "(refusal|content_filter)', json.dumps(whole)
    ):
        if "refused" not in played.problem:
            yield "a refusal was not named"
        return
    if played.problem or played.all(ev.Waited):
        yield f"not read: {played.problem or played.all(ev.Waited)[0].reason}"
        return
    expected = list(facts(output_of(exchange.api, whole)))
    reply = played.all(ev.Replied)[0].message
    if _words([("said", reply.text)]) != _words(expected):
        yield "the text differs"
    calls = [fact for fact in expected if fact[0] == "call"]
    made = [(call.name, _arguments(call.arguments)) for call in reply.tool_calls]
    if made != [call[2:] for call in calls]:
        yield "the tool calls differ"
    sent_back = [fact[1] for fact in facts(played.requests[1].messages) if fact[0] == "call"]
    if any(call[1] and call[1] not in sent_back for call in calls):
        yield "a call's id was not sent back"
    yield from faults_in_counting(exchange.api, whole.get("usage"), played.all(ev.Spent)[0].usage)


def faults_in_counting(api, recorded, usage):
    stated = recorded_tokens(api, recorded) if recorded else (0, 0, 0)
    counted = (usage.input_tokens, usage.output_tokens, usage.cached_tokens)
    if not stated[0]:
        if not usage.estimated:
            yield "no input was stated, and none was estimated"
    elif counted != stated:
        yield f"counted {counted} tokens, where the provider did {stated}"
    match recorded:
        case {"cost": 0, "cost_details": {"upstream_inference_cost": float(cost)}} | {
            "cost": float(cost)
        } if (usage.cost_usd or 0) < cost:
            yield f"counted ${usage.cost_usd}, where the provider charged ${cost}"


def faults_in_follow_up(exchange, whole, played):
    """Yields what the recorded client sent back of the reply, and we did not."""
    written = list(facts(output_of(exchange.api, whole)))
    theirs = [fact for fact in facts(exchange.follow_up) if fact in written and fact[0] != "said"]
    ours = list(facts(played.requests[1].messages)) if len(played.requests) > 1 else []
    if missing := sorted({fact[0] for fact in theirs if fact not in ours}):
        yield f"not sent back: {', '.join(missing)}"
    elif [fact for fact in ours if fact in theirs] != theirs:
        yield "sent back in another order"
    if _words(ours) != _words(written):
        yield "the text was not sent back"


def faults_in_handling(body, played, sent):
    """An error that will pass is waited out. Any other is mended, or shown in the provider's words."""
    waits = played.all(ev.Waited)
    if WORTH_RETRYING.search(json.dumps(body)):
        asked = re.search(r'"retryDelay": "([\d.]+)s', json.dumps(body))
        if not waits or waits[0].seconds < (float(asked[1]) if asked else 0):
            yield "not waited out"
    elif waits:
        yield "sent again as it was"
    elif played.problem:
        if " ".join(body["error"]["message"].split())[:60].rstrip(".") not in played.problem:
            yield f"its cause is not shown: {played.problem}"
    elif played.requests[sent].body == played.requests[sent - 1].body:
        yield "sent again as it was"


def judge(exchange, played):
    """Yields each column that the exchange counts in, with its faults there."""
    if exchange.status != 200:
        yield "errors", list(faults_in_handling(exchange.body, played, 1 + bool(exchange.before)))
        return
    whole = whole_reply(exchange)
    faults = list(faults_in_reading(exchange, whole, played))
    items = whole.get("output") or whole.get("content") or ()
    is_unfinished = whole.get("status") in ("queued", "in_progress")
    if is_unfinished or any(item["type"] not in ASKED_FOR for item in items):
        yield "not asked for", faults
        return
    yield "whole replies" if exchange.chunks is None else "streams", faults
    if any(facts(exchange.follow_up or ())) and not whole.get("error"):
        yield "follow-ups", list(faults_in_follow_up(exchange, whole, played))


async def replay(exchanges, workspace):
    server = ScriptedServer()
    right, tried = defaultdict(Counter), defaultdict(Counter)
    for exchange in exchanges:
        played = await play(server, workspace, exchange)
        for column, faults in judge(exchange, played):
            for row in (exchange.provider, "all"):
                tried[row][column] += 1
                right[row][column] += not faults
            if faults:
                print(f"{column}, {exchange.provider}, {exchange.name}: {'; '.join(faults)}")
    server.close()
    print(f"\n| provider | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    for row in sorted(tried, key=lambda name: (name == "all", name)):
        cells = [f"{right[row][c]} of {tried[row][c]}" if tried[row][c] else "" for c in COLUMNS]
        print(f"| {row} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", nargs="+", type=Path, help="folders that hold recordings")
    parser.add_argument("--only", default="", help="a part of the names of those to replay")
    given = parser.parse_args()
    found = [exchange for folder in given.folders for exchange in load(folder)]
    if not (exchanges := [exchange for exchange in found if given.only in exchange.name]):
        parser.error(
            "No recordings were found. Name folders with cassettes or __fixtures__ inside."
        )
    print(f"Replaying {len(exchanges)} exchanges through {Path(swarm_tui.__file__).parent}.")
    with TemporaryDirectory() as folder:
        # The user's own settings, keys and MCP servers must have no part in it.
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=folder)
        workspace = Path(folder, "project")
        workspace.mkdir()
        asyncio.run(replay(exchanges, workspace))


if __name__ == "__main__":
    main()
