"""Settings under `model:` and `users:`."""

from typing import Annotated, Literal

from msgspec import Meta, field

from polilean_cli.study.fields import Count, Section

# Beyond these bounds some terms of Eq. 10 are lost in the rounding errors of others.
Lambda = Annotated[float, Meta(ge=1e-6)]
Alpha = Annotated[float, Meta(ge=1e-3, le=1e6)]
# Not tuple[float, float]: msgspec 0.23 crashes when a tuple of fixed length shares a union with a bounded number.
AlphaPair = Annotated[tuple[Alpha, ...], Meta(min_length=2, max_length=2)]


class Model(Section, frozen=True):
    similarity: Literal["cosine", "jaccard"] = "cosine"
    neighbors: Count | Literal["auto", "all"] = "auto"
    alpha: AlphaPair | Alpha | Literal["auto"] = "auto"
    lambda_: Lambda | Literal["auto"] = field(default="auto", name="lambda")
    solver: Literal["auto", "osqp", "cg"] = "auto"
    refine: tuple[Literal["audience", "center", "text"], ...] = ("audience", "center", "text")
    intervals: bool = True
    check_anchors: bool = True


class Users(Section, frozen=True):
    min_retweets: Count = 10
