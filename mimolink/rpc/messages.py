"""Between protobuf messages and arrays. All that arrives is checked here."""

import math
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimolink.core import limits
from mimolink.core.arrays import Float32Array
from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.nesting import MOST_MODES, parse_nesting
from mimolink.csi.codecs.plan import Plan
from mimolink.csi.codecs.quantity import CHANNEL, Precoders
from mimolink.csi.codecs.request import Coding, Uplink
from mimolink.csi.io.findings import Findings
from mimolink.csi.signal.layout import Csi, Domain, Layout, check_finite
from mimolink.csi.signal.metrics import Mean
from mimolink.csi.signal.nulls import LEAST_SAMPLES
from mimolink.csi.signal.survey import Survey
from mimolink.errors import InvalidInputError, LimitExceededError, SetupError
from mimolink.link.outcome import Outcome
from mimolink.radio.qam import Symbols
from mimolink.uplink.transmission import Reception, SymbolFormat, Transmission, checked_reception
from mimolink.v1 import common_pb2, csi_pb2

DTYPES = {np.complex64: common_pb2.D_TYPE_COMPLEX64, np.uint8: common_pb2.D_TYPE_UINT8}
PART_DTYPES = {common_pb2.D_TYPE_COMPLEX_INT16: "<i2", common_pb2.D_TYPE_COMPLEX_FLOAT16: "<f2"}
DOMAINS = {
    Domain.ANGLE_DELAY: csi_pb2.DOMAIN_ANGLE_DELAY,
    Domain.FREQUENCY: csi_pb2.DOMAIN_FREQUENCY,
    Domain.PRECODERS: csi_pb2.DOMAIN_PRECODERS,
}
MOST_AXES = 4
LONGEST_NAME = 48
LONGEST_NAMES = MOST_MODES * (LONGEST_NAME + 1)
CACHED = 256
COMPLEX64 = np.dtype(np.complex64)

# Messages are filled in place: passing one to another's constructor would copy its bytes.


def put_tensor(tensor: common_pb2.Tensor, array: NDArray[Any]) -> None:
    tensor.dtype = DTYPES[array.dtype.type]
    tensor.shape.extend(array.shape)
    tensor.data = array.tobytes()


def get_tensor(tensor: common_pb2.Tensor, dtype: type[np.generic], what: str) -> NDArray[Any]:
    if tensor.dtype != DTYPES[dtype]:
        raise InvalidInputError(
            f"{what} must have the dtype {common_pb2.DType.Name(DTYPES[dtype])}."
        )
    return _array(tensor, np.dtype(dtype), what)


def _array(tensor: common_pb2.Tensor, dtype: np.dtype[Any], what: str) -> NDArray[Any]:
    if not 1 <= len(tensor.shape) <= MOST_AXES:
        raise InvalidInputError(f"{what} has a shape of {len(tensor.shape)} axes.")
    shape, data = tuple(tensor.shape), tensor.data
    size = math.prod(shape) * dtype.itemsize
    if not size:
        raise InvalidInputError(f"{what} is empty: its shape is {shape}.")
    check_bytes(size, what)
    if size != len(data):
        raise InvalidInputError(f"{what} of shape {shape} takes {size} bytes, but has {len(data)}.")
    return np.ndarray(shape, dtype, data)


def check_bytes(size: int, what: str) -> None:
    if size > limits.TENSOR_BYTES:
        raise LimitExceededError(
            f"{what} takes {size:,} bytes, and the limit is {limits.TENSOR_BYTES:,}. "
            "Send it in parts."
        )


def put_report(report: csi_pb2.CsiReport, csi: Csi, layout: Layout) -> None:
    put_tensor(report.csi, csi)
    report.MergeFrom(_layout_message(layout))


