"""Lists and mappings written out as text: in JSON, or as Python prints them. Nothing is ever run."""

import ast
import re
import warnings
from datetime import datetime
from typing import Any

import orjson

# A syntax tree takes a few hundred times the memory of its text.
_MAX_CHARACTERS = 2**20
_LONG = re.compile(r"(?<=\d)L(?=[,}\]])")
# Python 2 prints bytes without a b.
_UTF8_BYTES = re.compile(
    r"(?:[\0-\x7f]++|(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})[\x80-\xbf])*+"
)
_TWEEPY_REFERENCE = re.compile(r"<ReferencedTweet id=(\d+) type='?(\w+)'?>?")


def parse_literal(text: str) -> Any:
    """Raises ValueError if the text is neither."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        if len(text) > _MAX_CHARACTERS:
            raise
    text = _TWEEPY_REFERENCE.sub(r"{'id': \1, 'type': '\2'}", text.strip())
    try:
        with warnings.catch_warnings(action="ignore"):
            # Python 2 marks its strings with a u, and its long numbers with an L.
            return _value(ast.parse(_LONG.sub("", text) if "{u'" in text else text, mode="eval").body)
    except (SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
        raise ValueError("neither JSON nor Python") from None


def _value(node: ast.expr | None) -> Any:
    """Unlike `ast.literal_eval`, this takes objects such as `User(id=1)` for mappings, and `nan` for None."""
    match node:
        case ast.Constant(value=bytes(data)):
            return data.decode(errors="replace")
        case ast.Constant(value=str(text), kind=None) if not text.isascii() and _UTF8_BYTES.fullmatch(text):
            return text.encode("latin-1").decode(errors="replace")
        case ast.Constant(value=str(text)):
            return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case ast.Constant(value=int(number) | float(number)):
            return number
        case ast.UnaryOp(op=ast.USub()):
            return -_value(node.operand)
        case ast.Dict():
            return {str(_value(key)): _value(value) for key, value in zip(node.keys, node.values, strict=True)}
        case ast.List() | ast.Tuple() | ast.Set():
            return [_value(item) for item in node.elts]
        case ast.Call(func=ast.Attribute(attr="datetime")):
            return datetime(*map(_value, node.args)).isoformat()
        case ast.Call(args=[only], keywords=[]):
            return _value(only)
        case ast.Call():
            return {str(keyword.arg): _value(keyword.value) for keyword in node.keywords}
    return None
