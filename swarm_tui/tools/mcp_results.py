"""Turning the result of an MCP call into text and images for the model."""

import json
import re
from base64 import b64decode, b64encode
from typing import Any

import mcp.types

from swarm_tui.messages import Image
from swarm_tui.text import clip_middle
from swarm_tui.tools.mcp_variables import Secrets
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, ToolOutput

MAX_IMAGES = 8
MAX_IMAGE_BYTES = 3_750_000
_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def output_of(result: mcp.types.CallToolResult, secrets: Secrets) -> ToolOutput:
    texts: list[str] = []
    images: list[Image] = []
    for block in result.content:
        part = getattr(block, "resource", block)
        encoded = getattr(part, "data", None) or getattr(part, "blob", None)
        media_type = getattr(part, "mime_type", None) or ""
        if not (encoded and media_type.startswith("image/")):
            texts.append(_text(part))
        elif len(images) == MAX_IMAGES:
            texts.append(f"[An image is left out: one result may have {MAX_IMAGES}.]")
        else:
            try:
                images.append(_image(encoded))
                texts.append(f"[Image {len(images)} is attached.]")
            except ValueError as error:
                texts.append(f"[An image is left out: {error}.]")
    has_text = any(getattr(block, "text", "") for block in result.content)
    if not has_text and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = clip_middle(secrets.hide("\n".join(texts)), MAX_OUTPUT_CHARS)
    return ToolOutput(text or "[No output.]", is_error=result.is_error, images=tuple(images))


def _image(encoded: str) -> Image:
    """A provider refuses the whole request if an image is too large, or not of its stated type."""
    content = b64decode(encoded)
    if len(content) > MAX_IMAGE_BYTES:
        raise ValueError(f"it is over the limit of {MAX_IMAGE_BYTES:,} bytes")
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, content):
            return Image(media_type, b64encode(content).decode())
    raise ValueError("it is not a PNG, JPEG, GIF or WebP")


def _text(part: Any) -> str:
    if (text := getattr(part, "text", None)) is not None:
        return str(text)
    return str(getattr(part, "uri", "[Content that is neither text nor an image.]"))
