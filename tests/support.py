"""What every test needs: the command line, made-up tweets, and the real data if it is at hand."""

import csv
import json
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml
from click.testing import CliRunner

from polilean_cli.cli.main import cli

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
WORKED_EXAMPLE = ROOT / "tests" / "data" / "worked-example"
COMMAND = [sys.executable, "-m", "polilean_cli"]
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data sets in ../shared/data are absent")


def polilean(*arguments, code=0, input=None):
    """Run a command in this process, and check its exit code. A traceback fails the test.

    It has one job unless -j is given, since starting workers takes longer than most studies here do.
    """
    one_job = {command: {"jobs": 1} for command in cli.commands}
    result = CliRunner().invoke(cli, list(map(str, arguments)), input, catch_exceptions=False, default_map=one_job)
    assert result.exit_code == code, result.output
    return result


def polilean_process(*arguments, **options):
    """Run a command as a process of its own."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)


def read_csv(file):
    with Path(file).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def manifest(work, stage):
    """A stage's `counts`, `notes` and `outputs`."""
    return json.loads((Path(work) / stage / ".manifest.json").read_text())


def write_study(folder, **settings):
    file = Path(folder) / "study.yaml"
    file.write_text(yaml.safe_dump(settings, allow_unicode=True), encoding="utf-8")
    return file


def write_jsonl(file, records):
    Path(file).write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return file


def tweet(id, user, text="", at="2020-10-01 12:00", retweet_of=None, handle=None, **fields):
    """An API v1.1 record by the account numbered `user`, whose handle is u<user> unless given."""
    record = {
        "created_at": datetime.fromisoformat(at).replace(tzinfo=UTC).strftime("%a %b %d %H:%M:%S +0000 %Y"),
        "id": id,
        "id_str": str(id),
        "text": text,
        "user": {"id": user, "id_str": str(user), "screen_name": handle or f"u{user}"},
    }
    if retweet_of:
        record["text"] = f"RT @{retweet_of['user']['screen_name']}: {retweet_of['text']}"
        record["retweeted_status"] = retweet_of
    return record | fields


def result_tables(work):
    """What a run must give whatever happened on the way: the stored tweets, y and the scores."""
    tweets = pq.read_table(work / "ingest" / "tweets").sort_by("id")
    return [
        tweets,
        *((work / name).read_bytes() for name in ("sentiment/y.csv", "solve/sources.csv", "solve/users.csv")),
    ]


def stages_run(result):
    """The stages that a command had to redo."""
    return re.findall(r"^(\w+): running", result.stderr, re.MULTILINE)
