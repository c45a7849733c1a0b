"""A session's findings as a SARIF 2.1.0 log."""

import re
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from swarm_tui.records import Finding
from swarm_tui.session.contents import Contents
from swarm_tui.swarm.findings import SEVERITIES
from swarm_tui.text import printable

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {"high": "error", "medium": "warning", "low": "note"}
# There is one rule for all severities, so that an alert stays the same one when it is regraded.
_RULE = {
    "id": "finding",
    "shortDescription": {"text": "Finding by a swarm"},
    "fullDescription": {"text": "A language model reported this while it reviewed the code."},
    "help": {"text": "Check the finding against the code before you act on it."},
}


def as_sarif(contents: Contents) -> dict[str, Any]:
    """All swarms share one run, because GitHub takes one run for a tool and category."""
    # GitHub ignores `suppressions`, and would open an alert for a refuted finding.
    standing = [
        (swarm, finding, fingerprint)
        for swarm, finding, fingerprint in _fingerprinted(contents)
        if finding.status != "refuted"
    ]
    standing.sort(key=lambda entry: SEVERITIES.index(entry[1].severity))
    run = {
        "tool": {"driver": {"name": "swarm-tui", "rules": [_RULE]}},
        "invocations": [_invocation(contents)],
        "results": [_result(*entry) for entry in standing],
        "properties": {"session": contents.session},
    }
    return {"version": "2.1.0", "$schema": _SCHEMA, "runs": [run]}


def _fingerprinted(contents: Contents) -> Iterator[tuple[str, Finding, str]]:
    """Each distinct finding with its swarm, and a fingerprint that survives a move to another line."""
    distinct: dict[tuple[str, str, int], tuple[str, Finding]] = {}
    for swarm in contents.swarms:
        for finding in swarm.findings.values():
            words = " ".join(finding.text.casefold().split())
            identity = (_uri(finding.path), words, finding.line or 0)
            # A later swarm has the last word, but a mere repeat does not undo a verdict.
            if identity not in distinct or finding.status != "unverified":
                distinct[identity] = (swarm.name, finding)
    occurrences: Counter[str] = Counter()
    for identity in sorted(distinct):
        uri, words, _ = identity
        digest = sha256(f"{uri}\n{words}".encode()).hexdigest()[:32]
        occurrences[digest] += 1
        yield *distinct[identity], f"{digest}:{occurrences[digest]}"


def _result(swarm: str, finding: Finding, fingerprint: str) -> dict[str, Any]:
    place: dict[str, Any] = {
        "artifactLocation": {"uri": _uri(finding.path), "uriBaseId": "%SRCROOT%"}
    }
    if finding.line is not None and finding.line >= 1:
        place["region"] = {"startLine": finding.line}
    return {
        "ruleId": _RULE["id"],
        "level": _LEVELS[finding.severity],
        "message": _message(finding.text),
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"pathAndText/v1": fingerprint},
        "properties": {
            "swarm": swarm,
            "id": finding.id,
            "severity": finding.severity,
            "status": finding.status,
            "members": list(finding.members),
            "verifier": finding.verifier,
            "reason": printable(finding.reason),
        },
    }


def _uri(path: str) -> str:
    relative = PurePosixPath(path.lstrip("/"))
    return quote(str(relative))


def _message(text: str) -> dict[str, str]:
    """In a SARIF message, `{0}` is a placeholder and `[text](target)` is a link."""
    plain = printable(text).strip() or "The finding has no text."
    plain = plain.replace("{", "{{").replace("}", "}}")
    # Other brackets need no escape, and a viewer might show its backslash.
    if "](" in plain:
        plain = re.sub(r"[\\\[\]]", r"\\\g<0>", plain)
    return {"text": plain}


def _invocation(contents: Contents) -> dict[str, Any]:
    if not contents.damaged_lines:
        return {"executionSuccessful": True}
    note = {"level": "error", "message": _message(contents.damage_note)}
    return {"executionSuccessful": False, "toolExecutionNotifications": [note]}
