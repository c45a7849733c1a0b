"""States of the app that come out the same every time, for snapshots and screenshots."""

from dataclasses import dataclass

from tests.scripted import Say, call
from tests.support import COLLECT, spawn, write_files

MODEL = "gpt-4o"
FILES = {
    "shop/cart.py": "def total(items):\n    prices = [item.price for item in items]\n    return sum(prices)\n",
    "shop/tax.py": "RATE = 0.2\n\n\ndef with_tax(amount):\n    return amount * (1 + RATE)\n",
    "shop/stock.py": "def reserve(shelf, count):\n    shelf.count -= count\n",
    "shop/orders.py": "def place(cart):\n    return Order(cart.items)\n",
    "shop/refunds.py": "def refund(order):\n    return -order.total\n",
}
FINDINGS = {
    "shop/cart.py": "`total` ignores **quantity**, so two of an item cost the same as one.",
    "shop/tax.py": "`with_tax` uses floats and never rounds. Money should be `Decimal`.",
    "shop/stock.py": "`reserve` lets the count go **below zero**, and nothing locks the shelf.",
    "shop/orders.py": "`place` uses `Order` without importing it.",
    "shop/refunds.py": "`refund` can be called twice for one order.",
}
NOTES = """## What I found
The sum skips the quantity:

```python
def total(items):
    return sum(i.price * i.quantity for i in items)
```

| case | now | should be |
|---|---|---|
| 2 × 4.50 | 4.50 | 9.00 |
| 抹茶 × 3 | 6.00 | 18.00 |

- Next I check who calls `total`"""
FIX = call("edit", path="shop/cart.py", old="item.price", new="item.price * item.quantity")
SCENES = {}


@dataclass(frozen=True)
class Scene:
    play: object
    size: tuple
    flags: dict


def scene(size=(120, 40), **flags):
    def register(play):
        SCENES[play.__name__] = Scene(play, size, flags)
        return play

    return register


def settings_for(name, server, workspace):
    write_files(workspace, FILES)
    return server.settings | {"model": MODEL} | SCENES[name].flags


def one_after_another(server, **scripts):
    """Each member starts once the one before it has got to its last reply."""
    names = [name.replace("_", "-") for name in scripts]

    def script(seen):
        position = names.index(seen.agent)
        replies = list(scripts.values())[position]
        reply = replies[seen.number] if seen.number < len(replies) else "Done."
        if seen.number == len(replies) - 1:
            server.release(position + 1)
        return server.after(position, reply)(seen) if position and not seen.number else reply

    server.script = script


def working_on(path):
    return [call("board_take", key=path), call("read", path=path)]


def finishing(path):
    return [*working_on(path), call("board_post", kind="result", key=path, text=FINDINGS[path])]


async def swarm_under_way(user, server):
    ask = call("board_post", kind="ask", text="Is `Order` defined anywhere?")
    answer = call("board_post", kind="tell", re="p2", text="Not in `shop/`. I searched.")
    one_after_another(
        server,
        member_1=[
            *finishing("shop/tax.py"),
            *working_on("shop/cart.py"),
            Say(NOTES, reasoning="Quantity is never used.", then="hang"),
        ],
        member_2=[
            call("board_take", key="shop/cart.py"),
            *working_on("shop/orders.py"),
            ask,
            Say("`place` builds an **Order** from the cart, but the name", then="hang"),
        ],
        member_3=[
            *finishing("shop/stock.py"),
            answer,
            *working_on("shop/refunds.py"),
            Say("Nothing marks an order as refunded, so", then="hang"),
        ],
    )
    await user.enters("/swarm --claim shop/*.py --hold 1 find the worst bug in each file")
    await user.until(
        lambda: [bool(m.live) for m in user.session.state.agents.members] == [True] * 3
    )
    await user.sees("refunded, so")


@scene()
async def welcome(user, server):
    await user.sees("/swarm --claim")


@scene()
async def claim_swarm(user, server):
    await swarm_under_way(user, server)
    await user.presses("ctrl+down")


@scene((80, 24))
async def small(user, server):
    await swarm_under_way(user, server)


@scene((160, 42))
async def split_panes(user, server):
    await swarm_under_way(user, server)
    await user.enters("/split on")
    await user.sees("What I found")


@scene(theme="light")
async def child_session(user, server):
    await swarm_under_way(user, server)
    await user.presses("ctrl+down", "enter")
    await user.sees("Steer member-1")


@scene()
async def vote(user, server):
    def votes(*ballots):
        return [call("board_vote", answer=answer, reason=why) for answer, why in ballots]

    server.plays(
        member_1=votes(
            ("Decimal", "Exact, and in the standard library."),
            ("Cents", "The payment API takes integers."),
        ),
        member_2=votes(
            ("Cents", "Integers cannot drift."), ("Cents", "Nothing has changed my mind.")
        ),
        member_3=votes(
            ("Cents", "The payment API takes integers."), ("Cents", "One type, end to end.")
        ),
    )
    await user.enters(
        "/swarm --concurrency 1 --until agree --choices Decimal,Cents how should we store money?"
    )
    await user.sees("converged in round 2")
    await user.waits_for_rest()


@scene()
async def approval(user, server):
    task = spawn("worker", "Make the total count quantities", team="cart")
    server.plays(
        orchestrator=[Say("I will have a worker fix that.", [task]), COLLECT], others=[FIX]
    )
    await user.enters("The cart total is wrong for more than one of an item.")
    await user.sees("May members edit")
    await user.enters("/deny")
    await user.sees("worker-1 wants to edit", "◌ swarm_collect", "330 tokens ·")


@scene(mode="unsafe")
async def diff(user, server):
    test = "from shop.cart import total\n\n\ndef test_an_empty_cart():\n    assert total([]) == 0\n"
    server.plays(
        others=[
            [FIX, call("write", path="tests/test_cart.py", content=test)],
            "Fixed, with a test.",
        ]
    )
    await user.enters("/step worker Make the total count quantities")
    await user.waits_for_rest()
    await user.enters("/diff")
    await user.sees("Not applied")


@scene(budget={"usd": 0.5})
async def budget_pause(user, server):
    server.plays(
        others=[Say(calls=[made], usage=(70_000, 500)) for made in finishing("shop/tax.py")]
    )
    await user.enters("/swarm --members 1 --claim shop/*.py find the worst bug in each file")
    await user.sees("Paused at the budget")


@scene((80, 24))
async def error(user, server):
    await user.enters("/swarm --memers 3 find the worst bug")
    await user.sees("Did you mean --members?")


import tests.tui.checked_scenes  # noqa: E402
import tests.tui.flow_scenes  # noqa: E402
import tests.tui.review_scenes  # noqa: E402, F401
