"""Any codec as a torch module, for link-level simulators such as Sionna."""

from typing import Any

from mimolink.client.local import LocalCodec
from mimolink.client.local import codec as load_codec
from mimolink.csi.codecs.quantity import CHANNEL
from mimolink.errors import InvalidInputError, require

require("torch", "train")

import torch  # noqa: E402 (after the check that says how to install it)


class Feedback(torch.nn.Module):
    """Encodes CSI to real bits and decodes it, on the CPU. The result is on the input's device.

    codec: a name, or what `mimolink.codec` gave. bits and options are those of its `encode`.
    straight_through: pass gradients back as if the recovered channel were the input. Precoders
    have none.
    """

    def __init__(
        self,
        codec: str | LocalCodec = "paths",
        bits: int | None = None,
        *,
        straight_through: bool = False,
        **options: Any,
    ) -> None:
        super().__init__()
        self.codec = load_codec(codec) if isinstance(codec, str) else codec
        self.bits, self.straight_through, self.options = bits, straight_through, options
        self.bits_per_sample: float | None = None  # in the last call

    def forward(self, csi: torch.Tensor) -> torch.Tensor:
        """Complex CSI, to complex64 CSI of the same shape or to precoders."""
        codewords = self.codec.encode(csi.numpy(force=True), self.bits, **self.options)
        self.bits_per_sample = codewords.bits_per_sample
        recovered = torch.tensor(self.codec.decode(codewords), device=csi.device)
        if not self.straight_through:
            return recovered
        if codewords.header.quantity != CHANNEL:
            raise InvalidInputError("precoders have no straight-through gradient. Leave it out.")
        return recovered + (csi - csi.detach()).to(recovered.dtype)
