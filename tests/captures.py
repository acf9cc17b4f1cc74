"""Frequency responses, and what real radios make of them."""

import numpy as np
from support import noise, with_noise

FFT = np.fft.fftfreq(64, 1 / 64).astype(int)
GUARDS = (FFT == 0) | (abs(FFT) > 28)
WIFI = np.r_[-28:0, 1:29]
PILOTS = np.isin(abs(WIFI), (7, 21))


def rays(count, tones, panel, snr_db=35, spread=0.06, seed=0):
    """(count, tones, ports) of unit power: five plane waves. panel: a line's size, or three."""
    rng = np.random.default_rng(seed)
    polarisations, columns, rows = (1, panel, 1) if isinstance(panel, int) else panel

    def ramps(low, high, places):
        return np.exp(2j * np.pi * rng.uniform(low, high, (count, 5, 1)) * places)

    gains = noise(count, 5, polarisations, seed=seed + 1) * 0.7 ** np.arange(5)[:, None]
    along = ramps(-spread, 0, np.arange(tones) if isinstance(tones, int) else tones)
    across = ramps(-0.4, 0.4, np.arange(columns)), ramps(-0.3, 0.3, np.arange(rows))
    ports = np.einsum("nlp,nlc,nlr->nlpcr", gains, *across).reshape(count, 5, -1)
    csi = along.mT @ ports
    return with_noise(csi / np.sqrt((abs(csi) ** 2).mean((1, 2), keepdims=True)), snr_db)


def with_junk(csi, rows, junk):
    """(as it is reported, with those rows zeroed by hand)."""
    truth = csi * ~rows[:, None]
    return (truth + rows[:, None] * junk).astype(np.complex64), truth


def rounded_guards():
    _, truth = with_junk(rays(16, np.sort(FFT), 16, 60, 0.2), np.fft.fftshift(GUARDS), 0)
    return np.fft.fft(np.fft.ifft(truth, axis=1), axis=1), truth


def status_word():
    csi, truth = with_junk(15 * rays(120, FFT, 1), (abs(FFT) > 26) | (FFT == 0) | (FFT == 1), 0)
    csi[:, 0], csi[:, 1] = -70 + 95j, 5j
    csi[::3, 0] = 38 + 96j  # another sender's
    return csi, truth


def at_rest():
    """A fixed link with a steady phase, whose junk is as steady as its channel."""
    csi = with_noise(np.repeat(rays(1, FFT, 2, np.inf), 40, 0), 30)
    return with_junk(csi, GUARDS, 9 * noise(64, 2))


def rescaled():
    """Each packet is scaled by its RSSI, junk and all."""
    scales = np.random.default_rng(0).uniform(0.1, 10, (40, 1, 1)).astype(np.float32)
    return tuple(scales * each for each in with_junk(rays(40, FFT, 1), GUARDS, 17 * noise(64, 1)))


# Each gives the capture and its truth.
JUNK = {
    "rounded guards": rounded_guards,
    "noisy guards": lambda: with_junk(rays(60, FFT, 8), GUARDS, 0.018 * noise(60, 64, 8, seed=7)),
    "guards in much noise": lambda: with_junk(
        rays(32, FFT, 8, 10), GUARDS, 0.3 * noise(32, 64, 8, seed=7)
    ),
    "junk guards": lambda: with_junk(700 * rays(120, FFT, 1), GUARDS, 12000 * noise(64, 1)),
    "status word": status_word,
    "steady pilots": lambda: with_junk(rays(120, WIFI, 2), PILOTS, 1.3 * noise(56, 2)),
    "random pilots": lambda: with_junk(rays(120, WIFI, 2), PILOTS, noise(120, 56, 2, seed=7)),
    "at rest": at_rest,
    "rescaled": rescaled,
}
