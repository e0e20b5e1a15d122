"""Political leaning scores for the accounts in a tweet archive. docs/python.md describes the names below."""

from polilean_cli.api import OpenStudy, Result, fit, open_study
from polilean_cli.errors import BusyError, PolileanError, StudyError

__all__ = ["BusyError", "OpenStudy", "PolileanError", "Result", "StudyError", "fit", "open_study"]
