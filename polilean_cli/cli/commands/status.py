"""`status`: where each stage stands. It changes nothing and takes no lock."""

from typing import Any

import click
import orjson

from polilean_cli.cli.options import Options, study_options
from polilean_cli.diagnostics import format_counts
from polilean_cli.pipeline.runner import Inspector, State
from polilean_cli.stages.ingest import missing_files
from polilean_cli.stages.registry import STAGES


@click.command()
@study_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def status(options: Options, as_json: bool) -> None:
    """Show each stage: fresh, stale and why, or never run, with its counts and time."""
    study, work = options.study(complete=False), options.work
    inspector = Inspector(study, work)
    stages = {stage.name: _describe(inspector.state(stage)) for stage in STAGES}
    gone = missing_files(study, work)
    if as_json:
        summary = {"workdir": str(work.root), "stages": stages, "files_gone_from_disk": gone}
        click.echo(orjson.dumps(summary, option=orjson.OPT_INDENT_2))
        return
    click.echo(f"Work folder: {work.root}")
    for name, stage in stages.items():
        reason = f": {stage['reason']}" if stage["reason"] else ""
        timing = f" (finished {stage['finished_at']}, in {stage['seconds']:.1f} s)" if stage["finished_at"] else ""
        click.echo(f"{name:<10} {stage['state']}{reason}{timing}")
        for line in filter(None, [format_counts(stage["counts"]), *stage["notes"]]):
            click.echo(click.wrap_text(line, 100, " " * 11, " " * 11))
    if gone:
        click.echo("\n  ".join(["Stored, but gone from disk:", *gone]))


def _describe(state: State) -> dict[str, Any]:
    manifest = state.manifest
    if manifest is None:
        return {"state": "never run", "reason": None, "finished_at": None, "seconds": None, "counts": {}, "notes": []}
    return {
        "state": "stale" if state.reason else "fresh",
        "reason": state.reason,
        "finished_at": manifest.finished_at,
        "seconds": manifest.seconds,
        "counts": manifest.counts,
        "notes": manifest.notes,
    }


COMMANDS = [status]
