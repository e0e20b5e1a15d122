"""Quick forms of benchmarks/robustness.py, and the cases in which the paper's method goes wrong unseen."""

from dataclasses import replace

import numpy as np
import pytest
import robustness
from camps import labelled
from scipy import sparse

from polilean_cli import PolileanError, fit
from polilean_cli.model.communities import split_sources
from polilean_cli.model.problem import Options
from polilean_cli.model.sources import fit_sources
from polilean_cli.model.users import user_half_widths, user_scores
from polilean_cli.simulate.plan import Plan
from polilean_cli.simulate.posts import draw_retweets, make_world


@pytest.mark.parametrize("name", ["congress-2020", "conover-2010"])
def test_random_anchors_are_accurate_or_refused(copy_of, name):
    with labelled(*copy_of(name)) as study:
        study = replace(study, writers=None)
    left, right = (study.leaders(camp, 30) for camp in (0, 1))
    accuracies = robustness.try_anchors(study, list(zip(left[::3], right[::-3], strict=True)))
    assert len(accuracies) >= 9
    assert min(accuracies) >= 0.95
    one_sided = [(own[at], own[at + 15]) for own in (left, right) for at in range(10)]
    assert len(robustness.try_anchors(study, one_sided)) <= 1


@pytest.mark.parametrize("refine", [("center",), ("audience", "center")])
@pytest.mark.parametrize("shares", [(0.9, 0.1), (0.1, 0.9), (0.96, 0.04)])
def test_an_uneven_population_keeps_its_shares(network, shares, refine):
    made = network(shares, sources=150, users=2000, crossing=0.02)
    scores = fit_sources(made.problem(), Options(refine=refine)).scores
    assert scores[:2].tolist() == [-1, 1]
    np.testing.assert_array_equal(scores > 0, made.crowd == 1)
    assert np.mean(user_scores(made.counts, scores)[0] < 0) == pytest.approx(shares[0], abs=0.015)


@pytest.mark.parametrize("share", [0.9, 0.2])
def test_uneven_sides_with_moderates(share):
    problem = robustness.sampled_problem(plan := Plan(left_share=share))
    scores = fit_sources(problem, Options()).scores
    assert np.mean(scores < 0) == pytest.approx(share, abs=0.025)
    names = {"row_names": range(plan.users), "column_names": range(plan.sources)}
    users = fit(problem.audience, {"left": [0], "right": [1]}, **names, intervals=False).users.to_pandas()
    users = users[users["retweets"] >= 10]
    truth = make_world(plan).population.leaning[users["user_id"].astype(int)]
    assert np.mean(users["camp"] == "left") == pytest.approx(np.mean(truth < 0), abs=0.02)


def test_center_undoes_a_weak_anchor(network):
    made = network(users=1500)
    problem, options = made.problem(right=np.flatnonzero(made.crowd == 1)[-1]), Options(alpha=(30, 1))
    assert np.mean(fit_sources(problem, replace(options, refine=())).scores < 0) > 0.9
    np.testing.assert_array_equal(
        fit_sources(problem, replace(options, refine=("center",))).scores > 0, made.crowd == 1
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("sources", "users"), [(8, 30), (20, 60), (40, 80), (200, 300)])
def test_small_and_sparse_studies_are_not_refused(network, sources, users, seed):
    rows = network(sources=sources, users=users, seed=seed).fit(intervals=False)
    assert {row["camp"] for row in rows} == {"left", "right"}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("sources", "users"), [(25, 100), (40, 40), (60, 600), (300, 200)])
def test_no_sides_are_found_in_random_retweeting(network, sources, users, seed):
    with pytest.raises(PolileanError, match="no two-sided structure"):
        network(sources=sources, users=users, crossing=1, seed=seed).fit()


