"""Settings under `ingest:`."""

from msgspec import field

from polilean_cli.study.columns import check_columns
from polilean_cli.study.fields import Pattern, Positive, Section


class Ingest(Section, frozen=True):
    accept: tuple[Pattern, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    max_age_hours: Positive | None = None

    def __post_init__(self) -> None:
        check_columns(self.columns)
