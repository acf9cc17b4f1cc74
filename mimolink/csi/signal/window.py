"""The window of taps that holds most of a frequency response's energy, wherever that lies.

It is cut and spread by kernels, on either device. Only nulls are filled on the CPU alone.
"""

import math
from functools import lru_cache

import numpy as np

from mimolink.core.arrays import Floats, Integers, Reals
from mimolink.csi.coding.bitstream import width_for
from mimolink.csi.signal.band import band_length, band_of, band_places
from mimolink.csi.signal.correction import Correction
from mimolink.csi.signal.devices import CPU, NO_SCRATCH, Device, Stream
from mimolink.csi.signal.filling import interpolate_antennas
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.offset_search import STEPS, offset_search
from mimolink.csi.signal.teams import (
    barrier,
    carve,
    compiled_kernel,
    compiled_step,
    dot_rows,
    finite,
    lanes,
    multiply,
    own_samples,
    own_scratch,
    parts_of,
    room_for,
    turned,
)
from mimolink.csi.signal.transforms import (
    angle_matrix,
    norms,
    scaled,
    to_angle_delay,
    to_angles,
    to_frequency,
    unit_norm,
)

CACHED = 8


def offset_bits(layout: Layout, taps: int) -> int:
    length = band_length(layout.grid) if layout.grid else layout.length
    return width_for(length * STEPS) if length > taps else 0


def has_nulls(layout: Layout) -> bool:
    """Whether a response lacks any antenna, or any subcarrier of its band."""
    grid = layout.grid
    return bool(grid and (grid.dead_antennas or len(grid.live_rows) < grid.span))


def cut_windows(csi: Csi, layout: Layout, taps: int, movable: bool = True) -> tuple[Integers, Csi]:
    """Each sample's timing offset, and its ([UE antennas,] angles, taps) from there on."""
    if not layout.in_frequency:
        return np.zeros(len(csi), np.int64), csi
    with CPU.stream() as stream:
        offsets, windows = window_of(layout, taps, CPU, None).cut_on(stream, csi, movable)
    channels = np.require(windows, requirements="W").view(np.complex64)
    return offsets, channels.reshape(*csi.shape[:-2], -1, taps)


def first_taps(csi: Csi, layout: Layout, taps: int) -> Csi:
    """The window at a timing offset of zero. It may be long, so a plain grid takes an FFT."""
    if layout.grid:
        return cut_windows(csi, layout, taps, movable=False)[1]
    return scaled(to_angle_delay(unit_norm(csi), taps), norms(csi))


def spread_first_taps(windows: Csi, layout: Layout) -> Csi:
    """Undo `first_taps`."""
    if layout.grid:
        return spread_windows(np.zeros(len(windows), np.int64), windows, layout)
    return scaled(to_frequency(unit_norm(windows), layout.length), norms(windows))


def spread_windows(offsets: Integers, windows: Csi, layout: Layout) -> Csi:
    """Undo `cut_windows`, with zeros outside the window, and at the grid's nulls."""
    if not layout.in_frequency:
        return windows
    channels = np.array(windows, np.complex64, order="C").reshape(-1, *windows.shape[-2:])
    with CPU.stream() as stream:
        window = window_of(layout, windows.shape[-1], CPU, None)
        return window.spread_on(stream, offsets, channels.view(np.float32))


