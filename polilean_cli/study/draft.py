"""The commented study file that `init` writes, in which whatever came from the archive stays text."""

import math
import os
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from polilean_cli.study.load import OPPOSITE, UNDECIDED
from polilean_cli.study.settings import OTHER, Study

# Several, so that no one account's audience decides where a side's end lies.
_ANCHORS = 3
_DAYS_LISTED = 30
_WIDTH = 110
_KEY_LENGTH = 40
# An account of such a name does not lend it to its camp, since these keys have a meaning.
_RESERVED_KEYS = ("left", "right", OTHER, UNDECIDED, OPPOSITE)


@dataclass(frozen=True)
class Audience:
    # As a study file names them; the best anchors come first.
    leaders: list[str]
    sources: int


@dataclass(frozen=True)
class Audiences:
    # Two or more, largest first.
    camps: list[Audience]
    # Blocs that get no camp.
    further: list[Audience]
    # The communities within two sides, which may be parties.
    wings: list[Audience]
    # The place in `camps` of the left, once a person has said.
    left: int | None


@dataclass(frozen=True)
class SuggestedEvent:
    start: date
    # Its last day, which belongs to it.
    end: date
    tweets: int
    # The volume of its most unusual day over the usual volume.
    surge: float
    hashtags: list[str]


@dataclass(frozen=True)
class SuggestedEvents:
    events: list[SuggestedEvent]
    # Why there are none, if so.
    why_none: str
    # The days that were not considered, by cause.
    days_left_out: dict[str, list[str]]


@dataclass(frozen=True)
class Draft:
    study: Study
    audiences: Audiences
    events: str

    def text(self, left: int | None) -> str:
        """`left` is the place of the left among the camps, if anyone has said."""
        return "\n".join([*_settings(self.study), "", *_camps(self.audiences, left), "", self.events]) + "\n"


def as_input(named: str, folder: Path) -> str:
    """A file, folder or glob from the command line, as a study file in `folder` must write it."""
    path = Path(os.path.normpath(Path(named).expanduser().absolute()))
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def events_section(suggested: SuggestedEvents, timezone: str) -> str:
    """The `events:` section, as YAML."""
    left_out = []
    for cause, dates in suggested.days_left_out.items():
        more = f" and {len(dates) - _DAYS_LISTED:,} more" if len(dates) > _DAYS_LISTED else ""
        if dates:
            left_out.append(comment(f"Days left out ({cause}): {', '.join(dates[:_DAYS_LISTED])}{more}."))
    if not suggested.events:
        remedy = "List any that you know of; the retweet graph alone can do without."
        return "\n".join([comment(f"No events are suggested: {suggested.why_none}. {remedy}"), *left_out, "events: []"])
    heading = (
        f"Surges in the daily volume, by days in {timezone}. Each ends on the day that the volume reaches a "
        "local minimum or drops below that of its first day. Check them against the news, and rename them."
    )
    return "\n".join([comment(heading), *left_out, "events:", *map(_entry, suggested.events)])


def _entry(event: SuggestedEvent) -> str:
    start, hashtags = event.start, event.hashtags
    # The date keeps names distinct when one hashtag leads twice.
    name = one_line(f"#{hashtags[0]} ({start})" if hashtags else f"Surge of {start}")
    tags = ": " + " ".join(f"#{hashtag}" for hashtag in hashtags) if hashtags else ""
    about = f"{event.tweets:,} tweets, at most {event.surge:.1f} times the usual a day{tags}"
    return f"{comment(about, indent=2)}\n  - {flow({'name': name, 'start': start, 'end': event.end})}"


def _settings(study: Study) -> Iterator[str]:
    given = _changes(study.as_written(), Study().as_written())
    for key in ("name", "inputs", "timezone", "camps"):
        given.pop(key, None)
    yield comment("Written by `polilean init` from the archive alone. Read it through, then run `polilean run`.")
    yield f"name: {flow(study.folder.name if study.name == 'study' else study.name)}\n"
    if study.inputs:
        yield comment("Files, folders or globs, relative to this file. A folder or a glob takes in later dumps too.")
        yield "inputs:\n" + "".join(f"  - {flow(pattern)}\n" for pattern in study.inputs)
    yield comment("The zone of the dates below. If you change it, `polilean events --suggest` proposes them anew.")
    yield f"timezone: {flow(study.timezone)}\n"
    yield from (f"{key}: {flow(value)}\n" for key, value in given.items())
    if not study.labels:
        yield comment("To check the scores, fill in the sheet of `polilean evaluate --sample 100` and name it here.")
        yield "# labels: labels.csv"


