"""Read a study file, apply `--set`, and refuse a wrong study before any work."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from msgspec import inspect, structs

from polilean_cli.errors import StudyError, suggest
from polilean_cli.study.convert import convert
from polilean_cli.study.settings import MAX_CAMPS, OTHER, Camp, Event, Period, Study

MAX_BYTES = 4 * 2**20
_METHOD_SECTIONS = ("model", "sources", "users")
# A camp has columns such as <key>_low, and so do these.
_COLUMNS = frozenset({"mean", "polarisation", "score"})
_SIDES = {"left": -1.0, "right": 1.0}
# The keys under which `init` writes the two camps when nobody has said which is left.
UNDECIDED = "undecided"
OPPOSITE = "opposite"
_HASHTAG_IN_LIST = re.compile(r"""^(?:[^#"'\n]|"[^"\n]*"|'[^'\n]*')*(?:[\[,]|-\s)[ \t]*(#\w+)""", re.MULTILINE)
_PASTED_SPACES = str.maketrans("\u00a0\u202f", "  ", "\u200b")
Span = TypeVar("Span", Event, Period)


def load_study(
    file: Path | None, overrides: Sequence[str] = (), complete: bool = True, settings: Mapping[str, Any] | None = None
) -> Study:
    """Read a study file, if any, and apply the KEY=VALUE `overrides` of `--set`, then the keyword `settings` of Python.

    With `complete` off, the file, its inputs and its anchors may all be absent.
    """
    given = _read(file) if file and (complete or file.exists()) else {}
    written = list(_camps_of(given))
    for keys, value in (*map(_parse_override, overrides), *_parse_keywords(settings or {})):
        _set(given, keys, value)
    folder = Path(os.path.abspath(file)).parent if file else Path.cwd()  # noqa: PTH100 (a link keeps its own folder)
    try:
        _settle_sides(_camps_of(given), written, complete)
        study = _with_defaults(convert(given, inspect.type_info(Study), "", folder), file.stem if file else "")
        _check_windows(study)
        _check_camps(study)
        if complete:
            _check_complete(study)
    except StudyError as error:
        raise StudyError(f"{file}: {error}" if file else str(error)) from None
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


def _parse_override(override: str) -> tuple[list[str], Any]:
    key, equals, value = override.partition("=")
    if not equals:
        raise StudyError(f"--set {override} gives no value. Write it as --set model.lambda=0.5.")
    return key.strip().split("."), parse_yaml(os.fsencode(value), f"--set {key}")


def _parse_keywords(settings: Mapping[str, Any]) -> Iterator[tuple[list[str], Any]]:
    """A keyword is a key of the study file, a dotted key, or a key of one of the method's sections alone."""
    defaults = Study().as_written()
    for keyword, value in settings.items():
        keys = keyword.removesuffix("_").split(".")
        yield from _leaves([name for name in _METHOD_SECTIONS if keys[0] in defaults[name]] + keys, _as_text(value))


def _leaves(keys: list[str], value: Any) -> Iterator[tuple[list[str], Any]]:
    """Each setting within a mapping by itself, so that the file's other settings there stay."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves([*keys, key], inner)
    else:
        yield keys, value


def _as_text(value: Any) -> Any:
    """Python values as the nested dicts, lists and strings that `parse_yaml` gives."""
    if isinstance(value, Mapping):
        return {"lambda" if key == "lambda_" else str(key): _as_text(inner) for key, inner in value.items()}
    if hasattr(value, "columns"):
        raise StudyError("A setting cannot be a table. Save the table, and give the file's path.")
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(_as_text, value))
    return "" if value is None else str(value)


def _set(given: dict[str, Any], keys: list[str], value: Any) -> None:
    *sections, last = keys
    for name in sections:
        written = _spelling(name, given)
        if not isinstance(section := given.get(written) or {}, dict):
            raise StudyError(f"{'.'.join(keys)}: {name} holds no keys. Set it as a whole.")
        # A copy, since a YAML alias may make this section another one too.
        given[written] = dict(section)
        given = given[written]
    given[_spelling(last, given)] = value


def _spelling(name: str, section: dict[str, Any]) -> str:
    return next((written for written in section if written.lower() == name.lower()), name)


def _with_defaults(study: Study, stem: str) -> Study:
    """Fill in the names, and what the keys `left` and `right` imply."""
    camps = dict.fromkeys(_SIDES, Camp()) | study.camps if study.camps.keys() <= _SIDES.keys() else study.camps
    implied = _SIDES if _SIDES.keys() <= camps.keys() else {}
    return structs.replace(
        study,
        name=study.name or stem,
        camps={
            key: structs.replace(
                camp,
                name=camp.name or (key.title() if key in _SIDES else key),
                position=implied.get(key) if camp.position is None else camp.position,
            )
            for key, camp in sorted(camps.items())
        },
        events=_named(study.events, "Event"),
        periods=study.periods if isinstance(study.periods, str) else _named(study.periods, "Period"),
    )


def _named(spans: tuple[Span, ...], noun: str) -> tuple[Span, ...]:
    return tuple(structs.replace(span, name=span.name or f"{noun} {number}") for number, span in enumerate(spans, 1))


def _check_windows(study: Study) -> None:
    spans = {f"events[{number}]": (event.start, event.end) for number, event in enumerate(study.events, 1)}
    for key, (start, end) in {**spans, "filter": (study.filter.start, study.filter.end)}.items():
        first, last = study.window(start, end)
        if first >= last:
            raise StudyError(f"{key} ends ({end}) before it starts ({start}). Correct one of them.")
    for key, named in (("events", study.events), ("periods", () if isinstance(study.periods, str) else study.periods)):
        for name, uses in Counter(span.name for span in named).items():
            if uses > 1:
                raise StudyError(f"{key}: {uses} {key} are named {name!r}. Give each its own name.")


def _check_camps(study: Study) -> None:
    keys = list(study.camps)
    if not 2 <= len(keys) <= MAX_CAMPS:
        raise StudyError(f"camps lists {len(keys)}, and a study takes from 2 to {MAX_CAMPS}.")
    if OTHER in keys:
        raise StudyError(f"camps.{OTHER}: the results keep that key for accounts of no camp. Choose another.")
    for key in _COLUMNS.intersection(keys):
        raise StudyError(f"camps.{key}: the results have columns of that name already. Choose another key.")
    if len(keys) == 2 and len(absent := _SIDES.keys() - keys) == 1:
        (own,) = keys - _SIDES.keys()
        if meant := suggest(own, absent):
            raise StudyError(f"camps.{own} is not a setting.{meant}")
    if isinstance(study.model.alpha, tuple) and len(keys) > 2:
        raise StudyError("model.alpha takes a pair only for two camps. Give one number, or auto.")
    for axis, positions in study.axes.items():
        if axis.rpartition("_")[2] in ("low", "high"):
            raise StudyError(
                f"camps: an axis cannot be called {axis}, since score_{axis} would pass for an interval's end."
            )
        if len(set(positions) - {None}) < 2:
            where = f" on the axis {axis}" if axis else ""
            raise StudyError(f"camps: it takes two different positions{where} to set a scale. Give another camp one.")
    for number, event in enumerate(study.events, 1):
        if isinstance(event.y, float) and not study.is_left_right:
            raise StudyError(f"events[{number}].y must say which camp it is for, as in {{{keys[0]}: 0.2}}.")
        for key in event.y if isinstance(event.y, dict) else ():
            if key not in keys:
                raise StudyError(f"events[{number}].y: {key} is not a camp.{suggest(key, keys)}")


def _check_complete(study: Study) -> None:
    for key, camp in study.camps.items():
        if not camp.anchors and not study.sources.fixed:
            raise StudyError(f"camps.{key}.anchors is missing. Name a well-known account of that camp.")
    for (key, one), (other_key, other) in itertools.combinations(study.camps.items(), 2):
        pair = f"both {key} and {other_key}"
        if both := _common(one.anchors + one.known, other.anchors + other.known):
            raise StudyError(f"camps: {both} is among the anchors or known accounts of {pair}. Keep it in one.")
        if both := _common(one.keywords, other.keywords):
            raise StudyError(f"camps: {both} is among the keywords of {pair}. Keep it in one.")
        if one.name.casefold() == other.name.casefold():
            raise StudyError(f"camps: {pair} are named {one.name!r}. Give each its own name.")
    anchors = [anchor for camp in study.camps.values() for anchor in camp.anchors]
    if both := _common(anchors, study.filter.exclude_accounts):
        raise StudyError(f"filter.exclude_accounts: {both} is an anchor. Choose another anchor, or keep it.")
    if study.sources.top <= len(anchors):
        raise StudyError("sources.top leaves no room beside the anchors. Raise it.")
    if study.sources.within == "events" and not study.events:
        raise StudyError("sources.within is events, but there are none. Add events, or set it to all.")


def _common(these: Iterable[str], those: Iterable[str]) -> str | None:
    folded = {name.casefold() for name in those}
    return next((name for name in these if name.casefold() in folded), None)


def _camps_of(given: dict[str, Any]) -> dict[str, Any]:
    camps = given.get(_spelling("camps", given))
    return camps if isinstance(camps, dict) else {}


def _settle_sides(camps: dict[str, Any], in_file: list[str], complete: bool) -> None:
    """Give the camps that `init` wrote as `undecided` and `opposite` their sides.

    `in_file` lists the camps' keys before any override. What an override gives for a side goes on top of its camp.
    """
    undecided, opposite, left, right = (_spelling(key, camps) for key in (UNDECIDED, OPPOSITE, "left", "right"))
    # Beside camps of other names, it is a camp's own key.
    if undecided in camps and len(in_file) <= 2 and set(in_file) <= {undecided, opposite, left, right}:
        placeholders = [camps.pop(key, {}) for key in (undecided, opposite)]
        if not complete:
            return
        taken = dict(zip((left, right), _in_order(placeholders, camps.get(left), camps.get(right)), strict=True))
    elif opposite in camps:
        free = [side for side in (left, right) if side not in in_file]
        if len(free) != 1:
            raise StudyError(
                f"camps.{OPPOSITE} stands for the one side that is not listed. Write left or right for it."
            )
        taken = {free[0]: camps.pop(opposite)}
    else:
        return
    for side, camp in taken.items():
        override = camps.get(side, {})
        camps[side] = camp | override if isinstance(camp, dict) and isinstance(override, dict) else override or camp


def _in_order(placeholders: list[Any], left: Any, right: Any) -> list[Any]:
    """The two undecided camps as left and right, where the anchors given for a side tell which is which."""
    first, second = map(_anchors_of, placeholders)
    as_listed, reverse = (
        bool(one & _anchors_of(left) or other & _anchors_of(right)) for one, other in ((first, second), (second, first))
    )
    if as_listed != reverse:
        return placeholders if as_listed else placeholders[::-1]
    has_more = any(
        value for camp in placeholders if isinstance(camp, dict) for key, value in camp.items() if key != "anchors"
    )
    if _anchors_of(left) and _anchors_of(right) and not has_more:
        return [{}, {}]
    raise StudyError(
        f"camps: nobody has said which audience is on the left. Change the word {UNDECIDED} to left "
        "or right, whichever its anchors are."
    )


def _anchors_of(camp: Any) -> set[str]:
    anchors = (camp.get(_spelling("anchors", camp)) if isinstance(camp, dict) else None) or []
    return {str(name).removeprefix("@").casefold() for name in (anchors if isinstance(anchors, list) else [anchors])}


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
