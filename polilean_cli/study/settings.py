"""Every setting of a study, with its type and default.

A type's `clean` function puts a typed value into its one standard form.
"""

import copy
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, Self, cast, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import msgspec
from msgspec import Meta, Struct, field, structs

from polilean_cli.errors import suggest
from polilean_cli.tables.values import as_datetime, clean_account, parse_moment

Account = Annotated[str, Meta(extra={"clean": clean_account})]
Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]
Relation = Annotated[str, Meta(extra={"clean": str.lower})]
# The fields of a tweet that `ingest.columns` can find in a table or a JSON record.
FIELDS = (
    *("id", "url", "created_at", "user_id", "handle", "text", "lang", "edit_of"),
    *("is_retweet", "retweeted_id", "retweeted_user_id", "retweeted_handle", "retweeted_at"),
    *("quoted_id", "quoted_user_id", "quoted_handle", "reply_to_id", "reply_to_user_id", "reply_to_handle"),
    *("mention_ids", "mention_handles", "hashtags", "urls", "followers", "retweeted_followers"),
)
# The keys of `ingest.columns` that take a value instead of a column: a file's one author, and the order of its dates.
FIXED_VALUES = ("author", "date_order")
Position = Annotated[float, Meta(ge=-1e6, le=1e6)]
Stance = Annotated[float, Meta(ge=-1, le=1)]
Valence = Annotated[float, Meta(ge=-4, le=4)]
# Beyond these bounds some terms of Eq. 10 are lost in the rounding errors of others.
Lambda = Annotated[float, Meta(ge=1e-6)]
Alpha = Annotated[float, Meta(ge=1e-3, le=1e6)]
# Not tuple[float, float]: msgspec 0.23 crashes when a tuple of fixed length shares a union with a bounded number.
AlphaPair = Annotated[tuple[Alpha, ...], Meta(min_length=2, max_length=2)]
Refinement = Literal["audience", "center", "relations", "text"]
Variant = Literal["single", "multi", "hierarchical"]
ModelName = Literal["logistic", "gcn", "r-gcn", "han", "published", "single", "multi", "hierarchical"]
SIDE_TASK = "side"
MAX_CAMPS = 20
# What an account of none of the camps is called.
OTHER = "other"
# The name of the axis where the camps' positions are bare numbers.
UNNAMED_AXIS = ""


class Section(Struct, frozen=True, kw_only=True):
    """A mapping in the study file. Its `__post_init__` may raise ValueError to refuse a combination."""


def _moment(text: str) -> str:
    return parse_moment(text).isoformat()


def _day(text: str) -> str:
    day = _moment(text).removesuffix("T00:00:00")
    if "T" in day:
        raise ValueError(f"{text!r} has a time. Give a date alone")
    return day


def _zone(text: str) -> str:
    try:
        return ZoneInfo(text).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        zones = {zone.casefold(): zone for zone in available_timezones()}
    if text.casefold() not in zones:
        raise ValueError(f"{text!r} is not a zone such as Europe/London.{suggest(text, zones.values())}")
    return zones[text.casefold()]


def _keyword(text: str) -> str:
    keyword = text.strip("“”‘’")
    if not keyword.strip("*#@ ") or "," in keyword:
        raise ValueError(f"{text!r} is not one word or phrase. Write several as a list: [one, other]")
    return keyword


def _language(text: str) -> str:
    code = text.lower().replace("_", "-").partition("-")[0]
    if not (code.isalpha() and len(code) in (2, 3)):
        raise ValueError(f"{text!r} is not a language code such as en or de")
    return code


def _path(text: str) -> str:
    return text.replace("\\", "/")


def _key(text: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,59}", text):
        raise ValueError(
            f"{text[:80]!r} cannot be part of a column's name. Use up to 60 letters, digits and underscores"
        )
    return text.lower()


