"""Takes out of a channel what a network is poor at learning: its scale, directions, phases, delays.

A token is one beam's delay profile, with real and imaginary parts interleaved. The side information
that undoes all this starts a row of integers: the scale, then each beam's direction, phase, shift.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core.arrays import Floats, Integers, Reals
from mimolink.csi.codecs.transnet.beams import (
    OVERSAMPLING,
    Directions,
    angle_phases,
    direction_tables,
    extend,
    search,
    search_sizes,
)
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.coding.scale import SCALE_BITS, code_of, scale_of
from mimolink.csi.signal.devices import CPU, Device, Stream
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.teams import (
    barrier,
    carve,
    compiled_kernel,
    compiled_step,
    dot,
    finite,
    lanes,
    multiply,
    own_samples,
    own_scratch,
    parts_of,
    room_for,
    turned,
)
from mimolink.csi.signal.transforms import tap_phases
from mimolink.errors import InvalidInputError
from mimolink.runtime.manifests.transnet import CsiSpec

NORM = 16  # of an aligned sample, to within half a step of the scale
BEAM_FIELDS = 3

Tokens = NDArray[np.float32]


class Aligned(NamedTuple):
    """Arrays of a stream, with a row for each channel."""

    tokens: Tokens
    fields: Integers
    energies: Reals


class Aligner:
    def __init__(self, spec: CsiSpec, device: Device = CPU) -> None:
        self.spec, self._device = spec, device
        self._beam_widths = [
            width_for(OVERSAMPLING * spec.antennas),
            spec.phase_bits,
            width_for(spec.taps) if spec.shifted else 0,
        ]
        self._side_fields = 1 + BEAM_FIELDS * spec.beams
        angles, columns = spec.antennas, 2 * spec.taps
        fixed = np.outer(angle_phases(angles), tap_phases(spec.taps)) ** min(spec.beams, 1)
        self._fixed_phases = device.constant(fixed.view(np.float64))
        # A plain tuple, whose type numba finds far quicker than a named one's.
        self._directions = tuple(map(device.constant, direction_tables(angles)))
        sizes = (angles * columns, spec.tokens * angles, spec.tokens * columns, angles)
        self._scratch = room_for(*sizes, *search_sizes(angles)), np.float64

    @property
    def least_bits(self) -> int:
        """The smallest budget: the scale, one beam, and a bit for the network."""
        return sum(self.side_widths(min(self.spec.beams, 1))) + 1

    def side_widths(self, beams: int) -> list[int]:
        """The bits of each field of side information, when only the first beams are sent."""
        unsent = [0] * BEAM_FIELDS * (self.spec.beams - beams)
        return [SCALE_BITS, *self._beam_widths * beams, *unsent]

    def align(self, csi: Csi) -> tuple[Tokens, Integers]:
        """(samples, angles, taps) to tokens (samples, tokens, 2 * taps) and side information."""
        with self._device.stream() as stream:
            aligned = self.align_on(stream, stream.upload_csi(csi), self._side_fields)
            return stream.download(aligned.tokens), stream.download(aligned.fields)

    def restore(self, tokens: Tokens, side: Integers, beams: int) -> Csi:
        """Undo `align`, from the first beams alone."""
        with self._device.stream() as stream:
            arrays = np.array(tokens, np.float32, order="C"), np.array(side, np.int64, order="C")
            parts = self.restore_on(
                stream, stream.upload(arrays[0]), stream.upload(arrays[1]), beams
            )
            return stream.download(parts).view(np.complex64)

    def align_on(self, stream: Stream, parts: Floats, row_fields: int) -> Aligned:
        """parts: (channels, angles, 2 * taps). row_fields: the length of a row of `fields`."""
        spec, count = self.spec, len(parts)
        if parts.shape[1:] != (spec.antennas, 2 * spec.taps):  # the kernel checks no bounds
            raise InvalidInputError(f"cannot align parts of shape {parts.shape}: use `encode`.")
        aligned = Aligned(
            stream.empty((count, spec.tokens, 2 * spec.taps), np.float32),
            stream.empty((count, row_fields), np.int64),
            stream.empty((count,), np.float64),
        )
        settings = spec.beams, 2**spec.phase_bits, spec.shifted
        stream.run(
            _align, self._scratch, parts, self._fixed_phases, self._directions, *settings, *aligned
        )
        return aligned

    def restore_on(self, stream: Stream, tokens: Tokens, fields: Integers, beams: int) -> Floats:
        """Undo `align_on`."""
        spec = self.spec
        parts = stream.empty((len(tokens), spec.antennas, 2 * spec.taps), np.float32)
        tables = self._fixed_phases, self._directions[0]
        stream.run(
            _restore, self._scratch, tokens, fields, *tables, beams, 2**spec.phase_bits, parts
        )
        return parts

    def errors_on(self, stream: Stream, aligned: Aligned, decoded: Tokens, beams: int) -> Reals:
        """(channels, 2): the squared error that restoring `decoded` would leave, and the energy."""
        result = stream.empty((len(decoded), 2), np.float64)
        stream.run(_score, self._scratch, decoded, *aligned, beams or self.spec.tokens, result)
        return stream.download(result)


@compiled_kernel
def _align(
    scratch: Reals,
    csi: Floats,
    fixed_phases: Reals,
    directions: Any,
    beams: int,
    phases: int,
    shifted: bool,
    tokens: Tokens,
    fields: Integers,
    energies: Reals,
) -> None:
    _, angles, columns = csi.shape
    team, start = own_scratch(scratch)
    channel, memory = carve(scratch[team, start:], angles, columns)
    basis, memory = carve(memory, beams, angles)
    profiles, memory = carve(memory, beams, columns)
    row_energies, memory = carve(memory, 1, angles)
    for sample in own_samples(len(csi)):
        side = fields[sample]
        for angle in range(angles):
            for tap in lanes(columns // 2):
                re, im = parts_of(tap)
                channel[angle, re], channel[angle, im] = turned(
                    csi[sample, angle, re],
                    csi[sample, angle, im],
                    fixed_phases[angle, re],
                    -fixed_phases[angle, im],
                )
        barrier()
        for angle in lanes(angles):
            row_energies[0, angle] = dot(channel[angle], channel[angle])
        barrier()
        energy = 0.0
        for angle in range(angles):
            energy += row_energies[0, angle]
        # Dividing by the scale as it will be sent makes its rounding cost nothing.
        code = code_of(math.sqrt(energy))
        factor = NORM / scale_of(code) if code else 0.0
        for _ in lanes(1):
            side[0], energies[sample] = code, energy
        if beams:
            search(channel, Directions(*directions), memory, basis, side[1::BEAM_FIELDS])
            multiply(profiles, basis, channel)
            for beam in lanes(beams):
                side[2 + BEAM_FIELDS * beam], side[3 + BEAM_FIELDS * beam] = _centre(
                    profiles[beam], factor, phases, shifted, tokens[sample, beam]
                )
        else:
            for angle in range(angles):
                for column in lanes(columns):
                    tokens[sample, angle, column] = factor * channel[angle, column]
        barrier()


@compiled_step
def _centre(
    profile: Reals, factor: float, phases: int, shifted: bool, token: Tokens
) -> tuple[int, int]:
    """Turn the strongest tap to zero phase and, if `shifted`, roll it to the front."""
    peak, most = 0, 0.0
    for tap in range(len(token) // 2):
        re, im = parts_of(tap)
        power = profile[re] * profile[re] + profile[im] * profile[im]
        if power > most:
            peak, most = tap, power
    turns = math.atan2(profile[2 * peak + 1], profile[2 * peak]) / (2 * math.pi)
    phase, shift = round(turns * phases) % phases, peak if shifted else 0
    _roll_and_turn(profile, shift, factor, -phase / phases, token)
    return phase, shift


@compiled_kernel
def _restore(
    scratch: Reals,
    tokens: Tokens,
    fields: Integers,
    fixed_phases: Reals,
    steering: Reals,
    beams: int,
    phases: int,
    csi: Floats,
) -> None:
    _, angles, columns = csi.shape
    team, start = own_scratch(scratch)
    channel, memory = carve(scratch[team, start:], angles, columns)
    basis, memory = carve(memory, beams, angles)
    profiles, memory = carve(memory, beams, columns)
    for sample in own_samples(len(csi)):
        side = fields[sample]
        scale = scale_of(side[0]) / NORM
        if beams:
            for beam in range(beams):
                extend(basis, beam, steering[side[1 + BEAM_FIELDS * beam] % len(steering)])
            for beam in lanes(beams):
                phase, shift = side[2 + BEAM_FIELDS * beam], side[3 + BEAM_FIELDS * beam]
                _roll_and_turn(tokens[sample, beam], -shift, scale, phase / phases, profiles[beam])
            barrier()
            multiply(channel, basis.T, profiles)
        else:
            for angle in range(angles):
                for column in lanes(columns):
                    channel[angle, column] = scale * tokens[sample, angle, column]
            barrier()
        for angle in range(angles):
            for tap in lanes(columns // 2):
                re, im = parts_of(tap)
                real, imaginary = turned(
                    channel[angle, re],
                    channel[angle, im],
                    fixed_phases[angle, re],
                    fixed_phases[angle, im],
                )
                csi[sample, angle, re], csi[sample, angle, im] = finite(real), finite(imaginary)
        barrier()


@compiled_kernel
def _score(
    scratch: Reals,
    decoded: Tokens,
    tokens: Tokens,
    fields: Integers,
    energies: Reals,
    sent: int,
    result: Reals,
) -> None:
    """The beams are orthonormal, so each token that is sent trades its energy for its error."""
    team, start = own_scratch(scratch)
    changes = scratch[team, start:]
    for sample in own_samples(len(tokens)):
        for token in lanes(sent):
            change = 0.0
            for column in range(tokens.shape[2]):
                true = np.float64(tokens[sample, token, column])
                miss = decoded[sample, token, column] - true
                change += miss * miss - true * true
            changes[token] = change
        barrier()
        for _ in lanes(1):
            error, unit = energies[sample], (scale_of(fields[sample, 0]) / NORM) ** 2
            for token in range(sent):
                error += unit * changes[token]
            result[sample, 0], result[sample, 1] = max(error, 0.0), energies[sample]
        barrier()


@compiled_step
def _roll_and_turn(source: Any, shift: int, gain: float, turns: float, target: Any) -> None:
    """target[tap] = source[tap + shift] * gain * exp(2πj turns), for interleaved complex taps."""
    taps = len(source) // 2
    cosine, sine = gain * math.cos(2 * math.pi * turns), gain * math.sin(2 * math.pi * turns)
    start = shift % taps
    for tap in range(taps):
        re, im = parts_of(tap + start if tap + start < taps else tap + start - taps)
        target[2 * tap], target[2 * tap + 1] = turned(source[re], source[im], cosine, sine)
