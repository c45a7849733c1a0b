"""A checked swarm under way, on a wide and on a small terminal."""

from tests.scripted import Say
from tests.support import make_repository
from tests.tui.scenes import scene
from tests.work.workers import give_up, result, write

CHECK = """\
if grep -q Slow "$1"; then
    printf 'collected 12 items\\ntest_empty PASSED\\ntest_rounding PASSED\\n'
    sleep 600
fi
grep -q Mended "$1"
"""
MORE_FILES = {f"shop/{name}.py": "pass\n" for name in ("users", "vouchers", "wishes")}


def mended(path, summary, mark="Mended"):
    return [write(path, f"# {mark}\n"), result(text=summary)]


async def checked_swarm(user, server):
    """One key has landed and one has failed. A check is running, and another key waits for it."""
    first = [
        mended("shop/cart.py", "Count each item's quantity."),
        result(text="Fixed, and all tests pass."),
        give_up(text="`Order` is defined nowhere."),
        mended("shop/tax.py", "Keep money in Decimal.", "Slow"),
    ]
    replies = {
        "worker-1": first,
        "worker-2": [result(text="It looks right to me."), Say("The count can", then="hang")],
        "worker-3": [mended("shop/stock.py", "Lock the shelf.")],
    }
    server.script = lambda seen: server.after(
        (seen.agent, seen.number), replies[seen.agent][seen.number]
    )(seen)

    await user.sees("budget")
    make_repository(user.session.workspace, MORE_FILES | {"check.sh": CHECK})
    keys = "shop/cart.py,shop/refunds.py,shop/stock.py,shop/orders.py,shop/tax.py"
    await user.enters(
        f"/swarm --agent worker --deal --tries 2 --claim {keys},{','.join(MORE_FILES)} "
        "--check 'sh check.sh {key}' --gate 'sh -n check.sh' mend the shop"
    )
    await server.until(lambda: server.open.total() == 3)
    for member, number in (("worker-2", 0), ("worker-1", 0), ("worker-1", 1), ("worker-1", 2)):
        server.release((member, number))
        await server.until(lambda m=member, n=number: len(server.of(m)) == n + 2)
    server.release(("worker-2", 1))
    server.release(("worker-1", 3))
    await user.sees("test_rounding PASSED", "The count can")
    server.release(("worker-3", 0))
    await user.sees("Landing queue of 2")


@scene((200, 50), mode="unsafe")
async def checked_wide(user, server):
    await checked_swarm(user, server)


@scene((80, 24), mode="unsafe")
async def checked_small(user, server):
    await checked_swarm(user, server)
