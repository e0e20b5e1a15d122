"""Which camp each account belongs to: the block model, Eq. 10 once a camp, the blocs without anchors, and the words."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polilean_cli.arrays import Floats, Integers, Mask, by_column, positions, ratio
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.model.communities import Split, find_blocs
from polilean_cli.model.embedding import Embedding, Map, embed
from polilean_cli.model.like_camps import LikeCamps, find_like_camps
from polilean_cli.model.membership import BlockModel, Classes, Seeds, messages, tempered
from polilean_cli.model.network import Network
from polilean_cli.model.outsiders import Fans, bloc_keys, outside_the_debate, trustworthy
from polilean_cli.model.problem import Dataset, Options
from polilean_cli.model.qp import Solver, solve_on_graph
from polilean_cli.model.scaling import Alpha, Weights
from polilean_cli.model.sources import Fit, fit_on_weights
from polilean_cli.model.words import WordEvidence, WordModel, Writers, learn_words

# docs/camps.md says where these constants come from.
# The log-odds that a difference of 1 in a source's refined solution of Eq. 10 is worth.
_PER_SCORE = 2.0
# And the log-odds that a source's side of the main split is worth in the first guess.
_PER_SIDE = 5.0
_DECIMALS = 4
_FIRST_ROUNDS, _LATER_ROUNDS = 3, 2
_BLOC_LEADERS = 5
_FEW_LINKS = 3


@dataclass(frozen=True, eq=False)
class Membership:
    """Each array has a row for every account."""

    # Accounts by camps, then a last column for none of them. Rows sum to 1.
    probabilities: Floats
    # Whether links or words say anything of the account.
    has_evidence: Mask
    # Whether a chain of links joins it to an anchor or a known account.
    reaches_camps: Mask
    # 1, 2, ... for an account that most likely belongs to a bloc without anchors, or 0.
    blocs: Integers
    # Accounts by the map's two axes.
    map: Floats

    @cached_property
    def camps(self) -> Integers:
        """The likeliest column of `probabilities`, or -1 without evidence."""
        return np.where(self.has_evidence, self.probabilities.argmax(axis=1).astype(np.int8), -1)

    @cached_property
    def given_a_camp(self) -> Floats:
        """The probabilities of the camps alone, if the account belongs to one."""
        own = self.probabilities[:, :-1] + 1e-12
        return np.asarray(own / own.sum(axis=1, keepdims=True))

    @property
    def in_camps(self) -> Floats:
        """The probability of belonging to a camp, which is an account's weight in its neighbours' scores."""
        return (1 - self.probabilities[:, -1]) * self.reaches_camps

    def centres(self, weights: Floats) -> Floats:
        """Each camp's mean place on the map."""
        members = (self.camps == np.arange(self.probabilities.shape[1] - 1)[:, None]) * weights
        return ratio(members @ self.map, members.sum(axis=1, keepdims=True), otherwise=0)


@dataclass(frozen=True, eq=False)
class Observed:
    """What is known of some accounts besides their probabilities. Each array has a row for each."""

    components: Integers
    # On the map's axes, before they are turned and scaled.
    plane: Floats
    fans: Fans
    words: WordEvidence | None
    # The weight of its ties with accounts that are in the debate.
    trusted: Floats


@dataclass(frozen=True, eq=False)
class Classifier:
    """All that is learned of the camps and blocs, with which further accounts can be placed."""

    # The number of camps, which are the first classes. The first model knows no others, and its axes give the map.
    count: int
    first: BlockModel
    model: BlockModel
    classes: Classes
    like: list[LikeCamps]
    words: WordModel | None
    map: Map
    # The `bloc_keys` of blocs 1, 2, ...
    blocs: Integers

    def membership(self, probabilities: Floats, observed: Observed) -> Membership:
        """`probabilities` is accounts by classes, as they are published."""
        count, fans, words = self.count, observed.fans, observed.words
        reached, outside = self.model.reaches(observed.components), outside_the_debate(fans, words, observed.trusted)
        by_camp = by_column(np.column_stack([probabilities[:, :count], probabilities[:, count:].sum(axis=1)]))
        by_camp *= (1 - outside)[:, None]
        by_camp[:, -1] += outside
        return Membership(
            by_camp,
            has_evidence=reached | (fans.probabilities > 0.5) | (words.has_some if words else False),
            reaches_camps=self.first.reaches(observed.components),
            blocs=(positions(self.blocs, bloc_keys(probabilities, count, fans, reached)) + 1).astype(np.int32),
            map=self.map.places(observed.plane, probabilities),
        )