def _color(text: str) -> str:
    if re.fullmatch(r"#?([0-9a-f]{3}){1,2}", text, re.IGNORECASE):
        digits = text.removeprefix("#").lower()
        return "#" + (digits if len(digits) == 6 else "".join(digit * 2 for digit in digits))
    from matplotlib.colors import CSS4_COLORS

    if text.lower() not in CSS4_COLORS:
        raise ValueError(f'{text[:80]!r} is not a colour. Give a name such as teal, or a code in quotes: "#d50000"')
    return str(CSS4_COLORS[text.lower()]).lower()


Key = Annotated[str, Meta(extra={"clean": _key})]

Color = Annotated[str, Meta(extra={"clean": _color})]

Day = Annotated[str, Meta(extra={"clean": _day})]

Keyword = Annotated[str, Meta(extra={"clean": _keyword})]

Language = Annotated[str, Meta(extra={"clean": _language})]

Moment = Annotated[str, Meta(extra={"clean": _moment})]

Zone = Annotated[str, Meta(extra={"clean": _zone})]

# Relative to the study file. A File must exist; a Pattern may be a glob, or name what has gone from disk.
File = Annotated[str, Meta(extra={"clean": _path, "must_exist": True})]

Pattern = Annotated[str, Meta(extra={"clean": _path})]


class Camp(Section, frozen=True):
    name: str = ""
    anchors: tuple[Account, ...] = ()
    known: tuple[Account, ...] = ()
    keywords: tuple[Keyword, ...] = ()
    color: Color | None = None
    # A number is a place on the study's first axis. A mapping gives places on named axes.
    position: Position | dict[Key, Position] | None = None


class Event(Section, frozen=True):
    start: Moment
    end: Moment
    name: str = ""
    keywords: tuple[Keyword, ...] = ()
    # From a poll: how far the event favoured the right over the left, or each camp over the others.
    y: Stance | dict[Key, Stance] | None = None


class Period(Section, frozen=True):
    start: Moment
    end: Moment
    name: str = ""


class Filter(Section, frozen=True):
    start: Moment | None = None
    end: Moment | None = None
    exclude_dates: tuple[Day, ...] = ()
    languages: tuple[Language, ...] = ()
    keywords: tuple[Keyword, ...] = ()
    exclude_accounts: tuple[Account, ...] = ()


class Sources(Section, frozen=True):
    top: Annotated[int, Meta(ge=3)] = 1000
    min_retweeters: Count = 2
    within: Literal["all", "events"] = "all"
    relations: Annotated[tuple[Relation, ...], Meta(min_length=1)] = ("retweet",)
    fixed: File | None = None


def is_day_first(order: str) -> bool:
    first = re.fullmatch(r"(day|month)([ _-]?first)?|(d+\W?m+|m+\W?d+)(\W?y+)?", order.strip().lower())
    if not first:
        raise ValueError(f"columns: date_order is {order!r}. Write day_first or month_first")
    return first[0].startswith("d")


