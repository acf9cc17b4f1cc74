"""Samples through GNU Radio's models of a channel and a receiver. `benchmarks.sdr` runs this.

    python gnuradio_air.py IN.npy OUT.npy FAULTS_AS_JSON

It needs a Python that has GNU Radio, and imports nothing of mimolink.
"""

import json
import math
import sys

import numpy as np
from gnuradio import blocks, channels, filter, gr

PHASE_NOISE_POLE = 0.01  # as in GNU Radio's own model of a radio's impairments


def through_gnuradio(
    samples: np.ndarray,
    seed: int,
    samples_per_symbol: int,
    noise_rms: float,
    delay: float = 0,
    ppm: float = 0,
    offset: float = 0,
    phase_noise_deg: float = 0,
    dc: float = 0,
    imbalance: tuple[float, float] = (0, 0),
    swapped: bool = False,
    echoes: tuple[tuple[float, float, float], ...] = (),
) -> np.ndarray:
    """One antenna's. delay: in samples. echoes: the delay in symbols, amplitude and phase."""
    taps = np.eye(1, 8 * samples_per_symbol + 1, dtype=complex)[0]
    for late, amplitude, degrees in echoes:
        taps[round(late * samples_per_symbol)] += amplitude * np.exp(1j * math.radians(degrees))
    pole_gain = math.sqrt(PHASE_NOISE_POLE / (2 - PHASE_NOISE_POLE))
    chain = [
        blocks.vector_source_c(np.pad(samples, (64 + int(delay), 256))),
        filter.mmse_resampler_cc(-delay % 1, 1),
        channels.channel_model(noise_rms, offset / samples_per_symbol, 1 + ppm / 1e6, taps, seed),
        channels.phase_noise_gen(math.radians(phase_noise_deg) / pole_gain, PHASE_NOISE_POLE),
        channels.iqbal_gen(*imbalance, mode=1),
        blocks.add_const_cc(dc * float(np.sqrt(np.mean(abs(samples) ** 2)))),
        *([blocks.swap_iq(1, gr.sizeof_gr_complex)] if swapped else []),
        sink := blocks.vector_sink_c(),
    ]
    flow = gr.top_block()
    flow.connect(*chain)
    flow.run()
    return np.array(sink.data(), np.complex64)


if __name__ == "__main__":
    sent, faults = np.load(sys.argv[1]), json.loads(sys.argv[3])
    heard = [through_gnuradio(each, seed, **faults) for seed, each in enumerate(sent.T, 1)]
    np.save(sys.argv[2], np.stack([each[: min(map(len, heard))] for each in heard], axis=1))
