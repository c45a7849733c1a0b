import os
from base64 import b64decode
from io import BytesIO
from urllib.parse import quote

import PIL.Image
import pytest

from swarm_tui import events as ev
from swarm_tui.errors import Refusal, UsageError
from swarm_tui.tools import images
from swarm_tui.tools.attachments import attached_images
from tests.scripted import call
from tests.support import COLLECT, idle, spawn, write_files


def picture(kind="PNG", size=(40, 20), mode="RGB", color="red", **options):
    file = BytesIO()
    PIL.Image.new(mode, size, color).save(file, kind, **options)
    return file.getvalue()


def opened(image):
    return PIL.Image.open(BytesIO(b64decode(image.data)))


async def test_read_knows_images_by_content_and_refuses_broken_ones(server, run, workspace):
    files = {kind: picture(kind) for kind in ("PNG", "JPEG", "GIF", "WEBP")}
    files |= {"cut": picture(size=(400, 400))[:200], "text.png": "words"}
    write_files(workspace, files)
    server.plays(orchestrator=[[call("read", path=name) for name in files]])
    events = []
    await run("go", on_event=events.append)
    *good, cut, text = [event.result for event in events if isinstance(event, ev.ToolFinished)]
    assert [opened(result.images[0]).size for result in good] == [(40, 20)] * 4
    assert good[3].text == "[WEBP: WEBP image of 40x20 pixels.]"
    assert cut.is_error and "damaged" in cut.text
    assert (text.text, text.images) == ("1\twords", ())


def test_images_are_turned_upright_scaled_and_stripped_of_metadata(monkeypatch):
    exif = PIL.Image.Exif()
    exif.update({274: 6, 271: "a camera"})
    photo, note = images.prepare_image(picture("JPEG", (2000, 500), exif=exif), "a")
    assert (opened(photo).size, dict(opened(photo).getexif())) == ((392, 1568), {})
    assert "scaled to 392x1568" in note
    grey, _ = images.prepare_image(picture(mode="I;16", color=0x8000), "a")
    assert opened(grey).getpixel((0, 0)) == (128, 128, 128)
    noise = BytesIO()
    PIL.Image.frombytes("RGB", (500, 500), os.urandom(750_000)).save(noise, "PNG")
    assert images.prepare_image(noise.getvalue(), "a")[0].media_type == "image/jpeg"
    with pytest.raises(Refusal, match="smaller copy"):
        images.prepare_image(picture(size=(9000, 9000), mode="1", color=0), "a")


def test_the_ways_to_name_an_image(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_files(workspace, {"shot.png": picture(), "my shot.PNG": picture(), "bad.png": "x"})
    write_files(tmp_path, {"it's at 9\u202fAM.jpg": picture("JPEG")})
    dragged = str(tmp_path / "it's at 9\u202fAM.jpg")
    attaching = [
        *("@shot.png", "see (@shot.png).", "@shot.png, @./shot.png", '@"my shot.PNG" please'),
        *("@my shot.PNG", "@my\\ shot.PNG", f"@{dragged}", "@~/project/shot.png"),
        *(
            f"why {dragged} ?",
            "'" + dragged.replace("'", "'\\''") + "'",
            f"file://{quote(dragged)}",
        ),
        *(dragged.replace(" ", "\\ ").replace("'", "\\'"), "@src/a.py draws @shot.png"),
    ]
    assert [text for text in attaching if len(attached_images(text, workspace)) != 1] == []
    plain = ["shot.png", "icon@2x.png", "`@gone.png`", "```\n@shot.png\n```", "@shot.png.txt"]
    plain += ["@a.py shows shot.png", "/no/such.png", f"mend {workspace}/bad.png", "@a\0 b.png"]
    assert [text for text in plain if attached_images(text, workspace)] == []
    for text, cause in {"@gone.png": "no image gone.png", "@bad.png": "damaged"}.items():
        with pytest.raises(UsageError, match=cause):
            attached_images(text, workspace)


def images_of(agent):
    return [image for message in agent.messages for image in getattr(message, "images", ())]


async def test_only_the_users_words_attach_and_exports_have_a_placeholder(
    server, open_session, workspace, tmp_path
):
    write_files(workspace, {"shot.png": picture()})
    server.plays(orchestrator=[[spawn(task="see @shot.png"), COLLECT]])
    session = await open_session()
    agents = session.state.agents
    session.say("What is in @shot.png?")
    await idle(session)
    (image,) = images_of(agents["orchestrator"])
    assert not images_of(agents["explorer-1"])
    session.steer("explorer-1", "Here: @shot.png")
    session.start_steps(["explorer"], "Describe @shot.png", None)
    await idle(session)
    assert images_of(agents["explorer-1"]) == images_of(agents["explorer-2"]) == [image]
    for name in ("out.md", "out.json"):
        await session.export(tmp_path / name)
        text = (tmp_path / name).read_text()
        assert "[image: PNG, " in text and image.data[:20] not in text
    agents["orchestrator"].apply(ev.ContextCut("orchestrator", (0,), clip=400, clips_prompts=True))
    assert not images_of(agents["orchestrator"])


async def test_a_swarms_goal_reaches_every_member_with_its_image(swarm, workspace):
    write_files(workspace, {"shot.png": picture()})
    events = []
    await swarm("Judge @shot.png", members=2, rounds=1, on_event=events.append)
    told = [event.agent for event in events if isinstance(event, ev.Told) and event.images]
    assert told == ["member-1", "member-2"]
