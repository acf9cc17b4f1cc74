"""Codecs and image models in the caller's own process, for simulators."""

from pathlib import Path
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from mimolink.core.blas import ONE_BLAS_THREAD
from mimolink.csi.codecs.codewords import Codewords, check_codewords
from mimolink.csi.codecs.request import Coding, Options
from mimolink.csi.compose.tracking.ends import decoding, encode_sequences
from mimolink.csi.io.sequences import pieces
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi
from mimolink.image.codec import ImageCodec
from mimolink.registry.catalogue import Catalogue
from mimolink.uplink.streams import StreamReceiver, transmit_sequences
from mimolink.uplink.transmission import Reception, Transmission

CHUNKS_IN_A_BLOCK = 8  # at least, so that a GPU has several at once


class LocalCodec:
    """What `mimolink.codec` returns: a UE's encoder and a BS's decoder, with no service."""

    def __init__(self, catalogue: Catalogue, name: str | None) -> None:
        self.catalogue, self.name = catalogue, name
        self.id = name and catalogue.codecs_named(name)[0].id

    def encode(
        self, csi: ArrayLike | CsiSource, bits: int | None = None, **options: Unpack[Options]
    ) -> Codewords:
        """Encode one sample or many. `options` are the flags of `mimolink encode`."""
        coding, reading = Coding.split(self.name, bits, options)
        coding.check_uplink(False)
        source = CsiSource.of(csi, **reading)
        plan = self.catalogue.plan(source.layout, coding.for_source(source))
        with ONE_BLAS_THREAD:
            if coding.in_sequence:
                sent = encode_sequences(plan, coding.predict, pieces(source))
                parts = [packed for packed, _ in sent]
            else:
                parts = list(map(plan.encode, source.blocks(CHUNKS_IN_A_BLOCK * plan.cost.chunk)))
        return Codewords(plan.header, np.concatenate(parts), source.arrangement)

    def decode(self, codewords: Codewords) -> Csi:
        """complex64: precoders, or CSI in the domain, scale and shape of what was encoded."""
        check_codewords(codewords)
        plan = self.catalogue.decoding(codewords.header)
        with ONE_BLAS_THREAD:
            recovered = decoding(plan)(codewords.packed)
        return plan.codec.quantity.restore(recovered, codewords.arrangement)

    def transmit(self, csi: ArrayLike | CsiSource, **options: Unpack[Options]) -> Transmission:
        """Each sample's symbols. `options` need `uplink_symbols` and `uplink_snr_db`."""
        coding, reading = Coding.split(self.name, None, options)
        coding.check_uplink(True)
        source = CsiSource.of(csi, **reading)
        scheme = self.catalogue.scheme(source.layout, coding.for_source(source))
        with ONE_BLAS_THREAD:
            if coding.in_sequence:
                parts = list(transmit_sequences(scheme, coding.predict, pieces(source)))
            else:
                size = CHUNKS_IN_A_BLOCK * scheme.plan.cost.chunk
                parts = list(map(scheme.transmit, source.blocks(size)))
        return Transmission.join(list(map(scheme.transmission, parts)), source.arrangement)

    def receive(
        self, sent: Transmission, received: ArrayLike, noise_variance: ArrayLike
    ) -> Reception:
        """received: equalised, (samples, N). The variance is one number, or one for each sample."""
        scheme = self.catalogue.receiving(sent.header, sent.format)
        with ONE_BLAS_THREAD:
            parts = [
                (StreamReceiver(scheme) if sent.format.refresh else scheme).receive(*each)
                for each in sent.sequences(received, noise_variance)
            ]
        return Reception.join(parts, sent)


def codec(
    name: str | None = None, models: str | Path | None = None, device: str = "auto"
) -> LocalCodec:
    """Load a codec, or with no name the default. models: a folder of your own, beside ours."""
    return LocalCodec(Catalogue(Path(models) if models else None, device), name)


def image_model(
    ratio: str | None = None,
    name: str | None = None,
    models: str | Path | None = None,
    device: str = "auto",
) -> ImageCodec:
    """Load an image model. The first argument is a ratio, for a tile model, or a name."""
    return Catalogue(Path(models) if models else None, device).images.find(ratio, name)
