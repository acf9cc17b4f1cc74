from mimolink.v1 import common_pb2 as _common_pb2
from mimolink.v1 import csi_pb2 as _csi_pb2
from mimolink.v1 import image_pb2 as _image_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EncodeCsiRequest(_message.Message):
    __slots__ = ("report", "unscored")
    REPORT_FIELD_NUMBER: _ClassVar[int]
    UNSCORED_FIELD_NUMBER: _ClassVar[int]
    report: _csi_pb2.CsiReport
    unscored: bool
    def __init__(self, report: _Optional[_Union[_csi_pb2.CsiReport, _Mapping]] = ..., unscored: _Optional[bool] = ...) -> None: ...

class EncodeCsiResponse(_message.Message):
    __slots__ = ("codewords", "outcome", "symbols")
    CODEWORDS_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    codewords: _csi_pb2.Codewords
    outcome: _csi_pb2.CsiOutcome
    symbols: _csi_pb2.Symbols
    def __init__(self, codewords: _Optional[_Union[_csi_pb2.Codewords, _Mapping]] = ..., outcome: _Optional[_Union[_csi_pb2.CsiOutcome, _Mapping]] = ..., symbols: _Optional[_Union[_csi_pb2.Symbols, _Mapping]] = ...) -> None: ...

class StreamEncodeCsiRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: EncodeCsiRequest
    def __init__(self, request: _Optional[_Union[EncodeCsiRequest, _Mapping]] = ...) -> None: ...

class StreamEncodeCsiResponse(_message.Message):
    __slots__ = ("response", "failure")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    response: EncodeCsiResponse
    failure: _common_pb2.Failure
    def __init__(self, response: _Optional[_Union[EncodeCsiResponse, _Mapping]] = ..., failure: _Optional[_Union[_common_pb2.Failure, _Mapping]] = ...) -> None: ...

class FeedbackCsiRequest(_message.Message):
    __slots__ = ("report", "reference")
    REPORT_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    report: _csi_pb2.CsiReport
    reference: _common_pb2.Tensor
    def __init__(self, report: _Optional[_Union[_csi_pb2.CsiReport, _Mapping]] = ..., reference: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ...) -> None: ...

class FeedbackCsiResponse(_message.Message):
    __slots__ = ("csi", "outcome", "precoders")
    CSI_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    PRECODERS_FIELD_NUMBER: _ClassVar[int]
    csi: _common_pb2.Tensor
    outcome: _csi_pb2.CsiOutcome
    precoders: bool
    def __init__(self, csi: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., outcome: _Optional[_Union[_csi_pb2.CsiOutcome, _Mapping]] = ..., precoders: _Optional[bool] = ...) -> None: ...

class StreamFeedbackCsiRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: FeedbackCsiRequest
    def __init__(self, request: _Optional[_Union[FeedbackCsiRequest, _Mapping]] = ...) -> None: ...

class StreamFeedbackCsiResponse(_message.Message):
    __slots__ = ("response", "failure")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    response: FeedbackCsiResponse
    failure: _common_pb2.Failure
    def __init__(self, response: _Optional[_Union[FeedbackCsiResponse, _Mapping]] = ..., failure: _Optional[_Union[_common_pb2.Failure, _Mapping]] = ...) -> None: ...

class ChannelToFeedBack(_message.Message):
    __slots__ = ("report", "direction", "first_subcarrier")
    REPORT_FIELD_NUMBER: _ClassVar[int]
    DIRECTION_FIELD_NUMBER: _ClassVar[int]
    FIRST_SUBCARRIER_FIELD_NUMBER: _ClassVar[int]
    report: _csi_pb2.CsiReport
    direction: _image_pb2.Direction
    first_subcarrier: int
    def __init__(self, report: _Optional[_Union[_csi_pb2.CsiReport, _Mapping]] = ..., direction: _Optional[_Union[_image_pb2.Direction, str]] = ..., first_subcarrier: _Optional[int] = ...) -> None: ...

class SendImageRequest(_message.Message):
    __slots__ = ("image", "model", "snr_db", "seed", "part", "draw_for_each_tile", "matrices", "feed_back", "simulation")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SNR_DB_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    DRAW_FOR_EACH_TILE_FIELD_NUMBER: _ClassVar[int]
    MATRICES_FIELD_NUMBER: _ClassVar[int]
    FEED_BACK_FIELD_NUMBER: _ClassVar[int]
    SIMULATION_FIELD_NUMBER: _ClassVar[int]
    image: _common_pb2.Tensor
    model: _image_pb2.ImageModelChoice
    snr_db: float
    seed: int
    part: int
    draw_for_each_tile: bool
    matrices: _common_pb2.Tensor
    feed_back: ChannelToFeedBack
    simulation: _image_pb2.Simulation
    def __init__(self, image: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., model: _Optional[_Union[_image_pb2.ImageModelChoice, _Mapping]] = ..., snr_db: _Optional[float] = ..., seed: _Optional[int] = ..., part: _Optional[int] = ..., draw_for_each_tile: _Optional[bool] = ..., matrices: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., feed_back: _Optional[_Union[ChannelToFeedBack, _Mapping]] = ..., simulation: _Optional[_Union[_image_pb2.Simulation, _Mapping]] = ...) -> None: ...

class SendImageResponse(_message.Message):
    __slots__ = ("image", "header", "channel_uses", "psnr_db", "feedback", "simulation")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_USES_FIELD_NUMBER: _ClassVar[int]
    PSNR_DB_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    SIMULATION_FIELD_NUMBER: _ClassVar[int]
    image: _common_pb2.Tensor
    header: _image_pb2.ImageHeader
    channel_uses: int
    psnr_db: float
    feedback: _csi_pb2.CsiOutcome
    simulation: _image_pb2.SimulationOutcome
    def __init__(self, image: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., header: _Optional[_Union[_image_pb2.ImageHeader, _Mapping]] = ..., channel_uses: _Optional[int] = ..., psnr_db: _Optional[float] = ..., feedback: _Optional[_Union[_csi_pb2.CsiOutcome, _Mapping]] = ..., simulation: _Optional[_Union[_image_pb2.SimulationOutcome, _Mapping]] = ...) -> None: ...
