"""Settings under `evaluate:`."""

from polilean_cli.study.fields import Section


class Evaluate(Section, frozen=True):
    # Numeric columns of the labels file to rank against, beside `score`.
    rank_against: tuple[str, ...] = ()
    timme: bool = False
