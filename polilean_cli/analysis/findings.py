"""Every finding of a study, in one record that `analyze` saves and the report draws from."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from polilean_cli.analysis.camps import CampFindings, find_camps
from polilean_cli.analysis.echo import Echo, echo_sample, find_echo
from polilean_cli.analysis.gephi import write_network
from polilean_cli.analysis.groups import Groups, find_label_groups
from polilean_cli.analysis.held_out import define_held_out_camps
from polilean_cli.analysis.measures import Measures, find_measures
from polilean_cli.analysis.periods import define_periods
from polilean_cli.analysis.results import Results, Scale
from polilean_cli.analysis.robustness import Refits, Robustness
from polilean_cli.analysis.sharing import Sharing, find_sharing
from polilean_cli.analysis.side_by_side import SideBySide
from polilean_cli.analysis.sources import Popularity, find_popularity, find_spectrum, similar_sources
from polilean_cli.analysis.terms import partisan_hashtags, words_behind_y
from polilean_cli.analysis.timeline import EventFindings, Series, find_event_fit, find_series
from polilean_cli.analysis.timme import TimmeFindings, find_timme
from polilean_cli.analysis.users import UserFindings, find_users
from polilean_cli.analysis.validation import Validation, find_validation
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.matrices import Sparse
from polilean_cli.pipeline.workers import Resources


@dataclass(frozen=True)
class Findings:
    """A finding is None where the data is too thin for it."""

    # One row a source, in the order to show them, and with the counts only of those that are named.
    sources: pa.Table
    # one, other and weight: pairs of those rows, for Gephi.
    similar: pa.Table
    # As in `Results`.
    fit: dict[str, Any]
    scale: Scale | None
    poles: Scale | None
    measures: Measures
    validation: Validation | None
    camps: CampFindings
    spectrum: pa.Table | None
    popularity: Popularity | None
    groups: Groups
    users: UserFindings
    series: Series | None
    events: EventFindings
    echo: Echo
    sharing: Sharing
    hashtags: pa.Table
    words: pa.Table
    robustness: Robustness | None
    timme: TimmeFindings | None
    # who, reason, and the number of accounts left without a camp or a score for it.
    unscored: pa.Table


def analyze(
    results: Results,
    plan_refits: Callable[[Results], Refits | None],
    S: Sparse,
    sentiment: Path,
    timme_folder: Path | None,
    resources: Resources,
    diagnostics: Diagnostics,
) -> Findings:
    """Save the stage's tables too. `sentiment` is that stage's folder, and `timme_folder` TIMME's if it is fresh."""

    def measures_of(results: Results) -> tuple[Validation | None, Measures]:
        periods, validation = define_periods(results, diagnostics), find_validation(results)
        return validation, find_measures(results, periods, validation, diagnostics)

    # Only `measures_of` writes notes in a thread, so their order is always the same.
    sample = echo_sample(results, diagnostics)
    with ThreadPoolExecutor(1) as spare, SideBySide(results, resources) as threads:
        # The longest go first, so that the threads finish together.
        planned = threads.start(plan_refits)
        held_out = threads.start(define_held_out_camps, resources.workers.jobs)
        sharing = threads.start(find_sharing)
        series = threads.start(find_series)
        # The refits need no database, so they run beside even the largest queries.
        refitted = spare.submit(refits.run) if (refits := planned.result()) else None
        held_out.result()
        echo = threads.start(find_echo, sample)
        measures = threads.start(measures_of)
        hashtags = threads.start(partisan_hashtags)
        network = threads.start(write_network)
        events = threads.start(find_event_fit, sentiment / "y.parquet")
        timme = threads.start(find_timme, timme_folder) if timme_folder else None
        camps = threads.start(find_camps)
        users = threads.start(find_users)
        groups = threads.start(find_label_groups)
        similar = threads.start(similar_sources, S)
        spectrum = threads.start(find_spectrum)
        popularity = threads.start(find_popularity)
        words = threads.start(words_behind_y, sentiment / "words.parquet")
        unscored = threads.start(_unscored)
        sources = threads.start(_shown_sources)
        network.result()
        robustness = refitted.result().save(results) if refitted else None
        return Findings(
            sources=sources.result(),
            similar=similar.result(),
            fit=results.fit,
            scale=results.scale,
            poles=results.poles,
            measures=measures.result()[1],
            validation=measures.result()[0],
            camps=camps.result(),
            spectrum=spectrum.result(),
            popularity=popularity.result(),
            groups=groups.result(),
            users=users.result(),
            series=series.result(),
            events=events.result(),
            echo=echo.result(),
            sharing=sharing.result(),
            hashtags=results.without_names(hashtags.result(), "hashtag"),
            words=results.without_names(words.result(), "word"),
            timme=timme.result() if timme else None,
            unscored=unscored.result(),
            robustness=robustness,
        )


def _shown_sources(results: Results) -> pa.Table:
    return results.query("""
        SELECT * EXCLUDE (source, account)
            REPLACE (if(is_named, retweets, NULL) AS retweets, if(is_named, retweeters, NULL) AS retweeters)
        FROM shown_sources ORDER BY place""")


def _unscored(results: Results) -> pa.Table:
    lacking = "score IS NULL" if results.scale else "camp IS NULL"
    return results.query(f"""
        SELECT * FROM (
            SELECT 'Sources' AS who, reason, count(*) FROM shown_sources WHERE {lacking} GROUP BY reason
            UNION ALL SELECT 'Users', reason, count(*) FROM all_users WHERE {lacking} GROUP BY reason)
        ORDER BY ALL""")


def save_findings(findings: Findings, file: Path) -> None:
    """As MessagePack, with each table in Arrow's stream format."""

    def plain(value: pa.Table | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, value.schema) as writer:
            # Built anew, since the bytes under an empty cell may hold anything, even a count that was hidden.
            writer.write_table(pa.table(value.to_pydict(), value.schema))
        return stream.getvalue().to_pybytes()

    file.write_bytes(msgspec.msgpack.encode(findings, enc_hook=plain))


def load_findings(file: Path) -> Findings:
    def table(_: type, content: bytes) -> pa.Table:
        return pa.ipc.open_stream(content).read_all()

    return msgspec.msgpack.decode(file.read_bytes(), type=Findings, dec_hook=table)
