import pytest

from tests.scripted import HANG, Fail, Say, call, diligent
from tests.support import FORBIDDEN, HOSTILE, numbered_files, write_files
from tests.teams.patterns import PATTERNS


async def three_at_work(user, server):
    server.plays(
        others=lambda seen: (
            Say(f"words of {seen.agent}", then="hang") if seen.number else call("board_take")
        )
    )
    await user.enters("/swarm --claim a,b,c go")
    await user.sees("3 running", *(f"words of member-{n}" for n in (1, 2, 3)))


async def test_a_swarm_ends_as_a_step_that_stays_out_of_context_until_quoted(
    app, server, workspace
):
    numbered_files(workspace, 3)
    server.plays(orchestrator=["first answer", "second answer"], others=diligent)
    async with app() as user:
        await user.enters("/swarm --claim *.py describe what's here")
        await user.sees(
            "3 of 3 keys done", "3 specialists · 0 running · 3 completed", "stopped by coverage"
        )
        await user.enters("hello")
        await user.sees("first answer")
        assert "f0.py" not in server.of("orchestrator")[0].text
        await user.enters("/quote")
        await user.enters("and now?")
        await user.sees("second answer")
        assert "About f0.py" in server.of("orchestrator")[1].text


@pytest.mark.parametrize(
    ("down", "up", "stop"), [("ctrl+down", "ctrl+up", "ctrl+delete"), ("f8", "f7", "f9")]
)
async def test_the_stop_key_closes_one_connection_and_esc_closes_all(app, server, down, up, stop):
    async with app() as user:
        await three_at_work(user, server)
        await user.presses(down, down, down, up, stop)
        await server.until(lambda: set(server.open) == {"member-1", "member-3"})
        await user.sees("member-2 ■ stopped", "free", "2 running")
        await user.presses("escape")
        await server.until(lambda: not server.open)
        await user.sees("stopped by user", "0 running")
        await user.enters("/continue all")
        await server.until(lambda: server.open.total() == 3)


async def test_stop_and_continue_by_command_and_by_mouse(app, server):
    async with app() as user:
        await three_at_work(user, server)
        await user.enters("/stop member-1")
        await user.sees("member-1 ■ stopped")
        await user.enters("/continue member-1")
        await user.sees("3 running")
        await user.clicks("member-3 ● running")
        await user.sees("Steer member-3", "stop  close")
        await user.pilot.click(offset=(user.lines[1].index("stop "), 1))
        await user.sees("member-3 ■ stopped")
        await user.clicks("f10 stop all")
        await server.until(lambda: not server.open)


async def test_enter_opens_the_child_session_and_esc_leaves_it_stopping_nothing(app, server):
    async with app() as user:
        await three_at_work(user, server)
        await user.presses("ctrl+down", "enter")
        await user.sees("Steer member-1", "Goal: go", "board_take")
        await user.presses("/", "s")
        await user.sees("/specialists")
        await user.presses("escape")
        await user.no_longer_sees("/specialists")
        await user.presses("ctrl+c", "escape")
        await user.no_longer_sees("Steer member-1")
        assert server.open.total() == 3


async def test_typing_in_a_child_session_steers_a_running_and_a_finished_member(app, server):
    server.plays(member_1=[server.after("go", call("ls")), "first", "second"])
    async with app() as user:
        await user.enters("/swarm --members 1 --rounds 1 go")
        await server.until(lambda: server.open)
        await user.enters("/open member-1")
        await user.enters("look at the tests")
        await user.sees("look at the tests")
        server.release("go")
        await user.waits_for_rest()
        assert server.requests[1].last == "look at the tests"
        await user.enters("and the docs?")
        await user.sees("second")
        await user.waits_for_rest()
        assert "first" in server.requests[2].text
        assert not server.of("orchestrator")


@pytest.mark.parametrize("command", ["/split", "/herdr"])
async def test_split_panes_page_and_zoom(app, server, command):
    server.script = lambda seen: Say(f"words of {seen.agent}.", then="hang")
    async with app((80, 24)) as user:
        await user.enters("/swarm --members 6 --concurrency 6 go")
        await user.enters(f"{command} on")
        await user.sees(*(f"words of member-{n}." for n in (1, 2, 3, 4)))
        await user.presses("ctrl+pagedown")
        await user.sees("words of member-5.", "words of member-6.")
        await user.presses("f5")
        await user.no_longer_sees("member-6")
        await user.enters("/zoom member-2")
        await user.sees("words of member-2.")
        await user.enters("/zoom off")
        await user.pilot.resize_terminal(200, 50)
        await user.sees(*(f"words of member-{n}." for n in range(1, 7)))
        await user.enters(f"{command} off")
        await user.sees("f2 split")


