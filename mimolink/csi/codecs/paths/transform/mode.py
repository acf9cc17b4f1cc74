"""The transform mode: a common delay, then each port's coefficients in a polynomial basis."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core import cancellation
from mimolink.core.arrays import Float64Array, IntArray
from mimolink.core.parallel import cut
from mimolink.csi.codecs.paths.atoms import Matrix
from mimolink.csi.codecs.paths.matrices import Matrices
from mimolink.csi.codecs.paths.modes import Encoded, Goal
from mimolink.csi.codecs.paths.syntax import code_scale
from mimolink.csi.codecs.paths.transform import fixed_rate
from mimolink.csi.codecs.paths.transform.basis import WARPS, bases_of
from mimolink.csi.codecs.paths.transform.fixed_rate import SHAPES
from mimolink.csi.codecs.paths.transform.priors import INDICES, priors
from mimolink.csi.codecs.paths.transform.rows import read_rows, write_rows
from mimolink.csi.codecs.paths.transform.screening import is_out_of_reach
from mimolink.csi.codecs.paths.transform.shrinkage import shrink_rows
from mimolink.csi.coding.arithmetic import (
    CIRCLE,
    Bits,
    bits_used,
    code,
    code_uniform,
    finish,
    put_box,
    start,
)
from mimolink.csi.coding.scale import CODE_OF_ONE, LARGEST_CODE, STEPS, code_of, scale_of
from mimolink.csi.signal.clean_error import clean_error
from mimolink.csi.signal.layout import Csi, Layout

HEAD_BITS = 24  # about
MANY_PORTS = 16  # from here on, a finer delay is worth its bit
DELAYS = np.array([-1, -0.5, -0.25, -0.125, 0, 0.125, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12])
# Each search takes one of the most promising bases, by rank, and a bit's price in squared steps.
# Luck evens out over many ports or entries, and there the first is enough.
SEARCHES = ((0, 0.25), (1, 0.25), (2, 0.25), (0, 0.3))
LARGE = 2**14  # entries in a sample
ENTRIES_AT_A_TIME = 2**16
LEAST_POWER = 0.2  # times the price: later rows whose values are weaker are not tried
MOST_PASSES = 12
FINEST_TUNING = 0.4  # of the step's code
COARSE = 4  # a fixed-rate gain's scale takes only every fourth code


class Head(NamedTuple):
    """The fields before the coefficients."""

    fixed: int  # whether they are one row, in the fixed-rate code
    scale_code: int
    delay: int
    kind: int  # the basis's warp, or the fixed-rate codebook's shape


class Trial(NamedTuple):
    error: float  # though no less than the target
    length: int
    bits: Bits


class TransformProblem(NamedTuple):
    """One sample to encode. Errors and noise are shares of its energy."""

    response: NDArray[np.complex128]  # (subcarriers, live ports) at unit norm
    norm: float
    noise: float
    target: float
    room: int

    def outcome(self, error: float, fitted: float) -> float:
        """From the error against the input, the one by which trials are compared."""
        return max(error, self.target) if self.target else clean_error(error, self.noise, fitted)


class Transform:
    """For one layout. It assumes nothing of the array but that its ports share a delay profile."""

    def __init__(self, layout: Layout) -> None:
        self.matrices = Matrices(layout)
        self.ports = int(self.matrices.live_ports.sum())
        self.per_tap = 8 if self.ports >= MANY_PORTS else 4
        self.delays = self.per_tap * self.matrices.span
        self._phasors = np.exp(2j * np.pi * np.arange(self.delays) / self.delays)
        # A receiver's timing is most often within a few taps, or else within an eighth of them.
        self.usual_delays = np.zeros((2, 3), np.int64)
        near = 8 * CIRCLE // self.matrices.span
        put_box(self.usual_delays, 0, -near // 2, near, 2)
        put_box(self.usual_delays, 1, -CIRCLE // 8, CIRCLE // 4, 1)

    @property
    def bases(self) -> Float64Array:
        return bases_of(tuple(self.matrices.positions.tolist()))

    def encode(self, csi: Csi, goal: Goal) -> Encoded:
        bits, lengths, errors = encoded = Encoded.skipped(len(csi), goal.room)
        if goal.room < HEAD_BITS + self.ports / 4:
            return encoded
        matrices = goal.matrices or self.matrices.of(csi)
        for index, (sample, norm) in enumerate(zip(*matrices, strict=True)):
            noise, target = goal.noise_of(index), goal.targets[index]
            rival, room = goal.rivals[index], goal.rival_room(index) - HEAD_BITS
            if not norm or is_out_of_reach(sample, self.ports, noise, rival, room):
                continue
            response = self.matrices.to_response(sample)
            live = response[:, self.matrices.live_ports].astype(complex, "C")
            problem = TransformProblem(live, norm, noise, target, goal.room)
            peak = int(self.matrices.delay_powers(response, self.delays).argmax())
            choices = self._choices(problem, peak)
            searches = SEARCHES[: 1 if live.size > LARGE or self.ports >= MANY_PORTS else None]
            trials = [
                self._variable_rate(problem, *choices[rank], price) for rank, price in searches
            ]
            if fixed_rate.suits(self.ports, goal.room):
                trials += [self._fixed_rate(problem, peak, shape) for shape in range(len(SHAPES))]
            errors[index], lengths[index], bits[index] = min(trials, key=lambda trial: trial[:2])
        return encoded

    def decode(self, bits: Bits) -> Csi:
        samples, scales = zip(*map(self._read, np.ascontiguousarray(bits)), strict=True)
        return self.matrices.to_csi(np.stack(samples), np.array(scales))

    def _read(self, bits: Bits) -> tuple[Matrix, float]:
        """A sample in units of its scale, and that scale."""
        coder = start(bits, True)
        head = self._read_or_write(Head(0, 0, 0, 0), coder, bits)
        if head.fixed:
            ring = [code_uniform(coder, bits, 0, 2) for _ in range(_ring_length(coder, bits))]
            gains = fixed_rate.decode(np.array(ring, np.uint8), self.ports, head.kind)
            live = np.outer(self.bases[0, 0], gains)
        else:
            basis = self.bases[head.kind]
            rows = np.zeros((len(basis), 2 * self.ports))
            count = read_rows(coder, bits, priors(), rows)
            live = (basis[:count].T @ rows[:count]).view(complex)
        response = np.zeros((len(live), len(self.matrices.live_ports)), np.complex64)
        response[:, self.matrices.live_ports] = live * self._ramp(-head.delay)
        return self.matrices.from_response(response), scale_of(head.scale_code)

    def _read_or_write(self, head: Head, coder: IntArray, bits: Bits) -> Head:
        """Write the head, or read it."""
        fixed = code_uniform(coder, bits, head.fixed, 1 + fixed_rate.suits(self.ports, len(bits)))
        return Head(
            fixed,
            code_scale(coder, bits, head.scale_code, COARSE if fixed else 1),
            code(coder, bits, head.delay, self.delays, 1, self.usual_delays),
            code_uniform(coder, bits, head.kind, len(SHAPES if fixed else WARPS)),
        )

    def _ramp(self, delay: int | IntArray) -> NDArray[np.complex128]:
        """([delays,] subcarriers, 1): what takes each delay away."""
        return self._phasors[np.multiply.outer(delay, self.matrices.positions) % self.delays, None]

    def _coefficients(
        self, problem: TransformProblem, delay: int, basis: Float64Array
    ) -> Float64Array:
        """(..., degrees, 2 × ports): each port's real and imaginary part in turn."""
        cancellation.check()
        affordable = 8 + 4 * problem.room // self.ports
        return basis[..., :affordable, :] @ (problem.response * self._ramp(delay)).view(float)

    def _choices(self, problem: TransformProblem, peak: int) -> list[tuple[int, int, float]]:
        """The most promising delays and warps, each with its level from reverse water-filling."""
        delays = np.unique((peak + (DELAYS * self.per_tap).astype(int)) % self.delays)
        bases = self.bases[:, : 4 + 2 * problem.room // self.ports].astype(np.float32)
        response = problem.response.astype(np.complex64)

        def row_energies(delays: IntArray) -> Float64Array:
            cancellation.check()
            advanced = (response * self._ramp(delays).astype(np.complex64)).view(np.float32)
            rows = bases.reshape(-1, len(response)) @ advanced
            return np.vecdot(rows, rows).reshape(len(delays), *bases.shape[:2]).astype(float)

        at_a_time = max(ENTRIES_AT_A_TIME // response.size, 1)
        energies = np.concatenate([row_energies(*part) for part in cut(at_a_time, delays)])
        outside = 1 - energies.sum(2)
        energies = -np.sort(-energies) + 1e-30
        bits, counts = (problem.room - HEAD_BITS) / self.ports, np.arange(1, energies.shape[2] + 1)
        levels = np.exp2((np.log2(energies).cumsum(2) - bits) / counts).max(2)
        # A row costs twice its noise to send, however many bits there are (Mallows's Cp).
        costs = np.maximum(levels, 2 * problem.noise / len(response))
        errors = outside + np.minimum(energies, costs[..., None]).sum(2)
        best = np.argsort(errors, axis=None)[: len(SEARCHES)]
        return [
            (int(delays[delay]), int(warp), levels[delay, warp])
            for delay, warp in zip(*np.unravel_index(best, errors.shape), strict=True)
        ]

    def _variable_rate(
        self, problem: TransformProblem, delay: int, warp: int, level: float, usual_price: float
    ) -> Trial:
        """ECTCQ of the rows, with a search for the finest step that fits or the target's coarsest.

        The step has whole codes only. Between them, the price of a bit fills the room.
        """
        rows = self._coefficients(problem, delay, self.bases[warp])
        energies = np.vecdot(rows, rows) + 1e-300
        gains, passed = shrink_rows(energies, problem.noise, len(problem.response), self.ports)
        rows, powers = rows * gains[:, None], gains**2 * energies / rows.shape[1]
        later_powers = np.maximum.accumulate(powers[::-1])  # the most, from each row on
        # For each count of rows: the error if they were exact, plus the energy that they hold.
        whole = np.vdot(problem.response, problem.response).real
        unsent = whole - (2 * gains * (1 - gains) * energies).cumsum()
        fitted = passed.cumsum() / len(problem.response)

        def code_for(step: float) -> float:
            return CODE_OF_ONE + STEPS * np.log2(step * problem.norm)

        finest = max(code_for(energies.max() ** 0.5 / INDICES), 1)
        distortion = max(level, problem.target / len(rows)) / rows.shape[1]
        tuning = code_for(
            (2 * np.log(2) * distortion / usual_price) ** 0.5
        )  # a code, and a fraction
        too_fine, too_coarse, stride = -np.inf, np.inf, 2.0
        best = Trial(np.inf, 0, np.zeros(problem.room, np.uint8))
        for _ in range(MOST_PASSES):
            tuning = min(max(tuning, finest), LARGEST_CODE)
            head, bits = Head(0, round(tuning), delay, warp), np.zeros(problem.room, np.uint8)
            step = scale_of(head.scale_code) / problem.norm
            price = usual_price * 4 ** ((tuning - head.scale_code) / STEPS)
            tried = max(np.count_nonzero(later_powers > LEAST_POWER * price * step**2), 1)
            self._read_or_write(head, coder := start(bits, False), bits)
            length, count, removed, full = write_rows(
                rows[:tried] / step, price, coder, bits, priors(), cancellation.flag()
            )
            cancellation.check()
            error = problem.outcome(unsent[count - 1] - removed * step**2, fitted[count - 1])
            if count and (error, length) < best[:2]:
                bits[length:] = 0
                best = Trial(error, length, bits)
            if full or error == problem.target:
                too_fine = tuning
            else:
                too_coarse = tuning
            if too_coarse - too_fine < FINEST_TUNING or too_coarse <= finest:
                break
            tuning = min(max((too_fine + too_coarse) / 2, tuning - stride), tuning + stride)
            stride *= 2
        return best

    def _fixed_rate(self, problem: TransformProblem, delay: int, shape: int) -> Trial:
        """The first row alone: a gain for each port, at one delay."""
        gains: Matrix = self._coefficients(problem, delay, self.bases[0, :1])[0].view(complex)
        power, bits = np.vdot(gains, gains).real, np.zeros(problem.room, np.uint8)
        # A good code's words are smaller than their source, by the error that they leave.
        sent = power * (1 - 2 ** ((HEAD_BITS - problem.room) / self.ports)) / self.ports
        coarse = min(
            max(round(code_of(sent**0.5 * problem.norm) / COARSE), 1), LARGEST_CODE // COARSE
        )
        head, coder = Head(1, coarse * COARSE, delay, shape), start(bits, False)
        self._read_or_write(head, coder, bits)
        scale, count = scale_of(head.scale_code) / problem.norm, _ring_length(coder, bits)
        ring = fixed_rate.encode((gains / scale).astype(np.complex64), count, shape)
        for bit in ring.tolist():
            code_uniform(coder, bits, bit, 2)
        missed = gains - scale * fixed_rate.decode(ring, self.ports, shape)
        error = 1 - power + np.vdot(missed, missed).real
        return Trial(problem.outcome(error, 1 / len(problem.response)), finish(coder, bits), bits)


transform_of = lru_cache(maxsize=16)(Transform)


def _ring_length(coder: IntArray, bits: Bits) -> int:
    """All the bits that the head leaves, but two with which the arithmetic code may have to end."""
    return len(bits) - bits_used(coder) - 2