@pytest.mark.parametrize(
    ("shares", "crossing"),
    [
        ((0.35, 0.35, 0.3), 0.05),
        # The bloc is the stronger divide, so the anchors first fall on one side of it.
        ((0.42, 0.42, 0.16), [[1, 0.2, 0.002], [0.2, 1, 0.002], [0.002, 0.002, 1]]),
        # It is detached, and larger than either side.
        ((0.25, 0.25, 0.5), [[1, 0.25, 0], [0.25, 1, 0], [0, 0, 1]]),
    ],
)
def test_a_third_bloc_is_set_apart_and_leaves_the_sides_as_they_are(network, shares, crossing):
    made = network(shares, sources=100, users=1500, crossing=crossing)
    rows = made.fit()
    assert [row["camp"] for row in rows] == [("left", "right", "other")[crowd] for crowd in made.crowd]
    assert all((row["score"] > 0) == (row["camp"] == "right") for row in rows if row["camp"] != "other")


def test_rings_of_accounts_that_keep_to_themselves_are_not_taken_for_a_side(network):
    made = network((0.85, 0.15), sources=200, users=2000, crossing=0.2)
    made.counts = sparse.block_diag([made.counts, *[np.ones((300, 4), int)] * 9], format="csr")
    made.counts = sparse.csr_array(made.counts)
    made.crowd = np.append(made.crowd, [2] * 36)
    np.testing.assert_array_equal([row["camp"] == "other" for row in made.fit()], made.crowd == 2)
    split = split_sources(made.counts)
    assert [made.crowd[split.leaders(side, 3)].tolist() for side in (-1, 1)] == [[0] * 3, [1] * 3]


def test_intervals_cover_the_large_sample_score():
    plan = Plan(tweets=600_000, users=30_000, sources=100, seed=99)
    large_sample = fit_sources(robustness.sampled_problem(plan), Options()).scores
    samples = [replace(plan, tweets=24_000, users=1200, seed=seed) for seed in range(8)]
    assert 0.9 <= np.mean([robustness.covered(sample, large_sample) for sample in samples]) <= 0.98


def test_users_intervals_cover_their_long_run_mean():
    random = np.random.default_rng(0)
    scores, tastes = random.uniform(-1, 1, 50), random.dirichlet(np.full(50, 0.3), 3000)
    counts = sparse.csr_array(random.multinomial(random.integers(10, 60, 3000), tastes))
    misses = np.abs(user_scores(counts, scores)[0] - tastes @ scores) > user_half_widths(counts, scores, np.zeros(50))
    assert 0.02 <= misses.mean() <= 0.07


def with_events(seed):
    """A simulated population whose y is a small, shifted copy of how well each event goes for the right."""
    plan = Plan(population_seed=seed, seed=seed)
    drawn, world = draw_retweets(plan), make_world(plan)
    A = np.array([np.bincount(drawn.source[drawn.event == at], minlength=plan.sources) for at in range(7)], float)
    y = 0.05 * np.array([event.favour for event in world.campaign.events]) - 0.1
    problem = replace(robustness.sampled_problem(plan), A=A / A.sum(axis=1, keepdims=True), y=y)
    return problem, world.population.leaning[: plan.sources]


@pytest.mark.parametrize("seed", range(3))
def test_an_informative_y_helps_and_a_shuffled_one_does_no_harm(seed):
    problem, truth = with_events(seed)
    fitted = fit_sources(problem, Options())
    assert np.mean((fitted.scores - truth) ** 2) < np.mean((fitted.graph_scores - truth) ** 2)

    rescaled = fit_sources(problem.relabelled(y=5 * problem.y + 0.3), Options())
    np.testing.assert_allclose(rescaled.scores, fitted.scores, atol=1e-6)

    random, before = np.random.default_rng(seed), robustness.accuracy(fitted.graph_scores, truth, problem.anchors)
    for _ in range(10):
        shuffled = fit_sources(problem.relabelled(y=random.permutation(problem.y)), Options(alpha=fitted.alpha))
        assert robustness.accuracy(shuffled.scores, truth, problem.anchors) > before - 0.005