def _changes(settings: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _changes(value, defaults[key]) if isinstance(defaults.get(key), dict) else value
        for key, value in settings.items()
        if value != defaults.get(key)
    }


def _camps(audiences: Audiences, left: int | None) -> Iterator[str]:
    yield from (_two_sides if len(audiences.camps) == 2 else _blocs)(audiences.camps, left)
    for audience in audiences.further:
        leaders = ", ".join(audience.leaders)
        yield comment(f"A further audience of {audience.sources:,} sources has no camp here: {leaders}.", indent=2)
    if wings := audiences.wings:
        leaders = "; ".join(", ".join(wing.leaders[:_ANCHORS]) for wing in wings)
        yield comment(
            f"The two sides hold {len(wings)} communities, which look like their wings: {leaders}. If they are "
            f"parties, run `polilean init --camps {len(wings)}` instead.",
            indent=2,
        )


def _two_sides(camps: list[Audience], left: int | None) -> Iterator[str]:
    yield comment(
        "The two audiences whose retweets overlap least. Anchors are fixed at -1 and 1, so keep only accounts whose "
        "side nobody would dispute. Keywords are the names of a camp's own candidates and parties, as tweets write "
        "them: until both camps have some, the events do not bear on the scores."
    )
    yield "camps:"
    first, second = reversed(camps) if left == 1 else camps
    if left is None:
        yield comment("TO DO: change the key on the next line to left or right, whichever its anchors are.", indent=2)
    yield from _camp(UNDECIDED if left is None else "left", first)
    if left is None:
        yield comment("This one takes the other side. It needs no change.", indent=2)
    yield from _camp(OPPOSITE if left is None else "right", second)


def _blocs(camps: list[Audience], left: int | None) -> Iterator[str]:
    yield comment(
        f"The {len(camps)} blocs that the audiences form, largest first, each under the name of a leading account. "
        "The file runs as it is, and gives every account its camp. Keep only anchors whose camp nobody would dispute, "
        "and join or delete camps that are no parties. Retweets do not say what is left or right, so accounts get a "
        "score only once two camps or more have a position: a number on a scale of your choice, or one for each "
        "axis, as in {left_right: 3.5, europe: 5.6}. Keywords are the names of a camp's own candidates and parties, "
        "as tweets write them."
    )
    yield "camps:"
    taken = set(_RESERVED_KEYS)
    for place, audience in enumerate(camps):
        key = "left" if place == left else _key(audience.leaders[0], taken)
        taken.add(key)
        yield from _camp(key, audience, 'color: "#d50000"', "position: 3.5")


def _key(leader: str, taken: set[str]) -> str:
    key = re.sub(r"\W+", "_", leader.lower()).strip("_")[:_KEY_LENGTH]
    key = key if key[:1].isalpha() else f"camp_{key}"
    return next(
        free for free in (key, *(f"{key}_{number}" for number in range(2, len(taken) + 2))) if free not in taken
    )


def _camp(key: str, audience: Audience, *examples: str) -> Iterator[str]:
    yield f"  {flow(key)}:"
    yield from (f"    # {example}" for example in ("name: what the report should call this camp", *examples))
    yield f"    anchors: {flow(audience.leaders[:_ANCHORS])}"
    if others := audience.leaders[_ANCHORS:]:
        yield comment(f"Other candidates among its {audience.sources:,} sources: {', '.join(others)}.", indent=4)
    yield "    keywords: []"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        """An event that starts and ends on one date would otherwise get an alias, which repeats from line to line."""
        return True


def flow(value: object) -> str:
    """A value on one line, in quotes wherever YAML would take it for anything but text."""
    # Only inside a list does the dumper quote the commas and brackets that a list would trip over.
    return yaml.dump(
        [value], Dumper=_Dumper, default_flow_style=True, allow_unicode=True, sort_keys=False, width=math.inf
    )[1:-2]


def one_line(text: str) -> str:
    """Without the line breaks that would end a comment, or the control codes that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def comment(text: str, indent: int = 0) -> str:
    """Text as wrapped lines of YAML comment."""
    prefix = " " * indent + "# "
    return textwrap.fill(
        one_line(text), _WIDTH, initial_indent=prefix, subsequent_indent=prefix, break_on_hyphens=False
    )
