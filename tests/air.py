"""A radio channel for the modem's tests, which shares no code with it."""

import numpy as np
from scipy.signal import lfilter, resample
from support import noise

CLOCK = {"delay": 1234.37, "ppm": 50}
CARRIER = {"offset": 0.05, "phase_noise_deg": 2}
MIXER = {"dc": 1, "imbalance": (1, 5), "swapped": True}
ECHOES = {"echoes": {1.4: 0.2j, 4: -0.2, 8: 0.1}}
EVERYTHING = CLOCK | CARRIER | MIXER | ECHOES


def over_the_air(
    sent,
    samples_per_symbol,
    snr_db=18,
    *,
    mixing=None,
    echoes=None,
    delay=0,
    ppm=0,
    offset=0,
    phase_noise_deg=0,
    imbalance=(0, 0),
    dc=0,
    swapped=False,
    seed=0,
):
    """sent: (samples, antennas). delay: in samples. echoes: amplitudes, by their delay in symbols.

    The SNR is in the symbols' band, of a stream as it was sent, times the number of streams.
    """
    level, rng = np.sqrt(np.mean(abs(sent) ** 2)), np.random.default_rng(seed)
    heard = sent if mixing is None else sent @ np.transpose(mixing)
    heard = np.pad(heard, [(0, -(len(heard) + int(delay) + 200) % 1024 + int(delay) + 200), (0, 0)])
    frequencies = np.fft.fftfreq(len(heard))[:, None]
    response = sum(
        gain * np.exp(-2j * np.pi * frequencies * (delay + late * samples_per_symbol))
        for late, gain in ({0: 1} | (echoes or {})).items()
    )
    heard = np.fft.ifft(np.fft.fft(heard, axis=0) * response, axis=0)
    time = np.arange(len(heard))
    if ppm:
        fine = resample(heard, 8 * len(heard))
        at = 8 * time * (1 + ppm * 1e-6)
        heard = np.stack([np.interp(at, np.arange(len(fine)), each) for each in fine.T], axis=1)
    wander = lfilter([1], [1, -0.999], rng.normal(size=len(heard)))
    phase = 2 * np.pi * offset * time / samples_per_symbol + 1
    heard *= np.exp(1j * (phase + np.radians(phase_noise_deg) * wander / wander.std()))[:, None]
    variance = sent.shape[1] * samples_per_symbol * 10 ** (-snr_db / 10)
    heard += level * np.sqrt(variance) * noise(*heard.shape, seed=seed)
    gain, skew = 10 ** (imbalance[0] / 20), np.radians(imbalance[1])
    heard = heard.real + 1j * gain * (heard * np.exp(-1j * skew)).imag + dc * level * (0.6 + 0.8j)
    return (1j * heard.conj() if swapped else heard).astype(np.complex64)
