"""Release 18's Doppler codebook, as a codec of one UE's sequence.

Every fourth codeword holds a report, for its own slot and the three that the UE predicts. Each
codeword starts with its slot's number, and the other three are nothing more.
"""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mimolink.csi.codecs.etype2.codec import EType2Codec, precoders_of
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Step
from mimolink.csi.codecs.nesting import SLOT_BITS, Periodic
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.request import Coding
from mimolink.csi.coding.bitstream import Packed, pack_bits, unpack_bits
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.csi.signal.prediction import Predictor
from mimolink.errors import InvalidInputError, OutOfStepError, taking_bits


class Held(NamedTuple):
    """What an end keeps between codewords."""

    precoders: Csi  # of the last report: (slots, subbands, ports, rank)
    slot: int  # of the last codeword
    predictors: tuple[Predictor, ...] = ()  # the UE's, for each later slot


class DopplerCodec(EType2Codec):
    name = "etype2-doppler"
    id = "etype2-doppler-1"
    summary = "3GPP Release 18 Doppler codebook: one report for 4 slots of a tracked UE"
    default_setting = 3
    slots = 2**SLOT_BITS

    def header(
        self, layout: Layout, bits: int | None = None, target_nmse_db: float | None = None
    ) -> Header:
        raise InvalidInputError(
            f"{self.name} covers {self.slots} steps in one report. Give --track, and no uplink."
        )

    def plan(self, layout: Layout, coding: Coding) -> Plan:
        """For a sequence. Its bits are the most that any one codeword takes."""
        form = self.at(coding.precoders or self.quantity)
        if form.quantity.rank == "auto" or coding.check_bits:
            raise InvalidInputError(f"{self.name} takes no --rank auto or --check-bits.")
        with taking_bits("The slot's number", SLOT_BITS):
            room = coding.bits and max(coding.bits - SLOT_BITS, 1)
            report = EType2Codec.header(form, layout, room, coding.target_nmse_db)
        nesting = Periodic(report.as_nested)
        return Plan(form, replace(report, nesting=nesting, bits=SLOT_BITS + report.bits))

    def pack_next(self, csi: Csi, header: Header, state: Held | None) -> Step:
        layout, slot = header.layout, (state.slot + 1) % self.slots if state else 0
        predictors = (
            copy.deepcopy(state.predictors)
            if state
            else tuple(Predictor(layout, periods) for periods in range(1, self.slots))
        )
        channels = np.concatenate([csi, *(each.predict(csi) for each in predictors)])
        bits = np.unpackbits(np.array([[slot]], np.uint8), axis=1)[:, -SLOT_BITS:]
        if not slot:
            ideal, report = self.quantity.ideal(channels, layout), _of_report(header)
            packed = self.pack_precoders(ideal.reshape(1, -1, *ideal.shape[2:]), report)
            bits = np.hstack([bits, unpack_bits(packed, report.bits)])
        step = self.unpack_next(pack_bits(bits, header.bits), header, state)
        return step._replace(state=step.state._replace(predictors=predictors))

    def unpack_next(self, packed: Packed, header: Header, state: Held | None) -> Step:
        slot, report = int(header.prefix.unpack(packed)[0, 0]), _of_report(header)
        if not slot:
            bits = unpack_bits(packed, header.bits)[:, SLOT_BITS:]
            precoders = precoders_of(pack_bits(bits, report.bits), self.codebook(report))
            state = Held(precoders.reshape(self.slots, -1, *precoders.shape[2:]), slot)
        elif not state or slot <= state.slot:
            raise OutOfStepError("the report for this slot was lost. Restart the UE's sequence.")
        recovered = self.quantity.delivered(state.precoders[slot : slot + 1], header.layout)
        return Step(packed, recovered, state._replace(slot=slot))


def _of_report(header: Header) -> Header:
    return replace(header, bits=header.bits - SLOT_BITS)
