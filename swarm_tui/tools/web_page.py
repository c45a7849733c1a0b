"""What was downloaded, as text for a model. It is imported on first use."""

import re
from contextlib import suppress
from itertools import islice
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from swarm_tui.errors import Refusal
from swarm_tui.text import printable
from swarm_tui.tools.download import Download

MAX_TAGS = 100_000
"""Converting takes some seconds for this many, and cannot be stopped once it has begun."""
_TAG = re.compile("<")
_HTML = ("text/html", "application/xhtml+xml")
_NOT_CONTENT = ("script", "style", "template", "svg", "iframe", "head", "nav")


def text_of(page: Download) -> str:
    """Returns HTML as Markdown, and any other text as it is. It blocks."""
    is_html = page.media_type in _HTML
    text = _decoded(page, is_html=is_html)
    if "\0" in text or page.content.startswith(b"%PDF-"):
        raise Refusal(f"{page.url} is {page.media_type}, which is neither text nor an image.")
    return printable(_markdown(text, str(page.url)) if is_html else text).strip()


def _decoded(page: Download, *, is_html: bool) -> str:
    content, by_bom = EncodingDetector.strip_byte_order_mark(page.content)
    in_page = EncodingDetector.find_declared_encoding(content, is_html)
    try:
        return content.decode(by_bom or page.charset or in_page or "utf-8", "replace")
    except (LookupError, ValueError):
        return content.decode(errors="replace")


def _markdown(html: str, url: str) -> str:
    if first_too_many := next(islice(_TAG.finditer(html), MAX_TAGS, None), None):
        html = f"{html[: first_too_many.start()]}<p>[The rest of this very long page is left out.]"
    # Python's own parser garbles lists and tables that leave out their end tags. The comment
    # keeps Beautiful Soup from warning about a page that looks like a URL or like XML.
    soup = BeautifulSoup(f"<!---->{html}", "lxml")
    title = soup.title.get_text().strip() if soup.title else ""
    content = soup.body or soup
    for element in content.find_all(_NOT_CONTENT):
        element.extract()
    for name, attribute in (("a", "href"), ("img", "src")):
        for element in content.find_all(name):
            target = str(element.attrs.pop(attribute, ""))
            if target and not target.startswith(("data:", "javascript:", "#")):
                with suppress(ValueError):
                    element[attribute] = urljoin(url, target)
    converter = MarkdownConverter(
        heading_style="atx", escape_underscores=False, escape_asterisks=False
    )
    try:
        body = converter.convert_soup(content)
    except RecursionError:
        body = content.get_text("\n")
    return f"{title}\n\n{body.strip()}"
