"""Telling from a server's complaint whether to retry, compact or give up."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from swarm_tui import wire_json
from swarm_tui.models.protocol import Fault, ModelError
from swarm_tui.text import one_line

_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|prompt is too long|input (is )?too long"
    r"|input token count|request_too_large",
    re.IGNORECASE,
)
_NO_QUOTA = re.compile(
    r"insufficient[ _](quota|credits|balance)|credit balance|billing_(hard_limit|error)|PerDay",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api[ _]key[ _](not valid|invalid)|valid api key", re.IGNORECASE)
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


def status_error(
    status: int, body: bytes, headers: Mapping[str, str], *, server: str, key_variable: str
) -> ModelError:
    text = body.decode(errors="replace")
    try:
        said = _message(wire_json.decode(body, wire_json.ANY))
    except ValueError:
        said = one_line(text)
    report = f"{server} answered {status}: {said.rstrip('.') or 'no reason given'}."
    if status == 402 or _NO_QUOTA.search(text):
        return ModelError(f"{report} The quota is used up; add credit or change model.", "fatal")
    if status in (401, 403) or _BAD_KEY.search(text):
        return ModelError(f"{report} Check the API key in {key_variable}.", "fatal")
    if status in (404, 405) or 300 <= status < 400:
        return ModelError(f"{report} Check the model name and the base URL.", "fatal")
    fault: Fault = "rejected"
    if status == 429:
        fault = "rate-limit"
    elif status == 413 or _OVERFLOW.search(text):
        fault = "overflow"
    elif status in (408, 409) or status >= 500:
        fault = "transient"
    return ModelError(report, fault, _retry_after(headers, text))


def stream_error(error: Any) -> ModelError:
    """An error that arrived inside a stream, after a 200."""
    text = str(error)
    fault: Fault = "transient"
    if _NO_QUOTA.search(text):
        fault = "fatal"
    elif re.search(r"rate[ _]limit|'code': 429", text, re.IGNORECASE):
        fault = "rate-limit"
    elif _OVERFLOW.search(text):
        fault = "overflow"
    return ModelError(f"The server broke off its reply: {_message(error)}", fault)


def _message(error: Any) -> str:
    if isinstance(error, list) and error:
        return _message(error[0])
    if isinstance(error, dict):
        return _message(error.get("error") or error.get("message") or error.get("detail") or "")
    return one_line(str(error), 400)


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return float(match[1]) if (match := _RETRY_DELAY.search(body)) else None
