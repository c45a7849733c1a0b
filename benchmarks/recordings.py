"""Loading other projects' recordings of providers, as exchanges that can be served again.

It reads pydantic-ai's cassettes (`*.yaml`) and the AI SDK's fixtures (`*.chunks.txt`, `*.sse` and the
errors among `*.json`). A reply is kept both as a stream and in the form that an unstreamed one has.
"""

import json
from dataclasses import dataclass
from itertools import pairwise
from urllib.parse import urlsplit

import yaml

APIS = {"/chat/completions": "chat", "/responses": "responses", "/messages": "messages"}
ENDINGS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
_REPLY_FIELDS = {"choices", "output", "content", "error"}
PROVIDER_BY_WORD = {
    "openrouter": "OpenRouter",
    "azure": "Azure OpenAI",
    "googleapis": "Gemini",
    "google": "Gemini",
    "anthropic": "Anthropic",
    "deepseek": "DeepSeek",
    "groq": "Groq",
    "mistral": "Mistral",
    "ollama": "Ollama",
    ":11434": "Ollama",
    "xai": "xAI",
    "compatible": "others",
    "openai": "OpenAI",
}
STATUS_OF_FIXTURE = {"RESOURCE_EXHAUSTED": 429, "insufficient_quota": 429}
"""The fixtures hold only the body of an error. The rest came with a 400."""


@dataclass
class Exchange:
    name: str
    provider: str
    api: str
    model: str
    status: int = 200
    body: dict | None = None
    """The whole reply, or the error."""
    chunks: list | None = None
    """The stream, if it was recorded as one."""
    follow_up: list | None = None
    """The messages of the next request, if the provider accepted it."""
    before: "Exchange | None" = None
    """The reply that came before an error."""


def load(folder):
    for path in sorted(folder.rglob("*")):
        if "cassettes" in path.parts and path.suffix == ".yaml":
            yield from _cassette(path)
        elif "__fixtures__" in path.parts and path.name.endswith((".chunks.txt", ".sse")):
            yield from _fixture_streams(path)
        elif "__fixtures__" in path.parts and path.suffix == ".json":
            yield from _fixture_error(path)


def _provider(place):
    return next((name for word, name in PROVIDER_BY_WORD.items() if word in place), "others")


def _chunks(text):
    lines = (line.removeprefix("data:").strip() for line in text.split("\n"))
    return [json.loads(line) for line in lines if line.startswith("{")]


def _cassette(path):
    recorded = []
    for number, seen in enumerate(yaml.load(path.read_bytes(), yaml.CSafeLoader)["interactions"]):
        request = seen.get("request", {})
        url = urlsplit(request.get("uri", ""))
        api = next((api for end, api in APIS.items() if url.path.endswith(end)), None)
        if not api or "parsed_body" not in request:
            continue
        asked, response = request["parsed_body"], seen["response"]
        exchange = Exchange(f"{path.stem} #{number}", _provider(url.netloc), api, asked["model"])
        exchange.status, exchange.body = response["status"]["code"], response.get("parsed_body")
        text = response.get("body", {}).get("string", "")
        if text.lstrip().startswith("{"):
            exchange.body = json.loads(text)
        elif text:
            exchange.chunks = _chunks(text)
        if exchange.status == 200 and exchange.body and not exchange.body.keys() & _REPLY_FIELDS:
            continue  # It came from a test's own server, and is no reply at all.
        recorded.append((exchange, asked.get("messages") or asked.get("input") or []))
    for (first, sent), (second, sent_next) in pairwise(recorded):
        is_continued = len(sent_next) > len(sent) and first.status == 200
        if not is_continued or (first.api, first.model) != (second.api, second.model):
            continue
        if second.status == 200:
            first.follow_up = sent_next[len(sent) :]
        else:
            second.before = first
    return [exchange for exchange, _ in recorded]


def _package(path):
    return path.parts[path.parts.index("src") - 1] if "src" in path.parts else ""


def _fixture_streams(path):
    try:
        chunks = _chunks(path.read_text())
    except ValueError:
        print(f"Left out, because a line of it is not JSON: {path.name}")
        return
    first = chunks[0] if chunks else {}
    if first.get("type") == "message_start":
        api, model = "messages", first["message"].get("model")
    elif first.get("type") == "response.created":
        api, model = "responses", first["response"].get("model")
    elif "choices" in first and "completion" not in path.parts:
        api, model = "chat", chunks[-1].get("model")
    else:
        return
    # One file may hold the replies of several steps.
    ends = [at + 1 for at, chunk in enumerate(chunks[:-1]) if chunk.get("type") in ENDINGS]
    provider = "others" if "bedrock" in _package(path) else _provider(_package(path))
    for number, (start, end) in enumerate(pairwise([0, *ends, len(chunks)])):
        name = f"{path.name} #{number}"
        yield Exchange(name, provider, api, model or "unnamed", chunks=chunks[start:end])


