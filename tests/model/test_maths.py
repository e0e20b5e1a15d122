"""Each matrix against its definition, and the two solvers against plain linear algebra."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import osqp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import lsq_linear
from scipy.sparse.csgraph import connected_components

from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError
from polilean_cli.model import similarity as similarity_module
from polilean_cli.model.events import pulls
from polilean_cli.model.intervals import source_intervals
from polilean_cli.model.network import Network
from polilean_cli.model.outsiders import _only_neighbors
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.qp import EventTerm, Program, solve
from polilean_cli.model.refine import move_zero, within_anchors
from polilean_cli.model.scaling import Graph, scale
from polilean_cli.model.similarity import audience_sizes, per_shared_retweeter, similarity
from polilean_cli.model.sources import fit_sources, search_alpha
from polilean_cli.model.users import user_scores

seeds = st.integers(0, 10**6)
measures = st.sampled_from(["cosine", "jaccard"])


def random_counts(seed, users=40, sources=12):
    return sparse.csr_array(np.random.default_rng(seed).poisson(0.4, (users, sources)))


def random_program(seed):
    random = np.random.default_rng(seed)
    graph = Graph(similarity(random_counts(seed), "cosine", None))
    anchors = np.array([-1, -1, 1] + [0] * 9)
    weights = scale(graph, anchors, tuple(random.uniform(1, 50, 2)))
    events = EventTerm(random.dirichlet(np.ones(12), 3), random.uniform(-1, 1, 3), 10 ** random.uniform(-3, 1))
    return Program(weights, anchors, graph.reached_from(anchors), events)


@given(seeds, measures, st.none() | st.integers(1, 6), st.sampled_from([5, 10**6]))
def test_similarity_follows_its_definition_in_blocks_of_any_size(seed, measure, neighbors, block):
    counts = random_counts(seed, users=15)
    sets = [set(np.flatnonzero(column)) for column in counts.toarray().T]
    whole = {"cosine": lambda a, b: (len(a) * len(b)) ** 0.5, "jaccard": lambda a, b: len(a | b)}[measure]
    expected = np.array([[len(a & b) / (whole(a, b) or 1) for b in sets] for a in sets])
    if neighbors:
        kept = np.eye(len(sets), dtype=bool)
        for row, values in enumerate(expected):
            kept[row, sorted(set(range(len(sets))) - {row}, key=lambda j: (-values[j], j))[:neighbors]] = True
        expected *= kept | kept.T
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(similarity_module, "_BLOCK_ENTRIES", block)
        patch.setattr("polilean_cli.matrices._ENTRIES_AT_ONCE", 4 + seed % 8)
        S = similarity(counts, measure, neighbors)
    np.testing.assert_allclose(S.toarray(), expected)
    shared = np.array([[len(a & b) for b in sets] for a in sets])
    np.testing.assert_allclose(per_shared_retweeter(S, audience_sizes(counts), measure).toarray() * shared, expected)


@given(seeds, st.integers(2, 40), st.floats(0, 3))
def test_components_and_only_neighbours_are_those_of_the_undirected_graph(seed, size, degree):
    drawn = np.random.default_rng(seed).random((2, size, size)) < degree / size / 2
    retweets, replies = (sparse.csr_array(links * (1 - np.eye(size, dtype=np.int32))) for links in drawn)
    network = Network(np.arange(size), retweets, {"reply": replies}, np.zeros(size, int), np.zeros(size, bool))
    ties = (retweets + replies + retweets.T + replies.T).toarray() > 0
    same = (np.equal.outer(own, own) for own in (network.components, connected_components(ties)[1]))
    np.testing.assert_array_equal(*same)
    has_one, only = _only_neighbors(network.linked())
    np.testing.assert_array_equal(has_one, ties.sum(axis=1) == 1)
    np.testing.assert_array_equal(only, ties[has_one].argmax(axis=1))


@given(seeds, st.integers(1, 6))
def test_neighbours_taken_from_the_whole_similarities_are_those_counted_afresh(seed, neighbors):
    counts, nobody = random_counts(seed), np.zeros(12, int)
    problem = Problem(counts, nobody, nobody, np.zeros((0, 12)), np.zeros(0))
    whole = problem.similarity("cosine", "all").toarray()
    assert (problem.similarity("cosine", neighbors) != similarity(counts, "cosine", neighbors)).nnz == 0
    np.testing.assert_array_equal(problem.similarity("cosine", "all").toarray(), whole)


@given(seeds, st.floats(0.01, 1e5), st.floats(0.01, 1e5))
def test_scaled_rows_sum_to_alpha_or_one(seed, left, right):
    graph = Graph(similarity(random_counts(seed), "cosine", 3))
    W = scale(graph, np.array([-1, 1, 1] + [0] * 9), (left, right)).matrix().toarray()
    np.testing.assert_allclose(W.sum(axis=1), [left, right, right] + [1] * 9, rtol=1e-8)
    np.testing.assert_array_equal(W, W.T)


@given(seeds, st.sampled_from(["osqp", "cg"]), st.booleans())
def test_the_solvers_give_the_bounded_least_squares_solution(seed, solver, with_known):
    known = np.random.default_rng(seed).integers(-1, 2, 12) * with_known
    program = replace(random_program(seed), known=known)
    W, events = program.weights.matrix().toarray(), program.events
    pairs = np.transpose(np.triu_indices(12, 1))
    smoothing = [np.sqrt(events.lambda_ * W[i, j]) * (np.eye(12)[i] - np.eye(12)[j]) for i, j in pairs]
    rows = np.vstack([events.A, smoothing])
    target = np.concatenate([events.y, np.zeros(len(pairs))]) - rows[:, :3] @ [-1, -1, 1]
    bounds = np.where(known[3:] > 0, 0, -np.inf), np.where(known[3:] < 0, 0, np.inf)
    expected = lsq_linear(rows[:, 3:], target, bounds, method="bvls", tol=1e-14).x
    np.testing.assert_allclose(solve(program, solver), [-1, -1, 1, *expected], atol=1e-6)


@given(seeds)
def test_the_events_pulls_add_up_to_their_effect(seed):
    program = random_program(seed)
    x = solve(program)
    assert pulls(program, x, 5).sum() == pytest.approx(x[5] - solve(replace(program, events=None))[5], abs=1e-6)


def test_alpha_is_about_the_least_that_reaches_ninety_percent_even_with_a_source_hanging_from_an_anchor(network):
    counts = network(crossing=0.02).counts.toarray()
    hanging = np.zeros((2, counts.shape[1] + 1), int)
    hanging[:, [0, -1]] = 1
    graph = Graph(similarity(sparse.csr_array(np.vstack([np.pad(counts, ((0, 0), (0, 1))), hanging])), "cosine", None))
    anchors = np.append(network().anchors(), 0)

    def furthest(alpha):
        x = solve(Program(scale(graph, anchors, (alpha, alpha)), anchors, graph.reached_from(anchors)))
        return np.abs(x[2:-1]).max()

    left, right = search_alpha(graph, np.array([-anchors, anchors]))
    assert left == right
    assert furthest(0.9 * left) < 0.9 <= furthest(left)


def test_user_scores_weigh_sources_by_retweets_and_skip_those_without_a_score():
    counts = sparse.csr_array([[3, 1, 0], [0, 2, 5], [0, 0, 4]])
    scores, retweets = user_scores(counts, np.array([-1, 0.5, np.nan]))
    np.testing.assert_allclose(scores, [(-3 + 0.5) / 4, 0.5, np.nan])
    assert retweets.tolist() == [4, 2, 0]


@given(st.floats(-0.99, 0.99))
def test_rescaling_keeps_the_order_and_the_anchors(zero):
    np.testing.assert_allclose(move_zero(np.array([-1, zero, 1]), zero), [-1, 0, 1])
    bent = within_anchors(np.linspace(-20, 20, 4001) + zero)
    assert (np.diff(bent) > 0).all()
    assert np.abs(bent).max() < 1


def test_osqp_is_trusted_within_ten_times_its_tolerance_and_no_further(network, monkeypatch):
    problem = network().problem()
    program = fit_sources(problem, Options(alpha=(1, 1))).program
    outcomes = []
    real = osqp.OSQP.solve
    monkeypatch.setattr(osqp.OSQP, "solve", lambda *a, **k: outcomes.append(real(*a, **k)) or outcomes[-1])
    expected = solve(program, "cg")
    for iterations in range(1, 500):
        monkeypatch.setattr("polilean_cli.model.qp._MAX_OSQP_ITERATIONS", iterations)
        with suppress(PolileanError):
            found = solve(program, "osqp")
            break
    assert [outcome.info.status for outcome in outcomes[-2:]] == ["maximum iterations reached", "solved inaccurate"]
    np.testing.assert_allclose(found, expected, atol=1e-7, rtol=0)


def test_a_failed_jackknife_replicate_widens_the_intervals_to_the_whole_scale(network):
    problem = network().problem()
    scores = fit_sources(problem, Options()).scores
    # Two camps of one source each, which the data can barely tell apart.
    order = np.argsort(scores)[1:-1]
    closest = np.argmin(np.diff(scores[order]))
    camps = np.zeros(len(scores), np.int8)
    camps[order[closest : closest + 2]] = -1, 1
    problem, diagnostics = replace(problem, camps=camps), Diagnostics()
    intervals = source_intervals(problem, Options(), fit_sources(problem, Options()), diagnostics)
    assert intervals.low.tolist() == [-1, 1] + [-1] * 58
    assert intervals.high.tolist() == [-1, 1] + [1] * 58
    assert "jackknife replicates" in diagnostics.notes[0]
