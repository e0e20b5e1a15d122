"""The study's settings as they may be passed on: settings.yaml."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import yaml

from polilean_cli.privacy import WITHHELD, Scope
from polilean_cli.report.parts import ReportInputs
from polilean_cli.study.settings import Study

# Settings whose values come from a fixed vocabulary, and so name no account even if one has the same handle.
_CLOSED = {
    *("model", "timezone", "languages", "exclude_dates", "start", "end", "scorer", "within", "relations", "color"),
    *("position", "y", "variant", "task", "device", "compare"),
}
_ACCOUNTS = {"anchors", "known", "exclude_accounts", "public"}
# Settings that list words to look for in tweets, or columns to look for in files.
_VOCABULARY = {"keywords", "ignore_words", "words", "columns", "group_by", "rank_against"}
_PLAIN_WORDS = re.compile(r"#?[^\W\d_]+(?:[ '’-][^\W\d_]+)*\d{0,4}\*?")


@dataclass(frozen=True)
class SharedSettings:
    values: dict[str, Any]
    # The settings that lost something which a rerun needs, by their dotted keys.
    withheld: list[str]
    # Those of them without which a rerun would give other numbers in silence. A path that leads nowhere is noticed.
    unnoticed: list[str]

    def as_yaml(self) -> str:
        """An unknown key stops a rerun that would be wrong."""
        values = ({"restore_before_rerunning": self.unnoticed} if self.unnoticed else {}) | self.values
        return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)


def shared_settings(report: ReportInputs) -> SharedSettings:
    """A keyword is a word, even where someone has it as a handle. Only under pseudonyms is it withheld for that."""
    study, redactor = report.study, report.redactor
    settings = study.as_written()
    usual = set(_texts(Study().as_written()).values())

    def is_word(path: tuple[str, ...], text: str) -> bool:
        is_vocabulary = bool(_VOCABULARY.intersection(path[1:])) and "author" not in path
        return is_vocabulary and not study.report.pseudonymize and bool(_PLAIN_WORDS.fullmatch(text))

    def shortened(text: str) -> str:
        path, folder = PurePath(text), study.folder.absolute()
        return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else text

    given = {text for text in _texts(settings).values() if text not in usual}
    shown = dict(
        zip(given, redactor.texts([without_home(shortened(text)) for text in given], Scope.ANYONE), strict=True)
    )
    withheld: dict[str, bool] = {}

    def share(path: tuple[str, ...], text: str) -> str:
        if path[-1].isdigit() and path[-2] in _ACCOUNTS:
            shared = redactor.listed[text]
        else:
            shared = text if is_word(path, text) else shown.get(text, text)
        is_hidden = WITHHELD in shared or ("anchors" in path and shared != text)
        if (is_hidden or shared.startswith("…/")) and path[-1] != "name":
            key = ".".join(path[:-1] if path[-1].isdigit() else path)
            withheld[key] = is_hidden or withheld.get(key, False)
        return shared

    values: dict[str, Any] = _each_text(settings, share)
    values["name"] = report.study_name
    for key, camp in values["camps"].items():
        camp["name"] = report.camps.names[key]
    for event, name in zip(values["events"], report.event_names, strict=True):
        event["name"] = name
    for period in values["periods"] if isinstance(values["periods"], list) else ():
        (period["name"],) = redactor.texts([period["name"]], Scope.SOURCES)
    return SharedSettings(values, list(withheld), [key for key, is_hidden in withheld.items() if is_hidden])


def without_home(path: str) -> str:
    """An absolute path tells of the researcher's machine, and of nothing that the result depends on."""
    return f"…/{PurePath(path).name}" if PurePath(path).is_absolute() else path


def _texts(settings: dict[str, Any]) -> dict[tuple[str, ...], str]:
    found: dict[tuple[str, ...], str] = {}
    _each_text(settings, found.setdefault)
    return found


def _each_text(value: Any, change: Callable[[tuple[str, ...], str], str], path: tuple[str, ...] = ()) -> Any:
    """Free text, wherever it is among the settings, with the keys that lead to it. What is not set is dropped."""
    # The keys under `camps` and `edges` are the study's own.
    if path and path[-1] in _CLOSED and path[:-1] not in (("camps",), ("edges",)):
        return value
    if path == ("sentiment", "words"):
        return {change((*path, str(at)), word): valence for at, (word, valence) in enumerate(value.items())}
    if isinstance(value, dict):
        return {key: _each_text(inner, change, (*path, key)) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [_each_text(item, change, (*path, str(at))) for at, item in enumerate(value)]
    return change(path, value) if isinstance(value, str) else value
