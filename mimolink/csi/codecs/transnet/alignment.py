"""Takes out of a channel what a network is poor at learning: its scale, directions, phases, delays.

A token is one beam's delay profile, with real and imaginary parts interleaved. The side information
that undoes all this is a row of integers: the scale, then each beam's direction, phase and shift.
These are the CPU's loops, which the tests hold to the definition in `graphs.py`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Complex128Array, Float32Array, Float64Array, IntArray
from mimolink.core.compiled import compiled, compiled_in_place, read_only
from mimolink.csi.codecs.transnet.beams import (
    OVERSAMPLING,
    SearchTables,
    angle_phases,
    dot,
    empty_matrix,
    extend_basis,
    find_beams,
    search_tables,
    steering_vectors,
)
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.coding.scale import SCALE_BITS, code_of, scale_of
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.metrics import Ratios
from mimolink.csi.signal.transforms import LARGEST, tap_phases
from mimolink.errors import InvalidInputError
from mimolink.runtime.manifests.transnet import CsiSpec

NORM = 16  # of an aligned sample, to within half a step of the scale
BEAM_FIELDS = 3

Tokens = NDArray[np.float32]


class Aligner:
    def __init__(self, spec: CsiSpec) -> None:
        self.spec, angles = spec, spec.antennas
        self.side_fields = 1 + BEAM_FIELDS * spec.beams
        fixed_phases = np.outer(angle_phases(angles), tap_phases(spec.taps))
        self.fixed_phases = fixed_phases if spec.beams else np.ones_like(fixed_phases)
        self.steering, self._search_tables = steering_vectors(angles), search_tables(angles)

    @property
    def least_bits(self) -> int:
        """The smallest budget: the scale, one beam, and a bit for the network."""
        return sum(self.side_widths(min(self.spec.beams, 1))) + 1

    def side_widths(self, beams: int) -> list[int]:
        """The bits of each field of side information, when only the first beams are sent."""
        spec = self.spec
        shift_bits = width_for(spec.taps) if spec.shifted else 0
        sent = [width_for(OVERSAMPLING * spec.antennas), spec.phase_bits, shift_bits] * beams
        return [SCALE_BITS, *sent, *[0] * BEAM_FIELDS * (spec.beams - beams)]

    def align(self, csi: Csi) -> tuple[Tokens, IntArray]:
        """(samples, angles, taps) to tokens (samples, tokens, 2 * taps) and side information."""
        spec, count = self.spec, len(csi)
        if csi.shape[1:] != (spec.antennas, spec.taps):  # the loops check no bounds
            raise InvalidInputError(f"cannot align CSI of shape {csi.shape}: use `encode`.")
        tokens = np.empty((count, spec.tokens, spec.taps), np.complex64)
        side = np.empty((count, self.side_fields), np.int64)
        tables = self.fixed_phases, self.steering, self._search_tables
        settings = spec.beams, 2**spec.phase_bits, spec.shifted
        _align(read_only(np.asarray(csi, np.complex64)), *tables, *settings, tokens, side)
        return tokens.view(np.float32), side

    def restore(self, tokens: Tokens, side: IntArray, beams: int) -> Csi:
        """Undo `align`, from the first beams alone."""
        spec = self.spec
        csi = np.empty((len(tokens), spec.antennas, spec.taps), np.complex64)
        taps = np.array(tokens, np.float32, order="C").view(np.complex64)
        tables = self.fixed_phases, self.steering
        _restore(taps, np.array(side, np.int64, order="C"), *tables, beams, 2**spec.phase_bits, csi)
        return csi

    def errors(
        self, csi: Csi, tokens: Tokens, side: IntArray, decoded: Tokens, beams: int
    ) -> Ratios:
        """Each sample's normalised error, if it were restored from the first decoded tokens.

        A sample may have several channels, and they may be windows that were cut from it.
        """
        parts = read_only(np.asarray(csi, np.complex64)).reshape(len(csi), -1).view(np.float32)
        errors = np.empty(len(csi))
        _errors(parts, tokens, side, decoded, beams or self.spec.tokens, errors)
        return errors


@compiled
def _align(
    csi: Csi,
    fixed_phases: Complex128Array,
    steering: Float64Array,
    tables: SearchTables,
    beams: int,
    phases: int,
    shifted: bool,
    tokens: Csi,
    side: IntArray,
) -> None:
    samples, angles, taps = csi.shape
    parts, profile_parts = empty_matrix(angles, 2 * taps), empty_matrix(beams, 2 * taps)
    channel, profiles = parts.view(np.complex128), profile_parts.view(np.complex128)
    basis = empty_matrix(beams, angles)
    for sample in range(samples):
        energy = 0.0
        for angle in range(angles):
            for tap in range(taps):
                channel[angle, tap] = csi[sample, angle, tap] * fixed_phases[angle, tap].conjugate()
            energy += dot(parts[angle], parts[angle])
        # Dividing by the scale as it will be sent makes its rounding cost nothing.
        code = code_of(math.sqrt(energy))
        factor = NORM / scale_of(code) if code else 0.0
        side[sample, 0] = code
        if not beams:
            for angle in range(angles):
                _roll(channel[angle], 0, complex(factor), tokens[sample, angle])
            continue
        find_beams(parts, steering, tables, basis, side[sample, 1::BEAM_FIELDS])
        _multiply(basis, parts, profile_parts)
        for beam in range(beams):
            # Turn the strongest tap to zero phase and, if shifted, roll it to the front.
            peak, first = _strongest_tap(profiles[beam]), 1 + BEAM_FIELDS * beam
            turns = math.atan2(profiles[beam, peak].imag, profiles[beam, peak].real) / math.tau
            phase, shift = round(turns * phases) % phases, peak if shifted else 0
            side[sample, first + 1], side[sample, first + 2] = phase, shift
            _roll(profiles[beam], shift, _polar(factor, -phase / phases), tokens[sample, beam])


@compiled
def _restore(
    tokens: Csi,
    side: IntArray,
    fixed_phases: Complex128Array,
    steering: Float64Array,
    beams: int,
    phases: int,
    csi: Csi,
) -> None:
    """A direction or a shift past the last wraps round."""
    samples, angles, taps = csi.shape
    parts, profile_parts = empty_matrix(angles, 2 * taps), empty_matrix(beams, 2 * taps)
    channel, profiles = parts.view(np.complex128), profile_parts.view(np.complex128)
    basis = empty_matrix(beams, angles)
    for sample in range(samples):
        scale = scale_of(side[sample, 0]) / NORM
        for beam in range(beams):
            first = 1 + BEAM_FIELDS * beam
            extend_basis(basis, beam, steering[side[sample, first] % len(steering)])
            phase, shift = side[sample, first + 1], side[sample, first + 2]
            _roll(tokens[sample, beam], -shift, _polar(scale, phase / phases), profiles[beam])
        if beams:
            _multiply(basis.T, profile_parts, parts)
        else:
            for angle in range(angles):
                _roll(tokens[sample, angle], 0, complex(scale), channel[angle])
        for angle in range(angles):
            for tap in range(taps):
                value = channel[angle, tap] * fixed_phases[angle, tap]
                csi[sample, angle, tap] = complex(_finite(value.real), _finite(value.imag))


@compiled_in_place
def _errors(
    parts: Float32Array, tokens: Tokens, side: IntArray, decoded: Tokens, sent: int, errors: Ratios
) -> None:
    """The beams are orthonormal, so each token that is sent trades its energy for its error."""
    channels = len(tokens) // len(parts)
    for sample in range(len(parts)):
        energy = 0.0
        for index in range(parts.shape[1]):
            energy += np.float64(parts[sample, index]) * parts[sample, index]
        error = energy
        for channel in range(channels * sample, channels * (sample + 1)):
            change = 0.0
            for token in range(sent):
                for column in range(tokens.shape[2]):
                    true = np.float64(tokens[channel, token, column])
                    miss = decoded[channel, token, column] - true
                    change += miss * miss - true * true
            unit = scale_of(side[channel, 0]) / NORM
            error += unit * unit * change
        errors[sample] = max(error, 0.0) / energy if energy else np.nan


@compiled_in_place
def _multiply(a: Float64Array, b: Float64Array, out: Float64Array) -> None:
    """out = a @ b. It takes four of b's rows at a time, which is as quick as BLAS at this size."""
    whole = len(b) - len(b) % 4
    for row in range(len(out)):
        for j in range(out.shape[1]):
            out[row, j] = 0
        for i in range(0, whole, 4):
            w, x, y, z = a[row, i], a[row, i + 1], a[row, i + 2], a[row, i + 3]
            for j in range(out.shape[1]):
                out[row, j] += w * b[i, j] + x * b[i + 1, j] + y * b[i + 2, j] + z * b[i + 3, j]
        for i in range(whole, len(b)):
            w = a[row, i]
            for j in range(out.shape[1]):
                out[row, j] += w * b[i, j]


@compiled_in_place
def _strongest_tap(profile: Complex128Array) -> int:
    peak, most = 0, 0.0
    for tap in range(len(profile)):
        power = profile[tap].real * profile[tap].real + profile[tap].imag * profile[tap].imag
        if power > most:
            peak, most = tap, power
    return peak


@compiled_in_place
def _roll(
    source: Csi | Complex128Array, shift: int, gain: complex, target: Csi | Complex128Array
) -> None:
    """target[tap] = gain * source[tap + shift], round the ends."""
    shift %= len(source)
    later, wrapped = source[shift:], target[len(source) - shift :]
    for tap in range(len(later)):
        target[tap] = gain * later[tap]
    for tap in range(shift):
        wrapped[tap] = gain * source[tap]


@compiled_in_place
def _polar(size: float, turns: float) -> complex:
    return complex(size * math.cos(math.tau * turns), size * math.sin(math.tau * turns))


@compiled_in_place
def _finite(value: float) -> float:
    """Within float32's range."""
    return min(max(value, -LARGEST), LARGEST)
