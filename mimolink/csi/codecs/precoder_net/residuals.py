"""Between the networks' cells and what is sent of them: their distance from the prior's means."""

import numpy as np

from mimolink.core.arrays import Floats, Reals
from mimolink.csi.codecs.precoder_net.gain_shape import gain_of
from mimolink.csi.codecs.precoder_net.prior import Cells
from mimolink.csi.signal.devices import NO_SCRATCH, Stream
from mimolink.csi.signal.teams import compiled_kernel, lanes, own_samples


def residuals_on(stream: Stream, encoded: Floats, expected: Cells) -> Floats:
    """Of unit variance. The cells' parts end each row of the encoder's output."""
    residuals = stream.empty(expected.means.shape, np.float32)
    stream.run(_standardise, NO_SCRATCH, residuals, encoded, expected.means, expected.deviations)
    return residuals


def decoder_inputs_on(
    stream: Stream, sent: Floats, fidelities: Floats, expected: Cells
) -> list[Floats]:
    """The cells' parts, and each cell's fidelity and log variance. sent: a gain, and residuals."""
    rows, parts = expected.means.shape
    inputs = [stream.empty((rows, size), np.float32) for size in (parts, parts // 2, parts // 2)]
    stream.run(_restore, NO_SCRATCH, sent, fidelities, *expected, *inputs)
    return inputs


@compiled_kernel
def _standardise(
    _: Floats, residuals: Floats, encoded: Floats, means: Reals, deviations: Reals
) -> None:
    for row in own_samples(len(residuals)):
        parts = encoded[row, encoded.shape[1] - means.shape[1] :]
        for part in lanes(len(parts)):
            residuals[row, part] = (parts[part] - means[row, part]) / deviations[row, part]


@compiled_kernel
def _restore(
    _: Floats,
    sent: Floats,
    fidelities: Floats,
    means: Reals,
    deviations: Reals,
    log_variances: Reals,
    parts: Floats,
    cell_fidelities: Floats,
    cell_log_variances: Floats,
) -> None:
    for row in own_samples(len(sent)):
        gain = gain_of(sent[row])
        for part in lanes(parts.shape[1]):
            residual = gain * sent[row, 1 + part]
            parts[row, part] = means[row, part] + deviations[row, part] * residual
        for cell in lanes(parts.shape[1] // 2):
            cell_fidelities[row, cell] = fidelities[row, 1 + 2 * cell]
            cell_log_variances[row, cell] = log_variances[row, 1 + 2 * cell]