def _fixture_error(path):
    body = json.loads(path.read_text())
    error = body.get("error") if isinstance(body, dict) else None
    if isinstance(error, dict) and "image" not in path.parts:
        status = STATUS_OF_FIXTURE.get(error.get("status") or error.get("code"), 400)
        api = "responses" if "responses" in path.parts else "chat"
        yield Exchange(path.name, _provider(_package(path)), api, "gpt-5", status, body)


def whole_reply(exchange):
    """Returns the reply as it would have come unstreamed. This uses none of swarm-tui's readers."""
    if exchange.chunks is None:
        return exchange.body
    join = {"chat": _join_chat, "responses": _join_responses, "messages": _join_messages}
    return join[exchange.api](exchange.chunks)


def _join_responses(chunks):
    whole = chunks[-1].get("response", {})
    # Reasoning is sealed anew for the last event, and clients keep the item that they saw first.
    done = [chunk["item"] for chunk in chunks if chunk["type"] == "response.output_item.done"]
    return whole | {"output": done or whole.get("output", [])}


def _join_messages(chunks):
    whole, blocks = {}, {}
    for chunk in chunks:
        if chunk["type"] == "message_start":
            whole, blocks = dict(chunk["message"]), dict(enumerate(chunk["message"]["content"]))
        elif chunk["type"] == "content_block_start":
            blocks[chunk["index"]] = dict(chunk["content_block"])
        elif chunk["type"] == "content_block_delta":
            _add_strings(blocks[chunk["index"]], chunk["delta"])
        elif chunk["type"] == "message_delta":
            counts = {name: n for name, n in chunk["usage"].items() if n is not None}
            whole |= chunk["delta"] | {"usage": whole["usage"] | counts}
    for block in blocks.values():
        if block.get("partial_json"):
            block["input"] = json.loads(block["partial_json"])
    return whole | {"content": list(blocks.values())}


def _join_chat(chunks):
    whole, message, calls, details, finish = {}, {"content": []}, {}, {}, None
    for chunk in chunks:
        usage = chunk.get("usage") or chunk.get("x_groq", {}).get("usage")
        whole |= {"usage": usage} if usage else {}
        whole |= {"error": chunk["error"]} if chunk.get("error") else {}
        for choice in chunk.get("choices") or ():
            delta = dict(choice.get("delta") or {})
            finish = choice.get("finish_reason") or finish
            message["content"] += parts_of(delta.pop("content", None))
            _add_strings(message, delta)
            for part in delta.get("reasoning_details") or ():
                _add_strings(details.setdefault((part["type"], part.get("index")), {}), part)
            for call in delta.get("tool_calls") or ():
                known = calls.setdefault(call.get("index"), call | {"function": {}})
                _add_strings(known["function"], call["function"])
    message["tool_calls"] = list(calls.values())
    message["reasoning_details"] = list(details.values())
    return whole | {"choices": [{"message": message, "finish_reason": finish}]}


def _add_strings(whole, piece):
    for field, value in piece.items():
        if isinstance(value, str) and field in ("type", "role", "format", "id"):
            whole.setdefault(field, value)
        elif isinstance(value, str):
            whole[field] = (whole.get(field) or "") + value


def parts_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def stream_of(exchange):
    """Returns the recorded stream, or else the whole reply in the events of its protocol."""
    ending = ["[DONE]"] if exchange.api == "chat" else []
    if exchange.chunks is not None:
        return [*exchange.chunks, *ending]
    split = {"chat": _split_chat, "responses": _split_responses, "messages": _split_messages}
    return [*split[exchange.api](exchange.body), *ending]


def _split_chat(whole):
    choices = []
    for choice in whole.get("choices") or ():
        calls = enumerate(choice["message"].get("tool_calls") or ())
        delta = choice["message"] | {"tool_calls": [call | {"index": at} for at, call in calls]}
        choices.append(choice | {"message": None, "delta": delta})
    yield whole | {"choices": choices}


def _split_responses(whole):
    for item in whole["output"]:
        yield {"type": "response.output_item.done", "item": item}
    # A few cassettes were edited, and say "complete".
    status = "completed" if whole["status"] == "complete" else whole["status"]
    yield {"type": f"response.{status}", "response": whole}


def _split_messages(whole):
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        deltas = {name: block[name] for name in ("text", "thinking", "signature") if name in block}
        opening = block | dict.fromkeys(deltas, "")
        if "input" in block:
            opening["input"], deltas["partial_json"] = {}, json.dumps(block["input"])
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        for name, value in deltas.items():
            yield {"type": "content_block_delta", "index": index, "delta": {name: value}}
    ending = {name: whole.get(name) for name in ("stop_reason", "stop_details")}
    yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
    yield {"type": "message_stop"}
