"""The one place where codecs are wrapped in one another.

checked ( tracked ( default ( model, paths ) ) )      each may be left out
a model or paths = auto rank ( as precoders ( the codec itself ) )
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from mimolink.core import limits
from mimolink.csi.codecs.etype2.doppler import DopplerCodec
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.codecs.nesting import Checked, Choice, Named, Periodic, Tracked, mismatched_header
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import CHANNEL, Precoders, Quantity
from mimolink.csi.codecs.request import Coding
from mimolink.csi.compose.as_precoders import EigenvectorCodec
from mimolink.csi.compose.auto_rank import AutoRankCodec
from mimolink.csi.compose.checked import CheckedCodec
from mimolink.csi.compose.default import MODE_BITS, DefaultCodec
from mimolink.csi.compose.tracking.codec import PREFIX_BITS, TRACKER, TrackingCodec
from mimolink.csi.signal.layout import Layout
from mimolink.csi.signal.precoders import MOST_RANK
from mimolink.errors import InvalidInputError, TooFewBitsError, UnknownModelError, taking_bits

Find = Callable[[Named, Quantity], Codec]  # gives the very codec that a name and an id stand for

BITS_PER_UE_ANTENNA = 1024  # of a channel, with neither a codec nor bits named


def form_of(codec: Codec, quantity: Quantity) -> Codec:
    """The codec as one of `quantity`: its own form of that, or else given eigenvectors as CSI."""
    if not isinstance(quantity, Precoders):
        return codec.for_quantity(quantity) or codec
    if quantity.rank != "auto":
        return codec.for_quantity(quantity) or EigenvectorCodec(codec, quantity)
    ranks = range(1, MOST_RANK + 1)
    return AutoRankCodec({n: form_of(codec, replace(quantity, rank=n)) for n in ranks}, quantity)


def plan_named(codec: Codec, layout: Layout, coding: Coding) -> Plan:
    """How one codec will encode samples of this layout."""
    if coding.track and isinstance(codec, DopplerCodec):
        return codec.plan(layout, coding)
    if coding.check_bits:
        return _checked(lambda own: plan_named(codec, layout, own), coding)
    if coding.track:
        return _tracked(lambda own: plan_named(codec, layout, own), coding)
    form = form_of(codec, coding.precoders) if coding.precoders else codec
    header = form.header(layout, coding.bits, coding.target_nmse_db)
    return Plan(form, replace(header, snr_db=coding.snr_db))


def plan_default(models: Iterable[Codec], paths: Codec, layout: Layout, coding: Coding) -> Plan:
    """The first of the models that fits, beside paths. With none, paths alone."""
    if coding.target_nmse_db is not None:
        return plan_named(paths, layout, coding)
    if coding.bits is None and not coding.precoders:
        coding = replace(coding, bits=min(BITS_PER_UE_ANTENNA * layout.ue_antennas, limits.BITS))
    if coding.check_bits:
        return _checked(lambda own: plan_default(models, paths, layout, own), coding)
    if coding.track:
        return _tracked(lambda own: plan_default(models, paths, layout, own), coding)
    alone = plan_named(paths, layout, coding)
    payload = replace(coding, bits=(coding.bits or alone.header.bits) - MODE_BITS)
    for model in models:
        with suppress(InvalidInputError):  # it does not fit
            if _was_made_for(model, layout, coding.precoders):
                plans = [plan_named(codec, layout, payload) for codec in (model, paths)]
                codec = DefaultCodec(plans, coding.max_nmse_db)
                return Plan(codec, codec.own_header)
    return alone


def plan_decoding(header: Header, find: Find) -> Plan:
    """How to decode these codewords."""
    match header.nesting:
        case Checked(width, inner):
            if header.bits != inner.bits + width:
                raise mismatched_header()
            return Plan(CheckedCodec(plan_payload(header.of_nested(inner), find), width), header)
        case Tracked(tracker, intra):
            if tracker != TRACKER:
                raise UnknownModelError(f"there is no tracker {tracker[:32]}. Upgrade mimolink.")
            plan = plan_payload(header.of_nested(intra), find)
            return Plan(TrackingCodec(plan, header.bits), header)
        case Periodic(report):
            if isinstance(report.nesting, Named) and isinstance(header.quantity, Precoders):
                coding = Coding(bits=header.bits, precoders=header.quantity, track=True)
                plan = plan_named(find(report.nesting, header.quantity), header.layout, coding)
                if plan.header == header:
                    return plan
            raise mismatched_header()
        case Choice():
            return Plan(DefaultCodec([plan_payload(mode, find) for mode in header.modes]), header)
        case Named() as named:
            codec = form_of(find(named, header.quantity), header.quantity)
            if codec.header(header.layout, header.bits, header.target_nmse_db).bits != header.bits:
                raise InvalidInputError(f"{codec.name} makes no codewords of {header.bits} bits.")
            return Plan(codec, header)


def plan_payload(header: Header, find: Find) -> Plan:
    """The same, for codewords within others or within symbols.

    Only a bare codeword's header may leave it to the codec to say that it holds precoders.
    """
    if (plan := plan_decoding(header, find)).codec.quantity != header.quantity:
        raise InvalidInputError("the codewords mix channels and precoders.")
    return plan


def _checked(plan_inner: Callable[[Coding], Plan], coding: Coding) -> Plan:
    """Around the plan that would serve `coding` without a CRC, in the bits that are left."""
    if coding.bits and coding.bits <= coding.check_bits:
        raise TooFewBitsError(f"a report needs more bits than the {coding.check_bits} of its CRC.")
    with taking_bits("The CRC", coding.check_bits):
        room = coding.bits and coding.bits - coding.check_bits
        inner = plan_inner(replace(coding, bits=room, check_bits=0))
    codec = CheckedCodec(inner, coding.check_bits)
    return Plan(codec, codec.own_header)


def _tracked(plan_intra: Callable[[Coding], Plan], coding: Coding) -> Plan:
    """Around the plan that would serve `coding` without tracking, in the bits that are left."""
    if coding.bits and coding.bits <= PREFIX_BITS:
        raise TooFewBitsError(f"a tracked report needs more than {PREFIX_BITS} bits.")
    with taking_bits("Tracking", PREFIX_BITS):
        room = coding.bits and coding.bits - PREFIX_BITS
        intra = plan_intra(replace(coding, bits=room, track=False))
    codec = TrackingCodec(intra, coding.bits or PREFIX_BITS + intra.header.bits)
    return Plan(codec, codec.own_header)


def _was_made_for(model: Codec, layout: Layout, precoders: Precoders | None) -> bool:
    """For channels, or for precoders. One that lacks a rank would cap `auto` in silence."""
    if not precoders:
        return model.quantity == CHANNEL
    form = model.for_quantity(replace(precoders, rank=precoders.layers(layout)))
    return bool(form and form.header(layout))
