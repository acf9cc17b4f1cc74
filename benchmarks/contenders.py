"""Starts our UE and the peers on one core, and lists every way of asking each to encode."""

import os
import socket
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import grpc
import numpy as np
import psutil

from benchmarks.environments import PEERS, peer_python
from benchmarks.load import Way
from mimolink.client.processes import LOOPBACK, free_ports
from mimolink.csi.codecs.codewords import Codewords
from mimolink.csi.signal.layout import Csi
from mimolink.rpc.messages import put_report
from mimolink.v1 import ue_pb2

VARIANTS = {"mlserver": ("plain", "batched-8", "batched-32"), "pytriton": ("batched", "delayed")}
START_SECONDS = 120

inference: Any = grpc.protos("benchmarks/peers/inference.proto")  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Server:
    name: str
    process: psutil.Process
    address: str


@contextmanager
def started(
    name: str, command: list[Any], port: int, cores: set[int], **environment: str
) -> Iterator[Server]:
    with TemporaryFile() as log:
        process = psutil.Popen(
            list(map(str, command)),
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"} | environment,
            stdout=log,
            stderr=log,
            preexec_fn=partial(os.sched_setaffinity, 0, cores),
        )
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{name} did not start:\n{log.read().decode()[-2000:]}")
                time.sleep(0.1)
            yield Server(name, process, f"{LOOPBACK}:{port}")
        except grpc.RpcError as error:
            log.seek(0)
            error.add_note(f"The log of {name} ends:\n{log.read().decode()[-1000:]}")
            raise
        finally:
            family = [process, *process.children(recursive=True)] if process.poll() is None else []
            for leader in family[:1]:
                leader.terminate()
            for straggler in psutil.wait_procs(family, timeout=10)[1]:
                straggler.kill()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return not probe.connect_ex((LOOPBACK, port))


def start_ours(role: str, cores: set[int], *flags: str) -> Any:
    port, metrics_port = free_ports(2)
    command = [
        sys.executable,
        "-m",
        f"{role}_service",
        f"--port={port}",
        f"--metrics-port={metrics_port}",
    ]
    return started("mimolink", [*command, *flags], port, cores)


def start_echo(cores: set[int]) -> Any:
    (port,) = free_ports(1)
    return started("echo", [sys.executable, "-m", "benchmarks.echo", port], port, cores)


def start_peer(name: str, cores: set[int], device: str, files: dict[str, Any]) -> Any:
    python = peer_python(name, device)
    port, http_port = free_ports(2)
    models = [f"{model}={path}" for model, path in files.items()]
    command = [python, PEERS / f"run_{name}.py", port, http_port, device, *models]
    libraries = sysconfig.get_config_var("LIBDIR")
    return started(name, command, port, cores, LD_LIBRARY_PATH=libraries)


def our_ways(ue: Server, csi: Csi, expected: Codewords) -> list[Way]:
    """The whole codec: CSI in, packed codewords out."""
    message = ue_pb2.StreamEncodeCsiRequest(
        request={"unscored": True, "report": {"codec": expected.codec}}
    )
    put_report(message.request.report, csi, expected.header.layout)

    def is_right(streaming: bool, reply: bytes) -> bool:
        whole = ue_pb2.StreamEncodeCsiResponse.FromString(reply).response if streaming else None
        packed = (whole or ue_pb2.EncodeCsiResponse.FromString(reply)).codewords.packed
        return _agrees(packed, expected.packed)

    return [
        Way(
            ue.name,
            "stream" if streaming else "calls",
            ue.process,
            ue.address,
            f"/mimolink.v1.UeService/{'Stream' * streaming}EncodeCsi",
            streaming,
            (message if streaming else message.request).SerializeToString(),
            len(csi),
            partial(is_right, streaming),
        )
        for streaming in (False, True)
    ]


def peer_ways(peer: Server, model: str, rows: np.ndarray, expected: np.ndarray) -> list[Way]:
    """One of the peer's models, from a float32 tensor to a row for each sample."""

    def is_right(streaming: bool, reply: bytes) -> bool:
        if streaming and peer.name == "pytriton":
            response = inference.TritonStreamResponse.FromString(reply).infer_response
        else:
            response = inference.Response.FromString(reply)
        return _agrees(b"".join(response.raw_output_contents), expected)

    return [
        Way(
            peer.name,
            f"{variant}, {'stream' if streaming else 'calls'}",
            peer.process,
            peer.address,
            f"/inference.GRPCInferenceService/Model{'Stream' * streaming}Infer",
            streaming,
            peer_request(f"{model}-{variant}", rows).SerializeToString(),
            len(rows),
            partial(is_right, streaming),
        )
        for variant in VARIANTS[peer.name][: None if len(rows) == 1 else 1]
        for streaming in (False, True)
        if not (streaming and variant.startswith("batched-"))  # MLServer does not batch streams
    ]


def peer_request(model: str, rows: np.ndarray) -> Any:
    inputs = [{"name": "rows", "datatype": "FP32", "shape": rows.shape}]
    return inference.Request(model_name=model, inputs=inputs, raw_input_contents=[rows.tobytes()])


def _agrees(reply: bytes, expected: np.ndarray) -> bool:
    values = np.frombuffer(reply, expected.dtype)
    if values.size != expected.size:
        return False
    if expected.dtype == np.uint8:  # float rounding may move a value by one cell
        return bool((values == expected.ravel()).mean() > 0.9)
    return np.allclose(values, expected.ravel(), atol=1e-2)
