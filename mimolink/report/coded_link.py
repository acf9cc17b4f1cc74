"""A real digital link for the baselines: Sionna's 5G LDPC code and QAM, on each SVD stream."""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mimolink.channels.rayleigh import complex_normal, noise_variance
from mimolink.core.parallel import cut
from mimolink.image.streams import Matrices

LONGEST_WORDS = (3824, 8448)  # in message bits, below a rate of 1/3 and from it: TS 38.212
SHORTEST_WORD = 24
ITERATIONS = (20, 50)  # of belief propagation: Sionna cannot stop early, so few are tried first
BATCH = 4
BACK_OFF_DB = 0.3
ON_CPU = {"device": "cpu", "precision": "single"}


class Mcs(NamedTuple):
    """A modulation and coding scheme."""

    bits_per_symbol: int
    rate: float
    least_snr_db: float  # measured with the longest words, and this decoder


SCHEMES = [
    Mcs(0, 1, -math.inf),
    Mcs(2, 0.2, -4.21),
    Mcs(2, 0.25, -2.98),
    Mcs(2, 0.3, -2.03),
    Mcs(2, 0.35, -1.19),
    Mcs(2, 0.42, -0.17),
    Mcs(2, 0.5, 0.95),
    Mcs(2, 0.6, 2.08),
    Mcs(2, 0.7, 3.30),
    Mcs(4, 0.38, 4.16),
    Mcs(4, 0.45, 5.30),
    Mcs(4, 0.53, 6.40),
    Mcs(4, 0.6, 7.66),
    Mcs(4, 0.67, 8.78),
    Mcs(4, 0.75, 10.00),
    Mcs(6, 0.53, 10.82),
    Mcs(6, 0.6, 12.21),
    Mcs(6, 0.67, 13.68),
    Mcs(6, 0.75, 15.10),
    Mcs(6, 0.83, 16.80),
    Mcs(8, 0.65, 17.78),
    Mcs(8, 0.71, 19.26),
    Mcs(8, 0.78, 20.88),
    Mcs(8, 0.85, 22.68),
    Mcs(8, 0.92, 24.78),
]


@dataclass(frozen=True)
class CodedLink:
    """A modulation, a code rate and a power for each stream of one channel draw."""

    schemes: tuple[Mcs, ...]
    snrs_db: tuple[float, ...]  # of each stream, with its power
    uses: int

    @classmethod
    def choose(cls, channel: Matrices, snr_db: float, uses: int, margin_db: float = 0) -> Self:
        """Those that carry the most bits. channel: (receive, transmit antennas)."""
        streams = min(channel.shape)
        gains = np.linalg.svdvals(channel).astype(float) ** 2 / noise_variance(snr_db, streams)
        choices = np.array(list(itertools.product(range(len(SCHEMES)), repeat=streams)))
        bits, rates, least_db = np.array(SCHEMES)[choices].transpose(2, 0, 1)
        powers = (10 ** (least_db / 10) / gains).sum(1)
        fits = powers * 10 ** (margin_db / 10) <= streams
        best = np.where(fits, (bits * rates).sum(1), -1).argmax()
        spare_db = 10 * math.log10(streams / (powers[best] or streams))
        schemes = tuple(SCHEMES[index] for index in choices[best])
        return cls(schemes, tuple(least_db[best] + spare_db), uses)

    @property
    def payload_bytes(self) -> int:
        """What it carries. No CRC or signalling is counted, which favours the baseline."""
        return sum(count * bits for count, bits, _ in map(self._words, self.schemes)) // 8

    def delivers(self, rng: np.random.Generator, snr_error_db: float = 0) -> bool:
        """Whether every word is decoded rightly. snr_error_db: the true SNR less the stated one.

        The bits are random, as any file's are once 5G has scrambled them.
        """
        for scheme, snr_db in zip(self.schemes, self.snrs_db, strict=True):
            count, length, symbols = self._words(scheme)
            words = rng.integers(2, size=(count, length), dtype=np.uint8)
            for (batch,) in cut(BATCH, words):
                if lost(batch, scheme.bits_per_symbol, symbols, snr_db + snr_error_db, rng).any():
                    return False
        return True

    def _words(self, scheme: Mcs) -> tuple[int, int, int]:
        """How many words a stream holds, and the message bits and the symbols of each."""
        per_symbol = scheme.bits_per_symbol * scheme.rate
        count = math.ceil(self.uses * per_symbol / LONGEST_WORDS[scheme.rate > 1 / 3])
        symbols = self.uses // max(count, 1)
        length = math.ceil(symbols * per_symbol)
        return count * (length >= SHORTEST_WORD), length, symbols


def best_link(channel: Matrices, snr_db: float, uses: int, rng: np.random.Generator) -> CodedLink:
    """The fastest that really delivers. At worst, that is one that sends nothing."""
    links = (CodedLink.choose(channel, snr_db, uses, BACK_OFF_DB * n) for n in itertools.count())
    return next(link for link, _ in itertools.groupby(links) if link.delivers(rng))


def lost(
    words: NDArray[np.uint8],
    bits_per_symbol: int,
    symbols: int,
    snr_db: float | NDArray[np.floating],
    rng: np.random.Generator,
) -> NDArray[np.bool_]:
    """Which of (words, bits) come out wrong: encoded, modulated, demapped and decoded."""
    encoder, decoder, mapper, demapper = _blocks(words.shape[1], bits_per_symbol, symbols)
    sent = mapper(encoder(words.astype(np.float32))).numpy()
    noise = np.asarray(10 ** (-snr_db / 10), np.float32).reshape(-1, 1)
    llrs = demapper(sent + np.sqrt(noise) * complex_normal(rng, *sent.shape), noise)
    wrong = np.ones(len(words), bool)
    for iterations in ITERATIONS:
        if wrong.any():
            wrong[wrong] = (decoder(llrs[wrong], num_iter=iterations).numpy() != words[wrong]).any(
                1
            )
    return wrong


@lru_cache(maxsize=16)
def _blocks(length: int, bits_per_symbol: int, symbols: int) -> tuple[Any, ...]:
    from sionna.phy.fec.ldpc import LDPC5GDecoder, LDPC5GEncoder  # noqa: PLC0415 (an extra)
    from sionna.phy.mapping import Demapper, Mapper  # noqa: PLC0415

    encoder = LDPC5GEncoder(length, symbols * bits_per_symbol, bits_per_symbol, **ON_CPU)
    return (
        encoder,
        LDPC5GDecoder(encoder, cn_update="boxplus", **ON_CPU),
        Mapper("qam", bits_per_symbol, **ON_CPU),
        Demapper("app", "qam", bits_per_symbol, **ON_CPU),
    )
