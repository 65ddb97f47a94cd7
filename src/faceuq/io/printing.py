"""Showing users' text without letting it act."""

import re

# Control characters, those that reorder a line, and the stand-ins for bytes of a name that is not UTF-8.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep_lines: bool = False) -> str:
    """The text with control characters spelled as in JSON, since a file name could otherwise command the terminal."""

    def spelled(found: re.Match[str]) -> str:
        character = found[0]
        if keep_lines and character == "\n":
            return character
        return f"\\u{ord(character):04x}"

    return _ACTIVE.sub(spelled, text)
