"""PyTriton, in its own environment: run_pytriton.py PORT HTTP_PORT DEVICE NAME=FILE..."""

import sys
from collections.abc import Callable

import numpy as np
from network import Network
from pytriton.decorators import batch
from pytriton.model_config import DynamicBatcher, ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig

PORT, HTTP_PORT, DEVICE, *FILES = sys.argv[1:]
QUEUE_DELAYS_US = {"batched": 0, "delayed": 500}


def inference(network: Network) -> Callable[..., object]:
    return batch(lambda rows: {"output": network(rows)})


if __name__ == "__main__":
    config = TritonConfig(
        grpc_address="127.0.0.1",
        grpc_port=int(PORT),
        http_address="127.0.0.1",
        http_port=int(HTTP_PORT),
        allow_metrics=False,
    )
    with Triton(config=config) as triton:
        for name, path in (file.split("=") for file in FILES):
            for variant, delay in QUEUE_DELAYS_US.items():
                network = Network(path, DEVICE)
                dtype = np.uint8 if network.gives_bytes else np.float32
                triton.bind(
                    f"{name}-{variant}",
                    inference(network),
                    inputs=[Tensor(name="rows", dtype=np.float32, shape=network.sample_shape)],
                    outputs=[Tensor(name="output", dtype=dtype, shape=(-1,))],
                    config=ModelConfig(
                        max_batch_size=2048,
                        batcher=DynamicBatcher(max_queue_delay_microseconds=delay),
                    ),
                )
        triton.serve()
