"""CSI over gRPC. Large inputs are split into requests."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mimolink.client.connection import Connection
from mimolink.client.tracking import BsStream, send_sequences
from mimolink.core.parallel import cut
from mimolink.csi.codecs.codewords import Codewords, check_codewords
from mimolink.csi.codecs.quantity import CHANNEL, Precoders, Quantity
from mimolink.csi.codecs.request import Coding, Options
from mimolink.csi.io.arrangement import Arrangement
from mimolink.csi.io.findings import Findings
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.layout import Csi, Layout
from mimolink.errors import InvalidInputError, UnavailableError
from mimolink.link.notes import notes_on
from mimolink.link.outcome import Outcome
from mimolink.rpc.messages import (
    check_has_uplink,
    get_outcome,
    get_reception,
    get_sent,
    get_tensor,
    put_codewords,
    put_coding,
    put_received,
    put_report,
    put_tensor,
)
from mimolink.uplink.transmission import Reception, Transmission
from mimolink.v1 import bs_pb2, ue_pb2

ENCODING_TRIES = 3


@dataclass(kw_only=True, eq=False)
class Feedback(Outcome):
    csi: Csi = field(repr=False)  # or precoders, as the BS recovered them
    arrangement: Arrangement  # the axes that the input was taken to have
    findings: Findings  # its panel, grid and SNR
    coding: Coding = field(repr=False)

    @property
    def notes(self) -> list[str]:
        """What the commands would remark on."""
        return notes_on(self.findings, self.coding, self)


class FeedbackPart(NamedTuple):
    """One request of an input."""

    truth: Csi  # what was sent, or its reference
    recovered: Csi
    outcome: Outcome


class CsiClient(Connection):
    """`options` are the flags of `mimolink feedback`: see `Options`."""

    def feedback(
        self,
        csi: ArrayLike | CsiSource,
        codec: str | None = None,
        bits: int | None = None,
        *,
        reference: ArrayLike | CsiSource | None = None,
        **options: Unpack[Options],
    ) -> Feedback:
        """Send CSI from the UE at this address to its BS. reference: what to score against."""
        coding, reading = Coding.split(codec, bits, options)
        source = CsiSource.of(csi, **reading)
        clean = None if reference is None else CsiSource.like(reference, source.axes)
        result = Feedback(
            csi=np.empty(0, np.complex64),
            arrangement=source.arrangement,
            findings=source.findings,
            coding=coding,
        )
        for _, recovered, outcome in self.feedback_parts(source, coding, clean):
            if not result.samples:
                result.csi = np.empty((len(source), *recovered.shape[1:]), np.complex64)
            result.csi[result.samples : result.samples + len(recovered)] = recovered
            result.add(outcome)
        result.csi = result.quantity.restore(result.csi, source.arrangement)
        return result

    def feedback_parts(
        self, source: CsiSource, coding: Coding, reference: CsiSource | None = None
    ) -> Iterator[FeedbackPart]:
        """Request by request, for inputs larger than memory."""
        coding = coding.for_source(source)
        if reference:
            reference = _as_truth("the reference", reference, len(source), source.layout)
        if coding.in_sequence:
            for part in send_sequences(self, source, coding, reference):
                yield FeedbackPart(part.truth, part.recovered, part.outcome)
            return
        requests = _reports(ue_pb2.FeedbackCsiRequest, source, coding)
        if reference:
            requests = map(_with_reference, requests, reference.blocks())
        for truth, response in self._calls(self._ue.FeedbackCsi, requests):
            outcome = get_outcome(response.outcome, len(truth))
            outcome.quantity = _quantity(response, coding.precoders)
            if coding.uplink:
                check_has_uplink(bool(outcome.uplink))
            yield FeedbackPart(truth, get_tensor(response.csi, np.complex64, "the reply"), outcome)

    def encode(
        self,
        csi: ArrayLike | CsiSource,
        codec: str | None = None,
        bits: int | None = None,
        *,
        scored: bool = True,
        **options: Unpack[Options],
    ) -> Codewords:
        """Have the UE at this address encode CSI. `scored=False` spares it a decoding."""
        coding, reading = Coding.split(codec, bits, options)
        coding.check_uplink(False)
        source = CsiSource.of(csi, **reading)
        coding = coding.for_source(source)
        for _ in range(ENCODING_TRIES):  # a new model may come part of the way
            outcome, parts = Outcome(), []
            for codewords, own in self._encode_parts(source, coding, scored):
                outcome.add(own)
                parts.append(codewords)
            if all(part.header == parts[0].header for part in parts):
                return replace(
                    Codewords.join(parts), arrangement=source.arrangement, nmse_db=outcome.nmse_db
                )
        raise UnavailableError(
            f"the UEs at {self.address} have different models. Give them the same, or name a codec."
        )

    def transmit(
        self, csi: ArrayLike | CsiSource, codec: str | None = None, **options: Unpack[Options]
    ) -> Transmission:
        """Have the UE at this address turn CSI into symbols, for your own channel."""
        coding, reading = Coding.split(codec, None, options)
        coding.check_uplink(True)
        source = CsiSource.of(csi, **reading)
        parts = [sent for sent, _ in self._encode_parts(source, coding.for_source(source), False)]
        return Transmission.join(parts, source.arrangement)

    def receive(
        self, sent: Transmission, received: ArrayLike, noise_variance: ArrayLike
    ) -> Reception:
        """Have the BS at this address recover CSI from equalised symbols, (samples, N)."""
        parts: list[Reception] = []
        for symbols, variances in sent.sequences(received, noise_variance):
            if sent.format.refresh:
                with BsStream(self) as stream:
                    parts += stream.receive(sent, symbols, variances)
                continue
            for part in cut(sent.header.layout.block, symbols, variances):
                request = bs_pb2.DecodeCsiRequest()
                put_received(request.symbols, sent, *part)
                parts.append(get_reception(self._call(self._bs.DecodeCsi, request)))
        return Reception.join(parts, sent)

    def _encode_parts(
        self, source: CsiSource, coding: Coding, scored: bool
    ) -> Iterator[tuple[Any, Outcome]]:
        if coding.in_sequence:
            for part in send_sequences(self, source, coding, encode_only=True):
                yield part.sent, part.outcome
            return
        requests = _reports(ue_pb2.EncodeCsiRequest, source, coding, unscored=not scored)
        for sent, response in self._calls(self._ue.EncodeCsi, requests):
            yield get_sent(response, coding), get_outcome(response.outcome, len(sent))

    def decode(
        self,
        codewords: Codewords,
        true_csi: ArrayLike | CsiSource | None = None,
        *,
        precoders: bool = False,
    ) -> Csi:
        """Have the BS at this address recover CSI. With `true_csi`, the BS scores it too.

        precoders: `true_csi` is the ideal precoders, though a channel was encoded.
        """
        check_codewords(codewords)
        header, layout = codewords.header, codewords.header.layout
        if header.is_tracked:
            if true_csi is not None:
                raise InvalidInputError("the BS does not score tracked reports. Give no true CSI.")
            with BsStream(self) as stream:
                return stream.decode(codewords)
        axes = codewords.arrangement.names if codewords.arrangement else layout.axes
        truth = None
        if true_csi is not None and precoders:
            truth, layout = CsiSource.of(true_csi, precoders=True), header.precoder_layout
            if truth.layout.shape == layout.shape[1:] and layout.ue_antennas == 1:
                layout = truth.layout
        elif true_csi is not None:
            truth = CsiSource.like(true_csi, axes)
        if truth:
            truth = _as_truth("the true CSI", truth, len(codewords), layout)

        def requests() -> Iterator[tuple[None, bs_pb2.DecodeCsiRequest]]:
            for start in range(0, len(codewords), layout.block):
                request = bs_pb2.DecodeCsiRequest()
                put_codewords(
                    request.codewords, header, codewords.packed[start : start + layout.block]
                )
                if truth:
                    true, request.precoders = truth.read(start, start + layout.block), precoders
                    put_tensor(
                        request.true_csi, true[:, None] if precoders and true.ndim == 3 else true
                    )
                yield None, request

        responses = [response for _, response in self._calls(self._bs.DecodeCsi, requests())]
        csi = np.concatenate([get_tensor(r.csi, np.complex64, "the reply") for r in responses])
        return _quantity(responses[0]).restore(csi, codewords.arrangement)


def _quantity(response: Any, asked: Precoders | None = None) -> Quantity:
    """Some codecs give precoders unasked."""
    return asked or (Precoders() if response.precoders else CHANNEL)


def _as_truth(what: str, other: CsiSource, samples: int, layout: Layout) -> CsiSource:
    own = other.layout
    if (len(other), own.shape, own.domain) != (samples, layout.shape, layout.domain):
        raise InvalidInputError(
            f"{what} has {len(other)} samples of {own}, but {samples} of {layout} were sent."
        )
    return other.with_nulls_of(layout)


def _reports(
    request_type: Any, source: CsiSource, coding: Coding, **fields: Any
) -> Iterator[tuple[Csi, Any]]:
    first_sample = 0
    for block in source.blocks():
        request = request_type(**fields)
        put_coding(request.report, coding, first_sample)
        first_sample += len(block)
        put_report(request.report, block, source.layout)
        yield block, request


def _with_reference(sent: tuple[Csi, Any], reference: Csi) -> tuple[Csi, Any]:
    put_tensor(sent[1].reference, reference)
    return reference, sent[1]
