"""The default codec: trained models where they do well, and an untrained codec where they do not.

The UE decodes its own codewords, judges each sample alone, and sends the choice as mode bits.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mimolink.core.parallel import in_chunks
from mimolink.csi.codecs.codewords import Header
from mimolink.csi.codecs.interface import Codec, Expected, Plan
from mimolink.csi.codecs.request import Coding
from mimolink.csi.coding.bitstream import Bits, Packed, pack_bits, unpack_bits, width_for
from mimolink.csi.compose.drift import error_limit_db, noise_in_errors
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.metrics import Ratios
from mimolink.errors import InvalidInputError

CLEARLY_BETTER_DB = 3
QUICK_BITS = 2**16  # that the last resort decodes in a few milliseconds


class Draft(NamedTuple):
    """Codewords that may yet be improved."""

    packed: Packed
    errors: Ratios
    poor: NDArray[np.bool_]  # the samples that the last resort should try


class FallbackCodec(Codec):
    """Its modes are the models, in order of preference, and then the last resort.

    It serves the one layout and budget that they were planned for.
    """

    def __init__(self, modes: Sequence[Plan], max_error_db: float | None = None) -> None:
        """max_error_db: the limit for every model, in place of each one's own."""
        self.mode_plans = modes
        self._header = Header.of_modes([mode.header for mode in modes])
        self.name, self.id = self._header.codec, self._header.model_id
        self.quantity, self._first = self._header.quantity, modes[0]
        self._prefixes = self._header.prefix.to_bits(np.arange(len(modes))[:, None])
        expected = [codec.expected(header) or Expected(0) for codec, header in modes[:-1]]
        limits_db = [error_limit_db(e) if max_error_db is None else max_error_db for e in expected]
        self._limits = 10 ** (np.array(limits_db) / 10)
        # Past its threshold, a later model could be clearly better, and so has a try.
        margin_db = CLEARLY_BETTER_DB if max_error_db is None else np.inf
        self._thresholds = [10 ** ((each.own_db + margin_db) / 10) for each in expected]

    def budget(self, layout: Layout, most_bits: int | None) -> int:
        return self._header.bits

    def pack(self, csi: Csi, header: Header) -> Packed:
        return self.pack_scored(csi, header)[0]

    def pack_scored(self, csi: Csi, header: Header) -> tuple[Packed, Ratios]:
        draft = self.try_models(csi)
        return self.fall_back(csi, draft) if draft.poor.any() else draft[:2]

    def try_models(self, csi: Csi) -> Draft:
        """Each sample through the best model for it."""
        packed, errors, excess = self._try_model(0, csi)
        limits = self._limits[:1].repeat(len(csi))
        for mode in range(1, len(self._limits)):
            tried = np.flatnonzero(excess > np.minimum(self._thresholds[mode], limits))
            if len(tried):
                new = self._try_model(mode, csi[tried])
                better = new[1] < errors[tried]
                won = tried[better]
                packed[won], errors[won], excess[won] = (part[better] for part in new)
                limits[won] = self._limits[mode]
        return Draft(packed, errors, excess > limits)

    def fall_back(self, csi: Csi, draft: Draft) -> tuple[Packed, Ratios]:
        """The draft, with each poor sample through the last resort if that does better."""
        (codec, header), poor = self.mode_plans[-1], np.flatnonzero(draft.poor)
        work = partial(codec.pack_scored, header=header)
        new, new_errors = in_chunks(codec.thread_pool, codec.chunk(header), work, csi[poor])
        packed, errors = draft.packed.copy(), draft.errors.copy()
        better = new_errors < errors[poor]
        packed[poor[better]] = self._with_mode(len(self.mode_plans) - 1, new[better])
        errors[poor[better]] = new_errors[better]
        return packed, errors

    def unpack(self, packed: Packed, header: Header) -> Csi:
        bits, chosen = unpack_bits(packed, header.bits), header.modes_of(packed)

        def unpack_rows(mode: int, rows: Bits) -> Csi:
            codec, own = self.mode_plans[mode]
            payloads = rows[:, header.prefix_bits : header.prefix_bits + own.bits]
            return codec.unpack(pack_bits(payloads, own.bits), own)

        if len(used := set(chosen.tolist())) == 1:
            return unpack_rows(used.pop(), bits)
        recovered = np.empty((len(packed), *self.quantity.shape(header.layout)), np.complex64)
        for mode in used:
            recovered[chosen == mode] = unpack_rows(mode, bits[chosen == mode])
        return recovered

    def is_quick(self, header: Header, samples: int) -> bool:
        """Of `try_models` and of `unpack`."""
        models_are = all(mode.is_quick(samples) for mode in self.mode_plans[:-1])
        return models_are and samples * header.bits <= QUICK_BITS

    def is_small(self, header: Header, samples: int) -> bool:
        return self._first.is_small(samples)

    def encoding_seconds(self, header: Header) -> float:
        return self._first.codec.encoding_seconds(self._first.header)

    def chunk(self, header: Header) -> int:
        return self._first.codec.chunk(self._first.header)

    @property
    def thread_pool(self) -> str:
        return self._first.codec.thread_pool

    def _try_model(self, mode: int, csi: Csi) -> tuple[Packed, Ratios, Ratios]:
        """Codewords, their errors, and the part of those errors that is not the input's noise."""
        codec, header = self.mode_plans[mode]
        packed, errors = codec.pack_scored(csi, header)
        least = min([self._limits[mode], *self._thresholds[mode + 1 :]])
        passed = (codec.values_sent(header.layout) or 0) / (2 * header.layout.size)
        noise = noise_in_errors(
            csi, lambda mask: codec.unpack(packed[mask], header), errors, header, least, passed
        )
        return self._with_mode(mode, packed), errors, errors - noise

    def _with_mode(self, mode: int, packed: Packed) -> Packed:
        prefix = self._prefixes[mode : mode + 1].repeat(len(packed), 0)
        payloads = unpack_bits(packed, self.mode_plans[mode].header.bits)
        return pack_bits(np.concatenate([prefix, payloads], axis=1), self._header.bits)


def plan_fallback(
    models: Sequence[Plan],
    last_resort: Codec,
    coding: Coding,
    room: int,
    max_error_db: float | None,
) -> Plan:
    """room: the most bits for a sample, its mode bits included."""
    layout = models[0].header.layout
    payload = replace(coding, bits=room - width_for(len(models) + 1))
    modes = []
    for model in models:
        with suppress(InvalidInputError):  # it needs the very last bit
            modes.append(model.codec.plan(layout, payload))
    if not modes:
        return last_resort.plan(layout, coding)
    modes.append(last_resort.plan(layout, payload))
    return Plan(FallbackCodec(modes, max_error_db), Header.of_modes([m.header for m in modes]))
