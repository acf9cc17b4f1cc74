"""Between precoders and the network's tokens: what is cheaper to say than to learn is taken out.

Each layer is turned so that its strongest beam lies at broadside, and its stronger polarisation
comes first. Its subbands' phases, which are free, are made smooth. A token is then one subband on
the panel's two-dimensional DFT beams, which both polarisations share.
"""

import numpy as np

from mimolink.core.arrays import Complex128Array, Float32Array, Float64Array, IntArray
from mimolink.core.compiled import compiled_in_place
from mimolink.csi.codecs.precoder_net.beams import BeamSearch
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.panel import beam_grid, oversampled, steering

# In azimuth and elevation. A later layer's beam is sent as an offset from the first's.
FIRST_OVERSAMPLING, LATER_OVERSAMPLING = (8, 8), (2, 1)
SMOOTHING_WIDTH = 2  # subbands
SMOOTHING_ROUNDS = (2, 6)  # towards the mean of all subbands, and then of those nearby


class LayerAligner:
    """A layer's side information is its beam and its stronger polarisation, as one number.

    Within, layers are (samples, rank, polarisations, subbands, elements).
    """

    def __init__(self, panel: Panel, subbands: int) -> None:
        self.panel, shape, polarisations = panel, (panel.columns, panel.rows), panel.polarisations
        self._first, self._later = (
            BeamSearch(panel, beam_grid(oversampled(factors, shape)))
            for factors in (FIRST_OVERSAMPLING, LATER_OVERSAMPLING)
        )
        self.beams = steering(panel, beam_grid(shape)) / np.float32(np.sqrt(np.prod(shape)))
        self._from_beams = self.beams.astype(complex)
        self._to_beams = self._from_beams.T.conj()
        # Slanted pairs are taken as their sum and difference, which a channel mixes least.
        mixing = np.array([[1, 1], [1, -1]], complex)[:polarisations, :polarisations]
        self._mixing = mixing / np.sqrt(polarisations)
        self._orders = np.array([np.eye(polarisations), np.eye(polarisations)[::-1]], complex)
        distances = np.subtract.outer(*[np.arange(subbands)] * 2) / SMOOTHING_WIDTH
        nearby = np.exp(-(distances**2) / 2) - np.eye(subbands)
        self._smoothers = np.repeat([np.ones_like(nearby), nearby], SMOOTHING_ROUNDS, 0)

    def side_widths(self, rank: int) -> list[int]:
        return [width_for((self._later if i else self._first).choices) for i in range(rank)]

    def align(self, precoders: Csi) -> tuple[Float32Array, IntArray]:
        """(samples, subbands, ports, rank) to tokens, and side information (samples, rank).

        The tokens are (samples, rank, subbands, 2 * ports).
        """
        samples, subbands, ports, rank = precoders.shape
        if subbands != self._smoothers.shape[1]:  # the loop checks no bounds
            raise ValueError(f"precoders of {subbands} subbands cannot be aligned")
        polarisations, side = self.panel.polarisations, np.empty((samples, rank), np.int64)
        given = precoders.reshape(samples, subbands, polarisations, -1, rank)
        layers = _mixed(self._mixing, given.transpose(0, 4, 2, 1, 3))
        side[:, :1] = self._first.strongest(layers[:, :1])
        layers *= self._steering(self._first, side[:, :1]).conj()
        if rank > 1:
            side[:, 1:] = self._later.strongest(layers[:, 1:])
            layers[:, 1:] *= self._steering(self._later, side[:, 1:]).conj()
        layers = _mixed(self._orders[side % polarisations], layers) @ self._to_beams
        layers = layers.swapaxes(2, 3).reshape(-1, subbands, ports)
        tokens = (layers * self._smoothing_turns(layers)[..., None]).astype(np.complex64)
        return tokens.view(np.float32).reshape(samples, rank, subbands, -1), side

    def restore(self, tokens: Float32Array, side: IntArray) -> Complex128Array:
        """Undo `align`, but to (samples, subbands, rank, ports)."""
        polarisations, subbands = self.panel.polarisations, tokens.shape[-2]
        on_beams = tokens.view(np.complex64).reshape(*side.shape, subbands, polarisations, -1)
        layers: Complex128Array = on_beams.swapaxes(2, 3) @ self._from_beams
        layers *= self._steering(self._first, side[:, :1])
        if side.shape[1] > 1:
            layers[:, 1:] *= self._steering(self._later, side[:, 1:])
        layers = _mixed(self._mixing @ self._orders[side % polarisations], layers)
        return layers.transpose(0, 3, 1, 2, 4).reshape(len(side), subbands, side.shape[1], -1)

    def _steering(self, search: BeamSearch, side: IntArray) -> Csi:
        """To multiply layers by. An index past the end of a grid wraps round."""
        directions = side // self.panel.polarisations
        return search.steering.take(directions, axis=0, mode="wrap")[:, :, None, None]

    def _smoothing_turns(self, layers: Complex128Array) -> Complex128Array:
        """For each subband of (layers, subbands, ports)."""
        turns = np.empty((len(layers), 2, layers.shape[1]), complex)
        _smooth(layers[..., 0].copy(), layers @ layers.mT.conj(), self._smoothers, turns)
        return turns[:, 0]


def _mixed(matrices: Complex128Array, layers: Csi | Complex128Array) -> Complex128Array:
    """With their polarisations mixed."""
    return (matrices @ layers.reshape(*layers.shape[:3], -1)).reshape(layers.shape)


@compiled_in_place
def _smooth(
    broadside: Complex128Array,
    overlaps: Complex128Array,
    smoothers: Float64Array,
    turns: Complex128Array,
) -> None:
    """Turn each subband, round by round, to the phase of the others that a smoother weighs.

    Then turn them all, so that the broadside beam's sum is real. turns[:, 1] is scratch memory.
    """
    layers, subbands = broadside.shape
    for layer in range(layers):
        old, new = turns[layer, 0], turns[layer, 1]
        for subband in range(subbands):
            old[subband] = _undoing(broadside[layer, subband])
        for weights in smoothers:
            for subband in range(subbands):
                total = 0j
                for other in range(subbands):
                    overlap = overlaps[layer, subband, other] * old[other].conjugate()
                    total += weights[subband, other] * overlap
                new[subband] = _undoing(total)
            old, new = new, old
        total = 0j
        for subband in range(subbands):
            total += broadside[layer, subband] * old[subband]
        for subband in range(subbands):
            turns[layer, 0, subband] = old[subband] * _undoing(total)


@compiled_in_place
def _undoing(value: complex) -> complex:
    """The turn that makes a value real and positive."""
    size = abs(value)
    return value.conjugate() * (1 / size) if size else 1 + 0j
