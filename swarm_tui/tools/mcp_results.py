"""Turning the result of an MCP call into text and images for the model."""

import json
from base64 import b64decode
from typing import Any

import mcp.types

from swarm_tui.errors import Refusal
from swarm_tui.messages import Image
from swarm_tui.text import clip_middle
from swarm_tui.tools.images import prepare_image
from swarm_tui.tools.mcp_variables import Secrets
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, ToolOutput

MAX_IMAGES = 8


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
                images.append(prepare_image(b64decode(encoded), "It")[0])
                texts.append(f"[Image {len(images)} is attached.]")
            except (Refusal, ValueError) as error:
                texts.append(f"[An image is left out. {error}]")
    has_text = any(getattr(block, "text", "") for block in result.content)
    if not has_text and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = clip_middle(secrets.hide("\n".join(texts)), MAX_OUTPUT_CHARS)
    return ToolOutput(text or "[No output.]", is_error=result.is_error, images=tuple(images))


def _text(part: Any) -> str:
    if (text := getattr(part, "text", None)) is not None:
        return str(text)
    return str(getattr(part, "uri", "[Content that is neither text nor an image.]"))
