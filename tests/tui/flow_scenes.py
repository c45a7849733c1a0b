"""An audit's report, a plan from its approval to its run, and a fix under way."""

import shlex
import sys

from tests.scripted import Say, call
from tests.support import make_repository
from tests.tui.scenes import FILES, FIX, scene
from tests.work.workers import result, write

FOUND = {
    "shop/cart.py": ("high", 2, "`total` ignores quantity, so two of an item cost as much as one."),
    "shop/orders.py": ("low", 2, "`place` accepts a cart with no items."),
    "shop/refunds.py": ("high", 2, "`refund` charges the customer a second time."),
    "shop/tax.py": ("medium", 5, "`with_tax` never rounds to the cent."),
}
VERDICTS = {
    "shop/cart.py": ("confirmed", "Line 2 reads only `item.price`."),
    "shop/orders.py": ("confirmed", "Nothing looks at the length of `cart.items`."),
    "shop/refunds.py": ("refuted", "The amount is negative, so it is paid out."),
    "shop/tax.py": ("confirmed", "1.11 comes out as 1.332."),
}
PLAN = call(
    "swarm_run",
    goal="Keep all money in whole cents.",
    agent="worker",
    check="grep -q Money shop/{key}.py",
    gate="sh check.sh",
    branch="cents",
    keys=[
        {"key": "money", "brief": "Add a Money type that holds whole cents."},
        {
            "key": "cart",
            "brief": "Have total() return Money, and count the quantity of each item.",
            "after": ["money"],
        },
        {"key": "tax", "brief": "Round the tax half up.", "after": ["money"]},
        {"key": "orders", "brief": "Store each total as Money.", "after": ["cart", "tax"]},
        {"key": "docs", "after": ["orders"], "check": "grep -q Money README.md"},
    ],
)
SUITE = """\
from types import SimpleNamespace as Thing

from shop import cart, orders, stock, tax

def test_quantity():
    assert cart.total([Thing(price=2, quantity=3)]) == 6

def test_rounding():
    assert tax.with_tax(1.11) == 1.33

def test_order():
    assert orders.place(Thing(items=[]))

def test_reserve():
    stock.reserve(Thing(count=1), 1)
"""
RUN_PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -B -m pytest -q\n"


async def audit(user, server):
    def script(seen):
        if seen.agent.startswith("verifier"):
            answer, reason = next(VERDICTS[path] for path in FOUND if FOUND[path][2] in seen.text)
            return call("board_vote", answer=answer, reason=reason)
        calls = [call("read", path=seen.key)]
        if seen.key in FOUND:
            severity, line, text = FOUND[seen.key]
            calls.append(
                call("board_finding", severity=severity, path=seen.key, line=line, text=text)
            )
        return [*calls, result(text="I read every line.")]

    server.script = script
    await user.enters(
        "/swarm --members 1 --concurrency 1 --claim shop/*.py --deal --verify find bugs that lose money"
    )
    await user.sees("3 findings")
    await user.waits_for_rest()


async def plan_to_approve(user, server):
    def member(seen):
        if seen.key == "money":
            return [write("shop/money.py", "class Money: ...\n"), result(text="Add Money.")]
        return Say(f"Reading shop/{seen.key}.py to see where", then="hang")

    server.plays(orchestrator=[Say("I will do this in five parts.", [PLAN])], others=member)
    await user.sees("budget")
    make_repository(user.session.workspace, {"check.sh": "test -d shop\n"})
    await user.enters("Keep all money in whole cents, and put that on the branch cents.")
    await user.sees("run this plan", "110 tokens")


async def plan_under_way(user, server):
    await plan_to_approve(user, server)
    await user.presses("ctrl+y")
    await user.sees("Reading shop/cart.py", "Reading shop/tax.py", "worker-1 ◦ waiting")


@scene((200, 50))
async def findings_wide(user, server):
    await audit(user, server)


@scene((80, 24))
async def findings_small(user, server):
    await audit(user, server)


@scene((200, 50))
async def plan_approval_wide(user, server):
    await plan_to_approve(user, server)


@scene((80, 24))
async def plan_approval_small(user, server):
    await plan_to_approve(user, server)


@scene((200, 50))
async def plan_running_wide(user, server):
    await plan_under_way(user, server)


@scene((80, 24))
async def plan_running_small(user, server):
    await plan_under_way(user, server)


@scene((150, 26), sandbox={"readable": [sys.prefix]})
async def fix(user, server):
    """One test is mended, and members are at work on the other two."""
    replies = {
        "test_quantity": [FIX, result(text="`total` now counts each item's **quantity**.")],
        "test_rounding": Say("1.11 with tax is 1.332, and nothing rounds it", then="hang"),
        "test_order": Say("`place` uses `Order`, which is defined nowhere", then="hang"),
    }

    def reply(seen):
        return replies[seen.key.rpartition("::")[2]]

    server.script = server.together(len(replies), reply)
    await user.sees("budget")
    make_repository(user.session.workspace, FILES | {"test_shop.py": SUITE, "test.sh": RUN_PYTEST})
    await user.enters("/fix --tests 'sh test.sh'")
    await user.sees("1/3 done", "nothing rounds it", "defined nowhere", "worker-1 ◦ waiting")
