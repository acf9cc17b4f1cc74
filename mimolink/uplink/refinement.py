"""The joint scheme's analogue layer: what a report's codeword missed, as a linear code.

Both ends know the decoded codeword, the base. In cells of delay and beam, the residual is largest
near the base's own paths, so a blur of the base predicts each cell's variance v. The likeliest
cells are sent, with the gains v^(-1/4) that minimise the squared error of such a
code. The BS takes their linear minimum mean squared error (LMMSE) estimate.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import fft

from mimolink.core.arrays import Float32Array
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.quantity import Channel, Precoders
from mimolink.csi.signal.layout import Csi, Panel
from mimolink.csi.signal.precoders import orthonormal_layers
from mimolink.csi.signal.transforms import normalised, scaled, to_angle_delay, to_frequency
from mimolink.radio.qam import Symbols

Widths = tuple[float, ...]

# A response is (samples, UE antennas or layers, subcarriers, polarisations, columns, rows).
AXES, PORTS = (2, 4, 5), (3, 4, 5)
# Of a Cauchy kernel along each of AXES, in cells.
BLUR_WIDTHS = {Channel: (1.0, 0.6, 0.4), Precoders: (2.0, 0.6, 0.4)}
SHARPNESS = 1.5  # the power of the blurred magnitudes that a variance follows
HALF_SHARE_CELLS = 24  # of each layer or UE antenna: so many hold half of a short base's residual
LEVEL_VARIANCE = 0.3  # of a residual's power over that expected, from one report to another
RANKS_PER_OCTAVE = 8  # of variance. Rounding lets two CPUs put the cells in one order.
CENTRE_BIAS = 0.01  # gives a flat spectrum a centre too


def cell_count(header: Header) -> int:
    layout, quantity = header.layout, header.quantity
    if isinstance(quantity, Precoders):
        return math.prod(quantity.shape(layout))
    return layout.ue_antennas * len(layout.grid_or_plain.live_rows) * layout.antennas


def sent_share(header: Header, count: Any) -> Any:
    """Roughly, the share of the residual's energy that lies in so many cells."""
    quantity, layout = header.quantity, header.layout
    rows = quantity.layers(layout) if isinstance(quantity, Precoders) else layout.ue_antennas
    return count / (count + HALF_SHARE_CELLS * rows + header.bits / 4)


