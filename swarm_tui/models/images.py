"""Keeping the images that a model cannot take out of its requests, so that its work goes on."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from msgspec import structs

from swarm_tui.messages import IMAGE_TOKENS, AssistantMessage, Image, Message
from swarm_tui.models.protocol import ModelError, Request
from swarm_tui.text import CHARS_PER_TOKEN

LEFT_OUT = "[An image was here. This model cannot be sent it, so do not guess what it shows.]"
_ABOUT_IMAGES = re.compile(
    r"image[ _](input|url|content)|(support|decode|load|process)\w* (the )?(image|vision|multi)|mmproj"
)
"""llama.cpp and Ollama say so with a 500, and OpenRouter with a 404."""
_TOO_MANY = re.compile(
    r"too many image|too much media|many.image|(at most|up to|maximum of) \d+ image|request_too_large"
)


def images_of(message: Message) -> tuple[Image, ...]:
    return () if isinstance(message, AssistantMessage) else message.images


def images_in(request: Request) -> list[Image]:
    return [image for message in request.messages for image in images_of(message)]


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def size_as_text(encoded: bytes, request: Request) -> int:
    """Returns the size of an encoded request, with each image as the text that costs as much."""
    images = images_in(request)
    base64_bytes = sum(len(image.data) for image in images)
    return len(encoded) - base64_bytes + len(images) * IMAGE_TOKENS * CHARS_PER_TOKEN


@dataclass
class Sight:
    """What is known of the images that one model takes. It holds their hashes, not their data.

    Providers have no common way to say that a model is blind, or that one image is unfit. So a
    failed request is sent again without its images, and if that works, they were the cause.
    """

    is_blind: bool = False
    _taken: set[int] = field(default_factory=set)
    _declined: set[int] = field(default_factory=set)

    def fit(self, request: Request, suspects: Collection[int] = ()) -> Request:
        """Returns the request with a sentence in the place of each image that is not to be sent."""
        if not images_in(request):
            return request
        messages = [self._fit_message(message, suspects) for message in request.messages]
        return replace(request, messages=messages)

    def _fit_message(self, message: Message, suspects: Collection[int]) -> Message:
        if isinstance(message, AssistantMessage) or not message.images:
            return message
        unfit = {*self._declined, *suspects}
        kept = () if self.is_blind else tuple(i for i in message.images if hash(i) not in unfit)
        sentences = [LEFT_OUT] * (len(message.images) - len(kept))
        text = "\n".join(filter(None, [message.text, *sentences]))
        return structs.replace(message, text=text, images=kept)

    def suspects(self, sent: Request, error: ModelError) -> set[int]:
        """Returns the images that may have caused the error, and should be left out of a retry."""
        images = set(map(hash, images_in(sent)))
        if error.fault == "rate-limit":
            return set()
        if _TOO_MANY.search(error.complaint):
            # The model has already seen the old ones.
            return images & self._taken or images
        if error.fault == "rejected" or _ABOUT_IMAGES.search(error.complaint):
            return images - self._taken or images
        return set()

    def took(self, sent: Request) -> None:
        self._taken.update(map(hash, images_in(sent)))

    def decline(self, images: Collection[int]) -> None:
        self._declined.update(images)
