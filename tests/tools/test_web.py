"""Every request here goes to a server of the test's own. The address rules are tested as functions."""

import asyncio
import gzip
import os
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from swarm_tui.errors import Refusal
from swarm_tui.tools import download
from swarm_tui.tools.addresses import check_addresses
from tests.scripted import call
from tests.support import COLLECT, idle, make_repository, spawn, until, write_files

PAGE = """<html><head><title>Guide</title><meta charset="windows-1252"><style>p {}</style>
<body><nav>menu</nav><script>run()</script><h1>Café</h1><p>See <a href="../api">the_api</a>.
<img src="data:image/png;base64,QUJD" alt="logo"><pre>x = 1</pre><ul><li>one<li>two</ul>"""
LONG = "".join(f"line {n}\n" for n in range(3000))


@pytest.fixture(autouse=True)
def no_other_hosts(monkeypatch):
    """No name is looked up for real: `inside.test` is this machine, and no other one exists."""
    real = socket.getaddrinfo

    def look_up(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost", "inside.test"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
async def site():
    async def answer(request):
        served.asked.append(str(request.url))
        match request.path:
            case "/docs/page":
                return web.Response(body=PAGE.encode("cp1252"), content_type="text/html")
            case "/long":
                return web.Response(text=LONG)
            case "/go":
                raise web.HTTPFound(request.query.get("to", "/go"))
            case "/bomb":
                body = gzip.compress(b"a" * 6_000_000)
                return web.Response(body=body, headers={"Content-Encoding": "gzip"})
            case "/binary":
                return web.Response(body=b"%PDF-1.7\0", content_type="application/pdf")
            case "/hang":
                await asyncio.Event().wait()
        return web.Response(text="no such page", status=404)

    async with RawTestServer(answer, host="127.0.0.1") as served:
        served.asked, served.url = [], f"http://127.0.0.1:{served.port}"
        yield served


def fetch(url, **more):
    return call("web_fetch", url=url, **more)


@pytest.mark.parametrize(
    ("host", "addresses", "refusal"),
    [
        ("example.com", ["93.184.216.34", "2606:2800:220:1::1"], None),
        ("127.0.0.1", ["127.0.0.1"], None),
        ("10.0.0.5", ["10.0.0.5"], None),
        ("app.localhost", ["127.0.0.1", "::1"], None),
        ("localhost", ["10.0.0.5"], "private"),
        ("localhost.example.com", ["127.0.0.1"], "private"),
        ("example.com", ["93.184.216.34", "192.168.1.1"], "private"),
        ("example.com", ["100.64.0.1"], "private"),
        ("example.com", ["fd12::1"], "private"),
        ("example.com", ["64:ff9b::a00:5"], "private"),
        ("::ffff:7f00:1", ["::ffff:7f00:1"], "private"),
        ("169.254.1.1", ["169.254.1.1"], "never"),
        ("example.com", ["::ffff:169.254.1.1"], "never"),
        ("fe80::1", ["fe80::1"], "never"),
        ("fd00:ec2::254", ["fd00:ec2::254"], "never"),
        ("0.0.0.0", ["0.0.0.0"], "never"),
    ],
)
def test_the_address_rule(host, addresses, refusal):
    if refusal is None:
        assert check_addresses(host, addresses) is None
    else:
        with pytest.raises(Refusal, match=refusal):
            check_addresses(host, addresses)


@pytest.mark.parametrize(
    "url",
    [
        *("http://169.254.1.1/", "http://[fe80::1]/", "http://2130706433/", "http://127.1/"),
        *("http://0x7f.0.0.1/", "http://0177.0.0.1/", "http://good.test@other.test/"),
        *("file:///a", "example.test", "http://", "http://[", "http://a.test/" + "x" * 2000),
    ],
    ids=lambda url: url[:30],
)
def test_urls_that_are_refused_before_anybody_is_asked(url):
    with pytest.raises(Refusal):
        download.checked_url(url)


async def test_pages_come_as_markdown_in_parts_and_faults_are_named(use_tools, site, closed_port):
    page, first, rest, *faults = await use_tools(
        fetch(f"{site.url}/docs/page"),
        fetch(f"{site.url}/long"),
        fetch(f"{site.url}/long", offset=19_000),
        *(fetch(f"{site.url}/{path}") for path in ("missing", "bomb", "binary", "go")),
        fetch(f"http://127.0.0.1:{closed_port}/"),
        fetch(f"http://inside.test:{site.port}/hidden"),
        mode="ask",
        allow=["web_fetch"],
    )
    assert (
        f"Guide\n\n# Café\n\nSee [the_api]({site.url}/api)." in page and "```\nx = 1\n```" in page
    )
    assert page.endswith("* one\n* two")
    assert not any(noise in page for noise in ("run()", "menu", "QUJD", "p {}"))
    assert "For more, use offset=" in first and rest.endswith("line 2999")
    assert site.asked.count(f"{site.url}/long") == 1
    causes = ("404", "over the limit", "neither text", "more than 5", "not be fetched", "private")
    assert [cause in fault for cause, fault in zip(causes, faults, strict=True)] == [True] * 6
    assert not any("hidden" in url for url in site.asked)


async def test_a_server_that_never_answers_is_given_up(use_tools, site, monkeypatch):
    monkeypatch.setattr(download, "MAX_SECONDS", 0.05)
    assert "did not arrive" in (await use_tools(fetch(f"{site.url}/hang")))[0]


@pytest.mark.parametrize("mode", ["spec-draft", "ask", "auto"])
async def test_nothing_is_sent_without_approval(use_tools, site, mode):
    (refused,) = await use_tools(fetch(f"{site.url}/long"), mode=mode, allow=["bash"])
    assert "--allow web_fetch" in refused
    assert not site.asked


async def test_an_answer_covers_one_host_and_a_redirect_asks_again(
    server, open_session, site, workspace
):
    make_repository(workspace, {"a": ""})
    write_files(workspace, {".swarm-tui/agents/w.md": "---\ntools: write, WebFetch\n---\nWork."})
    first, elsewhere = f"{site.url}/go?to=/long", f"http://localhost:{site.port}/docs/page"
    calls = [fetch(first), fetch(f"{site.url}/go?to={elsewhere}")]
    server.plays(orchestrator=[[spawn("w"), COLLECT]], others=[calls])
    session = await open_session()
    session.say("go")
    questions = []
    for answer in ("run", "run", "no"):
        await until(session, lambda: session.questions)
        questions.append(session.questions[0])
        session.answer(questions[-1].id, answer)
    await idle(session)
    assert [question.kind for question in questions] == ["writers", "web", "web"]
    assert [question.detail for question in questions[1:]] == [first, elsewhere]
    assert f"redirect to localhost:{site.port}, on THIS MACHINE" in questions[2].title
    assert "line 1" in server.of("w-1")[-1].results[0]
    assert elsewhere not in site.asked


async def test_a_proxy_is_used_and_no_public_page_leads_to_a_private_one(
    use_tools, site, monkeypatch
):
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{site.port}")
    monkeypatch.setenv("no_proxy", "direct.test")
    inward = f"http://public.test/go?to={site.url}/long"
    page, redirected, inside, direct = await use_tools(
        fetch("http://public.test/docs/page"),
        fetch(inward),
        fetch("http://inside.test/long"),
        fetch("http://direct.test/long"),
    )
    assert "# Café" in page
    assert "private address" in redirected and "private address" in inside
    assert "could not be fetched" in direct
    assert site.asked == ["http://public.test/docs/page", inward]
