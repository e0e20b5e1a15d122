"""Eq. 10, stated once, and two ways to solve it."""

import threading
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from polilean_cli.arrays import Floats, Integers, Mask, ratio
from polilean_cli.errors import PolileanError
from polilean_cli.model.scaling import Weights

Solver = Literal["auto", "osqp", "cg"]

# OSQP's factorisation fills in, so that its cost grows with the cube of the number of sources.
_OSQP_UP_TO = 1500
_ACTIVE_SET_ROUNDS = 100
_MAX_OSQP_ITERATIONS = 20_000
# A solve swaps the process's handler of Ctrl-C for its own and back, which two threads at once would get wrong.
_osqp_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class EventTerm:
    """|Ax - y|² / lambda."""

    A: Floats
    y: Floats
    lambda_: float


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise x'Lx plus the event term, with anchors at -1 and 1 and `known` sources on their side of zero.

    That is Eq. 10 divided by lambda. Sources outside `reached` have no solution, and come back as NaN.
    """

    weights: Weights
    anchors: Integers
    reached: Mask
    events: EventTerm | None = None
    known: Integers = field(default_factory=lambda: np.zeros(1, np.int8))

    def bounds(self) -> tuple[Floats, Floats]:
        held = (self.anchors != 0) | ~self.reached
        lower = np.where(held, self.anchors, np.where(self.known > 0, 0.0, -np.inf))
        return lower, np.where(held, self.anchors, np.where(self.known < 0, 0.0, np.inf))

    def least_squares_form(self) -> tuple[Floats, Floats]:
        """R and r such that the event term is |Rx - r|²."""
        if self.events is None:
            return np.zeros((0, len(self.anchors))), np.zeros(0)
        root = np.sqrt(self.events.lambda_)
        return self.events.A / root, self.events.y / root


def choose_solver(solver: Solver, program: Program) -> Solver:
    """Resolve "auto". Without events the solution is the graph's own, which conjugate gradients have given already."""
    return solver if solver != "auto" else "osqp" if program.events and len(program.anchors) <= _OSQP_UP_TO else "cg"


def solve(program: Program, solver: Solver = "cg", start: Floats | None = None, tolerance: float = 1e-11) -> Floats:
    """The x that minimises ``x'Lx + |Ax - y|² / lambda`` within the program's bounds (Eq. 10).

    x and `start` have one entry a source. `tolerance` is the relative one of conjugate gradients.
    """
    begin = np.zeros(len(program.anchors)) if start is None else np.nan_to_num(start)
    if choose_solver(solver, program) == "osqp":
        x = _by_osqp(program, begin)
    else:
        x = _by_active_set(program, begin, tolerance)
    return np.where(program.reached, np.clip(x, *program.bounds()), np.nan)


def solve_on_graph(
    weights: Weights, anchors: Integers, reached: Mask, start: Floats | None = None, tolerance: float = 1e-11
) -> Floats:
    """Eq. 10 without events or known accounts, for each camp against the others. `anchors` is camps by sources.

    The camps share each product with W, which takes little longer for all of them than for one.
    """
    program, held = Program(weights, anchors[0], reached), anchors[1:].astype(float)
    begin = 0 * held if start is None else np.nan_to_num(start[1:])
    free = reached & (anchors[0] == 0)
    solved = held + _conjugate_gradients(program, free, -weights.laplacian_times(held), begin, tolerance)
    # Eq. 10 is linear in the anchors' values, so the other camps' solutions give the first one's.
    return np.where(reached, np.vstack([2 - len(anchors) - solved.sum(axis=0), solved]), np.nan)


def response(program: Program, force: Floats) -> Floats:
    """The change in x that a `force` on each source causes, with the anchors held: the inverse Hessian times it."""
    lower, upper = program.bounds()
    return _conjugate_gradients(program, lower < upper, force, np.zeros(len(force)), 1e-9)


