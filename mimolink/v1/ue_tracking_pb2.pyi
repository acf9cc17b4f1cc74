from mimolink.v1 import common_pb2 as _common_pb2
from mimolink.v1 import csi_pb2 as _csi_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TrackEvent(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TRACK_EVENT_UNSPECIFIED: _ClassVar[TrackEvent]
    TRACK_EVENT_LOST: _ClassVar[TrackEvent]
    TRACK_EVENT_RESTART: _ClassVar[TrackEvent]
    TRACK_EVENT_NEW_SEQUENCE: _ClassVar[TrackEvent]
TRACK_EVENT_UNSPECIFIED: TrackEvent
TRACK_EVENT_LOST: TrackEvent
TRACK_EVENT_RESTART: TrackEvent
TRACK_EVENT_NEW_SEQUENCE: TrackEvent

class TrackCsiRequest(_message.Message):
    __slots__ = ("report", "track", "predict", "encode_only", "event", "ue", "time")
    REPORT_FIELD_NUMBER: _ClassVar[int]
    TRACK_FIELD_NUMBER: _ClassVar[int]
    PREDICT_FIELD_NUMBER: _ClassVar[int]
    ENCODE_ONLY_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    UE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    report: _csi_pb2.CsiReport
    track: bool
    predict: int
    encode_only: bool
    event: TrackEvent
    ue: str
    time: float
    def __init__(self, report: _Optional[_Union[_csi_pb2.CsiReport, _Mapping]] = ..., track: _Optional[bool] = ..., predict: _Optional[int] = ..., encode_only: _Optional[bool] = ..., event: _Optional[_Union[TrackEvent, str]] = ..., ue: _Optional[str] = ..., time: _Optional[float] = ...) -> None: ...

class TrackCsiResponse(_message.Message):
    __slots__ = ("codewords", "csi", "symbols", "failed")
    CODEWORDS_FIELD_NUMBER: _ClassVar[int]
    CSI_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    codewords: _csi_pb2.Codewords
    csi: _common_pb2.Tensor
    symbols: _csi_pb2.Symbols
    failed: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, codewords: _Optional[_Union[_csi_pb2.Codewords, _Mapping]] = ..., csi: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., symbols: _Optional[_Union[_csi_pb2.Symbols, _Mapping]] = ..., failed: _Optional[_Iterable[int]] = ...) -> None: ...

class StreamTrackCsiRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: TrackCsiRequest
    def __init__(self, request: _Optional[_Union[TrackCsiRequest, _Mapping]] = ...) -> None: ...

class StreamTrackCsiResponse(_message.Message):
    __slots__ = ("response", "failure")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    response: TrackCsiResponse
    failure: _common_pb2.Failure
    def __init__(self, response: _Optional[_Union[TrackCsiResponse, _Mapping]] = ..., failure: _Optional[_Union[_common_pb2.Failure, _Mapping]] = ...) -> None: ...
