"""YAML as researchers type it.

Every scalar stays text until its setting's type is known. YAML's own guesses would turn the language `no`
into false, the id `0123` into 83 and the time `22:30` into 1350.
"""

import re
from typing import Any

import yaml

from polilean_cli.errors import StudyError

_HASHTAG_IN_LIST = re.compile(r"""^(?:[^#"'\n]|"[^"\n]*"|'[^'\n]*')*(?:[\[,]|-\s)[ \t]*(#\w+)""", re.MULTILINE)

_PASTED_SPACES = str.maketrans("\u00a0\u202f", "  ", "\u200b")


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
    """Nested dicts, lists and strings."""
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
