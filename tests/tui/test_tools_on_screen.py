from tests.scripted import HANG, call
from tests.support import COLLECT, spawn, write_files
from tests.tools.test_images import picture
from tests.tools.test_todo import TODOS


async def test_to_do_lists_and_an_attached_image(app, server, workspace):
    write_files(workspace, {".swarm-tui/agents/w.md": "---\ntools: todo\n---\nWork."})
    write_files(workspace, {"shot.png": picture()})
    server.plays(
        orchestrator=[[call("todo", todos=TODOS), spawn("w"), COLLECT]],
        others=[call("todo", todos=[{"text": "Look around"}]), HANG],
    )
    async with app() as user:
        await user.enters("See @gone.png please")
        await user.sees("There is no image gone.png")
        user.prompt.put("")
        await user.enters("See @shot.png please")
        await user.sees("[image: PNG, ", "✓ Read it", "▸ Mend [b]it", "☐ Test it")
        await user.sees("☐ 1/3 Mend [b]it", "▎ ☐ 0/1 Look around")


async def test_the_question_shows_all_of_a_long_url(app, server, closed_port):
    url = f"http://127.0.0.1:{closed_port}/?q={'x' * 200}END"
    server.plays(orchestrator=[call("web_fetch", url=url)])
    async with app(size=(80, 24)) as user:
        await user.enters("go")
        await user.sees("wants to fetch a page from 127.0.0.1", "host for run", "deny")
        await user.until(lambda: url in "".join(user.screen.split()))
