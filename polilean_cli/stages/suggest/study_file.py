"""The commented study file that `init` writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.ingest.patterns import absolute
from polilean_cli.stages.suggest.audiences import Audience, Audiences, find_audiences
from polilean_cli.stages.suggest.events import events_section
from polilean_cli.stages.suggest.yaml_lines import comment, flow
from polilean_cli.study.load import OPPOSITE, UNDECIDED
from polilean_cli.study.settings import Study

# Several, so that no one account's audience decides where a side's end lies.
_ANCHORS = 3


@dataclass(frozen=True)
class Draft:
    study: Study
    audiences: Audiences
    events: str

    def text(self, left: int | None) -> str:
        """`left` is the place of the left among the two audiences, if anyone has said."""
        return "\n".join([*_settings(self.study), "", *_camps(self.audiences, left), "", self.events]) + "\n"


def draft_study(context: StageContext, on_left: str | None) -> Draft:
    """It needs the result of `events`, for a study without anchors."""
    with Corpus.load(context).open(context) as db:
        return Draft(context.study, find_audiences(db, context.study.seed, on_left), events_section(db, context.study))


def as_input(named: str, folder: Path) -> str:
    """A file, folder or glob from the command line, as a study file in `folder` must write it."""
    path = absolute(Path.cwd(), named)
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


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
    yield comment(
        "The two audiences whose retweets overlap least. Anchors are fixed at -1 and 1, so keep only accounts whose "
        "side nobody would dispute. Keywords are the names of a camp's own candidates and parties, as tweets write "
        "them: until both camps have some, the events do not bear on the scores."
    )
    yield "camps:"
    first, second = reversed(audiences.opposed) if left == 1 else audiences.opposed
    if left is None:
        yield comment("TO DO: change the key on the next line to left or right, whichever its anchors are.", indent=2)
    yield from _camp(UNDECIDED if left is None else "left", first)
    if left is None:
        yield comment("This one takes the other side. It needs no change.", indent=2)
    yield from _camp(OPPOSITE if left is None else "right", second)
    for audience in audiences.further:
        leaders = ", ".join(audience.leaders)
        yield comment(f"A further audience of {audience.sources:,} sources may lie off this axis: {leaders}.", indent=2)


def _camp(key: str, audience: Audience) -> Iterator[str]:
    yield f"  {key}:"
    yield "    # name: what the report should call this camp"
    yield f"    anchors: {flow(audience.leaders[:_ANCHORS])}"
    if others := audience.leaders[_ANCHORS:]:
        yield comment(f"Other candidates among its {audience.sources:,} sources: {', '.join(others)}.", indent=4)
    yield "    keywords: []"
