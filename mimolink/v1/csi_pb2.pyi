from mimolink.v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Domain(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DOMAIN_UNSPECIFIED: _ClassVar[Domain]
    DOMAIN_ANGLE_DELAY: _ClassVar[Domain]
    DOMAIN_FREQUENCY: _ClassVar[Domain]
    DOMAIN_PRECODERS: _ClassVar[Domain]
DOMAIN_UNSPECIFIED: Domain
DOMAIN_ANGLE_DELAY: Domain
DOMAIN_FREQUENCY: Domain
DOMAIN_PRECODERS: Domain

class CsiReport(_message.Message):
    __slots__ = ("csi", "domain", "panel", "codec", "bits", "target_nmse_db", "snr_db", "rank", "auto_rank", "subbands", "bwp_start", "grid", "subcarriers", "nulls", "panel_is_found", "max_nmse_db", "check_bits", "uplink")
    CSI_FIELD_NUMBER: _ClassVar[int]
    DOMAIN_FIELD_NUMBER: _ClassVar[int]
    PANEL_FIELD_NUMBER: _ClassVar[int]
    CODEC_FIELD_NUMBER: _ClassVar[int]
    BITS_FIELD_NUMBER: _ClassVar[int]
    TARGET_NMSE_DB_FIELD_NUMBER: _ClassVar[int]
    SNR_DB_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    AUTO_RANK_FIELD_NUMBER: _ClassVar[int]
    SUBBANDS_FIELD_NUMBER: _ClassVar[int]
    BWP_START_FIELD_NUMBER: _ClassVar[int]
    GRID_FIELD_NUMBER: _ClassVar[int]
    SUBCARRIERS_FIELD_NUMBER: _ClassVar[int]
    NULLS_FIELD_NUMBER: _ClassVar[int]
    PANEL_IS_FOUND_FIELD_NUMBER: _ClassVar[int]
    MAX_NMSE_DB_FIELD_NUMBER: _ClassVar[int]
    CHECK_BITS_FIELD_NUMBER: _ClassVar[int]
    UPLINK_FIELD_NUMBER: _ClassVar[int]
    csi: _common_pb2.Tensor
    domain: Domain
    panel: str
    codec: str
    bits: int
    target_nmse_db: float
    snr_db: float
    rank: int
    auto_rank: bool
    subbands: int
    bwp_start: int
    grid: str
    subcarriers: str
    nulls: str
    panel_is_found: bool
    max_nmse_db: float
    check_bits: int
    uplink: Uplink
    def __init__(self, csi: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., domain: _Optional[_Union[Domain, str]] = ..., panel: _Optional[str] = ..., codec: _Optional[str] = ..., bits: _Optional[int] = ..., target_nmse_db: _Optional[float] = ..., snr_db: _Optional[float] = ..., rank: _Optional[int] = ..., auto_rank: _Optional[bool] = ..., subbands: _Optional[int] = ..., bwp_start: _Optional[int] = ..., grid: _Optional[str] = ..., subcarriers: _Optional[str] = ..., nulls: _Optional[str] = ..., panel_is_found: _Optional[bool] = ..., max_nmse_db: _Optional[float] = ..., check_bits: _Optional[int] = ..., uplink: _Optional[_Union[Uplink, _Mapping]] = ...) -> None: ...

class Uplink(_message.Message):
    __slots__ = ("symbols", "snr_db", "channel", "scheme", "true_snr_db", "seed", "first_sample")
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    SNR_DB_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    SCHEME_FIELD_NUMBER: _ClassVar[int]
    TRUE_SNR_DB_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    FIRST_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    symbols: int
    snr_db: float
    channel: str
    scheme: str
    true_snr_db: float
    seed: int
    first_sample: int
    def __init__(self, symbols: _Optional[int] = ..., snr_db: _Optional[float] = ..., channel: _Optional[str] = ..., scheme: _Optional[str] = ..., true_snr_db: _Optional[float] = ..., seed: _Optional[int] = ..., first_sample: _Optional[int] = ...) -> None: ...

class SymbolFormat(_message.Message):
    __slots__ = ("scheme", "symbols", "digital_bits", "symbol_bits", "analogue_power", "expected_error", "refresh", "analogue_values")
    SCHEME_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    DIGITAL_BITS_FIELD_NUMBER: _ClassVar[int]
    SYMBOL_BITS_FIELD_NUMBER: _ClassVar[int]
    ANALOGUE_POWER_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_ERROR_FIELD_NUMBER: _ClassVar[int]
    REFRESH_FIELD_NUMBER: _ClassVar[int]
    ANALOGUE_VALUES_FIELD_NUMBER: _ClassVar[int]
    scheme: str
    symbols: int
    digital_bits: int
    symbol_bits: int
    analogue_power: float
    expected_error: float
    refresh: int
    analogue_values: int
    def __init__(self, scheme: _Optional[str] = ..., symbols: _Optional[int] = ..., digital_bits: _Optional[int] = ..., symbol_bits: _Optional[int] = ..., analogue_power: _Optional[float] = ..., expected_error: _Optional[float] = ..., refresh: _Optional[int] = ..., analogue_values: _Optional[int] = ...) -> None: ...

class Symbols(_message.Message):
    __slots__ = ("header", "format", "values", "noise_variances")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    NOISE_VARIANCES_FIELD_NUMBER: _ClassVar[int]
    header: Codewords
    format: SymbolFormat
    values: _common_pb2.Tensor
    noise_variances: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, header: _Optional[_Union[Codewords, _Mapping]] = ..., format: _Optional[_Union[SymbolFormat, _Mapping]] = ..., values: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., noise_variances: _Optional[_Iterable[float]] = ...) -> None: ...