@dataclass(frozen=True, eq=False)
class Camps:
    """Each array has a row for every account of the network on which they were found."""

    membership: Membership
    words: WordEvidence | None
    # What each account passes on to its neighbours: its `messages`, and how far it is `trustworthy`.
    messages: Floats
    trust: Floats
    classifier: Classifier
    # Eq. 10 for each camp against the rest. Of two camps it holds only the second, and for fixed sources none.
    fits: list[Fit]


def find_camps(
    data: Dataset,
    options: Options,
    weights: tuple[Weights, Alpha] | None,
    split: Split,
    is_open: Mask,
    fans: Fans,
    embedding: Embedding,
    writers: Writers | None,
    diagnostics: Diagnostics,
) -> Camps:
    """`weights` are W and its alpha, or None for fixed sources. No account joins a camp that is not `is_open`."""
    network, count, rows = data.network, len(is_open), data.source_rows
    first = model = BlockModel(network, _seeds(data, is_open), embedding, voices(network, fans))
    probabilities, _ = model.infer(_FIRST_ROUNDS, log_odds=_by_main_split(data, split) if weights else 0)
    fits = []
    if weights:
        solve_each_camp = _eq_10_by_camp(data, options, *weights)
        fits = solve_each_camp(probabilities[rows])
        probabilities, _ = model.infer(_LATER_ROUNDS, probabilities, _log_odds(fits, rows, probabilities.shape))
        camps = np.where(model.reached[rows], probabilities[rows].argmax(axis=1), -1)
        if blocs := find_blocs(data.problem.tying.links, camps, data.given_camps >= 0, count):
            model = _with_blocs(model, [rows[bloc] for bloc in blocs])
            probabilities, _ = model.infer(_FIRST_ROUNDS)
        fits = solve_each_camp(probabilities[rows])
    of_words = _learn_words(data, model, probabilities, writers, diagnostics) if writers else None
    words = of_words.evidence(network.accounts) if of_words else None
    log_odds = _log_odds(fits, rows, probabilities.shape) + (words.log_odds if words else 0)
    probabilities, classes = model.infer(_LATER_ROUNDS, probabilities, log_odds)
    passed_on = messages(probabilities, classes.shares, model.reached)

    probabilities = model.with_seeds(tempered(probabilities, classes.shares))
    like = find_like_camps(model, probabilities, count) if weights else []
    for pooled in like:
        probabilities = model.with_seeds(pooled.divided(probabilities, network.ties))
    plane, trust = first.embedding.coordinates[:, :2], trustworthy(fans, model.reached, words)
    observed = Observed(network.components, plane, fans, words, network.ties @ trust + network.is_given)
    keys = bloc_keys(probabilities, count, fans, model.reached)
    on_map, numbered = Map.learn(plane, probabilities), np.unique(keys[keys >= 0])
    classifier = Classifier(count, first, model, classes, like, of_words, on_map, numbered)
    membership = classifier.membership(probabilities, observed)
    if data.fixed:
        membership.blocs[:] = 0
        membership.blocs[rows] = data.fixed.blocs
    return Camps(membership, words, passed_on, trust, classifier, fits)


def voices(network: Network, fans: Fans) -> Floats:
    """Each account's weight in what is learned of the camps."""
    return network.voices() * (1 - fans.probabilities)


def solver_for_camps(options: Options) -> Solver:
    """OSQP would factorise anew for each camp's lambda, so it is used only if it is asked for."""
    return "osqp" if options.solver == "osqp" else "cg"


def _learn_words(
    data: Dataset, model: BlockModel, probabilities: Floats, writers: Writers, diagnostics: Diagnostics
) -> WordModel | None:
    whole, teaching = data.network.whole, model.reached & (model.weights > 0.5)
    needy = (whole.degrees < _FEW_LINKS)[positions(whole.accounts, writers.accounts)]
    needy |= np.isin(writers.accounts, data.sources)
    by_links = model.with_seeds(tempered(probabilities, model.shares(probabilities)))
    return learn_words(writers, data.network.accounts[teaching], by_links[teaching], needy, diagnostics)