def get_report(report: csi_pb2.CsiReport) -> tuple[Csi, Layout]:
    """With zeros at its nulls. An SNR that only the batch as a whole shows is put in `report`."""
    csi, layout = get_unsurveyed(report)
    if layout.in_frequency and not report.grid:

        def read(start: int, stop: int) -> Csi:
            return csi[start:stop]

        layout = Survey(layout, report.subcarriers, report.nulls).read_all(read, len(csi))
        if len(csi) >= LEAST_SAMPLES and get_coding(report).needs_snr:
            snr_db = Findings(layout, read, len(csi), {}).shared_snr_db
            report.MergeFrom(csi_pb2.CsiReport(snr_db=snr_db))
    return layout.zeroed(csi), layout


def get_unsurveyed(report: csi_pb2.CsiReport) -> tuple[Csi, Layout]:
    """The CSI as it was sent, and only what is stated of its layout."""
    csi = get_csi(report.csi, "the CSI")
    layout = _layout(csi.shape[1:], report.domain, report.panel[:LONGEST_NAME], report.grid)
    if (report.grid or not layout.in_frequency) and (report.subcarriers or report.nulls):
        raise InvalidInputError(
            "subcarriers and nulls need the frequency domain, and no grid beside them."
        )
    return csi, layout


def put_coding(report: csi_pb2.CsiReport, coding: Coding, first_sample: int = 0) -> None:
    report.MergeFrom(_coding_message(coding))
    if coding.uplink:
        report.uplink.first_sample = first_sample


def get_coding(report: csi_pb2.CsiReport) -> Coding:
    rank = "auto" if report.auto_rank else report.rank or None
    return _coding(
        report.codec[: 2 * LONGEST_NAME] or None,
        optional(report, "bits"),
        optional(report, "target_nmse_db"),
        optional(report, "snr_db"),
        Precoders.asked(rank, report.subbands or None, report.bwp_start or None),
        max_nmse_db=optional(report, "max_nmse_db"),
        panel_is_found=report.panel_is_found or not report.panel,
        check_bits=report.check_bits,
        uplink=get_uplink(report.uplink) if report.HasField("uplink") else None,
    )


def get_uplink(message: csi_pb2.Uplink) -> Uplink:
    kinds = message.channel or Uplink.channel, message.scheme or Uplink.scheme
    simulated = optional(message, "true_snr_db"), optional(message, "seed")
    return Uplink(message.symbols, message.snr_db, *kinds, *simulated)


def get_csi(tensor: common_pb2.Tensor, what: str) -> Csi:
    if part := PART_DTYPES.get(tensor.dtype):
        check_bytes(
            math.prod(tensor.shape[:MOST_AXES]) * COMPLEX64.itemsize, f"{what}, as complex64,"
        )
        csi = (
            _array(tensor, np.dtype((part, 2)), what).astype(np.float32).view(np.complex64)[..., 0]
        )
    else:
        csi = get_tensor(tensor, np.complex64, what)
    _check_batch(len(csi))
    check_finite(csi, origin=what)
    return csi


def get_truth(tensor: common_pb2.Tensor, what: str, samples: int, layout: Layout) -> Csi:
    """CSI to score against, like that which was encoded, and with zeros at the same nulls."""
    if (truth := get_csi(tensor, what)).shape != (shape := (samples, *layout.shape)):
        raise InvalidInputError(f"{what} has shape {truth.shape}, but the CSI had {shape}.")
    return layout.zeroed(truth)


def put_codewords(message: csi_pb2.Codewords, header: Header, packed: NDArray[np.uint8]) -> None:
    message.MergeFrom(_header_message(header))
    message.samples, message.packed = len(packed), packed.tobytes()


def get_codewords(message: csi_pb2.Codewords) -> Codewords:
    samples, packed = message.samples, message.packed
    if not samples:
        raise InvalidInputError("the batch of codewords is empty.")
    _check_batch(samples)
    header = _get_header(message)
    if len(packed) != samples * header.row_bytes:
        raise InvalidInputError(
            f"the codewords are cut or padded: {samples} of {header.bits} bits take "
            f"{samples * header.row_bytes} bytes, but there are {len(packed)}."
        )
    return Codewords(header, np.ndarray((samples, header.row_bytes), np.uint8, packed))


