"""Counts, times and users' own text, as messages and files show them."""

import re
from typing import SupportsInt

# A sign before a plain quantity, as in -10cm, is harmless.
_FORMULA = re.compile(r"\s*(?![-+][\d.]+ ?\w*$)[-+=@]")


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def for_spreadsheet(text: str) -> str:
    """With an apostrophe before it, if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text