class Window:
    """For responses of one layout. On a stream, windows are (channels, angles, 2 * taps)."""

    def __init__(
        self, layout: Layout, taps: int, device: Device, correction: Correction | None
    ) -> None:
        """correction: of a radio's reports, which have this layout once they are corrected."""
        self._layout, self._taps, self._device, self._correction = layout, taps, device, correction
        grid, antennas = layout.grid_or_plain, layout.antennas
        self._length = length = band_length(grid)
        live = grid.live(antennas) if layout.grid else np.ones((1, antennas))
        gains, inverses = (correction.gains, correction.inverses) if correction else (live, live)
        to_beams = angle_matrix(antennas)
        if correction and correction.mixing is not None:
            to_beams = to_beams @ correction.mixing.T
        self._places, self._dft = device.constant(band_places(grid)), _dft(length, taps, device)
        self._gains, self._inverses = (
            device.constant(np.array(each, np.complex64, order="C").view(np.float32))
            for each in (gains, inverses)
        )
        self._to_angles, self._to_antennas = (
            device.constant(np.hstack([each.real, each.imag]).copy())
            for each in (to_beams, to_beams.T.conj())
        )
        self._scratch = room_for(*(antennas * 2 * n for n in (length, 2 * taps, taps))), np.float64

    def cut_on(self, stream: Stream, csi: Csi, movable: bool = True) -> tuple[Integers, Floats]:
        """Upload and cut. The offsets are an array of the stream too."""
        layout, count = self._layout, len(csi)
        responses = csi.reshape(count, layout.ue_antennas, *layout.shape[-2:])
        if has_nulls(self._correction.ideal if self._correction else layout):
            offsets, filled = self._fit(responses, movable)
            return stream.upload(offsets), stream.upload_csi(filled)
        band = stream.upload_csi(responses)
        if layout.grid or self._correction:
            given, band = band, stream.empty(band.shape, np.float32)
            stream.run(_arrange, NO_SCRATCH, given, self._places, self._inverses, band)
            band = stream.read_only(band)
        if movable and self._length > self._taps:
            offsets = offset_search(self._length, self._taps, self._device).run_on(stream, band)
        else:
            offsets = stream.upload(np.zeros(count, np.int64))
        shape = count * layout.ue_antennas, layout.antennas, 2 * self._taps
        windows = stream.empty(shape, np.float32)
        stream.run(_cut, self._scratch, band, offsets, self._dft, self._to_angles, windows)
        return offsets, windows

    def spread_on(self, stream: Stream, offsets: Integers, windows: Floats) -> Csi:
        """Spread at these offsets, which are uploaded, and download."""
        layout, count = self._layout, len(offsets)
        shape = count, layout.ue_antennas, layout.length, 2 * layout.antennas
        parts, uploaded = (
            stream.empty(shape, np.float32),
            stream.upload(np.array(offsets, np.int64)),
        )
        tables = self._dft, self._to_antennas, self._places, self._gains
        stream.run(_spread, self._scratch, parts, uploaded, *tables, windows)
        return stream.download(parts).view(np.complex64).reshape(count, *layout.shape)

    def _fit(self, responses: Csi, movable: bool) -> tuple[Integers, Csi]:
        """On the CPU: the offsets, and (channels, angles, taps), with the nulls filled."""
        layout, grid = self._layout, self._layout.grid_or_plain
        responses = self._correction.apply(responses) if self._correction else responses
        live = unit_norm(responses) * grid.live(layout.antennas)
        offsets, windows = band_of(grid, self._taps).fit(live, movable)
        windows = windows.reshape(-1, self._taps, layout.antennas)
        angles = to_angles(interpolate_antennas(windows, grid.dead_antennas, layout.panel).mT)
        return offsets, scaled(angles, norms(responses).repeat(layout.ue_antennas))


window_of = lru_cache(CACHED)(Window)


@lru_cache(CACHED)
def _dft(length: int, taps: int, device: Device) -> Reals:
    """From a response's interleaved parts to those of its first taps. Its transpose goes back."""
    inverse = np.fft.ifft(np.eye(taps), length, axis=0, norm="ortho")
    by_part = np.stack([inverse, 1j * inverse], 1).reshape(2 * length, taps)
    return device.constant(by_part.view(float))