def put_symbols(message: csi_pb2.Symbols, sent: Transmission) -> None:
    message.header.MergeFrom(_header_message(sent.header))
    message.format.MergeFrom(csi_pb2.SymbolFormat(**vars(sent.format)))
    put_tensor(message.values, sent.symbols)


def put_received(
    message: csi_pb2.Symbols, sent: Transmission, received: Symbols, variances: Float32Array
) -> None:
    put_symbols(message, replace(sent, symbols=received))
    message.noise_variances.extend(variances.tolist())


def get_symbols(message: csi_pb2.Symbols) -> Transmission:
    symbols = get_tensor(message.values, np.complex64, "the symbols")
    return Transmission(_get_header(message.header), _get_format(message.format), symbols)


def get_received(message: csi_pb2.Symbols) -> tuple[Transmission, Float32Array]:
    """With the symbols as they arrived, and each sample's noise variance."""
    arrived, variances = get_symbols(message), message.noise_variances[: limits.BATCH + 1]
    symbols, checked = checked_reception(arrived.symbols, variances, arrived.format)
    _check_batch(len(symbols))
    return replace(arrived, symbols=symbols), checked


def get_sent(response: Any, coding: Coding) -> Any:
    """Of a UE's reply: Codewords or, for a coding with an uplink, a Transmission."""
    if not coding.uplink:
        return get_codewords(response.codewords)
    check_has_uplink(response.HasField("symbols"))
    return get_symbols(response.symbols)


def check_has_uplink(has_uplink: bool) -> None:
    """An earlier UE ignores the field, and would give the scores of a perfect link."""
    if not has_uplink:
        raise SetupError("this UE cannot send reports as symbols. Upgrade it.")


def get_reception(response: Any) -> Reception:
    """Of a BS's reply."""
    csi = get_tensor(response.csi, np.complex64, "the BS's reply")
    return Reception(csi, np.isin(np.arange(len(csi)), response.failed))


def put_reception(response: Any, reception: Reception) -> None:
    put_tensor(response.csi, reception.csi)
    response.failed.extend(reception.failures)


def _get_format(message: csi_pb2.SymbolFormat) -> SymbolFormat:
    return SymbolFormat(*(getattr(message, field.name) for field in fields(SymbolFormat)))


def _get_header(message: csi_pb2.Codewords) -> Header:
    if max(len(message.codec), len(message.model_id)) > LONGEST_NAMES:
        raise InvalidInputError(f"a codec's name and id have at most {LONGEST_NAMES} characters.")
    shape = tuple(message.sample_shape[: MOST_AXES + 1])
    return _header(
        _nesting(message.codec, message.model_id),
        _layout(shape, message.domain, message.panel[:LONGEST_NAME], message.grid),
        message.bits,
        optional(message, "target_nmse_db"),
        quantity=_quantity(message.precoders) if message.HasField("precoders") else CHANNEL,
    )


def put_outcome(message: csi_pb2.CsiOutcome, outcome: Outcome) -> None:
    message.codec, message.model_id = outcome.codec, "+".join(outcome.model_ids.values())
    message.bits_per_sample = outcome.bits_per_sample
    if outcome.unused_bits:
        message.unused_bits_per_sample = outcome.unused_bits_per_sample
    if outcome.fell_back_from:
        message.fell_back_from = outcome.fell_back_from
        message.fallback_samples = outcome.fallback_samples
    if outcome.uplink:
        message.MergeFrom(csi_pb2.CsiOutcome(uplink=vars(outcome.uplink), failed=outcome.failures))
    if outcome.errors.count:
        message.scored_samples = outcome.errors.count
        for name, score in outcome.quantity.scores(outcome.errors).items():
            setattr(message, name, score)