class Ingest(Section, frozen=True):
    accept: tuple[Pattern, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    max_age_hours: Positive | None = None

    def __post_init__(self) -> None:
        for name in self.columns:
            if name.lower() not in (*FIELDS, *FIXED_VALUES):
                raise ValueError(
                    f"columns: {name} is not a field of a tweet.{suggest(name, FIELDS)} "
                    "Write the field first and your column second, as in {user_id: author}"
                )
        given = {name.lower(): value for name, value in self.columns.items()}
        if "date_order" in given:
            is_day_first(given["date_order"])
        if "author" in given:
            clean_account(given["author"])


def _word(text: str) -> str:
    word = text.strip("“”‘’")
    if len(word.split()) != 1 or "," in word or not word.strip("*#"):
        raise ValueError(f"{text!r} is not one word, and the lexicon holds single words. Write several as a list")
    return word


Word = Annotated[str, Meta(extra={"clean": _word})]


class Sentiment(Section, frozen=True):
    scorer: Literal["auto", "political", "ternary", "learned"] = "auto"
    ignore_words: tuple[Word, ...] = ()
    words: dict[Word, Valence] = field(default_factory=dict)
    examples: File | None = None

    def __post_init__(self) -> None:
        if self.scorer == "learned" and not self.examples:
            raise ValueError("the learned scorer needs labelled tweets. Name their file in sentiment.examples")
        if starred := [word for word in self.words if word.endswith("*") and word[:-1].isalpha()]:
            raise ValueError(f"words takes whole words, not {starred[0]!r}. Give each ending a line of its own")

    @property
    def chosen_scorer(self) -> str:
        return self.scorer if self.scorer != "auto" else "learned" if self.examples else "political"


class Model(Section, frozen=True):
    similarity: Literal["cosine", "jaccard"] = "cosine"
    neighbors: Count | Literal["auto", "all"] = "auto"
    alpha: AlphaPair | Alpha | Literal["auto"] = "auto"
    lambda_: Lambda | Literal["auto"] = field(default="auto", name="lambda")
    solver: Literal["auto", "osqp", "cg"] = "auto"
    refine: tuple[Refinement, ...] = get_args(Refinement)
    intervals: bool = True
    check_anchors: bool = True
    merge_coordinated: bool = True

    @property
    def alphas(self) -> tuple[float, float] | Literal["auto"]:
        """The left and the right anchors' alpha."""
        if isinstance(self.alpha, tuple):
            return self.alpha[0], self.alpha[1]
        return "auto" if self.alpha == "auto" else (self.alpha, self.alpha)


class Users(Section, frozen=True):
    min_retweets: Annotated[int, Meta(ge=0)] = 0


class Report(Section, frozen=True):
    name_from: Count = 50
    public: tuple[Account, ...] = ()
    # For a labels file that lists public figures alone, such as the members of a parliament.
    labels_are_public: bool = False
    # Unless it is given, the work folder's last choice holds.
    pseudonymize: bool | None = None
    hashtag_sources: Count = 10
    group_by: tuple[str, ...] = ()


class Evaluate(Section, frozen=True):
    # Numeric columns of the labels file to rank against, beside `score`.
    rank_against: tuple[str, ...] = ()
    timme: bool = False


class Timme(Section, frozen=True):
    model: Literal["improved", "published"] = "improved"
    variant: Variant = "hierarchical"
    task: Relation = SIDE_TASK
    relations: tuple[Relation, ...] = ()
    max_accounts: Annotated[int, Meta(ge=10)] | None = None
    features: File | None = None
    feature_ids: File | None = None
    feature_arrays: tuple[str, ...] = ()
    width: Annotated[int, Meta(ge=2, le=1024)] | None = None
    dropout: Annotated[float, Meta(ge=0, le=0.9)] = 0.1
    rate: Positive = 0.01
    epochs: Count = 60
    patience: Count = 6
    device: Literal["auto", "cpu"] = "auto"
    missing_links: Annotated[int, Meta(ge=0, le=100_000)] = 100
    splits: Annotated[int, Meta(ge=2)] = 5
    compare: Annotated[tuple[ModelName, ...], Meta(min_length=1)] = get_args(ModelName)

    def __post_init__(self) -> None:
        if self.task != SIDE_TASK and self.variant != "single":
            raise ValueError("`task` chooses the one task of `variant: single`. Set that variant, or remove `task`")
        if bool(self.features) != bool(self.feature_ids) or (self.feature_arrays and not self.features):
            raise ValueError("Give both `features`, an .npz file, and `feature_ids`, the account of each of its rows")


class Study(Section, frozen=True):
    name: str = ""
    inputs: tuple[Pattern, ...] = ()
    edges: dict[Relation, Pattern] = field(default_factory=dict)
    labels: File | None = None
    timezone: Zone = "UTC"
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    # In the order of their keys, so that the order in the file changes nothing.
    camps: dict[Key, Camp] = field(default_factory=dict)
    events: tuple[Event, ...] = ()
    periods: Literal["week", "month"] | tuple[Period, ...] = ()
    filter: Filter = Filter()
    ingest: Ingest = field(default_factory=Ingest)
    sentiment: Sentiment = field(default_factory=Sentiment)
    sources: Sources = Sources()
    model: Model = field(default_factory=Model)
    users: Users = field(default_factory=Users)
    report: Report = field(default_factory=Report)
    evaluate: Evaluate = field(default_factory=Evaluate)
    timme: Timme = field(default_factory=Timme)
    # Where the study file lies. It is not a setting, so the file cannot give it.
    _folder: str = "."

    @property
    def folder(self) -> Path:
        return Path(self._folder)

    @property
    def camp_names(self) -> dict[str, str]:
        """Each camp's name, by key."""
        return {key: camp.name for key, camp in self.camps.items()}

    @property
    def is_left_right(self) -> bool:
        """Whether the camps are `left` and `right` and no other."""
        return list(self.camps) == ["left", "right"]

    @property
    def axes(self) -> dict[str, list[float | None]]:
        """By axis, each camp's position or None. The first axis is that of the column `score`."""
        given = [camp.position for camp in self.camps.values()]
        names = [name for position in given if isinstance(position, dict) for name in position]
        first = names[0] if names else UNNAMED_AXIS
        places = [{first: position} if isinstance(position, float) else position or {} for position in given]
        axes = dict.fromkeys(name for place in places for name in place)
        return {name: [place.get(name) for place in places] for name in sorted(axes, key=lambda name: name != first)}

    def path(self, written: str) -> Path:
        """Where a path that the study file gives leads."""
        return self.folder / Path(written).expanduser()

    def window(self, start: str | None, end: str | None) -> tuple[datetime, datetime]:
        """The half-open span in UTC. A bare end date includes that day; an end time is exclusive."""
        first = self._instant(start, days_on=0) if start else datetime(1, 1, 2, tzinfo=UTC)
        return first, self._instant(end, days_on=1) if end else datetime(9999, 1, 1, tzinfo=UTC)

    def _instant(self, moment: str, days_on: int) -> datetime:
        if "T" in moment:
            instant = datetime.fromisoformat(moment)
        else:
            instant = as_datetime(date.fromisoformat(moment) + timedelta(days=days_on))
        return instant.replace(tzinfo=instant.tzinfo or ZoneInfo(self.timezone)).astimezone(UTC)

    def as_written(self) -> dict[str, Any]:
        """Every setting as plain data, under the keys of the study file."""
        settings: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        del settings["_folder"]
        return settings

    def only(self, keys: Iterable[str]) -> Self:
        """A copy in which reading any setting outside these dotted keys is an error."""
        return cast(Self, restrict(self, [*keys, "_folder"]))


class Undeclared:
    """Stands in for a setting that a stage did not declare, and so would not go stale with."""

    def __init__(self, key: str) -> None:
        self.key = key

    def _refuse(self, *_: object) -> NoReturn:
        raise LookupError(f"a stage read the setting {self.key} without declaring it")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__") or name == "key":
            raise AttributeError(name)
        self._refuse()

    __bool__ = __eq__ = __float__ = __index__ = __iter__ = __len__ = __str__ = __contains__ = _refuse


def restrict(section: Struct, keys: list[str], prefix: str = "") -> Struct:
    """A copy of a section in which every setting outside the dotted `keys` is `Undeclared`."""
    restricted = copy.copy(section)
    for name, written in zip(section.__struct_fields__, section.__struct_encode_fields__, strict=True):
        key = prefix + written
        if key in keys:
            continue
        value = getattr(section, name)
        if not any(declared.startswith(f"{key}.") for declared in keys):
            value = Undeclared(key)
        elif isinstance(value, dict):
            value = {entry: restrict(inner, keys, f"{key}.*.") for entry, inner in value.items()}
        else:
            value = restrict(value, keys, f"{key}.")
        structs.force_setattr(restricted, name, value)
    return restricted