async def test_256_cards_stay_navigable(app, server):
    server.script = lambda seen: HANG
    async with app((80, 24)) as user:
        await user.enters("/swarm --members 256 go")
        await user.sees("256 specialists · 4 running", "252 queued")
        await user.presses("ctrl+up")
        await user.sees("member-256 ○ queued")
        await user.presses("f12", "f12", "f11", "f12")
        await user.sees("member-5 ○ queued")


async def test_the_board_is_filtered_toggled_and_posted_to(app, server):
    posts = [
        call("board_post", kind="ask", text="a question"),
        call("board_post", kind="tell", text="psst", to="member-2"),
    ]
    server.plays(member_1=[posts, server.after("go", call("ls")), HANG], others=[HANG])
    async with app() as user:
        await user.enters("/swarm --members 2 --claim k1,k2,k3,k4,k5,k6,k7,k8 go")
        await user.sees("a question", "private to", "8 free")
        await user.enters("/board ask")
        await user.no_longer_sees("private to")
        await user.enters("/board member-2")
        await user.no_longer_sees("a question")
        await user.clicks("all  member-2")
        await user.enters("/post re p1 the answer")
        await user.sees("↳ user tell p3 re p1")
        assert user.place_of("the answer")[1] < user.place_of("private to")[1]
        server.release("go")
        await server.until(lambda: len(server.of("member-1")) == 3)
        assert "the answer" in server.of("member-1")[2].last
        await user.enters("/board keys")
        await user.sees("k8   free")
        await user.presses("shift+tab")
        await user.sees("▸Board")
        await user.presses("f3")
        await user.no_longer_sees("Board  round")
        await user.enters("/board")
        await user.sees("Board  round")


async def test_a_retry_shows_on_the_card_and_the_timeline(app, server):
    server.plays(member_1=[Fail(503, "busy", {"Retry-After": "60"})], others=[HANG])
    async with app() as user:
        await user.enters("/swarm --members 1 go")
        await user.sees("↻ retrying", "answered 503")
        await user.presses("f6")
        await user.sees("Timeline", "↻↻")
        await user.enters("/timeline off")
        await user.enters("/cards off")
        await user.no_longer_sees("↻ retrying")
        await user.presses("f4")
        await user.sees("↻ retrying")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("/swarm --members 0 go", "--members must be"),
        ("/swarm --claim *.zig go", "matches no file"),
        ("/swarm --members 2", "goal is empty"),
        ("/swarm it's a wrong key", "Check the API key"),
        ("/swram go", "Did you mean /swarm?"),
        ("/open nobody", "no member"),
        ("/quote", "no step"),
        ("/budget lots", "/budget $10"),
    ],
)
async def test_bad_input_is_explained_and_stays_in_the_prompt(app, server, line, cause):
    server.script = lambda seen: Fail(401)
    async with app((200, 40)) as user:
        await user.enters(line)
        await user.sees(cause, f"❯ {line}")
        await user.until(lambda: user.prompt.text == line)


@pytest.mark.parametrize("pattern", PATTERNS)
async def test_pattern_in_the_app(app, server, workspace, pattern):
    check = pattern(server, workspace)
    async with app(mode="unsafe") as user:
        await user.enters("go")
        await user.sees("All finished.")
    check()


async def test_hostile_text_stays_text_in_every_widget(app, server, workspace):
    key, text = HOSTILE[:-2], f"{HOSTILE} &#x202E; &#27;"
    agent = f"---\nname: {key}\ndescription: {key}\ntools: read, ls, bash, board\n---\n"
    write_files(
        workspace, {"keys": key, key.replace("/", ""): key, ".swarm-tui/agents/a.md": agent}
    )
    calls = [
        call("board_take"),
        call("ls"),
        call(HOSTILE),
        call("board_post", kind="tell", text=text),
    ]
    server.plays(others=[Say(text, calls, reasoning=text), call("bash", command=HOSTILE)])
    async with app((200, 50)) as user:
        name = list(user.session.roster.entries)[-1]
        await user.enters(f"/swarm --members 1 --agent {name} --claim @keys {HOSTILE}")
        await user.clicks("no, ask each time")
        await user.sees("wants to run", "\\x1b")
        for line in (
            "/split on",
            f"/open {name}-1",
            "/agents",
            "/board keys",
            "/specialists",
            "/timeline",
            "/sessions",
        ):
            await user.enters(line)
            await user.presses("ctrl+o")
            assert not set(FORBIDDEN) & set(user.screen)
            assert "list[int]" in user.screen
        await user.sees("Open a session")
        await user.presses("escape", "@", "a")
        assert not set(FORBIDDEN) & set(user.screen)
