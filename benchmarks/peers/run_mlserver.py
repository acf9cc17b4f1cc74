"""MLServer, in its own environment: run_mlserver.py PORT HTTP_PORT DEVICE NAME=FILE..."""

import asyncio
import sys
from collections.abc import AsyncIterator

import numpy as np
import uvloop
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.settings import ModelParameters
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput
from network import Network

PORT, HTTP_PORT, DEVICE, *FILES = sys.argv[1:]
BATCHING = {"plain": (0, 0), "batched-8": (8, 0.001), "batched-32": (32, 0.002)}


class Onnx(MLModel):
    async def load(self) -> bool:
        self.run = Network(self.settings.parameters.uri, DEVICE)
        return True

    async def predict(self, request: InferenceRequest) -> InferenceResponse:
        (tensor,) = request.inputs
        values = self.run(np.asarray(tensor.data.root, np.float32).reshape(tensor.shape))
        datatype = "UINT8" if self.run.gives_bytes else "FP32"
        output = ResponseOutput(
            name="output", shape=values.shape, datatype=datatype, data=values.ravel().tolist()
        )
        return InferenceResponse(model_name=self.name, outputs=[output])

    async def predict_stream(
        self, requests: AsyncIterator[InferenceRequest]
    ) -> AsyncIterator[InferenceResponse]:
        async for request in requests:
            yield await Onnx.predict(self, request)


async def main() -> None:
    settings = Settings(
        host="127.0.0.1",
        grpc_port=PORT,
        http_port=HTTP_PORT,
        parallel_workers=0,
        metrics_endpoint=None,  # streaming needs it off, and it is quicker so
        gzip_enabled=False,
        debug=False,
        grpc_max_message_length=2**26,
    )
    models = [
        ModelSettings(
            name=f"{name}-{variant}",
            implementation=Onnx,
            max_batch_size=size,
            max_batch_time=seconds,
            parameters=ModelParameters(uri=path),
        )
        for name, path in (file.split("=") for file in FILES)
        for variant, (size, seconds) in BATCHING.items()
    ]
    await MLServer(settings).start(models)


if __name__ == "__main__":
    uvloop.install()
    asyncio.run(main())
