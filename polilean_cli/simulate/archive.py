"""Write a simulated study: its dumps, true leanings, labels and study file."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from polilean_cli.errors import StudyError
from polilean_cli.pipeline.workers import Workers
from polilean_cli.simulate import vocabulary
from polilean_cli.simulate.camps import AXES
from polilean_cli.simulate.plan import Plan
from polilean_cli.simulate.population import date_of, region_of, type_of
from polilean_cli.simulate.posts import World, make_world
from polilean_cli.simulate.profiles import handles, user_ids
from polilean_cli.simulate.records import stream_lines
from polilean_cli.tables.arrow import write_csv

_TWEETS_AT_ONCE = 8000
_OUTPUTS = ("dumps", "truth.csv", "labels.csv", "study.yaml")


@dataclass(frozen=True)
class _Dump:
    plan: Plan
    file: Path
    start: int
    stop: int


def write_archive(plan: Plan, folder: Path, files: int | None, gzip: bool, workers: Workers) -> Path:
    """Return the study file. An interrupted simulation leaves none of its outputs."""
    if taken := [name for name in _OUTPUTS if (folder / name).exists() or (folder / name).is_symlink()]:
        raise StudyError(f"{folder} already holds {', '.join(taken)}. Name another folder: nothing is overwritten.")
    world = make_world(plan)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".simulating-", dir=folder) as scratch:
        aside = Path(scratch)
        (aside / "dumps").mkdir()
        dumps = _dumps(world, aside / "dumps", files, ".jsonl.gz" if gzip else ".jsonl")
        list(workers.map(_write_dump, dumps, "simulate", weight=lambda dump: dump.stop - dump.start, unit="tweet"))
        write_csv(_truth(world), aside / "truth.csv")
        write_csv(_labels(world), aside / "labels.csv")
        (aside / "study.yaml").write_text(_study(world), encoding="utf-8")
        for name in _OUTPUTS:
            (aside / name).rename(folder / name)
    return folder / "study.yaml"


def _dumps(world: World, folder: Path, files: int | None, suffix: str) -> list[_Dump]:
    plan = world.plan
    if files:
        starts = [plan.tweets * number // files for number in range(files + 1)]
        names = [f"part-{number:05}" for number in range(files)]
    else:
        starts = world.campaign.day_starts.tolist()
        names = [str(date_of(day)) for day in range(plan.days)]
    spans = zip(names, itertools.pairwise(starts), strict=True)
    return [_Dump(plan, folder / f"{name}{suffix}", start, stop) for name, (start, stop) in spans if start < stop]


def _write_dump(dump: _Dump) -> None:
    world = make_world(dump.plan)
    with xopen(dump.file, "wb", compresslevel=1, threads=0) as stream:
        for start in range(dump.start, dump.stop, _TWEETS_AT_ONCE):
            lines = stream_lines(world, start, min(start + _TWEETS_AT_ONCE, dump.stop))
            stream.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _accounts(world: World, count: int, leaning_column: str) -> dict[str, pa.Array]:
    accounts, places = np.arange(count), world.population.place[:count].round(4)
    return {
        "user_id": user_ids(accounts),
        "handle": handles(world.plan, accounts),
        "side": pa.array(world.camps.keys).take(world.population.camp[:count]),
        **dict(zip((leaning_column, *AXES[1:]), map(pa.array, places.T), strict=False)),
    }


def _truth(world: World) -> pa.Table:
    plan = world.plan
    return pa.table(_accounts(world, plan.users, "leaning") | {"is_source": np.arange(plan.users) < plan.sources})


def _labels(world: World) -> pa.Table:
    sources = np.arange(world.plan.sources)
    groups = {
        "type": pa.array(list(vocabulary.SOURCE_TYPES)).take(type_of(world.plan, sources)),
        "region": pa.array(vocabulary.REGIONS).take(region_of(sources)),
    }
    return pa.table(_accounts(world, len(sources), "score") | groups)


def _study(world: World) -> str:
    plan = world.plan
    settings = {name: value for name, value in vars(plan).items() if (name, value) != ("camps", Plan.camps)}
    options = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())
    lines = [
        "# Every account and tweet here is made up. truth.csv holds the leanings that they were drawn from.",
        f"# polilean simulate {options}",
        "name: A simulated election",
        "inputs: [dumps]",
        "labels: labels.csv",
        "camps:",
        *(_camp(world, camp) for camp in range(plan.camps)),
        "events:",
        *(
            f"  - {{name: {event.name}, start: {date_of(event.first_day)}, end: {date_of(event.last_day)}}}"
            f"  # goes well for {'the ' if plan.camps == 2 else ''}{world.camps.keys[event.camp]}"
            for event in world.campaign.events
        ),
        f"sources: {{top: {plan.sources}}}",
    ]
    return "\n".join(lines) + "\n"


def _camp(world: World, camp: int) -> str:
    party = world.camps.parties[camp]
    settings = f"name: {party.word} Party, anchors: [{party.handle}], keywords: [{party.word.lower()}*]"
    # The keys left and right bring their own colours and positions.
    if world.plan.camps > 2:
        position = ", ".join(f"{axis}: {at}" for axis, at in zip(AXES, world.camps.positions[camp], strict=True))
        settings += f', color: "{party.color}", position: {{{position}}}'
    return f"  {world.camps.keys[camp]}: {{{settings}}}"