def _by_osqp(program: Program, start: Floats) -> Floats:
    """One residual variable for each event keeps P as sparse as L, where R'R would fill it."""
    import osqp

    R, r = program.least_squares_form()
    lower, upper = program.bounds()
    bounded = np.isfinite(lower) | np.isfinite(upper)
    identity = sparse.eye_array(len(r))
    P = sparse.block_diag([sparse.triu(program.weights.laplacian()), identity])
    constraints = sparse.block_array([[R, -identity], [sparse.eye_array(len(start), format="csr")[bounded], None]])
    solver = osqp.OSQP(algebra="builtin")
    solver.setup(
        P=_for_osqp(P),
        q=np.zeros(P.shape[0]),
        A=_for_osqp(constraints),
        l=np.concatenate([r, lower[bounded]]),
        u=np.concatenate([r, upper[bounded]]),
        eps_abs=1e-10,
        eps_rel=1e-10,
        max_iter=_MAX_OSQP_ITERATIONS,
        check_termination=5,
        verbose=False,
    )
    solver.warm_start(x=np.concatenate([start, R @ start - r]))
    with _osqp_lock:
        solution = solver.solve(raise_error=False)
    status = osqp.SolverStatus
    # OSQP catches Ctrl-C itself.
    if solution.info.status_val == status.OSQP_SIGINT:
        raise KeyboardInterrupt
    # "Inaccurate" means within ten times the tolerance, which is still finer than the scores are written.
    if solution.info.status_val not in (status.OSQP_SOLVED, status.OSQP_SOLVED_INACCURATE):
        raise PolileanError("OSQP did not converge. Set model.solver to cg, or raise model.lambda.")
    return np.asarray(solution.x[: len(start)])


def _for_osqp(matrix: sparse.sparray) -> sparse.csc_matrix:
    columns = matrix.tocsc()
    return sparse.csc_matrix((columns.data, columns.indices, columns.indptr), shape=columns.shape)


def _by_active_set(program: Program, start: Floats, tolerance: float) -> Floats:
    """Hold the sources that cross a bound, free those that pull away from it, and solve again until none changes."""
    lower, upper = program.bounds()
    R, r = program.least_squares_form()
    x = np.clip(start, lower, upper)
    free = lower < upper
    for _ in range(_ACTIVE_SET_ROUNDS):
        held = np.where(free, 0, x)
        x = held + _conjugate_gradients(program, free, R.T @ r - _hessian_times(program, R, held), x, tolerance)
        gradient = _hessian_times(program, R, x) - R.T @ r
        crossing = free & ((x < lower - tolerance) | (x > upper + tolerance))
        leaving = ~free & (lower < upper) & (gradient * program.known < -tolerance)
        if not (crossing | leaving).any():
            return x
        x = np.clip(x, lower, upper)
        free = (free & ~crossing) | leaving
    raise PolileanError("The known accounts' constraints did not settle. Set model.solver to osqp.")


def _hessian_times(program: Program, R: Floats, x: Floats) -> Floats:
    return program.weights.laplacian_times(x) + x @ R.T @ R


def _conjugate_gradients(program: Program, free: Mask, force: Floats, start: Floats, tolerance: float) -> Floats:
    """`force` and `start` have one entry a source, or a row of them for each of several systems."""
    R, _ = program.least_squares_form()
    inverse_diagonal = ratio(free.astype(float), program.weights.to_others, otherwise=0)
    shape, rows = (force.size, force.size), force.shape
    hessian = LinearOperator(shape, lambda x: free * _hessian_times(program, R, x.reshape(rows)), dtype=float)
    preconditioner = LinearOperator(shape, lambda x: inverse_diagonal * x.reshape(rows), dtype=float)
    force, start = (free * force).ravel(), (free * start).ravel()
    x, unfinished = cg(hessian, force, start, rtol=tolerance, maxiter=20_000, M=preconditioner)
    if unfinished:
        raise PolileanError("Conjugate gradients did not converge. Set model.solver to osqp, or raise model.lambda.")
    return np.asarray(x).reshape(rows)
