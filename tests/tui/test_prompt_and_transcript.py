from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from swarm_tui.tui.drawing import blocks
from swarm_tui.tui.drawing.look import DARK
from swarm_tui.tui.drawing.markdown import LONGEST_PIECE, split
from tests.scripted import Say, call
from tests.support import FORBIDDEN, write_files

LONG = "\n".join(f"row number {n}." for n in range(300))
MARKDOWN = st.lists(
    st.sampled_from(
        [
            *"\n\n\n |#>*`-_\t",
            "```py\n",
            "\n|---|---|\n",
            "1. ",
            "word ",
            "漢字",
            "👩‍💻",
            "e\u0301",
            "[a](b)",
            "x" * 50,
            *FORBIDDEN,
        ]
    ),
    max_size=60,
).map("".join)


@given(MARKDOWN, st.integers(4, 60))
def test_every_row_is_exactly_as_wide_as_asked_and_printable(text, width):
    drawn = [
        *blocks.prose(text),
        *blocks.plain(text),
        *blocks.patch(text),
        blocks.Fold(text, text, is_open=True),
    ]
    for block in [*drawn, *blocks.table(["a", "b"], [[text, text]])]:
        for strip in block.rows(width, DARK):
            assert sum(cell_len(segment.text) for segment in strip) == width
            assert not set(FORBIDDEN + "\n\t") & set(strip.text)


@given(MARKDOWN, st.integers(20, 200))
def test_splitting_loses_nothing_and_bounds_each_piece(text, times):
    pieces = [piece for piece, _ in split(text * times)]
    assert "".join(pieces).replace("\n", "") == (text * times).replace("\n", "")
    assert max(map(len, pieces)) <= LONGEST_PIECE


def test_code_stays_code_across_pieces():
    text = "```python\n" + "# not a *heading*\n" * 600 + "```\n# Heading"
    rows = [strip.text.strip() for block in blocks.prose(text) for strip in block.rows(40, DARK)]
    assert rows == ["# not a *heading*"] * 600 + ["Heading"]


async def test_completion_of_commands_flags_and_files(app, workspace):
    write_files(workspace, {"src/cart.py": ""})
    async with app() as user:
        await user.presses(*"/sw", "enter", *"--cl", "tab", *"car", "tab", *" see @s", "tab")
        assert user.prompt.text == "/swarm --claim src/cart.py see @src/cart.py "


async def test_several_lines_paste_and_history(app, server):
    async with app() as user:
        await user.presses("a", "ctrl+j")
        await user.pastes("b\r\nc")
        await user.presses("enter")
        await user.sees("ok")
        assert server.requests[0].last == "a\nb\nc"
    async with app() as user:
        await user.presses("d", "up")
        assert user.prompt.text == "a\nb\nc"
        await user.presses("down")
        assert user.prompt.text == "d"
        await user.clicks("/swarm --until")
        assert user.prompt.text.startswith("/swarm --until agree")


async def test_the_tail_is_followed_until_the_user_scrolls_up(app, server):
    server.plays(orchestrator=[Say(LONG, [call("ls")]), server.after("go", "the very end")])
    async with app() as user:
        await user.enters("go")
        await user.sees("row number 299.")
        await user.presses("pageup", "pageup", "pagedown")
        top = user.lines[1]
        server.release("go")
        await user.waits_for_rest()
        assert (user.lines[1], "the very end" in user.screen) == (top, False)
        await user.presses("ctrl+home")
        await user.sees("row number 0.")
        await user.clicks("↓ more")
        await user.sees("the very end")


async def test_a_search_brings_back_what_the_chat_has_put_on_the_shelf(app, server, monkeypatch):
    monkeypatch.setattr("swarm_tui.tui.feeds.chat.BLOCKS_IN_MEMORY", 2)
    server.plays(orchestrator=["an early needle", f"{LONG}\nfirst end", f"{LONG}\nsecond end"])
    async with app() as user:
        for answer in ("needle", "first end", "second end"):
            await user.enters("go")
            await user.sees(answer)
        await user.enters("go")
        await user.sees("done")
        chat = user.app.main.query_one("#chat").feed.blocks
        assert chat.in_memory < len(chat) - 4
        await user.enters("/find needle")
        await user.sees("an early needle")


async def test_search_folds_select_and_copy(app, server, workspace):
    write_files(workspace, {"a": "one\nhidden needle\n"})
    server.plays(orchestrator=[call("read", path="a"), f"{LONG}\nanother Needle"])
    async with app() as user:
        await user.enters("go")
        await user.sees("another Needle")
        await user.presses("ctrl+f", *"needle", "enter", "enter")
        await user.sees("hidden needle")
        await user.presses("escape")
        await user.clicks("read a")
        await user.no_longer_sees("hidden needle")
        await user.presses("ctrl+o")
        await user.sees("hidden needle")
        x, y = user.place_of("row number 1.")
        await user.pilot.mouse_down(offset=(x, y))
        await user.pilot.hover(offset=(x + 9, y + 1))
        await user.pilot.mouse_up(offset=(x + 9, y + 1))
        assert user.app.clipboard == "row number 1.\nrow number"
        await user.enters("/copy")
        await user.sees("Copied")
        assert user.app.clipboard.endswith("another Needle")
