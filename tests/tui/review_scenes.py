"""The review screen and the attempts side by side, each on a wide and on a small terminal."""

from msgspec.structs import replace

from tests.scripted import call
from tests.support import make_repository
from tests.tui.scenes import FIX, scene
from tests.work.workers import bash, give_up, result, write

TAX = '''"""Tax on an order.

Rates are fractions, and not percentages.
They are the same for all goods.
Rounding is left to the caller,
as it is for discounts.
"""

RATE = 0.2


def with_tax(amount):
    return amount * (1 + RATE)
'''
DECIMAL_TAX = (
    TAX.replace("Rounding is left to the caller,", "Amounts are rounded half up to the cent,")
    .replace("RATE = 0.2", 'from decimal import ROUND_HALF_UP, Decimal\n\nRATE = Decimal("0.2")')
    .replace(
        "return amount * (1 + RATE)",
        'taxed = amount * (1 + RATE)\n    return taxed.quantize(Decimal("0.01"), ROUND_HALF_UP)',
    )
)
TEST = "from shop.cart import total\n\n\ndef test_an_empty_cart():\n    assert total([]) == 0\n"


def in_turn(server, *replies):
    script = iter(replies)
    server.plays(others=lambda seen: next(script, "Nothing is left."))


async def run_swarm(user, arguments):
    await user.sees("budget")
    make_repository(user.session.workspace, {"shop/tax.py": TAX})
    await user.enters(f"/swarm --agent worker --deal --concurrency 1 {arguments}")
    await user.sees("not in your files yet")
    await user.waits_for_rest()
    for attempt in user.session.state.work.attempts.values():
        attempt.evidence = tuple(replace(evidence, seconds=1.2) for evidence in attempt.evidence)


async def two_commits(user, server):
    in_turn(
        server,
        [FIX, write("tests/test_cart.py", TEST), result(text="Count each item's quantity.")],
        [
            call("read", path="shop/tax.py"),
            write("shop/tax.py", DECIMAL_TAX),
            bash("mv shop/refunds.py shop/returns.py"),
            result(text="Keep money in Decimal."),
        ],
    )
    await run_swarm(
        user, "--members 1 --claim shop/cart.py,shop/tax.py --check 'test -s {key}' fix the sums"
    )
    await user.enters("/diff")
    await user.sees("Not applied")


async def three_attempts(user, server):
    def returning(code):
        return call("edit", path="shop/tax.py", old="amount * (1 + RATE)", new=code)

    in_turn(
        server,
        [returning("round(amount * (1 + RATE), 2)"), give_up(text="Floats still drift by a cent.")],
        [
            returning("int(amount * (1 + RATE) * 100) / 100"),
            write("NOTES.md", "Tax is cut off at the cent.\n"),
            give_up(text="Cutting off loses a cent on half of all orders."),
        ],
        [write("shop/tax.py", DECIMAL_TAX), result(text="Keep money in Decimal.")],
    )
    await run_swarm(
        user, "--members 3 --claim shop/tax.py --check 'grep -q Decimal {key}' round the tax"
    )
    await user.enters("/attempts")
    await user.sees("3 attempts at")


@scene((200, 50), mode="unsafe")
async def review_wide(user, server):
    await two_commits(user, server)


@scene((80, 24), mode="unsafe")
async def review_small(user, server):
    await two_commits(user, server)
    await user.enters("/files shop/tax.py")
    await user.sees("rounded half up")
    await user.presses("ctrl+t")


@scene((200, 50), mode="unsafe")
async def attempts_wide(user, server):
    await three_attempts(user, server)


@scene((80, 24), mode="unsafe")
async def attempts_small(user, server):
    await three_attempts(user, server)