class Codewords(_message.Message):
    __slots__ = ("codec", "model_id", "sample_shape", "domain", "panel", "bits", "target_nmse_db", "samples", "packed", "precoders", "grid")
    CODEC_FIELD_NUMBER: _ClassVar[int]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_SHAPE_FIELD_NUMBER: _ClassVar[int]
    DOMAIN_FIELD_NUMBER: _ClassVar[int]
    PANEL_FIELD_NUMBER: _ClassVar[int]
    BITS_FIELD_NUMBER: _ClassVar[int]
    TARGET_NMSE_DB_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    PRECODERS_FIELD_NUMBER: _ClassVar[int]
    GRID_FIELD_NUMBER: _ClassVar[int]
    codec: str
    model_id: str
    sample_shape: _containers.RepeatedScalarFieldContainer[int]
    domain: Domain
    panel: str
    bits: int
    target_nmse_db: float
    samples: int
    packed: bytes
    precoders: PrecoderFormat
    grid: str
    def __init__(self, codec: _Optional[str] = ..., model_id: _Optional[str] = ..., sample_shape: _Optional[_Iterable[int]] = ..., domain: _Optional[_Union[Domain, str]] = ..., panel: _Optional[str] = ..., bits: _Optional[int] = ..., target_nmse_db: _Optional[float] = ..., samples: _Optional[int] = ..., packed: _Optional[bytes] = ..., precoders: _Optional[_Union[PrecoderFormat, _Mapping]] = ..., grid: _Optional[str] = ...) -> None: ...

class PrecoderFormat(_message.Message):
    __slots__ = ("rank", "auto_rank", "subbands", "bwp_start")
    RANK_FIELD_NUMBER: _ClassVar[int]
    AUTO_RANK_FIELD_NUMBER: _ClassVar[int]
    SUBBANDS_FIELD_NUMBER: _ClassVar[int]
    BWP_START_FIELD_NUMBER: _ClassVar[int]
    rank: int
    auto_rank: bool
    subbands: int
    bwp_start: int
    def __init__(self, rank: _Optional[int] = ..., auto_rank: _Optional[bool] = ..., subbands: _Optional[int] = ..., bwp_start: _Optional[int] = ...) -> None: ...

class CsiOutcome(_message.Message):
    __slots__ = ("codec", "model_id", "bits_per_sample", "nmse_db", "scored_samples", "fell_back_from", "fallback_samples", "sgcs", "unused_bits_per_sample", "snr_db", "uplink", "failed")
    CODEC_FIELD_NUMBER: _ClassVar[int]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    BITS_PER_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    NMSE_DB_FIELD_NUMBER: _ClassVar[int]
    SCORED_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    FELL_BACK_FROM_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    SGCS_FIELD_NUMBER: _ClassVar[int]
    UNUSED_BITS_PER_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    SNR_DB_FIELD_NUMBER: _ClassVar[int]
    UPLINK_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    codec: str
    model_id: str
    bits_per_sample: float
    nmse_db: float
    scored_samples: int
    fell_back_from: str
    fallback_samples: int
    sgcs: float
    unused_bits_per_sample: float
    snr_db: float
    uplink: SymbolFormat
    failed: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, codec: _Optional[str] = ..., model_id: _Optional[str] = ..., bits_per_sample: _Optional[float] = ..., nmse_db: _Optional[float] = ..., scored_samples: _Optional[int] = ..., fell_back_from: _Optional[str] = ..., fallback_samples: _Optional[int] = ..., sgcs: _Optional[float] = ..., unused_bits_per_sample: _Optional[float] = ..., snr_db: _Optional[float] = ..., uplink: _Optional[_Union[SymbolFormat, _Mapping]] = ..., failed: _Optional[_Iterable[int]] = ...) -> None: ...
