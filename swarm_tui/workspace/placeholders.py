"""Filling in a placeholder of a shell command, in whatever quotes the user has put round it."""

import re
from collections.abc import Mapping


def with_variable(command: str, placeholder: str, variable: str) -> str:
    """With each placeholder read from a variable, so that its value stays one word of text."""
    value = f"${{{variable}}}"
    return filled(command, placeholder, {"": f'"{value}"', '"': value, "'": f"'\"{value}\"'"})


def filled(command: str, placeholder: str, spellings: Mapping[str, str]) -> str:
    """`spellings` has one for each quote that it may stand in, and one for none."""
    parts, quotes = [], [""]
    for token in re.findall(rf"{re.escape(placeholder)}|\\.|\$\(|.", command, re.DOTALL):
        quote = quotes[-1]
        parts.append(spellings[quote] if token == placeholder else token)
        if quote == "'":
            quotes[-1] = "" if token.endswith("'") else quote
        elif token == "$(" or (token == "(" and not quote):
            quotes.append("")
        elif token == ")" and not quote and len(quotes) > 1:
            quotes.pop()
        elif token == '"' or (token == "'" and not quote):
            quotes[-1] = "" if quote else token
    return "".join(parts)
