"""Between precoders and the network's tokens: what is cheaper to say than to learn is taken out.

Each layer is turned so that its strongest beam lies at broadside, and its stronger polarisation
comes first. Its subbands' phases, which are free, are made smooth. A token is then one subband on
the panel's two-dimensional DFT beams, which both polarisations share.
"""

import numpy as np

from mimolink.core.arrays import Complexes, Floats, Integers, Reals
from mimolink.csi.codecs.precoder_net.beams import lag_tables, strongest_beam
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.signal.devices import CPU, Device, Stream
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.panel import beam_grid, oversampled, steering
from mimolink.csi.signal.teams import (
    barrier,
    carve,
    compiled_kernel,
    compiled_step,
    inner,
    lanes,
    multiply,
    own_samples,
    own_scratch,
    room_for,
)

# In azimuth and elevation. A later layer's beam is sent as an offset from the first's.
FIRST_OVERSAMPLING, LATER_OVERSAMPLING = (8, 8), (2, 1)
SMOOTHING_WIDTH = 2  # subbands
SMOOTHING_ROUNDS = (2, 6)  # towards the mean of all subbands, and then of those nearby


class Aligner:
    """A sample's fields start with each layer's beam and stronger polarisation, as one number."""

    def __init__(self, panel: Panel, subbands: int, device: Device = CPU) -> None:
        self.panel, self._device, shape = panel, device, (panel.columns, panel.rows)
        first_grid, later_grid = (
            beam_grid(oversampled(factors, shape))
            for factors in (FIRST_OVERSAMPLING, LATER_OVERSAMPLING)
        )
        self._counts = len(first_grid), len(later_grid)
        directions = np.concatenate([first_grid, later_grid])
        self.beams = steering(panel, beam_grid(shape)) / np.float32(np.sqrt(np.prod(shape)))
        polarisations, elements = panel.polarisations, len(self.beams)
        # Slanted pairs are taken as their sum and difference, which a channel mixes least.
        mixing = np.array([[1, 1], [1, -1]], complex)[:polarisations, :polarisations]
        self._mixing = device.constant(np.kron(mixing / np.sqrt(polarisations), np.eye(elements)))
        from_beams = np.kron(np.eye(polarisations), self.beams)
        self._from_beams, self._to_beams = map(device.constant, (from_beams, from_beams.conj().T))
        self._steering = device.constant(steering(panel, directions))
        partners, lag_phases = lag_tables(panel, directions)
        self._partners, self._lag_phases = device.constant(partners), device.constant(lag_phases)
        distances = np.subtract.outer(*[np.arange(subbands)] * 2) / SMOOTHING_WIDTH
        nearby = np.exp(-(distances**2) / 2) - np.eye(subbands)
        smoothers = np.repeat([np.ones_like(nearby), nearby], SMOOTHING_ROUNDS, 0)
        self._smoothers = device.constant(smoothers)
        self._shape = subbands, polarisations * elements
        layers = [subbands * polarisations * elements] * 2
        search = polarisations * len(partners), polarisations * len(first_grid)
        self._scratch = room_for(*layers, *search, subbands**2, 2 * subbands), np.complex128

    def side_widths(self, rank: int) -> list[int]:
        return [width_for(self._counts[i > 0] * self.panel.polarisations) for i in range(rank)]

    def align(self, precoders: Csi) -> Floats:
        """(samples, subbands, ports, rank) to (samples, rank, subbands, 2 * ports)."""
        samples, *_, rank = precoders.shape
        with self._device.stream() as stream:
            tokens = self.align_on(stream, precoders, stream.empty((samples, rank), np.int64))
            return stream.download(tokens).reshape(samples, rank, *tokens.shape[1:])

    def align_on(self, stream: Stream, precoders: Csi, fields: Integers) -> Floats:
        """Upload, and align: (samples * rank, subbands, 2 * ports)."""
        samples, subbands, ports, rank = precoders.shape
        if (subbands, ports) != self._shape:  # the kernel checks no bounds
            raise ValueError(f"precoders of {self._shape} cannot be {precoders.shape}")
        tokens = stream.empty((samples * rank, subbands, 2 * ports), np.float32)
        layers = stream.upload(np.array(np.moveaxis(precoders, -1, 1), np.complex128, order="C"))
        beams = self._steering, self._counts[0], self._partners, self._lag_phases
        tables = self._mixing, self._to_beams, self._smoothers
        stream.run(_align, self._scratch, layers, *beams, *tables, tokens, fields)
        return tokens

    def restore_on(self, stream: Stream, tokens: Floats, fields: Integers) -> Csi:
        """Undo `align_on`, on the device."""
        samples = len(fields)
        precoders = stream.empty((samples, *self._shape, len(tokens) // samples), np.complex64)
        tables = self._steering, self._counts[0], self._mixing, self._from_beams
        stream.run(_restore, self._scratch, precoders, tokens, fields, *tables)
        return precoders


@compiled_kernel
def _align(
    scratch: Complexes,
    layers: Complexes,
    steerings: Csi,
    first_beams: int,
    partners: Integers,
    lag_phases: Csi,
    mixing: Complexes,
    to_beams: Complexes,
    smoothers: Reals,
    tokens: Floats,
    fields: Integers,
) -> None:
    samples, rank, subbands, ports = layers.shape
    polarisations = ports // steerings.shape[1]
    team, start = own_scratch(scratch)
    on_ports, memory = carve(scratch[team, start:], subbands, ports)
    on_beams, memory = carve(memory, subbands, ports)
    for sample in own_samples(samples):
        first_beam = 0
        for layer in range(rank):
            multiply(on_ports, layers[sample, layer], mixing)
            if layer:
                _steer(on_ports, steerings[first_beam], -1)
            low, high = (first_beams, len(steerings)) if layer else (0, first_beams)
            side = strongest_beam(on_ports, partners, lag_phases[low:high], memory)
            first_beam = first_beam if layer else side // polarisations
            for _ in lanes(1):
                fields[sample, layer] = side
            _steer(on_ports, steerings[low + side // polarisations], -1)
            if side % polarisations:
                _swap_polarisations(on_ports)
            multiply(on_beams, on_ports, to_beams)
            _smooth(on_beams, smoothers, memory, tokens[sample * rank + layer])


@compiled_kernel
def _restore(
    scratch: Complexes,
    precoders: Csi,
    tokens: Floats,
    fields: Integers,
    steerings: Csi,
    first_beams: int,
    mixing: Complexes,
    from_beams: Complexes,
) -> None:
    """An index past the end of a grid wraps round."""
    samples, subbands, ports, rank = precoders.shape
    polarisations, later_beams = ports // steerings.shape[1], len(steerings) - first_beams
    team, start = own_scratch(scratch)
    values, memory = carve(scratch[team, start:], subbands, ports)
    on_ports, memory = carve(memory, subbands, ports)
    for sample in own_samples(samples):
        for layer in range(rank):
            own, side = tokens[sample * rank + layer], fields[sample, layer]
            for subband in range(subbands):
                for i in lanes(ports):
                    values[subband, i] = complex(own[subband, 2 * i], own[subband, 2 * i + 1])
            barrier()
            multiply(on_ports, values, from_beams)
            _steer(on_ports, steerings[fields[sample, 0] // polarisations % first_beams], 1)
            if layer:
                _steer(on_ports, steerings[first_beams + side // polarisations % later_beams], 1)
            if side % polarisations:
                _swap_polarisations(on_ports)
            multiply(values, on_ports, mixing)
            for subband in range(subbands):
                for port in lanes(ports):
                    precoders[sample, subband, port, layer] = values[subband, port]
            barrier()


@compiled_step
def _steer(layer: Complexes, phases: Csi, sign: int) -> None:
    """Each polarisation by these phases or, with a sign of -1, back again."""
    for port in lanes(layer.shape[1]):
        phase = phases[port % len(phases)]
        turn = complex(phase.real, sign * phase.imag)
        for subband in range(len(layer)):
            layer[subband, port] *= turn
    barrier()


@compiled_step
def _swap_polarisations(layer: Complexes) -> None:
    elements = layer.shape[1] // 2
    for i in lanes(elements):
        for subband in range(len(layer)):
            own = layer[subband]
            own[i], own[elements + i] = own[elements + i], own[i]
    barrier()


@compiled_step
def _smooth(layer: Complexes, smoothers: Reals, memory: Complexes, tokens: Floats) -> None:
    """Turn each subband, round by round, to the phase of the others that a smoother weighs."""
    subbands, ports = layer.shape
    overlaps, memory = carve(memory, subbands, subbands)
    turns = carve(memory, 2, subbands)[0]
    for subband in lanes(subbands):
        turns[0, subband] = _undoing(layer[subband, 0])
        for other in range(subbands):
            overlaps[subband, other] = inner(layer[subband], layer[other])
    barrier()
    for index in range(len(smoothers)):
        old, new = turns[index % 2], turns[1 - index % 2]
        for subband in lanes(subbands):
            total = 0j
            for other in range(subbands):
                weight = smoothers[index, subband, other]
                total += weight * overlaps[subband, other] * old[other].conjugate()
            new[subband] = _undoing(total)
        barrier()
    final, total = turns[len(smoothers) % 2], 0j
    for subband in range(subbands):
        total += layer[subband, 0] * final[subband]
    for subband in range(subbands):
        turn = final[subband] * _undoing(total)
        for i in lanes(ports):
            value = turn * layer[subband, i]
            tokens[subband, 2 * i], tokens[subband, 2 * i + 1] = value.real, value.imag
    barrier()


@compiled_step
def _undoing(value: complex) -> complex:
    """The turn that makes a value real and positive."""
    size = abs(value)
    return value.conjugate() * (1 / size) if size else 1 + 0j
