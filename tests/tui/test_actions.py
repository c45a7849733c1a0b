import subprocess
import sys
from typing import get_args

from swarm_tui.settings import Settings
from swarm_tui.tui.actions import Prefill, Run, Scroll, Walk
from swarm_tui.tui.drawing.look import DARK, action_of
from swarm_tui.tui.feeds.welcome import welcome
from swarm_tui.tui.keys import KEYS, KeyName


def test_every_key_name_has_a_binding():
    assert set(get_args(KeyName)) == set(KEYS)


def test_cached_styles_tell_apart_actions_with_the_same_arguments():
    for action in (Walk(1), Scroll(1), Run("/help"), Prefill("/help"), None):
        assert action_of(DARK.style(click=action)) == action
    assert DARK.style(click=Walk(1)) is DARK.style(click=Walk(1))


async def test_a_click_carries_outside_text_as_it_is(app):
    line = """/apply it's "a"]), app.quit( \\ {0} é"""
    async with app() as user:
        user.view.stage.chat_feed.add(welcome("a model", [line, "/help"], Settings()))
        user.view.frames.now()
        await user.clicks("/apply it's")
        await user.until(lambda: user.prompt.text == line)


def test_the_app_can_draw_its_first_frame_without_the_engine():
    code = "import sys, swarm_tui.tui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = {name.split(".")[1] for name in loaded if name.startswith("swarm_tui.")}
    assert not ours & {"commands", "session", "swarm", "teams", "agents", "workspace", "models"}
