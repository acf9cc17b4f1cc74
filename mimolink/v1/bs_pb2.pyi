from mimolink.v1 import common_pb2 as _common_pb2
from mimolink.v1 import csi_pb2 as _csi_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DecodeCsiRequest(_message.Message):
    __slots__ = ("codewords", "true_csi", "symbols", "precoders")
    CODEWORDS_FIELD_NUMBER: _ClassVar[int]
    TRUE_CSI_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    PRECODERS_FIELD_NUMBER: _ClassVar[int]
    codewords: _csi_pb2.Codewords
    true_csi: _common_pb2.Tensor
    symbols: _csi_pb2.Symbols
    precoders: bool
    def __init__(self, codewords: _Optional[_Union[_csi_pb2.Codewords, _Mapping]] = ..., true_csi: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., symbols: _Optional[_Union[_csi_pb2.Symbols, _Mapping]] = ..., precoders: _Optional[bool] = ...) -> None: ...

class DecodeCsiResponse(_message.Message):
    __slots__ = ("csi", "precoders", "failed")
    CSI_FIELD_NUMBER: _ClassVar[int]
    PRECODERS_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    csi: _common_pb2.Tensor
    precoders: bool
    failed: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, csi: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., precoders: _Optional[bool] = ..., failed: _Optional[_Iterable[int]] = ...) -> None: ...

class StreamDecodeCsiRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: DecodeCsiRequest
    def __init__(self, request: _Optional[_Union[DecodeCsiRequest, _Mapping]] = ...) -> None: ...

class StreamDecodeCsiResponse(_message.Message):
    __slots__ = ("response", "failure")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    response: DecodeCsiResponse
    failure: _common_pb2.Failure
    def __init__(self, response: _Optional[_Union[DecodeCsiResponse, _Mapping]] = ..., failure: _Optional[_Union[_common_pb2.Failure, _Mapping]] = ...) -> None: ...
