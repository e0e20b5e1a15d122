"""Settings under `timme:`."""

from typing import Annotated, Literal, get_args

from msgspec import Meta

from polilean_cli.study.fields import Count, File, Positive, Relation, Section

Variant = Literal["single", "multi", "hierarchical"]
Contender = Literal["logistic", "gcn", "r-gcn", "han", "published", "single", "multi", "hierarchical"]
SIDE_TASK = "side"


class Timme(Section, frozen=True):
    model: Literal["improved", "published"] = "improved"
    variant: Variant = "hierarchical"
    task: Relation = SIDE_TASK
    relations: tuple[Relation, ...] = ()
    max_accounts: Annotated[int, Meta(ge=10)] | None = None
    features: File | None = None
    feature_ids: File | None = None
    feature_arrays: tuple[str, ...] = ()
    width: Annotated[int, Meta(ge=2, le=1024)] | None = None
    dropout: Annotated[float, Meta(ge=0, le=0.9)] = 0.1
    rate: Positive = 0.01
    epochs: Count = 60
    patience: Count = 6
    device: Literal["auto", "cpu"] = "auto"
    missing_links: Annotated[int, Meta(ge=0, le=100_000)] = 100
    splits: Annotated[int, Meta(ge=2)] = 5
    compare: Annotated[tuple[Contender, ...], Meta(min_length=1)] = get_args(Contender)

    def __post_init__(self) -> None:
        if self.task != SIDE_TASK and self.variant != "single":
            raise ValueError("`task` chooses the one task of `variant: single`. Set that variant, or remove `task`")
        if bool(self.features) != bool(self.feature_ids) or (self.feature_arrays and not self.features):
            raise ValueError("Give both `features`, an .npz file, and `feature_ids`, the account of each of its rows")
