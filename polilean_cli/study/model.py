"""Settings under `model:` and `users:`."""

from typing import Literal

from msgspec import field

from polilean_cli.study.fields import Count, Positive, PositivePair, Section


class Model(Section, frozen=True):
    similarity: Literal["cosine", "jaccard"] = "cosine"
    neighbors: Count | Literal["auto", "all"] = "auto"
    alpha: PositivePair | Positive | Literal["auto"] = "auto"
    lambda_: Positive | Literal["auto"] = field(default="auto", name="lambda")
    solver: Literal["auto", "osqp", "cg"] = "auto"
    refine: tuple[Literal["audience", "center", "text"], ...] = ("audience", "center", "text")
    intervals: bool = True
    check_anchors: bool = True


class Users(Section, frozen=True):
    min_retweets: Count = 10
