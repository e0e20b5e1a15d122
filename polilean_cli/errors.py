"""Failures that are not bugs. Each message gives the cause and the remedy."""

import difflib
from collections.abc import Iterable


class PolileanError(Exception):
    """The data or the machine does not allow the work."""

    exit_code = 1


class StudyError(PolileanError):
    """The study file or the command line is wrong."""

    exit_code = 2


class BusyError(PolileanError):
    """Another run holds the work folder."""

    exit_code = 75


class PublishedWithFault(PolileanError):
    """The run fails, but everything readable is stored and published."""


def suggest(wrong: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the nearest spellings; empty if none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(wrong.casefold(), by_folded, n=3)
    return f" Did you mean {' or '.join(by_folded[name] for name in nearest)}?" if nearest else ""