def get_outcome(message: csi_pb2.CsiOutcome, samples: int) -> Outcome:
    of_precoders, scored = message.HasField("sgcs"), message.scored_samples
    error = 1 - message.sgcs if of_precoders else 10 ** (message.nmse_db / 10)
    return Outcome(
        samples,
        message.fallback_samples,
        message.fell_back_from or None,
        message.bits_per_sample * samples,
        dict(zip(message.codec.split("+"), message.model_id.split("+"), strict=True)),
        Precoders() if of_precoders else CHANNEL,
        Mean(error * scored, scored),
        message.unused_bits_per_sample * samples,
        _get_format(message.uplink) if message.HasField("uplink") else None,
        list(message.failed),
    )


def reply_bytes(plan: Plan, samples: int) -> int:
    """What the recovered CSI will take. Refuses, before any work, more than a reply can hold."""
    size = samples * math.prod(plan.codec.quantity.shape(plan.header.layout)) * COMPLEX64.itemsize
    check_bytes(size, "the recovered CSI")
    return size


def optional(message: Any, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None


def _check_batch(samples: int) -> None:
    if samples > limits.BATCH:
        raise LimitExceededError(
            f"a batch of {samples} samples is past the limit of {limits.BATCH}. Send it in parts."
        )


def _quantity(message: csi_pb2.PrecoderFormat) -> Precoders:
    return Precoders(
        "auto" if message.auto_rank else message.rank or None,
        message.subbands or None,
        message.bwp_start,
    )


def _precoder_fields(precoders: Precoders) -> dict[str, Any]:
    rank = {"auto_rank": True} if precoders.rank == "auto" else {"rank": precoders.rank}
    return rank | {"subbands": precoders.subbands, "bwp_start": precoders.bwp_start}


def _layout_fields(layout: Layout) -> dict[str, Any]:
    texts = {"panel": str(layout.panel or ""), "grid": str(layout.grid or "")}
    return texts | {"domain": DOMAINS[layout.domain]}


# Requests repeat their headers, and a header keeps what it has worked out.
_header, _coding = lru_cache(CACHED)(Header), lru_cache(CACHED)(Coding)
_nesting = lru_cache(CACHED)(parse_nesting)


@lru_cache(CACHED)
def _layout(shape: tuple[int, ...], domain: int, panel: str, grid: str) -> Layout:
    if domain not in (csi_pb2.DOMAIN_UNSPECIFIED, *DOMAINS.values()):
        raise InvalidInputError(f"no domain has the number {domain}.")
    named = next((name for name in DOMAINS if DOMAINS[name] == domain), Domain.ANGLE_DELAY)
    return Layout.parse(shape, named, panel, grid)


@lru_cache(CACHED)
def _layout_message(layout: Layout) -> csi_pb2.CsiReport:
    """Even a plain grid is stated, lest the UE find another in some part of a file."""
    message = csi_pb2.CsiReport(**_layout_fields(layout))
    if layout.in_frequency:
        message.grid = str(layout.grid_or_plain)
    return message


@lru_cache(CACHED)
def _coding_message(coding: Coding) -> csi_pb2.CsiReport:
    if (bits := coding.bits) is not None and (not 1 <= bits <= limits.BITS or bits % 1):
        raise InvalidInputError(f"bits must be a whole number from 1 to {limits.BITS}, not {bits}.")
    return csi_pb2.CsiReport(
        codec=coding.codec,
        bits=bits and int(bits),
        target_nmse_db=coding.target_nmse_db,
        snr_db=coding.snr_db,
        panel_is_found=coding.panel_is_found,
        max_nmse_db=coding.max_nmse_db,
        check_bits=coding.check_bits,
        uplink=vars(coding.uplink) if coding.uplink else None,
        **_precoder_fields(coding.precoders) if coding.precoders else {},
    )


@lru_cache(CACHED)
def _header_message(header: Header) -> csi_pb2.Codewords:
    quantity = header.quantity
    return csi_pb2.Codewords(
        codec=header.codec,
        model_id=header.model_id,
        sample_shape=header.layout.shape,
        bits=header.bits,
        target_nmse_db=header.target_nmse_db,
        precoders=_precoder_fields(quantity) if isinstance(quantity, Precoders) else None,
        **_layout_fields(header.layout),
    )
