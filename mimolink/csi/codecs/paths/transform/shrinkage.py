"""How much of each row of a noisy sample to send: Wiener's gain, up to where the channel ends.

A gain that is fitted to the row follows the noise further than a fixed one would. Stein gives the
extra: "Estimation of the Mean of a Multivariate Normal Distribution", Annals of Statistics, 1981.
"""

import numpy as np

from mimolink.core.arrays import Float64Array

ROW_PRICE = 0.7  # in one coefficient's noise, that the rows up to the last must gain on average
SELECTION = 2  # times Stein's term, since the basis too is the best of many


def shrink_rows(
    energies: Float64Array, noise: float, subcarriers: int, ports: int
) -> tuple[Float64Array, Float64Array]:
    """Each row's gain, and the share of its noise that it passes, as `clean_error` takes it.

    energies, noise: of each row and of the whole sample, as shares of the sample's energy.
    """
    # A margin of two deviations in the noise's energy, and more for a sample below its noise,
    # where a false row would cost many times what the channel holds.
    excess = np.log(max(noise / max(1 - noise, 1e-3), 1))
    margin, row_noise = (2 + excess) / ports**0.5 + excess / ports, noise / subcarriers
    gains = np.maximum(1 - row_noise * (1 + margin) / energies, 0)
    # A channel fills the first rows. A late one that stands alone has passed the margin by chance.
    last = (gains**2 * energies - ROW_PRICE * row_noise / ports).cumsum().argmax()
    gains[last + 1 :] = 0
    return gains, gains + SELECTION * (gains > 0) * (1 - gains) / ports
