"""The encoder's search: orthogonal matching pursuit, with Gauss-Newton refinement.

Each round adds the residual's strongest peaks as paths, and refits them all. It ends when no peak
would both pay for its bits and stand clear of the noise.
"""

from typing import NamedTuple

import numpy as np

from mimolink.core.arrays import Float64Array
from mimolink.core.cancellation import Flag
from mimolink.core.compiled import compiled, compiled_in_place, compiled_large
from mimolink.csi.codecs.paths.atoms import Geometry, Matrix, atoms_of, conjugate_residual, energy
from mimolink.csi.codecs.paths.fitting import normal_equations, refit
from mimolink.csi.codecs.paths.peaks import Dictionary, find_peaks
from mimolink.csi.codecs.paths.quantising import dequantise, quantise
from mimolink.csi.codecs.paths.syntax import RINGS, Fields, Resolution, read_or_write_fields
from mimolink.csi.coding.arithmetic import Bits, finish, start
from mimolink.csi.coding.scale import LARGEST_CODE, STEPS, code_of, scale_of

FINEST_NMSE = 1e-9
GROWTH = 1.5  # the most new paths in a round, for each that there is, and one more
RIDGE = 0.45  # times the energy of the weakest new path, and less among few paths
# The energy that a round's first peak and its others need, in squared steps for each value
FIRST_WORTH, LATER_WORTH = 0.6, 1.5
MANY_PATHS = 33  # here a first peak needs twice that, since one more round is slow
RECOUNT = 1.3  # the growth in paths after which their bits are counted again
PATH_BITS, HEAD_BITS = 15, 16  # about what a path of one step takes, and the fields before it
FAR_FROM_BUDGET = 400  # squared steps in the weakest gain, above which the bits are only estimated
HOPE = 0.5  # about the most that each path still to come will take, over the weakest so far
FALSE_ALARMS = 0.07  # the mean number of resolution cells in which noise passes for a path
NOISE_MARGIN = 2  # by which the noise may be above its estimate, if the residual agrees
# Among few paths, rounding is partly luck. So a runner-up is tried if it seems worse by less than
# this over the count of paths cubed, and so many coarser steps over that count.
RUNNER_UP, COARSER_STEPS = 24, 7


class PathProblem(NamedTuple):
    """One sample to encode. Errors and noise are shares of its energy."""

    sample: Matrix  # at unit norm
    norm: float
    entries: int  # that are live
    noise: float  # or 0, if the sample is exact
    target: float  # an error that is small enough
    rival: float  # another mode's error: the search gives up once it cannot reach that
    most_paths: int
    bits: Bits  # the room for the codeword


class PathSet(NamedTuple):
    """A set of paths, and what sending it is expected to give."""

    parameters: Float64Array
    gains: Matrix
    step: float
    error: float  # though no less than the target
    length: int  # if it meets the target, or else 0


@compiled_large
def search(
    problem: PathProblem,
    dictionary: Dictionary,
    geometry: Geometry,
    resolution: Resolution,
    cancelled: Flag,
    write: bool,
) -> tuple[PathSet, tuple[int, float, int]]:
    """The best paths, unquantised. If asked to write, also the length, error and paths written."""
    plans = _pursue(problem, dictionary, geometry, resolution, cancelled)
    if not write or cancelled[0]:
        return plans[0], (0, 1.0, 0)
    return plans[0], _write_best(problem, plans, geometry, resolution, cancelled)


@compiled
def _pursue(
    problem: PathProblem,
    dictionary: Dictionary,
    geometry: Geometry,
    resolution: Resolution,
    cancelled: Flag,
) -> tuple[PathSet, PathSet]:
    """Add paths for as long as that pays. Returns the best plan and the runner-up."""
    groups = len(geometry.live)
    values = resolution.axes + 2 * groups  # in a path
    parameters = np.zeros((problem.most_paths, resolution.axes))
    gains = np.zeros((problem.most_paths, groups), np.complex64)
    best = second = PathSet(parameters[:1].copy(), gains[:1].copy(), 1.0, np.inf, 0)
    atoms = atoms_of(best.parameters, geometry, False)
    residual = conjugate_residual(problem.sample, atoms, best.gains, geometry.live)
    count, counted, error, finest = 0, 0, 1.0, 1.0  # finest: the least step that fits the budget
    while error > FINEST_NMSE and not cancelled[0]:
        before, weakest, worth = count, 0.0, FIRST_WORTH * min(1 + (count / MANY_PATHS) ** 4, 2.3)
        threshold = _detection_threshold(
            problem, error, problem.entries - count * values / 2, groups
        )
        room = parameters[count : count + int(GROWTH * count) + 1]
        for peak in find_peaks(residual, dictionary, geometry, room):
            step = max(finest, _step_for(problem.target - error, count * values)) if count else 0.0
            if peak <= max(threshold, worth * values * step**2):
                break
            finest = _step_after(peak / groups, finest, count, values, len(problem.bits))
            count, weakest, error = count + 1, peak, error - peak
            worth = max(worth, LATER_WORTH)
        if count == before:
            break
        fitted, fitted_gains = parameters[:count], gains[:count]
        ridge = RIDGE * weakest * count / (count + 12) + FINEST_NMSE
        residual = refit(problem.sample, residual, fitted, fitted_gains, ridge, geometry, cancelled)
        error = energy(residual)
        enough, length = _step_for(problem.target - error, count * values), 0
        near = weakest < FAR_FROM_BUDGET * groups * finest**2 and count >= RECOUNT * counted
        # Halving the step costs a bit for each value, so one trial near the budget finds it.
        for _ in range(4 if near or enough else 0):
            step = max(enough, finest, np.sqrt(energy(fitted_gains)) / RINGS)
            fields = quantise(fitted, fitted_gains, geometry.live[:0], step, geometry, resolution)
            length, counted = (
                _write(problem, fields, code_of(step * problem.norm), resolution),
                count,
            )
            octaves = max(min((length - len(problem.bits)) / (count * values), 30), -30)
            finest = step * 2**octaves
            if abs(octaves) < 1 or enough > finest:
                break
        if enough > finest:
            plan = PathSet(fitted.copy(), fitted_gains.copy(), enough, problem.target, length)
        else:
            expected = error + count * values * finest**2 / 12
            plan = PathSet(fitted.copy(), fitted_gains.copy(), finest, expected, 0)
        if (plan.error, plan.length) >= (best.error, best.length):
            return best, plan if plan.error < second.error else second
        best, second = plan, best
        to_come = max(len(problem.bits) / (PATH_BITS + 2 * groups) - count, 0)
        if error - problem.noise - HOPE * weakest * to_come > problem.rival:
            break
    return best, second


