"""Turning an image file into one that every provider takes."""

from base64 import b64encode
from io import BytesIO
from math import sqrt
from pathlib import Path
from typing import TYPE_CHECKING

from swarm_tui.errors import Refusal
from swarm_tui.messages import Image
from swarm_tui.text import one_line, short_number

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_FILE_BYTES = 30_000_000
MAX_FILE_PIXELS = 80_000_000
MAX_SIDE = 1568
MAX_PIXELS = 1_150_000
"""A larger image costs more than `IMAGE_TOKENS`, or is scaled down by the provider anyway."""
MAX_PNG_BYTES = 500_000
"""Each request sends the conversation's images again, so a heavier one goes as JPEG."""
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_SIGNATURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")


def is_image(content: bytes) -> bool:
    return content.startswith(_SIGNATURES) or (content[:4], content[8:12]) == (b"RIFF", b"WEBP")


def load_image(path: Path, name: str) -> tuple[Image, str]:
    """Returns the image to send, and a note that describes it. It blocks."""
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise Refusal(
            f"{name} has {size:,} bytes, and an image may have {MAX_FILE_BYTES:,}. "
            "Make a smaller copy of it."
        )
    return prepare_image(path.read_bytes(), name)


def prepare_image(content: bytes, name: str) -> tuple[Image, str]:
    """The image is always encoded anew, so a photo's location and other metadata stay behind."""
    import PIL.Image

    too_large = f"{name} has over {MAX_FILE_PIXELS:,} pixels. Make a smaller copy of it."
    try:
        with PIL.Image.open(BytesIO(content), formats=_FORMATS) as original:
            width, height = original.size
            if width * height > MAX_FILE_PIXELS:
                raise Refusal(too_large)
            facts = [f"{original.format} image of {width}x{height} pixels"]
            if getattr(original, "is_animated", False):
                facts.append("first frame only")
            picture = _fitted(original)
    except PIL.Image.DecompressionBombError:
        raise Refusal(too_large) from None
    except PIL.UnidentifiedImageError:
        raise Refusal(
            f"{name} is damaged, or is not a PNG, JPEG, GIF or WebP image. Save it again as one."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise Refusal(
            f"{name} is a damaged image ({one_line(str(error), 80)}). Save it again."
        ) from None
    if picture.width * picture.height < width * height:
        facts.append(f"scaled to {picture.width}x{picture.height}")
    return _encoded(picture), f"[{name}: {', '.join(facts)}.]"


def _fitted(original: "Picture") -> "Picture":
    from PIL.ImageOps import exif_transpose

    picture = exif_transpose(original)
    if picture.mode.startswith("I"):
        # Converting 16-bit grey would turn all but the darkest tones white.
        picture = picture.point(lambda level: level / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    width, height = picture.size
    scale = min(1, MAX_SIDE / max(width, height), sqrt(MAX_PIXELS / (width * height)))
    picture.thumbnail((max(1, int(width * scale)), max(1, int(height * scale))))
    picture.info.clear()
    return picture


def _encoded(picture: "Picture") -> Image:
    import PIL.Image

    media_type, file = "image/png", BytesIO()
    picture.save(file, "PNG")
    if file.tell() > MAX_PNG_BYTES:
        media_type, file = "image/jpeg", BytesIO()
        white = PIL.Image.new("RGBA", picture.size, "white")
        opaque = PIL.Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
        opaque.save(file, "JPEG", quality=85)
    return Image(media_type, b64encode(file.getvalue()).decode())


def with_placeholders(text: str, images: tuple[Image, ...]) -> str:
    """Returns the text as a transcript or an export shows it, with a short line for each image."""
    lines = [text]
    for image in images:
        kind = image.media_type.removeprefix("image/").upper()
        size = short_number(len(image.data) * 3 / 4)
        lines.append(f"[image: {kind}, {size} bytes]")
    return "\n".join(lines)
