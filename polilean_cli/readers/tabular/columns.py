"""Which column holds which field: the one that the study names, or else those whose names and values fit."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.errors import PolileanError, suggest
from polilean_cli.readers.names import LAST_RESORT, MAIN_FIELDS, Names, common_fields, name_key
from polilean_cli.readers.tabular.paths import Cells
from polilean_cli.study.settings import FIELDS
from polilean_cli.tables.cells import TimeReader, first_of, matches, only, without
from polilean_cli.tables.layout import column_key

YES = r"(?i)^(true|t|yes|y|1|1\.0|retweet|retweeted|repost|rt)$"
NO = r"(?i)^(false|f|no|n|0|0\.0|tweet|original|reply|replied_to|quote|quoted)$"
STATUS_LINK = r"/(?P<handle>\w+)/(?:web/)?status(?:es)?/(?P<id>\d+|\d[.,]\d+[eE]\+?\d+)(?:[/?#]|$)"
_NUMBER = r"""(x|'|=")?-?\d[\d.,]*([eE]\+?\d+)?"?"""
# What the values of each field look like. Those of another tweet's field, such as `quoted_handle`, look the same.
_LOOKS = {
    # A shorter number may be a row's, which would merge the tweets of different files.
    "id": r"""^((x|'|=")?\d[\d.,]{8,}"?|\d[.,]?\d*[eE]\+?(09|1\d)|at://.*)$""",
    "other_id": rf"^({_NUMBER}|at://.*)$",
    "user_id": rf"^({_NUMBER}|did:.*|[\w+/=-]{{20,}})$",
    # Names as they are displayed have spaces or other scripts. Hashes may stand among handles.
    "handle": r"^('?@[\w.@-]+|[\w.@+/=-]*[A-Za-z_][\w.@+/=-]*|https?://[\w.]+/(profile/)?[\w.:]+/?)$",
    "text": r"\S\s+\S|[^\x00-\x7f]|^[#@]|^http|^[A-Za-z]+[.!?]*$",
    "display_name": r"^.{1,60}$",
    "url": STATUS_LINK,
    "clock": r"^\d\d?:\d\d(:\d\d)?( ?[AaPp][Mm])?$",
    "zone": r"^[+-]\d\d:?\d\d$",
    "followers": r"^\d[\d,. ]*$",
    "hashtags": r"\pL|^\[",
    "mention_handles": r"[A-Za-z_]|^\[\]",
    "is_retweet": f"{YES}|{NO}",
    "is_truncated": f"{YES}|{NO}",
}
_DATE_AND_TIME = r"\d{9}|.{7}:|:.{9}"
_BOOLEAN = r"(?i)^(true|false)$"
# Names that leave no doubt, whatever their values.
_CERTAIN = {name_key(field): field for field in FIELDS if field not in ("id", "url", "hashtags")}
_CERTAIN |= {"statusid": "id", "idstr": "id", "retweetedat": "retweeted_created_at"}
_AUTHOR = ("user_id", "handle", "url")
_STAND_INS = ("display_name", "joined_at")
_SAMPLE = 200
_SHARE = 0.8
_NAMES_SHOWN = 60


class Choice:
    """A column is judged by its first values, and the verdict holds for the rest of the file."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._verdicts: dict[tuple[str, str], bool] = {}
        self._has_dated_ids = False
        self._seen: dict[str, None] = {}
        # The study's mapping as far as it applies.
        self.mapped: dict[str, str] = {}
        # The columns that have given values for each field.
        self.taken: dict[str, dict[str, None]] = defaultdict(dict)
        # The fields that have a column, even if an empty one.
        self.fields: set[str] = set()

    def see(self, names: Iterable[str]) -> None:
        self._seen |= dict.fromkeys(names)
        found = {field: self._find(column) for field, column in self._names.mapped.items()}
        applies = all(found[field] for field in MAIN_FIELDS if field in found)
        self.mapped = {field: name for field, name in found.items() if name and applies}
        if not self.mapped and all(field in self._seen for field in ("id", "created_at", "user_id", "handle", "text")):
            self.mapped = {"id": "id"}

    def named_for(self, field: str) -> list[str]:
        """The columns whose names fit the field, whether or not they have had values yet."""
        return [name for name in self._seen if field in self._names.fields(name)]

    def _find(self, column: str) -> str | None:
        alike = (name for name in self._seen if name_key(name) == name_key(column))
        return max(alike, key=lambda name: column_key(name) == column_key(column), default=None)

    def cells(self, columns: Cells, rows: int) -> Cells:
        """Each field's cells: in each row those of the best column that has a value there."""
        self.see(columns)
        cells: Cells = defaultdict(lambda: pa.nulls(rows, pa.string()))
        for field, candidates in self._candidates(columns).items():
            if field in _STAND_INS and (self._names.author or self.taken.keys() & _AUTHOR):
                continue
            for name in candidates:
                if cells[field].null_count and not self._is_needless(field, name):
                    self._fill(cells, field, name, columns[name])
            if field == "id" and not self._has_dated_ids:
                self._has_dated_ids = bool(matches(cells["id"], r"^x?\d{15,18}[1-9]$").true_count)
        return cells

    def _fill(self, cells: Cells, field: str, name: str, column: pa.Array) -> None:
        is_mapped = self.mapped.get(field) == name
        column = column if field == "text" else without(column)
        if field == "id" and not is_mapped and name_key(name) not in _CERTAIN:
            column = only(column, matches(column, _LOOKS["id"]))
        if is_mapped or self._fits(field, name, column, cells):
            self.fields.add(field)
            filled = first_of(cells[field], column)
            if filled.null_count < cells[field].null_count:
                self.taken[field][name] = None
            cells[field] = filled

    def _is_needless(self, field: str, name: str) -> bool:
        """A name that only resembles a field's fills no gaps in a better column, and gives no time that an id holds."""
        if self.mapped.get(field) == name or common_fields(name)[field] < LAST_RESORT:
            return False
        others = self.taken.get(field, {}).keys() - {name}
        return bool(others) or (field == "created_at" and self._has_dated_ids)

    def _candidates(self, columns: Cells) -> dict[str, list[str]]:
        ranked = defaultdict(list)
        for name in columns.keys() - self.mapped.values():
            for field, rank in common_fields(name).items():
                is_day = field == "created_at" and not matches(columns[name][:_SAMPLE], _DATE_AND_TIME).true_count
                ranked[field].append((rank == LAST_RESORT, is_day, rank, name))
        # In this order, since ids are judged by the text and the author, and times by the ids.
        fields = ("text", *_AUTHOR, "id", *ranked)
        candidates = {field: [name for *_, name in sorted(ranked[field])] for field in fields}
        if not any(is_day for _, is_day, *_ in sorted(ranked["created_at"])[:1]) and "created_at" not in self.mapped:
            candidates |= {"clock": [], "zone": []}
        return candidates | {field: [name] for field, name in self.mapped.items() if name in columns}

    def _fits(self, field: str, name: str, column: pa.Array, cells: Cells) -> bool:
        if (field, name) not in self._verdicts:
            if column.null_count == len(column):
                # An empty column of retweeted ids still shows that the file would mark a retweet.
                return field not in MAIN_FIELDS
            looks_right = _CERTAIN.get(name_key(name)) == field or _looks_like(field, column.drop_null())
            self._verdicts[field, name] = looks_right and (field not in ("id", "url") or _tells_apart(column, cells))
        return self._verdicts[field, name]

    def require_tweets(self) -> None:
        """Raises PolileanError unless an author has been found, and a text or whom the author retweeted."""
        has_author = self._names.author or self.taken.keys() & {*_AUTHOR, "display_name"}
        if self._names.author and not self.taken.keys() & _AUTHOR and (column := self._find(self._names.author)):
            raise PolileanError(
                f"ingest.columns.author takes an account, and {column} is a column. Write handle: {column}"
            )
        has_link = "id" in self.fields and self.taken.keys() & {"retweeted_user_id", "retweeted_handle"}
        has_content = "text" in self.fields or has_link or (self.mapped and self._names.mapped)
        if not (has_author and has_content):
            missing = ["handle"] * (not has_author) + ["text"] * (not has_content)
            found = {field: next(iter(self.taken[field])) for field in MAIN_FIELDS if self.taken.get(field)}
            raise PolileanError(self.mismatch() + refusal(self._seen, found, missing))

    def mismatch(self) -> str:
        """What is wrong with a mapping that seems meant for this file."""
        mapped = self._names.mapped
        missing = {field: column for field, column in mapped.items() if not self._find(column)}
        for field, column in missing.items():
            if (hint := suggest(column, list(self._seen))) or 2 * len(missing) <= len(mapped):
                return f"it has no column {column}.{hint} Correct ingest.columns.{field}. "
        return ""

    def description(self) -> str:
        shown = {field.replace("retweeted_created_at", "retweeted_at"): names for field, names in self.taken.items()}
        order = [*MAIN_FIELDS, *sorted(shown.keys() - MAIN_FIELDS)]
        return ", ".join(f"{field}: {' or '.join(shown[field])}" for field in order if shown.get(field))


def refusal(names: Collection[str], found: dict[str, str], missing: list[str]) -> str:
    """Say what was seen and what is lacking, with the setting to paste."""
    listed = [name[:60] for name in names if name]
    more = f" and {len(listed) - _NAMES_SHOWN:,} more" if len(listed) > _NAMES_SHOWN else ""
    lacking = " or ".join({"handle": "the author"}.get(field, f"the {field}") for field in missing)
    pairs = [
        f"{field}: {json.dumps(name, ensure_ascii=False)}" for field, name in found.items() if field not in missing
    ]
    mapping = ", ".join([*pairs, *(f"{field}: COLUMN" for field in missing)])
    text = (
        f"no column was recognised as {lacking}. Its columns are {', '.join(listed[:_NAMES_SHOWN])}{more}. "
        f"Put this in the study file, with a column's name for COLUMN:  ingest: {{columns: {{{mapping}}}}}"
    )
    if "handle" in missing:
        text += "  If one account wrote it all, name that:  ingest: {columns: {author: HANDLE}}"
    return text


def _looks_like(field: str, values: pa.Array) -> bool:
    own = next((own for own in ("user_id", "created_at", "id") if field.endswith(f"_{own}")), None)
    if field.startswith(("retweeted_", "quoted_", "reply_to_", "referenced_")):
        field = "other_id" if own == "id" else own or field.removeprefix("reply_").partition("_")[2]
    values = without(values[: 10 * _SAMPLE], pa.array(["-1"] if field != "other_id" else [], pa.string()))
    sample = values.drop_null().unique()[:_SAMPLE]
    if field == "created_at":
        fitting = len(sample) - TimeReader.in_order(False).read(sample).null_count
    elif field in _LOOKS:
        is_flag = pc.and_(matches(sample, _BOOLEAN), not field.startswith("is_"))
        fitting = pc.and_not(matches(sample, _LOOKS[field]), is_flag).true_count
    else:
        return True
    return bool(fitting >= (1 if field.startswith("is_") else _SHARE) * len(sample))


def _tells_apart(ids: pa.Array, cells: Cells) -> bool:
    """A value that many texts or authors share is something else, such as the author's id or the original's."""
    exact = matches(ids, r"^x?\d+$|/")
    facts = (column.filter(exact) for column in (ids, cells["text"], cells["user_id"], cells["handle"]))
    tweets = len(pc.binary_join_element_wise(*facts, " ", null_handling="replace").unique())
    return tweets - len(ids.filter(exact).unique()) <= max(2, (1 - _SHARE) * tweets)
