"""Fast JSON that survives lone surrogates, which models and file names both produce."""

import json
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

encode_strictly = msgspec.json.Encoder().encode
ANY: msgspec.json.Decoder[Any] = msgspec.json.Decoder()


def encode(value: object) -> bytes:
    try:
        return encode_strictly(value)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace")


def decode(data: bytes | str, decoder: msgspec.json.Decoder[T]) -> T:
    """Raises `ValueError` for what is not JSON of that shape."""
    try:
        return decoder.decode(data)
    except ValueError:
        text = data.decode(errors="replace") if isinstance(data, bytes) else data
        return decoder.decode(encode(json.loads(text, strict=False)))
