"""`paths` behind the codec interface: it sends each sample in the mode that suits it.

The modes are plane waves on a calibrated array, the same within a window of taps, and a transform
coder that assumes no array. Precoders have a coder of their own, in `pursuit`.
"""

import numpy as np
from numpy.typing import NDArray

from mimolink.core import cancellation
from mimolink.core.arrays import IntArray
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import MOST_BITS_WITH_TARGET, Codec, Cost, Scored
from mimolink.csi.codecs.paths.modes import Goal, Mode
from mimolink.csi.codecs.paths.multipath import multipath_of
from mimolink.csi.codecs.paths.pursuit.codec import PursuitCodec
from mimolink.csi.codecs.paths.transform.mode import transform_of
from mimolink.csi.codecs.paths.transform.screening import looks_uncalibrated
from mimolink.csi.codecs.paths.windowed import Windowed
from mimolink.csi.codecs.quantity import Precoders, Quantity
from mimolink.csi.coding.bitstream import BitFields, Packed, pack_bits, unpack_bits
from mimolink.csi.coding.modes import Best, Prefix, decode_modes
from mimolink.csi.signal.layout import Csi, Domain, Layout
from mimolink.csi.signal.nmse import nmse_ratios
from mimolink.csi.signal.noise import Shares, noise_shares
from mimolink.errors import TooFewBitsError

DEFAULT_BITS = 512
SECONDS_PER_VALUE_AND_BIT = 1e-9
LEAST_BITS = 12  # the step alone. One path needs about 40.
CHUNK = 16
WINDOW = (1, 1)  # that mode's prefix
TARGET_MARGIN = 0.999  # for float32's rounding, between the encoder's error and the decoder's

Modes = dict[Prefix, Mode]


class PathCodec(Codec):
    name = "paths"
    id = "paths-2"
    summary = f"any shape, with no training, in {DEFAULT_BITS} bits by default"
    variable_length = True

    def for_quantity(self, quantity: Quantity) -> Codec:
        """Precoders have a coder of their own, which sends no scale, common delay or phase."""
        return PursuitCodec().at(quantity) if isinstance(quantity, Precoders) else self

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        if most_bits is not None and most_bits < LEAST_BITS:
            raise TooFewBitsError(f"paths needs at least {LEAST_BITS} bits, not {most_bits}.")
        return most_bits or DEFAULT_BITS

    def encoding_seconds(self, header: Header) -> float:
        return (
            SECONDS_PER_VALUE_AND_BIT * header.layout.size * min(header.bits, MOST_BITS_WITH_TARGET)
        )

    def warm(self) -> None:
        """White samples go through every mode's loops: the first is fixed-rate, the second not."""
        csi = np.random.default_rng(0).normal(size=(1, 1, 64)).astype(np.float32).view(np.complex64)
        for bits in (100, 400):
            header = self.header(Layout(csi.shape[1:], Domain.FREQUENCY), bits)
            packed = self.pack_scored(csi, header).packed
            self.unpack(np.zeros_like(packed), header)  # as paths, which noise never chooses
        PursuitCodec().warm()

    def cost(self, header: Header) -> Cost:
        cost = super().cost(header)
        return cost._replace(chunk=min(cost.chunk, CHUNK))

    def pack(self, csi: Csi, header: Header) -> Packed:
        return self._search(csi, header)[0]

    def pack_scored(self, csi: Csi, header: Header) -> Scored:
        """The modes know their own `clean_error`, and so how much noise they pass."""
        packed, clean, noise = self._search(csi, header)
        errors = nmse_ratios(csi, self.unpack(packed, header))
        if noise is None:
            return Scored.of(packed, errors, header)
        passed = (clean - errors + noise) / np.where(noise > 0, 2 * noise, np.inf)
        return Scored(packed, errors, passed.clip(0, 1))

    def unpack(self, packed: Packed, header: Header) -> Csi:
        bits = unpack_bits(packed, header.bits)[:, header.length_bits :]
        decoders = {prefix: mode.decode for prefix, mode in self.modes(header).items()}
        return decode_modes(bits, decoders, header.layout.shape)

    def modes(self, header: Header) -> Modes:
        """In the order in which they are usually tried. The first takes any sample."""
        layout = header.layout
        paths, transform = multipath_of(layout), transform_of(layout)
        if Windowed.suits(layout, header.bits):
            return {(0,): paths, WINDOW: Windowed(layout), (1, 0): transform}
        return {(0,): paths, (1,): transform}

    def _search(self, csi: Csi, header: Header) -> tuple[Packed, Shares, Shares | None]:
        """The codewords, their expected errors against the clean channel, and any noise."""
        room, targets, noise = header.bits - header.length_bits, np.zeros(len(csi)), None
        if header.target_nmse_db is not None:  # it is met against the input, noise and all
            targets += TARGET_MARGIN * 10 ** (header.target_nmse_db / 10)
        elif header.snr_db != np.inf:
            noise = noise_shares(csi, header.layout, header.snr_db)
        cancellation.check()
        best, modes = Best(len(csi), room), self.modes(header)
        matrices = multipath_of(header.layout).matrices.of(csi)
        for prefix, rows in _turns(modes, looks_uncalibrated(matrices[0], noise)):
            cancellation.check()
            start = len(prefix)
            goal = Goal(room - start, targets, best.losses, best.lengths - start, noise, matrices)
            trial = modes[prefix].encode(csi[rows], goal.of_rows(rows))
            losses = trial.errors if noise is not None else np.maximum(trial.errors, targets[rows])
            best.offer(prefix, rows, trial.bits, trial.lengths, losses)
        bits = best.bits
        if width := header.length_bits:
            bits = np.hstack([BitFields([width]).to_bits(width + best.lengths[:, None]), bits])
        return pack_bits(bits, header.bits), best.losses, noise


def _turns(modes: Modes, is_uncalibrated: NDArray[np.bool_]) -> list[tuple[Prefix, IntArray]]:
    """The rows that each mode tries. A mode skips what it cannot win, so the likeliest is first."""
    uncalibrated, others = np.flatnonzero(is_uncalibrated), np.flatnonzero(~is_uncalibrated)
    turns = [(prefix, uncalibrated) for prefix in reversed(modes) if prefix != WINDOW]
    turns += [(prefix, others) for prefix in modes]
    return [(prefix, rows) for prefix, rows in turns if len(rows)]
