"""Telling from a server's complaint whether to retry, compact or give up.

A status says little. A spent quota comes as 400, 402, 403 or 429, and a rate limit as 402 or 429.
So the words are looked at first, in the same way for an error page and an error inside a stream.
"""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from swarm_tui import wire_json
from swarm_tui.models.protocol import Fault, ModelError
from swarm_tui.text import one_line

_IN_FLIGHT = re.compile(r"in.flight.(budget|requests)")
_NO_QUOTA = re.compile(
    r"insufficient[ _](quota|credits|balance)|credit[ _]balance|billing_(hard_limit|limit|error)"
    r"|spend(ing)?[ _](limit|cap)|api usage limits|usage_limit_(exceeded|reached)"
    r"|key limit exceeded|budget has been exceeded|exceeded_current_quota|perday|models-per-day"
)
_CLOSED_ACCOUNT = re.compile(
    r"access_terminated|account_deactivated|organization(_on_hold| has been disabled)"
)
_BAD_KEY = re.compile(r"api[ _]key[ _](not valid|invalid|expired)|valid api key|incorrect api key")
_NO_MODEL = re.compile(r"model.not.(found|exist)|invalid.model\b|not a valid model|unknown.model")
_POLICY = re.compile(
    r"(usage|content|cyber|bio|filtering|management)[ _]polic|policy_violation|content_filter\b"
    r"|was flagged|prohibited_content|data_inspection_failed|content exists risk"
)
_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) (is )?too long|input token count"
    r"|maximum prompt length|prompt token count|reduce the length of the messages"
    r"|model token limit|range of input length|prompt exceeds max|maximum model length"
    r"|`inputs` tokens|request.too.large"
)
_BAD_SAMPLE = re.compile(r"tool_use_failed|output_parse_failed")
"""The server found fault with what the model wrote, and the next try may well be sound."""
_STATUS_OF_TYPE = {
    "rate_limit": 429,
    "rate limit": 429,
    "too_many_requests": 429,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "server_error": 500,
    "overloaded": 500,
    "invalid_": 400,
}
_ECHOES = ("input", "failed_generation", "flagged_input")
"""Fields that quote the conversation, whose words say nothing of the fault."""
_NAMED_WAIT = re.compile(r"(?:try again in|retry in|retry.after|retrydelay) (\d[\w.]*( [a-z]+)?)")
_SECONDS_IN = {"ms": 0.001, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_LONGEST_COMPLAINT = 20_000
_AFTER_REFUSAL = "Asking again will not help. Reword the request in a new session, or change model."


def status_error(
    status: int, body: bytes, headers: Mapping[str, str], *, server: str, key_variable: str
) -> ModelError:
    error = _parsed(body.decode(errors="replace"))
    return _judge(f"{server} answered {status}", status, error, headers, f" in {key_variable}")


def stream_error(error: Any) -> ModelError:
    """Returns the fault of an error that arrived inside a stream, after a 200."""
    return _judge("The server broke off its reply", _status_meant(error), error, {}, "")


def refusal(reason: str) -> ModelError:
    """Returns the fault of a reply that the model, or its provider's filter, would not give."""
    said = one_line(reason, 400).rstrip(".") or "no reason given"
    return ModelError(f"The model refused: {said}. {_AFTER_REFUSAL}", "refused")


def _judge(
    opening: str, status: int, error: Any, headers: Mapping[str, str], key_place: str
) -> ModelError:
    complaint = _complaint(error)
    wait = _retry_after(headers, complaint)
    fault, advice = _diagnose(status, complaint, key_place, may_wait=wait is not None)
    said = one_line(_message(error), 400).rstrip(".") or "no reason given"
    return ModelError(f"{opening}: {said}.", fault, wait, complaint, advice)


def _diagnose(status: int, complaint: str, key_place: str, *, may_wait: bool) -> tuple[Fault, str]:
    """Returns the fault and the advice for the user. The first rule that fits decides."""
    if status == 402 and (may_wait or _IN_FLIGHT.search(complaint)):
        # OpenRouter holds credit for each open request, and frees it as they end.
        return "rate-limit", ""
    if status == 402 or _NO_QUOTA.search(complaint):
        return "fatal", "The quota is used up; add credit, raise its limit or change model."
    if _CLOSED_ACCOUNT.search(complaint):
        return "fatal", "Check the account with its provider."
    if _POLICY.search(complaint):
        return "refused", f"The provider refused the request. {_AFTER_REFUSAL}"
    if status in (401, 403) or _BAD_KEY.search(complaint):
        return "fatal", f"Check the API key{key_place}."
    if status == 429:
        # A request that is larger than a whole minute's allowance never passes.
        return "overflow" if "request too large" in complaint else "rate-limit", ""
    if status in (404, 405) or 300 <= status < 400 or _NO_MODEL.search(complaint):
        return "fatal", "Check the model name and the base URL."
    if status == 413 or _OVERFLOW.search(complaint):
        return "overflow", ""
    if status in (408, 409, 498) or status >= 500 or _BAD_SAMPLE.search(complaint):
        return "transient", ""
    return "rejected", ""


def _status_meant(error: Any) -> int:
    """Returns the status that the error would have had, if the stream had not begun."""
    complaint = _complaint(error)
    if stated := re.search(r"\b(?:code|status|status_code) ([45]\d\d)\b", complaint):
        return int(stated[1])
    return next((status for word, status in _STATUS_OF_TYPE.items() if word in complaint), 500)


def _parsed(text: str) -> Any:
    try:
        return wire_json.decode(text, wire_json.ANY)
    except (ValueError, RecursionError):
        return text


def _complaint(error: Any) -> str:
    return "\n".join(_statements(error))[:_LONGEST_COMPLAINT].lower()


def _statements(error: Any, name: str = "") -> Iterator[str]:
    """Yields each value in the error, after the name of its field."""
    if name == "raw" and isinstance(error, str):
        error = _parsed(error)
    if isinstance(error, dict):
        for field, value in error.items():
            if field not in _ECHOES:
                yield from _statements(value, field)
    elif isinstance(error, list):
        for item in error:
            yield from _statements(item, name)
    elif error is not None:
        yield f"{name} {error}"


def _message(error: Any) -> str:
    match error:
        case [first, *_]:
            return _message(first)
        case {"message": said, "metadata": {"raw": raw}} if raw:
            # A router's own message is only "Provider returned error".
            return f"{said}: {_message(_parsed(raw) if isinstance(raw, str) else raw)}"
        case {"msg": said, "loc": [*place]}:
            return f"{said} ({'.'.join(map(str, place))})"
        case dict():
            said = (error.get(field) for field in ("error", "message", "detail", "code", "type"))
            return _message(next(filter(None, said), ""))
    return str(error)


def _retry_after(headers: Mapping[str, str], complaint: str) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    named = _NAMED_WAIT.search(complaint)
    parts = re.findall(r"(\d+(?:\.\d+)?) ?([a-z]*)", named[1]) if named else []
    return sum(float(number) * _seconds_in(unit) for number, unit in parts) if parts else None


def _seconds_in(unit: str) -> float:
    return _SECONDS_IN.get(unit) or _SECONDS_IN.get(unit.removesuffix("s"), 1)
