"""An imported autoencoder as a joint scheme: its latent values, in pairs, are the symbols.

They are sent at unit mean power and otherwise untouched, so a network that was trained through a
noisy channel meets that channel. Any scales that the decoder needs follow under the polar code.
"""

import math

import numpy as np

from mimolink.core.arrays import Float32Array
from mimolink.csi.codecs.imported.codec import ImportedCodec
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.coding.bitstream import BitFields
from mimolink.csi.coding.scale import SCALE_BITS, code_of, scale_of
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.transforms import scaled
from mimolink.errors import InvalidInputError
from mimolink.radio import polar
from mimolink.radio.qam import Symbols
from mimolink.uplink.schemes import DigitalLayer, Scheme, powers
from mimolink.uplink.transmission import Reception, SymbolFormat

PROBE_SCALES = np.array([1, 1e-1, 1e-2, 1e-4, 1e-6])  # lest saturation pass for normalising
TOLERANCE = 1e-3  # between the probes' sizes, for a network that normalises its own power


class LatentScheme(Scheme):
    name, id = "joint", "latent-1"

    def __init__(self, plan: Plan, format: SymbolFormat) -> None:
        """The format's digital bits are worked out here."""
        if not isinstance(plan.codec, ImportedCodec) or plan.codec.spec.indices:
            raise InvalidInputError("latent values are an imported network's, and no indices.")
        self._codec, self._layout = plan.codec, plan.header.layout
        values, scales = self._codec.latents(_probes(self._layout), self._layout)
        self._values, self._analogue = values.shape[1], -(-values.shape[1] // 2)
        sizes = np.sqrt(powers(self._as_symbols(values)))
        # A network that fixes its values' power need not send it.
        self._own_size = sizes.mean() if np.ptp(sizes) < TOLERANCE * sizes.mean() else None
        fields = scales.shape[1] + (self._own_size is None)
        self._fields, bits = BitFields([SCALE_BITS] * fields), SCALE_BITS * fields
        spare = format.symbols - self._analogue
        if not (polar.fits(bits, 2 * spare) if bits else spare == 0):
            least = self._analogue + math.ceil(sum(polar.block_sizes(bits, 0)[1:]) / 2)
            raise InvalidInputError(
                f"{plan.codec.name} sends {self._values} latent values and {bits} bits of scale, "
                f"so give it {f'at least {least}' if bits else self._analogue} uplink symbols."
            )
        self._digital = DigitalLayer(bits, spare, 2) if bits else None
        super().__init__(plan, SymbolFormat(self.id, format.symbols, bits))

    def _transmit(self, csi: Csi) -> Symbols:
        values, scales = self._codec.latents(csi, self._layout)
        symbols = self._as_symbols(values)
        sizes = np.sqrt(powers(symbols))
        symbols /= np.where(sizes, sizes, 1)
        if not self._digital:
            return symbols
        if self._own_size is None:
            scales = np.column_stack([scales, [code_of(size) for size in sizes[:, 0].tolist()]])
        return np.hstack([symbols, self._digital.modulate(self._fields.to_bits(scales))])

    def _receive(self, received: Symbols, variances: Float32Array) -> Reception:
        scales, passed = np.zeros((len(received), 0), np.int64), np.asarray(received.any(1))
        if self._digital:
            bits, passed = self._digital.demodulate(received[:, self._analogue :])
            scales = self._fields.from_bits(bits * passed[:, None])
        sizes = self._own_size
        if sizes is None:
            scales, sizes = scales[:, :-1], [[scale_of(code)] for code in scales[:, -1].tolist()]
        with np.errstate(over="ignore"):
            values = (received.view(np.float32)[:, : self._values] * sizes).astype(np.float32)
        csi = self._codec.from_latents(values, scales, self._layout)
        csi[~passed] = 0
        return Reception(csi, ~passed)

    def _as_symbols(self, values: Float32Array) -> Symbols:
        return np.pad(np.nan_to_num(values), [(0, 0), (0, self._values % 2)]).view(np.complex64)


def _probes(layout: Layout) -> Csi:
    noise = np.random.default_rng(0).normal(size=(len(PROBE_SCALES), *layout.shape, 2))
    return scaled(noise.astype(np.float32).view(np.complex64)[..., 0], PROBE_SCALES)