@compiled_kernel
def _arrange(_: Floats, csi: Floats, places: Integers, inverses: Floats, band: Floats) -> None:
    """Put the rows in ascending order, and divide by the radio's gains."""
    for sample in own_samples(len(csi)):
        for ue in range(csi.shape[1]):
            for row in range(len(places)):
                source, target = csi[sample, ue, row], band[sample, ue, places[row]]
                factors = inverses[row % len(inverses)]
                for antenna in lanes(len(source) // 2):
                    re, im = parts_of(antenna)
                    real, imaginary = turned(
                        np.float64(source[re]), np.float64(source[im]), factors[re], factors[im]
                    )
                    target[re], target[im] = finite(real), finite(imaginary)


@compiled_kernel
def _cut(
    scratch: Reals, band: Floats, offsets: Integers, dft: Reals, to_angles: Reals, windows: Floats
) -> None:
    _, ue_antennas, length, _ = band.shape
    _, antennas, columns = windows.shape
    advanced, profiles, result = _carved(scratch, length, antennas, columns)
    for sample in own_samples(len(band)):
        for ue in range(ue_antennas):
            for row in range(length):
                source, (cosine, sine) = band[sample, ue, row], _ramp(offsets[sample], row, length)
                for antenna in lanes(antennas):
                    re, im = parts_of(antenna)
                    advanced[2 * row, antenna], advanced[2 * row + 1, antenna] = turned(
                        source[re], source[im], cosine, sine
                    )
            barrier()
            multiply(profiles[:antennas], advanced.T, dft)
            _mix_rows(result, to_angles, profiles)
            for angle in range(antennas):
                for column in lanes(columns):
                    windows[sample * ue_antennas + ue, angle, column] = finite(
                        result[angle, column]
                    )
            barrier()


@compiled_kernel
def _spread(
    scratch: Reals,
    csi: Floats,
    offsets: Integers,
    dft: Reals,
    to_antennas: Reals,
    places: Integers,
    gains: Floats,
    windows: Floats,
) -> None:
    ue_antennas, length = csi.shape[1], len(dft) // 2
    _, antennas, columns = windows.shape
    advanced, profiles, result = _carved(scratch, length, antennas, columns)
    for sample in own_samples(len(csi)):
        for ue in range(ue_antennas):
            for angle in range(antennas):
                for column in lanes(columns):
                    profiles[angle, column] = windows[sample * ue_antennas + ue, angle, column]
            barrier()
            _mix_rows(result, to_antennas, profiles)
            dot_rows(advanced, dft, result)
            for row in range(len(places)):
                target, factors = csi[sample, ue, row], gains[row % len(gains)]
                place = places[row]
                cosine, sine = _ramp(offsets[sample], place, length)
                for antenna in lanes(antennas):
                    re, im = parts_of(antenna)
                    real, imaginary = turned(
                        advanced[2 * place, antenna],
                        advanced[2 * place + 1, antenna],
                        cosine,
                        -sine,
                    )
                    real, imaginary = turned(real, imaginary, factors[re], factors[im])
                    target[re], target[im] = finite(real), finite(imaginary)
            barrier()


@compiled_step
def _carved(scratch: Reals, length: int, antennas: int, columns: int) -> tuple[Reals, Reals, Reals]:
    """A response with real and imaginary rows in turn; delay profiles, twice; and their mix."""
    team, start = own_scratch(scratch)
    response, memory = carve(scratch[team, start:], 2 * length, antennas)
    profiles, memory = carve(memory, 2 * antennas, columns)
    return response, profiles, carve(memory, antennas, columns)[0]


@compiled_step
def _ramp(offset: int, place: int, length: int) -> tuple[float, float]:
    """The turn at one subcarrier that advances a response by this offset."""
    phase = 2 * math.pi * (offset * place % (STEPS * length)) / (STEPS * length)
    return math.cos(phase), math.sin(phase)


@compiled_step
def _mix_rows(out: Reals, matrix: Reals, rows: Reals) -> None:
    """A complex matrix, as [real, imaginary], times the upper half of the interleaved `rows`.

    The lower half becomes j times the upper, which makes it a real product.
    """
    count = len(rows) // 2
    for row in range(count):
        for tap in lanes(rows.shape[1] // 2):
            re, im = parts_of(tap)
            rows[count + row, re], rows[count + row, im] = -rows[row, im], rows[row, re]
    barrier()
    multiply(out, matrix, rows)
