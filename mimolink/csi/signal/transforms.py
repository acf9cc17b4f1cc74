"""Between the frequency and angle-delay domains, by unitary DFTs, and the scale of a sample."""

import numpy as np
from numpy.typing import NDArray

from mimolink.csi.signal.layout import BENCHMARK_SUBCARRIERS, Csi, Layout

LARGEST = float(np.finfo(np.float32).max)


def to_antennas(csi: Csi) -> Csi:
    """(..., centred angles, taps) to (..., antennas, taps)."""
    return np.asarray(np.fft.ifft(np.fft.ifftshift(csi, axes=-2), axis=-2, norm="ortho"))


def to_angles(csi: Csi) -> Csi:
    """(..., antennas, taps) to (..., centred angles, taps)."""
    return np.fft.fftshift(np.fft.fft(csi, axis=-2, norm="ortho"), axes=-2)


def angle_matrix(antennas: int) -> NDArray[np.complex128]:
    """`to_angles` as a matrix, which is quicker than an FFT on so few."""
    return np.fft.fftshift(np.fft.fft(np.eye(antennas), norm="ortho"), axes=0)


def tap_phases(taps: int, subcarriers: int = BENCHMARK_SUBCARRIERS) -> NDArray[np.complex128]:
    """The inverse DFT's own phase at each tap. Without it, a path's profile is a real kernel."""
    return np.exp(1j * np.pi * (subcarriers - 1) / subcarriers * np.arange(taps))


def to_frequency(csi: Csi, subcarriers: int) -> Csi:
    """(..., angles, taps) to (..., subcarriers, antennas)."""
    return np.asarray(np.fft.fft(to_antennas(csi), subcarriers, norm="ortho").mT)


def to_angle_delay(response: Csi, taps: int) -> Csi:
    """(..., subcarriers, antennas) to (..., angles, the first taps)."""
    return to_angles(np.asarray(np.fft.ifft(response.mT, norm="ortho")[..., :taps]))


def subcarriers_of(layout: Layout) -> int:
    """The live ones. Taps are taken to come from the benchmark's DFT, much like any long one."""
    if layout.grid:
        return len(layout.grid.live_rows)
    return layout.length if layout.in_frequency else max(BENCHMARK_SUBCARRIERS, layout.length)


def frequency_response(csi: Csi, layout: Layout) -> Csi:
    """(samples, UE antennas, subcarriers, antennas) from either domain: ascending, no null rows."""
    response = csi if layout.in_frequency else to_frequency(csi, subcarriers_of(layout))
    if layout.grid:
        response = response[..., layout.grid.live_rows, :]
    return response.reshape(len(csi), layout.ue_antennas, -1, layout.antennas)


def live_entries(csi: Csi, layout: Layout) -> Csi:
    """Without null rows or dead antennas, and in ascending frequency."""
    if grid := layout.grid:
        return np.delete(csi[..., grid.live_rows, :], grid.dead_antennas, axis=-1)
    return csi


def norms(csi: Csi) -> NDArray[np.float64]:
    """Each sample's norm, summed in float64, whose range holds the square of any float32."""
    parts = _parts(csi)
    return np.sqrt(np.einsum("ij,ij->i", parts, parts, dtype=np.float64))


def scaled(csi: Csi, factors: NDArray[np.float64]) -> Csi:
    """Each sample times its factor, which may itself lie outside float32's range."""
    product = (_parts(csi) * factors[:, None]).clip(-LARGEST, LARGEST)
    return product.astype(np.float32).view(np.complex64).reshape(csi.shape)


def normalised(csi: Csi) -> tuple[Csi, NDArray[np.float64]]:
    """Each sample at a scale where float32 can square it, and the norm that it had."""
    norm, parts = norms(csi), _parts(csi)
    unit = np.multiply(parts, 1 / np.where(norm, norm, 1)[:, None], out=np.empty_like(parts))
    return unit.view(np.complex64).reshape(csi.shape), norm


def unit_norm(csi: Csi) -> Csi:
    return normalised(csi)[0]


def _parts(csi: Csi) -> NDArray[np.float32]:
    return np.ascontiguousarray(csi).reshape(len(csi), -1).view(np.float32)


def unit_response(csi: Csi, layout: Layout) -> Csi:
    return frequency_response(unit_norm(csi), layout)


def unit_vectors(vectors: Csi) -> Csi:
    norm = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(norm, norm, 1), np.complex64)
