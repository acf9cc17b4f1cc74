"""Every two-sided encoder against every decoder, a layer at a time."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from mimolink.csi.codecs.imported.two_sided import TwoSidedCodec
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.signal.layout import Csi, Domain, Layout
from mimolink.csi.signal.precoders import layer_sgcs
from mimolink.errors import InvalidInputError
from mimolink.link.dataset import PERCENTILES
from mimolink.link.sweep import plans_by_budget, round_trip
from mimolink.report.csi_sets import CsiSet
from mimolink.report.intervals import FRACTION, mean
from mimolink.report.rows import Row


def pair_rows(data: CsiSet, ideal: Csi, codecs: Sequence[Codec]) -> list[Row]:
    """ideal: (samples, subbands, ports, layers). Each layer is sent and scored alone."""
    encoders = [codec for codec in codecs if isinstance(codec, TwoSidedCodec)]
    decoders = [codec for codec in encoders if not codec.spec.pairing_id]
    layout, rows = Layout(ideal.shape[1:3], Domain.PRECODERS, data.layout.panel), []
    for encoder, decoder in product(encoders, decoders):
        names: Row = {"encoder": encoder.name, "decoder": decoder.name}
        try:
            plans = plans_by_budget(encoder.with_decoder_of(decoder), layout)
        except InvalidInputError as error:
            rows.append(names | {"refused": str(error)})
            continue
        for plan, layer in product(plans, range(ideal.shape[-1])):
            wanted = ideal[..., layer : layer + 1]
            sgcs = layer_sgcs(wanted, round_trip(plan, wanted[..., 0]))[:, 0]
            if score := mean(sgcs, data.ues, FRACTION):
                rows.append(
                    names
                    | {"layer_bits": plan.header.bits, "layer": layer + 1, "sgcs": score}
                    | {f"sgcs_{n}%": float(np.nanpercentile(sgcs, n)) for n in PERCENTILES}
                )
    return rows
