"""The path codec behind the common interface: it sends each sample in the mode that suits it."""

import numpy as np

from mimolink.core import cancellation
from mimolink.csi.codecs.codewords import Header
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.paths.modes import Encoded, Goal, Mode
from mimolink.csi.codecs.paths.multipath import multipath_of
from mimolink.csi.codecs.paths.pursuit.codec import PursuitCodec
from mimolink.csi.codecs.paths.transform.mode import transform_of
from mimolink.csi.codecs.paths.windowed import Windowed
from mimolink.csi.codecs.quantity import Precoders, Quantity
from mimolink.csi.coding.bitstream import BitFields, Packed, pack_bits, unpack_bits
from mimolink.csi.signal.layout import Csi, Domain, Layout
from mimolink.csi.signal.noise import noise_shares
from mimolink.errors import InvalidInputError

DEFAULT_BITS = 512
SECONDS_PER_VALUE_AND_BIT = 1e-9
MOST_BITS_WITH_TARGET = 4095
LEAST_BITS = 12  # the step alone. One path needs about 40.
CHUNK = 16
TARGET_MARGIN = 0.999  # for float32's rounding, between the encoder's error and the decoder's

Modes = dict[tuple[int, ...], Mode]  # by the bits that a codeword starts with


class PathCodec(Codec):
    name = "paths"
    id = "paths-2"
    summary = f"any shape, with no training, in {DEFAULT_BITS} bits by default"
    variable_length = True

    def for_quantity(self, quantity: Quantity) -> Codec:
        """Precoders have a coder of their own, which sends no scale, common delay or phase."""
        return PursuitCodec().for_quantity(quantity) if isinstance(quantity, Precoders) else self

    def header(
        self, layout: Layout, bits: int | None = None, target_nmse_db: float | None = None
    ) -> Header:
        if bits is None and target_nmse_db is not None:
            bits = MOST_BITS_WITH_TARGET
        return super().header(layout, bits, target_nmse_db)

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        if most_bits is not None and most_bits < LEAST_BITS:
            raise InvalidInputError(f"paths needs at least {LEAST_BITS} bits, not {most_bits}.")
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
            packed, _ = self.pack_scored(csi, header)
            self.unpack(np.zeros_like(packed), header)  # as paths, which noise never chooses
        PursuitCodec().warm()

    def chunk(self, header: Header) -> int:
        return min(super().chunk(header), CHUNK)

    def pack(self, csi: Csi, header: Header) -> Packed:
        room, targets, noise = header.bits - header.length_bits, np.zeros(len(csi)), None
        if header.target_nmse_db is not None:  # it is met against the input, noise and all
            targets += TARGET_MARGIN * 10 ** (header.target_nmse_db / 10)
        elif header.snr_db != np.inf:
            noise = noise_shares(csi, header.layout, header.snr_db)
        bits, lengths, errors = Encoded.skipped(len(csi), room)
        matrices = multipath_of(header.layout).matrices.of(csi)
        for prefix, mode in self.modes(header).items():
            cancellation.check()
            start = len(prefix)
            goal = Goal(room - start, targets, errors, lengths - start, noise, matrices)
            trial = mode.encode(csi, goal)
            error = trial.errors if noise is not None else np.maximum(trial.errors, targets)
            better = np.where(error == errors, start + trial.lengths < lengths, error < errors)
            if not better.any():
                continue
            bits[better, :start], bits[better, start:] = prefix, trial.bits[better]
            lengths[better], errors[better] = start + trial.lengths[better], error[better]
        if width := header.length_bits:
            bits = np.hstack([BitFields([width]).to_bits(width + lengths[:, None]), bits])
        return pack_bits(bits, header.bits)

    def unpack(self, packed: Packed, header: Header) -> Csi:
        bits = unpack_bits(packed, header.bits)[:, header.length_bits :]
        csi = np.empty((len(bits), *header.layout.shape), np.complex64)
        for prefix, mode in self.modes(header).items():
            if (chosen := (bits[:, : len(prefix)] == prefix).all(1)).any():
                csi[chosen] = mode.decode(bits[chosen, len(prefix) :])
        return csi

    def modes(self, header: Header) -> Modes:
        """In the order in which they are tried. The first takes any sample."""
        layout = header.layout
        paths, transform = multipath_of(layout), transform_of(layout)
        if Windowed.suits(layout, header.bits):
            return {(0,): paths, (1, 1): Windowed(layout), (1, 0): transform}
        return {(0,): paths, (1,): transform}


class FirstPathCodec(PathCodec):
    """paths-1, kept for its stored codewords. It has no transform mode."""

    id = "paths-1"

    def modes(self, header: Header) -> Modes:
        paths = multipath_of(header.layout, True)
        if Windowed.suits(header.layout, header.bits):
            return {(0,): paths, (1,): Windowed(header.layout, True)}
        return {(): paths}
