"""Settings under `timme:`."""

from typing import Literal

from polilean_cli.study.fields import Section


class Timme(Section, frozen=True):
    variant: Literal["single", "multi", "hierarchical"] = "hierarchical"
