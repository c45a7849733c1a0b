"""Plans and fixes, as somebody at the app sees them."""

import sys

import pytest

from tests.scripted import call
from tests.support import make_repository, write_files
from tests.tui.flow_scenes import RUN_PYTEST, plan_to_approve
from tests.tui.scenes import FILES
from tests.work.workers import CHECK, broken_project, mend

SIZES = [(80, 24), (200, 50)]


@pytest.mark.parametrize("size", SIZES)
async def test_a_fix_with_no_failing_test_says_so(app, workspace, size):
    make_repository(workspace, {"test_all.py": "def test_one(): pass\n", "test.sh": RUN_PYTEST})
    async with app(size, mode="unsafe", sandbox={"readable": [sys.prefix]}) as user:
        await user.enters("/fix --tests 'sh test.sh'")
        await user.sees("nothing to mend")


async def test_a_small_screen_shows_a_plans_commands_and_pages_to_its_end(app, server, workspace):
    write_files(workspace, FILES)
    async with app((80, 24)) as user:
        await plan_to_approve(user, server)
        await user.sees("gate: sh check.sh", "check of docs: grep", "money: Add a Money type")
        await user.presses("pagedown")
        await user.sees("docs (after orders)")


async def test_the_board_of_a_plan_stays_when_it_has_ended(app, server, workspace):
    broken_project(workspace, "a")
    plan = call("swarm_run", goal="Mend it.", agent="worker", check=CHECK, keys=["a"])
    server.plays(orchestrator=[plan, "All is mended."], others=mend)
    async with app((200, 50), mode="unsafe") as user:
        await user.enters("go")
        await user.sees("All is mended.")
        await user.waits_for_rest()
        await user.sees("Plan: Mend it.", "1/1 done")