def _with_blocs(model: BlockModel, blocs: list[Integers]) -> BlockModel:
    """`blocs` has the rows of each one's sources, the leaders first."""
    network, seeds = model.network, model.seeds.with_blocs([bloc[:_BLOC_LEADERS] for bloc in blocs])
    # On the far axes of the embedding, a camp's fringe can resemble a bloc with which it has no link.
    near = [network.around(bloc) | (network.strengths == 0) for bloc in blocs]
    may_join = np.column_stack([np.ones((network.size, len(model.seeds.is_open)), bool), *near])
    embedding = embed(network, model.weights, 2 * len(seeds.is_open))
    return replace(model, seeds=seeds, embedding=embedding, may_join=may_join)


def _seeds(data: Dataset, is_open: Mask) -> Seeds:
    if data.fixed:
        # As in Eq. 11, a user has the mean of its sources, which keeps one scale from night to night.
        users = np.flatnonzero(~np.isin(data.user_rows, data.source_rows))
        weights = np.ones(len(data.sources))
        if len(data.camps) == 2 and data.axes:
            # So that the likelier of two camps is the side on which Eq. 11 puts the user.
            weights = np.nan_to_num(np.abs(data.fixed.scores.score - np.mean(next(iter(data.axes.values()))))) + 1e-9
        means = data.counts[users] @ (weights[:, None] * data.fixed.probabilities)
        means /= means.sum(axis=1, keepdims=True)
        given = np.vstack([data.fixed.probabilities, means])
        is_open = np.append(is_open, given[:, -1].any())
        return Seeds(np.concatenate([data.source_rows, data.user_rows[users]]), given, is_open)
    named = np.flatnonzero(data.given_camps >= 0)
    return Seeds(data.source_rows[named], np.eye(len(is_open))[data.given_camps[named]], is_open)


def _eq_10_by_camp(data: Dataset, options: Options, weights: Weights, alpha: Alpha) -> Callable[[Floats], list[Fit]]:
    """Solves Eq. 10 with each camp's anchors at 1 and the others' at -1, on the scale that the sources' classes set."""
    count, options = len(data.camps), replace(options, refine=("audience", "center"), solver=solver_for_camps(options))
    anchors = np.array([data.anchors_for(camp) for camp in range(count)])
    on_graph = solve_on_graph(weights, anchors, weights.graph.reached_from(anchors[0]))

    def solve_each_camp(probabilities: Floats) -> list[Fit]:
        # Of two camps, the first one's solution is the negative of the second's.
        camps, likely = range(count == 2, count), probabilities.argmax(axis=1)
        return [fit_on_weights(data.for_camp(camp, likely), weights, alpha, options, on_graph[camp]) for camp in camps]

    return solve_each_camp


def _log_odds(fits: list[Fit], rows: Integers, shape: tuple[int, ...]) -> Floats:
    """Accounts by classes, from Eq. 10. A solution that could not be put on the camps' scale says nothing."""
    log_odds = np.zeros(shape, order="F")
    # Rounded, so that the solvers' errors, which differ from one processor to another, go no further.
    if scores := [np.nan_to_num(fit.scores).round(_DECIMALS) * fit.refinement.center for fit in fits]:
        by_camp = np.column_stack([-scores[0], *scores] if len(scores) == 1 else scores)
        # It only compares the camps with each other, so its best camp ties with the blocs.
        log_odds[rows, : by_camp.shape[1]] = _PER_SCORE * (by_camp - by_camp.max(axis=1, keepdims=True))
    return log_odds


def _by_main_split(data: Dataset, split: Split) -> Floats:
    """Log-odds for a first guess, where the audiences' main split parts the anchors of two camps.

    Anchors from narrow circles, such as a committee and a campaign, differ in more ways than their politics.
    """
    log_odds = np.zeros((data.network.size, len(data.camps)), order="F")
    first, *others = (np.sign(split.side[data.anchors_for(camp) > 0].sum()) for camp in range(len(data.camps)))
    if first and others == [-first]:
        log_odds[data.source_rows] = _PER_SIDE * np.outer(split.side, [first, -first])
    return log_odds
