"""What the board tools say of themselves. Each says only what is so in this swarm."""

from swarm_tui.records import SwarmPlan
from swarm_tui.swarm.board import MAX_POST_CHARS, MAX_POSTS, MAX_POSTS_PER_MEMBER
from swarm_tui.swarm.findings import MAX_FINDING_CHARS
from swarm_tui.swarm.forgetting import forgets_rounds
from swarm_tui.swarm.votes import MAX_ANSWER_CHARS
from swarm_tui.tools.describing import described
from swarm_tui.tools.protocol import Tool


def described_post(tool: Tool, plan: SwarmPlan) -> Tool:
    kinds = _kinds_of_post(plan)
    returned = "the post's id"
    if plan.has_claims:
        returned += ", and for a report the verdict and what is next for you"
    description = (
        f"Post on the swarm's board. Returns {returned}. Apart from your reports, you have "
        f"{MAX_POSTS_PER_MEMBER} posts and the swarm has {MAX_POSTS}. A repeat is refused."
    )
    meanings = " ".join(f"{kind}: {meaning}" for kind, meaning in kinds.items())
    return described(
        tool,
        description,
        {
            "kind": {"enum": list(kinds), "description": meanings},
            "text": f"At most {MAX_POST_CHARS:,} characters.",
            "to": "A member's id, to keep the post from the other members.",
            "re": "The id of the post that this answers, such as p3.",
            "key": "The key that you report on. Leave it out if you hold exactly one.",
        },
        unlisted=() if plan.has_claims else ("key",),
    )


def _kinds_of_post(plan: SwarmPlan) -> dict[str, str]:
    talk = {
        "tell": "something that others need now. Those at work get it before their next step.",
        "ask": "a question, sent like a tell. It does not wait for the answer.",
    }
    if plan.has_vote:
        return talk | {"result": "your one report of a turn. Use board_vote for that instead."}
    if not plan.has_claims:
        return talk | {
            "result": "your report of this turn. If you cannot change files, it ends your turn.",
            "failed": "the same, to give up and say why. Any changes of yours are set aside.",
        }
    reports = {
        "result": "your report that a key is done, which the user reads. Say what you found, or "
        "what you changed and how you tested it: the first line then heads its commit.",
        "failed": "your report that you give a key up, and why. Another try starts without your "
        "changes.",
    }
    return reports if plan.best_of > 1 else reports | talk


def described_read(tool: Tool, plan: SwarmPlan) -> Tool:
    if not forgets_rounds(plan):
        return described(tool, unlisted=["round"])
    return described(tool, arguments={"round": "Returns the posts of this earlier round instead."})


def described_take(tool: Tool, plan: SwarmPlan) -> Tool:
    bound = f" You may hold {plan.hold} at a time." if plan.hold else ""
    description = (
        f"Take a free key, so that no other member works on it.{bound} Returns the key and any "
        "instructions for it, or who holds it and which keys are free."
    )
    return described(tool, description, {"key": "Leave it out to get the next free one."})


def described_vote(tool: Tool, plan: SwarmPlan) -> Tool:
    answer: dict[str, object] = {"enum": list(plan.choices), "description": "Your choice."}
    if not plan.choices:
        answer = {
            "description": f"A word or a short phrase, of at most {MAX_ANSWER_CHARS} characters. To "
            "agree with an answer, use its very words."
        }
    longest = max(map(len, plan.choices), default=MAX_ANSWER_CHARS)
    room = MAX_POST_CHARS - longest - len("VOTE: \n")
    reason = f"Your argument, which is what may persuade the others. At most {room:,} characters."
    return described(tool, arguments={"answer": answer, "reason": reason})


def described_finding(tool: Tool, plan: SwarmPlan) -> Tool:
    arguments = {
        "severity": "high for a security hole, lost data or a crash, medium for other wrong "
        "behaviour, and low for the rest.",
        "path": "A file or folder that exists, with no line number.",
        "text": "What goes wrong, on what input, and the remedy if you see it. Whoever checks or "
        f"mends it has only this. At most {MAX_FINDING_CHARS:,} characters.",
        "line": "Counted from 1. Leave it out if the problem is the whole file.",
    }
    return _with_key(described(tool, arguments=arguments), plan)


def described_check(tool: Tool, plan: SwarmPlan) -> Tool:
    terms = plan.terms
    has_check = terms.check or any(own.check for own in plan.details.values())
    steps = {"the tests": terms.tests, "your check": has_check, "the gate": terms.gate}
    run = " and then ".join(name for name, is_run in steps.items() if is_run)
    description = (
        f"Run {run} on your changes merged with the trunk, as submitting would. It submits nothing "
        "and uses no try. Returns whether your work would count, and the output of what failed."
    )
    return _with_key(described(tool, description), plan)


def _with_key(tool: Tool, plan: SwarmPlan) -> Tool:
    """List the `key` argument only where a member can hold several."""
    if plan.has_claims and not plan.deal and plan.hold != 1:
        return described(tool, arguments={"key": "Needed only if you hold several keys."})
    return described(tool, unlisted=["key"])