class Refinement:
    """For a batch of bases. error: the NMSE ratio, or 1 - SGCS, that is expected of a base."""

    def __init__(self, header: Header, base: Csi, count: int, error: float) -> None:
        self._quantity, self._layout = header.quantity, header.layout
        unit, self._norms = normalised(base)
        # A precoder has unit norm, and so its base overstates the part that it shares with it.
        shrinkage = math.sqrt(1 - error) if isinstance(self._quantity, Precoders) else 1
        self._shape, self._base = base.shape, shrinkage * self._to_response(unit)
        self._centring = _centring(self._base)
        variances = _variances(
            self._to_cells(self._base), BLUR_WIDTHS[type(self._quantity)]
        ).reshape(len(base), -1)
        ranks = np.rint(-RANKS_PER_OCTAVE * np.log2(variances)).astype(np.int16)
        self._sent = ranks.argsort(kind="stable")[:, :count]
        variances = np.take_along_axis(variances, self._sent, 1)
        variances *= error * sent_share(header, count) / variances.sum(1, keepdims=True)
        self._powers = np.sqrt(variances) / np.sqrt(variances).mean(1, keepdims=True)
        self._gains = np.sqrt(self._powers / variances)

    def values(self, csi: Csi) -> Symbols:
        """(samples, count), of unit mean power if the residual is as large as expected."""
        cells = self._to_cells(self._target(csi) - self._base).reshape(len(csi), -1)
        return np.asarray(self._gains * np.take_along_axis(cells, self._sent, 1), np.complex64)

    def refined(self, values: Symbols, noise_variances: Float32Array) -> Csi:
        """The bases, with what the noisy `values` add to them."""
        noise, cells = noise_variances[:, None], np.zeros(self._base.shape, np.complex64)
        # The residual's power: as measured, so far as the noise lets that be trusted.
        measured = np.maximum((abs(values) ** 2).mean(1, keepdims=True) - noise, 0.1)
        trust = LEVEL_VARIANCE / (LEVEL_VARIANCE + (1 + noise.astype(float)) ** 2 / values.shape[1])
        powers = self._powers * (1 + trust * (measured - 1))
        weights = powers / (powers + noise) / self._gains
        np.put_along_axis(cells.reshape(len(cells), -1), self._sent, weights * values, 1)
        residual = fft.ifftn(cells, axes=AXES, norm="ortho") / self._centring
        return self._to_report(self._base + residual)

    def _target(self, csi: Csi) -> Csi:
        """At the base's scale. A precoder's phase is free, and is turned to the base's."""
        inverse = 1 / np.where(self._norms, self._norms, np.inf)
        if not isinstance(self._quantity, Precoders):
            return self._to_response(scaled(csi, inverse))
        ideal = self._to_response(scaled(self._quantity.ideal(csi, self._layout), inverse))
        return ideal * np.exp(1j * np.angle((ideal.conj() * self._base).sum(PORTS, keepdims=True)))

    def _to_cells(self, response: Csi) -> Csi:
        return fft.fftn(response * self._centring, axes=AXES, norm="ortho")

    def _to_response(self, report: Csi) -> Csi:
        layout = self._layout
        if isinstance(self._quantity, Precoders):
            rows = np.moveaxis(report.reshape(*report.shape[:3], -1), -1, 1)
        else:
            rows = report if layout.in_frequency else to_frequency(report, layout.length)
            rows = rows.reshape(len(report), layout.ue_antennas, -1, layout.antennas)
            rows = rows[:, :, layout.grid_or_plain.live_rows]
        return rows.reshape(*rows.shape[:3], *(layout.panel or Panel(1, layout.antennas, 1)))

    def _to_report(self, response: Csi) -> Csi:
        layout, rows = self._layout, response.reshape(*response.shape[:3], -1)
        if isinstance(self._quantity, Precoders):
            return self._quantity.delivered(orthonormal_layers(np.moveaxis(rows, 1, -1)), layout)
        csi = np.zeros((*rows.shape[:2], layout.length, layout.antennas), np.complex64)
        csi[:, :, layout.grid_or_plain.live_rows] = rows
        csi *= layout.grid_or_plain.live(layout.antennas)
        csi = csi if layout.in_frequency else to_angle_delay(csi, layout.length)
        return scaled(csi, self._norms).reshape(self._shape)


def _centring(response: Csi) -> Csi:
    """The phase ramps that put the mean delay and direction at the middle of a cell."""
    ramps, others = np.ones((1,) * response.ndim, np.complex64), tuple(range(1, response.ndim))
    for axis in AXES:
        places = np.arange(response.shape[axis], dtype=np.float32)
        steps = np.moveaxis(response, axis, -1)
        turns = np.angle((steps[..., 1:] * steps[..., :-1].conj()).sum(others) + CENTRE_BIAS)
        ramp = np.exp(-1j * np.outer(turns, places))
        ramps = ramps * np.expand_dims(ramp, [other for other in others if other != axis])
    return ramps


def _variances(cells: Csi, widths: Widths) -> Float32Array:
    """In any scale. UE antennas, layers and polarisations share their paths, and so are pooled."""
    pooled = fft.fftn(abs(cells).mean((1, 3), keepdims=True), axes=AXES)
    blurred = fft.ifftn(pooled * _blur_spectrum((1, *pooled.shape[1:]), widths), axes=AXES).real
    return np.broadcast_to(abs(blurred) ** SHARPNESS + 1e-12, cells.shape)


@lru_cache(16)
def _blur_spectrum(shape: tuple[int, ...], widths: Widths) -> Float32Array:
    kernel, places = np.ones(1), np.indices(shape, sparse=True)
    for axis, width in zip(AXES, widths, strict=True):
        distances = np.minimum(places[axis], shape[axis] - places[axis])
        kernel = kernel / (1 + (distances / width) ** 2)
    return fft.fftn(kernel).real.astype(np.float32)
