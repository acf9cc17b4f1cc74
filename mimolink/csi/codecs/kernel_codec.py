"""Codecs whose signal processing is kernels, which move to a GPU if they give the CPU's results."""

import logging
from abc import abstractmethod
from collections.abc import Iterator
from copy import copy
from functools import partial
from itertools import starmap

import numpy as np

from mimolink.csi.codecs.header import Header
from mimolink.csi.codecs.interface import Codec
from mimolink.csi.signal.devices import CPU, Device
from mimolink.csi.signal.layout import Csi
from mimolink.errors import SetupError
from mimolink.runtime.sessions import Runtime, agree

CHECKED_SAMPLES = 4
TOLERANCE = 0.05

log = logging.getLogger(__name__)


class KernelCodec(Codec):
    device: Device

    @abstractmethod
    def _run_kernels_on(self, device: Device) -> None:
        """Set `device`, and put the kernels' tables there."""

    @abstractmethod
    def _example_headers(self) -> Iterator[Header]:
        """Between them, they reach every kernel."""

    def warm(self) -> None:
        for csi, header in self._examples():
            codec = self.for_quantity(header.quantity) or self
            codec.unpack(codec.pack_scored(csi, header)[0], header)

    def _place_kernels(self, runtime: Runtime) -> None:
        self._run_kernels_on(CPU)
        worth_trying = runtime.cuda_kernels and type(self) not in runtime.failed_kernels
        if worth_trying and not self._move_kernels_to_cuda():
            runtime.failed_kernels.add(type(self))

    def _move_kernels_to_cuda(self) -> bool:
        """Whether they work there. If not, they stay on the CPU, and the networks on the GPU."""
        reference = copy(self)
        reference._run_kernels_on(CPU)
        try:
            from mimolink.csi.signal import cuda  # noqa: PLC0415 (it needs the gpu extra)

            self._run_kernels_on(cuda.gpu(type(self).__name__))
            if not self._agrees_with(reference):
                raise SetupError("their results differ from the CPU's")
        except Exception as error:  # Numba's and the driver's errors share no narrower base
            log.warning(
                "the kernels fail on CUDA for %s, so they use the CPU: %s", self.name, error
            )
            self._run_kernels_on(CPU)
        return self.device is not CPU

    def _examples(self) -> Iterator[tuple[Csi, Header]]:
        for header in self._example_headers():
            shape = CHECKED_SAMPLES, *header.layout.shape, 2
            parts = np.random.default_rng(0).standard_normal(shape, np.float32)
            yield parts.view(np.complex64)[..., 0], header

    def _agrees_with(self, reference: Codec) -> bool:
        """In decoding, in scoring, and in what most samples' codewords decode to.

        Rounding may tip a search the other way, so not every codeword need be alike.
        """

        def agrees_on(csi: Csi, header: Header) -> bool:
            own, other = (c.for_quantity(header.quantity) or c for c in (self, reference))
            packed, errors, _ = own.pack_scored(csi, header)
            recovered = other.unpack(packed, header)
            others_packed, others_errors, _ = other.pack_scored(csi, header)
            expected = other.unpack(others_packed, header)
            alike = sum(map(partial(agree, tolerance=TOLERANCE), recovered, expected))
            return (
                agree(own.unpack(packed, header), recovered)
                and agree(errors, header.quantity.errors(csi, recovered, header.layout), TOLERANCE)
                and agree(errors, others_errors, TOLERANCE)
                and 2 * alike >= len(csi)
            )

        return all(starmap(agrees_on, self._examples()))