@compiled_in_place
def _detection_threshold(problem: PathProblem, error: float, freedom: float, groups: int) -> float:
    """The energy that noise's peaks seldom reach: a constant false alarm rate (CFAR) detector.

    A cell's energy is gamma-distributed over the groups. freedom: the residual's dimensions.
    """
    variance = min(NOISE_MARGIN * problem.noise / problem.entries, error / max(freedom, 1))
    tail = np.log(problem.entries / groups / FALSE_ALARMS)
    # Below its noise, a false path would cost many times what the channel holds.
    tail += np.log(max(problem.noise / max(1 - problem.noise, 1e-3), 1.0))
    return variance * (groups - 1 + np.sqrt(2 * tail * (groups - 1)) + tail)


@compiled
def _step_for(error: float, values: int) -> float:
    """The step at which rounding so many values adds this error: a twelfth of its square each."""
    return np.sqrt(12 * max(error, 0) / values)


@compiled
def _step_after(power: float, step: float, count: int, values: int, room: int) -> float:
    """About the step that fills the room, once a path with gains of this power joins the others."""
    if not count:
        octaves = min((room - HEAD_BITS - PATH_BITS) / values, 480.0)  # its square must be a float
        return np.sqrt(power) / 2**octaves
    bits = PATH_BITS + values * max(np.log2(power / step**2), 0) / 2
    return step * 2 ** (bits / ((count + 1) * values))


@compiled
def _write_best(
    problem: PathProblem,
    plans: tuple[PathSet, PathSet],
    geometry: Geometry,
    resolution: Resolution,
    cancelled: Flag,
) -> tuple[int, float, int]:
    """Try the steps near each plan's, and write the best. Returns its length, error and paths."""
    best = problem.bits
    shortest, least, paths = 0, 1.0, 0  # sending nothing leaves an error of one
    for parameters, gains, planned_step, expected, planned_length in plans:
        if (
            expected >= plans[0].error * (1 + RUNNER_UP / len(gains) ** 3)
            or expected - problem.noise > problem.rival
            or least <= problem.target
        ):
            break
        atoms = atoms_of(parameters, geometry, True)
        residual = conjugate_residual(problem.sample, atoms, gains, geometry.live)
        system = normal_equations(atoms, residual, len(gains))
        per_code = len(gains) * (resolution.axes + 2 * gains.shape[1]) / STEPS
        # Find the finest step that fits, or the first to meet the target. Then go coarser.
        too_fine, fitting = code_of(np.sqrt(energy(gains)) * problem.norm / RINGS), LARGEST_CODE + 1
        code = code_of(planned_step * problem.norm) + (3 if planned_length else 0)
        coarser = 0
        while least > problem.target and not cancelled[0]:
            if fitting - too_fine > 1:
                code = min(max(code, too_fine + 1), fitting - 1)
            elif coarser < min(COARSER_STEPS // len(gains), LARGEST_CODE - fitting):
                code, coarser = fitting + coarser + 1, coarser + 1
            else:
                break
            step = scale_of(code) / problem.norm
            fields = quantise(parameters, gains, system, step, geometry, resolution)
            length = _write(problem, fields, code, resolution)
            spare = (len(problem.bits) - length) / per_code
            if spare >= 0:
                sent, sent_gains = dequantise(fields, step, geometry, resolution)
                atoms = atoms_of(sent, geometry, False)
                error = energy(conjugate_residual(problem.sample, atoms, sent_gains, geometry.live))
                if error < least:
                    best, shortest, least, paths = (
                        problem.bits.copy(),
                        length,
                        error,
                        fields.head[1],
                    )
            if coarser:
                continue
            if spare < 0:
                too_fine, code = code, code + int(np.ceil(-spare))
            elif spare < 1 and per_code > 4:  # one step finer would hardly fit
                too_fine, fitting = code - 1, code
            else:
                fitting, code = code, code - (1 if planned_length else int(spare))
    for index in range(len(best)):
        problem.bits[index] = best[index] if index < shortest else 0
    return shortest, least, paths


@compiled
def _write(problem: PathProblem, fields: Fields, step_code: int, resolution: Resolution) -> int:
    """Write the fields, and return the codeword's length, which may be past the room."""
    state = start(problem.bits, False)
    fields.head[0] = step_code if fields.head[1] else 0
    read_or_write_fields(fields, resolution, state, problem.bits)
    return finish(state, problem.bits)
