from mimolink.v1 import common_pb2 as _common_pb2
from mimolink.v1 import csi_pb2 as _csi_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Direction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DIRECTION_UNSPECIFIED: _ClassVar[Direction]
    DIRECTION_UPLINK: _ClassVar[Direction]
    DIRECTION_DOWNLINK: _ClassVar[Direction]

class Fading(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FADING_UNSPECIFIED: _ClassVar[Fading]
    FADING_RAYLEIGH: _ClassVar[Fading]
    FADING_AWGN: _ClassVar[Fading]
    FADING_OFDM: _ClassVar[Fading]
DIRECTION_UNSPECIFIED: Direction
DIRECTION_UPLINK: Direction
DIRECTION_DOWNLINK: Direction
FADING_UNSPECIFIED: Fading
FADING_RAYLEIGH: Fading
FADING_AWGN: Fading
FADING_OFDM: Fading

class FedBackChannel(_message.Message):
    __slots__ = ("codewords", "nmse_db", "direction", "first_subcarrier")
    CODEWORDS_FIELD_NUMBER: _ClassVar[int]
    NMSE_DB_FIELD_NUMBER: _ClassVar[int]
    DIRECTION_FIELD_NUMBER: _ClassVar[int]
    FIRST_SUBCARRIER_FIELD_NUMBER: _ClassVar[int]
    codewords: _csi_pb2.Codewords
    nmse_db: int
    direction: Direction
    first_subcarrier: int
    def __init__(self, codewords: _Optional[_Union[_csi_pb2.Codewords, _Mapping]] = ..., nmse_db: _Optional[int] = ..., direction: _Optional[_Union[Direction, str]] = ..., first_subcarrier: _Optional[int] = ...) -> None: ...

class KnownChannel(_message.Message):
    __slots__ = ("snr_db", "matrices", "fed_back", "streams")
    SNR_DB_FIELD_NUMBER: _ClassVar[int]
    MATRICES_FIELD_NUMBER: _ClassVar[int]
    FED_BACK_FIELD_NUMBER: _ClassVar[int]
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    snr_db: float
    matrices: _common_pb2.Tensor
    fed_back: FedBackChannel
    streams: int
    def __init__(self, snr_db: _Optional[float] = ..., matrices: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., fed_back: _Optional[_Union[FedBackChannel, _Mapping]] = ..., streams: _Optional[int] = ...) -> None: ...

class ImageModelChoice(_message.Message):
    __slots__ = ("ratio", "name", "id")
    RATIO_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    ratio: str
    name: str
    id: str
    def __init__(self, ratio: _Optional[str] = ..., name: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class ImageHeader(_message.Message):
    __slots__ = ("model", "model_id", "shape", "uses", "streams", "waveform", "samples_per_symbol")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    USES_FIELD_NUMBER: _ClassVar[int]
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    WAVEFORM_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_PER_SYMBOL_FIELD_NUMBER: _ClassVar[int]
    model: str
    model_id: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    uses: int
    streams: int
    waveform: int
    samples_per_symbol: int
    def __init__(self, model: _Optional[str] = ..., model_id: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., uses: _Optional[int] = ..., streams: _Optional[int] = ..., waveform: _Optional[int] = ..., samples_per_symbol: _Optional[int] = ...) -> None: ...

class PlanImageRequest(_message.Message):
    __slots__ = ("shape", "model", "antennas")
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ANTENNAS_FIELD_NUMBER: _ClassVar[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    model: ImageModelChoice
    antennas: int
    def __init__(self, shape: _Optional[_Iterable[int]] = ..., model: _Optional[_Union[ImageModelChoice, _Mapping]] = ..., antennas: _Optional[int] = ...) -> None: ...

class ImagePart(_message.Message):
    __slots__ = ("rows", "columns", "blocks")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedScalarFieldContainer[int]
    columns: _containers.RepeatedScalarFieldContainer[int]
    blocks: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, rows: _Optional[_Iterable[int]] = ..., columns: _Optional[_Iterable[int]] = ..., blocks: _Optional[_Iterable[int]] = ...) -> None: ...

class PlanImageResponse(_message.Message):
    __slots__ = ("header", "parts")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    header: ImageHeader
    parts: _containers.RepeatedCompositeFieldContainer[ImagePart]
    def __init__(self, header: _Optional[_Union[ImageHeader, _Mapping]] = ..., parts: _Optional[_Iterable[_Union[ImagePart, _Mapping]]] = ...) -> None: ...

class EncodeImageRequest(_message.Message):
    __slots__ = ("image", "model", "channel", "samples_per_symbol")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_PER_SYMBOL_FIELD_NUMBER: _ClassVar[int]
    image: _common_pb2.Tensor
    model: ImageModelChoice
    channel: KnownChannel
    samples_per_symbol: int
    def __init__(self, image: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., model: _Optional[_Union[ImageModelChoice, _Mapping]] = ..., channel: _Optional[_Union[KnownChannel, _Mapping]] = ..., samples_per_symbol: _Optional[int] = ...) -> None: ...

class EncodeImageResponse(_message.Message):
    __slots__ = ("header", "symbols")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    header: ImageHeader
    symbols: _common_pb2.Tensor
    def __init__(self, header: _Optional[_Union[ImageHeader, _Mapping]] = ..., symbols: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ...) -> None: ...

class DecodeImageRequest(_message.Message):
    __slots__ = ("header", "received", "channel")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    RECEIVED_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    header: ImageHeader
    received: _common_pb2.Tensor
    channel: KnownChannel
    def __init__(self, header: _Optional[_Union[ImageHeader, _Mapping]] = ..., received: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., channel: _Optional[_Union[KnownChannel, _Mapping]] = ...) -> None: ...

class DecodeImageResponse(_message.Message):
    __slots__ = ("image", "thumbnail_only", "measured", "failure")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    THUMBNAIL_ONLY_FIELD_NUMBER: _ClassVar[int]
    MEASURED_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    image: _common_pb2.Tensor
    thumbnail_only: bool
    measured: Measurements
    failure: str
    def __init__(self, image: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., thumbnail_only: _Optional[bool] = ..., measured: _Optional[_Union[Measurements, _Mapping]] = ..., failure: _Optional[str] = ...) -> None: ...

class Measurements(_message.Message):
    __slots__ = ("snr_db", "frequency_offset", "clock_error_ppm")
    SNR_DB_FIELD_NUMBER: _ClassVar[int]
    FREQUENCY_OFFSET_FIELD_NUMBER: _ClassVar[int]
    CLOCK_ERROR_PPM_FIELD_NUMBER: _ClassVar[int]
    snr_db: float
    frequency_offset: float
    clock_error_ppm: float
    def __init__(self, snr_db: _Optional[float] = ..., frequency_offset: _Optional[float] = ..., clock_error_ppm: _Optional[float] = ...) -> None: ...

class RadioFaults(_message.Message):
    __slots__ = ("phase_error_deg", "gain_error_db", "clip_db", "channel_error_db", "true_snr_db")
    PHASE_ERROR_DEG_FIELD_NUMBER: _ClassVar[int]
    GAIN_ERROR_DB_FIELD_NUMBER: _ClassVar[int]
    CLIP_DB_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_ERROR_DB_FIELD_NUMBER: _ClassVar[int]
    TRUE_SNR_DB_FIELD_NUMBER: _ClassVar[int]
    phase_error_deg: _containers.RepeatedScalarFieldContainer[float]
    gain_error_db: _containers.RepeatedScalarFieldContainer[float]
    clip_db: float
    channel_error_db: float
    true_snr_db: float
    def __init__(self, phase_error_deg: _Optional[_Iterable[float]] = ..., gain_error_db: _Optional[_Iterable[float]] = ..., clip_db: _Optional[float] = ..., channel_error_db: _Optional[float] = ..., true_snr_db: _Optional[float] = ...) -> None: ...

class Simulation(_message.Message):
    __slots__ = ("fading", "antennas", "streams", "faults", "reported")
    FADING_FIELD_NUMBER: _ClassVar[int]
    ANTENNAS_FIELD_NUMBER: _ClassVar[int]
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    REPORTED_FIELD_NUMBER: _ClassVar[int]
    fading: Fading
    antennas: int
    streams: int
    faults: RadioFaults
    reported: FedBackChannel
    def __init__(self, fading: _Optional[_Union[Fading, str]] = ..., antennas: _Optional[int] = ..., streams: _Optional[int] = ..., faults: _Optional[_Union[RadioFaults, _Mapping]] = ..., reported: _Optional[_Union[FedBackChannel, _Mapping]] = ...) -> None: ...

class SimulationOutcome(_message.Message):
    __slots__ = ("received_snr_db", "thumbnail_only", "reported")
    RECEIVED_SNR_DB_FIELD_NUMBER: _ClassVar[int]
    THUMBNAIL_ONLY_FIELD_NUMBER: _ClassVar[int]
    REPORTED_FIELD_NUMBER: _ClassVar[int]
    received_snr_db: float
    thumbnail_only: bool
    reported: FedBackChannel
    def __init__(self, received_snr_db: _Optional[float] = ..., thumbnail_only: _Optional[bool] = ..., reported: _Optional[_Union[FedBackChannel, _Mapping]] = ...) -> None: ...
