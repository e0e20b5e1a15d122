"""Lines of a study file, in which whatever came from the archive stays text."""

import math
import textwrap

import yaml

_WIDTH = 110


def flow(value: object) -> str:
    """A value on one line, in quotes wherever YAML would take it for anything but text."""
    # Only inside a list does the dumper quote the commas and brackets that a list would trip over.
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=math.inf)[1:-2]


def printable(text: str) -> str:
    """Without the line breaks that would end a comment, or the control codes that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def comment(text: str, indent: int = 0) -> str:
    prefix = " " * indent + "# "
    return textwrap.fill(
        printable(text), _WIDTH, initial_indent=prefix, subsequent_indent=prefix, break_on_hyphens=False
    )
