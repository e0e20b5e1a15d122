"""Read a study file, apply `--set`, and refuse a wrong study before any work."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml
from msgspec import inspect, structs

from polilean_cli.errors import StudyError
from polilean_cli.study.convert import convert
from polilean_cli.study.settings import Camps, Study

MAX_BYTES = 4 * 2**20
UNDECIDED = "undecided"
OPPOSITE = "opposite"
_HASHTAG_IN_LIST = re.compile(r"""^(?:[^#"'\n]|"[^"\n]*"|'[^'\n]*')*(?:[\[,]|-\s)[ \t]*(#\w+)""", re.MULTILINE)
_PASTED_SPACES = str.maketrans("\u00a0\u202f", "  ", "\u200b")


def load_study(file: Path, overrides: Sequence[str] = (), complete: bool = True) -> Study:
    """With `complete` off, the file, its inputs and its anchors may all be absent."""
    given = _read(file) if complete or file.exists() else {}
    for override in overrides:
        _apply(override, given)
    folder = Path(os.path.abspath(file)).parent  # noqa: PTH100 (a link to a study keeps its own folder)
    try:
        settle_sides(given, complete)
        study = _with_names(convert(given, inspect.type_info(Study), "", folder), file)
        _check_windows(study)
        if complete:
            _check_complete(study)
    except StudyError as error:
        raise StudyError(f"{file}: {error}") from None
    return structs.replace(study, _folder=str(folder))


def _read(file: Path) -> dict[str, Any]:
    if not file.is_file():
        raise StudyError(f"There is no study file {file}. Name one with -c, or write one with `polilean init`.")
    if file.stat().st_size > MAX_BYTES:
        raise StudyError(f"{file} is over {MAX_BYTES >> 20} MB, too large for a study file. Check -c.")
    given = parse_yaml(file.read_bytes(), str(file)) or {}
    if not isinstance(given, dict):
        raise StudyError(f"{file} is not a study file: it must hold keys such as inputs and camps.")
    return given


def _apply(override: str, given: dict[str, Any]) -> None:
    key, equals, value = override.partition("=")
    if not equals:
        raise StudyError(f"--set {override} gives no value. Write it as --set model.lambda=0.5.")
    *sections, last = key.strip().split(".")
    for name in sections:
        written = _spelling(name, given)
        given[written] = given.get(written) or {}
        if not isinstance(given[written], dict):
            raise StudyError(f"--set {key}: {name} holds no keys. Set it as a whole.")
        given = given[written]
    given[_spelling(last, given)] = parse_yaml(os.fsencode(value), f"--set {key}")


def _spelling(name: str, section: dict[str, Any]) -> str:
    return next((written for written in section if written.lower() == name.lower()), name)


def _with_names(study: Study, file: Path) -> Study:
    left, right = study.camps.left, study.camps.right
    return structs.replace(
        study,
        name=study.name or file.stem,
        camps=Camps(
            left=structs.replace(left, name=left.name or "Left"),
            right=structs.replace(right, name=right.name or "Right"),
        ),
        events=tuple(
            structs.replace(event, name=event.name or f"Event {number}") for number, event in enumerate(study.events, 1)
        ),
    )


def _check_windows(study: Study) -> None:
    spans = {f"events[{number}]": (event.start, event.end) for number, event in enumerate(study.events, 1)}
    for key, (start, end) in {**spans, "filter": (study.filter.start, study.filter.end)}.items():
        first, last = study.window(start, end)
        if first >= last:
            raise StudyError(f"{key} ends ({end}) before it starts ({start}). Correct one of them.")
    for name, uses in Counter(event.name for event in study.events).items():
        if uses > 1:
            raise StudyError(f"events: {uses} events are named {name!r}. Give each its own name.")


def _check_complete(study: Study) -> None:
    left, right = study.camps.left, study.camps.right
    for side, camp in (("left", left), ("right", right)):
        if not camp.anchors:
            raise StudyError(f"camps.{side}.anchors is missing. Name a well-known account of that side.")
    if both := _common(left.anchors + left.known, right.anchors + right.known):
        raise StudyError(f"camps: {both} is among the anchors or known accounts of both sides. Keep it in one.")
    if both := _common(left.keywords, right.keywords):
        raise StudyError(f"camps: {both} is among the keywords of both sides. Keep it in one.")
    if both := _common(left.anchors + right.anchors, study.filter.exclude_accounts):
        raise StudyError(f"filter.exclude_accounts: {both} is an anchor. Choose another anchor, or keep it.")
    if left.name.casefold() == right.name.casefold():
        raise StudyError(f"camps: both sides are named {left.name!r}. Give each its own name.")
    if study.sources.top <= len(left.anchors + right.anchors):
        raise StudyError("sources.top leaves no room beside the anchors. Raise it.")
    if study.sources.within == "events" and not study.events:
        raise StudyError("sources.within is events, but there are none. Add events, or set it to all.")


def _common(these: Iterable[str], those: Iterable[str]) -> str | None:
    folded = {name.casefold() for name in those}
    return next((name for name in these if name.casefold() in folded), None)


def settle_sides(given: dict[str, Any], complete: bool) -> None:
    """Give the camp under `opposite` the side that the other one lacks, so that one word decides both."""
    camps = next((section for key, section in given.items() if key.lower() == "camps"), None)
    if not isinstance(camps, dict):
        return
    written = {key.lower(): key for key in camps}
    if UNDECIDED in written:
        if complete:
            raise StudyError(
                f"camps: nobody has said which audience is on the left. Change the word {UNDECIDED} to left "
                "or right, whichever its anchors are."
            )
        camps.clear()
    elif OPPOSITE in written:
        free = [side for side in ("left", "right") if side not in written]
        if len(free) != 1:
            raise StudyError(
                f"camps.{OPPOSITE} stands for the one side that is not listed. Write left or right for it."
            )
        camps[free[0]] = camps.pop(written[OPPOSITE])


class _Loader(yaml.BaseLoader):
    def check_plain(self) -> bool:
        return bool(self.peek() == "@" or super().check_plain())

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value).lower()) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


def parse_yaml(content: bytes, origin: str) -> Any:
    """Nested dicts, lists and strings. Every scalar stays text until its setting's type is known.

    YAML's own guesses would turn the language `no` into false, the id `0123` into 83 and the time `22:30` into 1350.
    """
    try:
        text = _Loader(content).buffer.rstrip("\0").expandtabs(2).translate(_PASTED_SPACES)
        if hashtag := _HASHTAG_IN_LIST.search(text):
            line = text.count("\n", 0, hashtag.end()) + 1
            raise StudyError(f'{origin}, line {line}: # starts a comment. Put it in quotes: "{hashtag[1]}".')
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise StudyError(
            f"{origin}, line {line}: {error.problem}. Check the indentation and brackets, and put text that "
            "holds a colon or a backslash, or starts with *, in single quotes."
        ) from None
    except yaml.reader.ReaderError as error:
        raise StudyError(f"{origin} is not Unicode text (at byte {error.position}). Save it as UTF-8.") from None
    except RecursionError:
        raise StudyError(f"{origin} is nested far deeper than any setting. Check its brackets.") from None
