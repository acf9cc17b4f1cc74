"""The transform coders, against the published errors of Lloyd-Max quantisers."""

import numpy as np
import pytest
from support import noise

from mimolink.csi.signal.layout import Domain, Layout
from mimolink.report.transform_coders import fitted_errors, plain_errors

MAX_1960 = {1: 0.3634, 2: 0.1175, 3: 0.03454, 4: 0.009497}  # by bits, for a unit Gaussian
LAYOUT = Layout((8, 16), Domain.FREQUENCY)


def test_white_noise_is_coded_as_by_a_scalar_quantiser():
    budgets = [2 * LAYOUT.size * depth + 22 for depth in MAX_1960]
    errors = plain_errors(noise(200, 8, 16), LAYOUT, budgets).mean(1)
    assert 10 * np.log10(errors / list(MAX_1960.values())) == pytest.approx(0, abs=0.8)


def test_the_fitted_coder_spends_its_bits_in_the_sites_subspace():
    csi = (noise(600, 1, 8) @ np.linalg.qr(noise(16, 8, seed=1)).Q.T).repeat(8, 1).astype("F")
    errors = fitted_errors(csi[:400], csi[400:], LAYOUT, [18 + 16 * 4])
    assert 10 * np.log10(errors.mean() / MAX_1960[4]) == pytest.approx(0, abs=1)
