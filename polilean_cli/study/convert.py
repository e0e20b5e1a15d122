"""Give the text of a study file the types of its settings, or say which key is wrong and what it takes."""

import math
from pathlib import Path
from typing import Any

from msgspec import inspect as types

from polilean_cli.errors import StudyError, suggest

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = (None, "", "~", "null", "Null", "NULL")


class _WrongKind(StudyError):
    def __init__(self, key: str, value: Any, kind: types.Type) -> None:
        given = repr(value) if isinstance(value, str) else "a list" if isinstance(value, list) else "a mapping"
        super().__init__(f"{key or 'The study'} is {given}, but it must be {_describe(kind)}.")


def convert(value: Any, kind: types.Type, key: str, folder: Path) -> Any:
    """`value` is nested dicts, lists and strings; `key` is its dotted name, for messages."""
    match kind, value:
        case types.Metadata(), _:
            return _cleaned(convert(value, kind.type, key, folder), kind.extra or {}, key, folder)
        case types.UnionType(), _:
            return _first_that_fits(value, kind, key, folder)
        case types.StructType(), dict():
            return _section(value, kind, key, folder)
        case types.DictType(), dict():
            return {
                convert(name, kind.key_type, key, folder): convert(item, kind.value_type, f"{key}.{name}", folder)
                for name, item in value.items()
            }
        case types.VarTupleType(), _:
            items = value if isinstance(value, list) else [value]
            if (kind.min_length or 0) <= len(items) <= (kind.max_length or len(items)):
                return tuple(convert(item, kind.item_type, f"{key}[{at}]", folder) for at, item in enumerate(items, 1))
        case _, str() if (scalar := _scalar(value.strip(), kind)) is not None:
            return scalar
    raise _WrongKind(key, value, kind)


def _scalar(text: str, kind: types.Type) -> str | bool | int | float | None:
    match kind:
        case types.StrType():
            return text
        case types.BoolType():
            return _TRUTH.get(text.lower())
        case types.LiteralType() if text.lower() in kind.values:
            return text.lower()
        case types.IntType() | types.FloatType():
            return _number(text, kind)
    return None


def _number(text: str, kind: types.IntType | types.FloatType) -> float | None:
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        return None
    within = (
        math.isfinite(number)
        and (kind.gt is None or number > kind.gt)
        and (kind.ge is None or number >= kind.ge)
        and (kind.lt is None or number < kind.lt)
        and (kind.le is None or number <= kind.le)
    )
    if isinstance(kind, types.IntType):
        return int(number) if within and number.is_integer() else None
    return number if within else None


def _first_that_fits(value: Any, kind: types.UnionType, key: str, folder: Path) -> Any:
    for choice in kind.types:
        try:
            return convert(value, choice, key, folder)
        except _WrongKind:
            continue
    raise _WrongKind(key, value, kind)


def _cleaned(value: Any, extra: dict[str, Any], key: str, folder: Path) -> Any:
    try:
        cleaned = extra["clean"](value) if "clean" in extra else value
    except ValueError as error:
        raise StudyError(f"{key}: {_sentence(error)}") from None
    if extra.get("must_exist") and not (file := folder / Path(cleaned).expanduser()).is_file():
        raise StudyError(f"{key}: there is no file {file}. Paths are relative to the study file.")
    return cleaned


def _section(given: dict[str, Any], kind: types.StructType, key: str, folder: Path) -> Any:
    fields = {field.encode_name: field for field in kind.fields if not field.name.startswith("_")}
    prefix = f"{key}." if key else ""
    values = {}
    for name, value in given.items():
        if name.lower() not in fields:
            remedy = suggest(name, fields) or f" The keys here are {', '.join(fields)}."
            raise StudyError(f"{prefix}{name} is not a setting.{remedy}")
        field = fields[name.lower()]
        if value not in _NOTHING:
            values[field.name] = convert(value, field.type, prefix + field.encode_name, folder)
    for name, field in fields.items():
        if field.required and field.name not in values:
            raise StudyError(f"{prefix}{name} is missing. Add it.")
    try:
        return kind.cls(**values)
    except ValueError as error:
        raise StudyError(f"{key}: {_sentence(error)}") from None


def _sentence(error: ValueError) -> str:
    return str(error) if str(error).endswith((".", "?")) else f"{error}."


def _describe(kind: types.Type) -> str:
    match kind:
        case types.Metadata():
            return _describe(kind.type)
        case types.UnionType():
            return ", or ".join(_describe(one) for one in kind.types if not isinstance(one, types.NoneType))
        case types.LiteralType():
            return " or ".join(map(str, kind.values))
        case types.IntType() | types.FloatType():
            bounds = {"above": kind.gt, "at least": kind.ge, "below": kind.lt, "at most": kind.le}
            limits = " and ".join(f"{words} {bound}" for words, bound in bounds.items() if bound is not None)
            noun = "a whole number" if isinstance(kind, types.IntType) else "a number (such as 0.5)"
            return f"{noun} {limits}".strip()
        case types.BoolType():
            return "true or false"
        case types.VarTupleType():
            return f"a list of {kind.max_length or 'one or more'}, each {_describe(kind.item_type)}"
        case types.StructType():
            return f"a mapping with keys such as {', '.join(field.encode_name for field in kind.fields[:3])}"
        case types.DictType():
            return "a mapping such as {name: value}"
    return "text"
