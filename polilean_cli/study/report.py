"""Settings under `report:`."""

from polilean_cli.study.fields import Count, Section


class Report(Section, frozen=True):
    name_from: Count = 50
    pseudonymize: bool = False
    hashtag_sources: Count = 10
    group_by: tuple[str, ...] = ()
