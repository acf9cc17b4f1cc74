"""Small autoencoders as ONNX files, made without torch: principal components, then saturation."""

import numpy as np
import onnx
from onnx import numpy_helper, parser


def peak_images(csi, peak=0.5):
    """(samples, part, ...), with each sample at this peak magnitude."""
    peaks = abs(csi).reshape(len(csi), -1).max(1).reshape(-1, *(1,) * (csi.ndim - 1))
    return parts(csi * peak / peaks)


def parts(csi):
    return np.stack([csi.real, csi.imag], 1)


def save_graph(path, takes, gives, body, weights, kind="float", opset=18, **saving):
    """takes, gives: ONNX's text for the types of x and y. Float weights become of `kind`."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}]>'
    model = parser.parse_model(f"{header} g ({takes} x) => ({gives} y) {{ {body} }}")
    dtype = {"float": np.float32, "double": np.float64, "float16": np.float16}[kind]
    for name, value in weights.items():
        value = np.asarray(value)
        value = value.astype(dtype) if value.dtype.kind == "f" else value
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    onnx.save(model, path, **saving)
    return path


class Autoencoder:
    """It was "trained" on `inputs`, about `offset`, and suits no other scale, offset or order.

    The encoder's tanh spoils larger inputs, and the decoder adds a pattern that drowns small ones.
    """

    def __init__(self, inputs, values, offset=0.0):
        self.shape, self.offset = inputs.shape[1:], offset
        rows = inputs.reshape(len(inputs), -1).astype(float)
        components = np.linalg.svd(rows / np.linalg.norm(rows, axis=1)[:, None], False)[2][
            :values
        ].T
        # Mixed, as a network's values are, and so correlated.
        self.components = (
            components @ np.linalg.qr(np.sin(np.outer(*[np.arange(values) + 1] * 2)))[0]
        )
        self.reach = 12 * (rows @ self.components).std()
        self.pattern = 0.03 * rows.std() * np.cos(np.arange(rows.shape[1]))

    def __call__(self, inputs, latent=lambda values: values):
        values = latent(np.tanh(inputs.reshape(len(inputs), -1) @ self.components / self.reach))
        return (values @ self.components.T * self.reach + self.pattern).reshape(inputs.shape)

    def save(
        self,
        folder,
        batch="n",
        kind="float",
        latent=None,
        latent_kind=None,
        encoding="y = Identity(v)",
        decoding="v = Identity(x)",
        weights=None,
        opset=18,
        external=False,
    ):
        """encoding: ONNX's text from the values v to y. decoding: from x to the values v."""
        values = self.components.shape[1]
        rows = batch if isinstance(batch, int) else -1
        first = () if batch is None else (batch,)
        shared = {"offset": np.asarray(self.offset, float), **(weights or {})}
        outer = f"{kind}[{','.join(map(str, (*first, *self.shape)))}]"
        inner = f"{latent_kind or kind}[{','.join(map(str, (*first, *(latent or [values]))))}]"
        halves = {
            "encoder": (
                outer,
                inner,
                f"c = Sub(x, offset) r = Reshape(c, flat) m = MatMul(r, w) t = Tanh(m) "
                f"v = Reshape(t, shape) {encoding}",
                {
                    "flat": [rows, len(self.components)],
                    "w": self.components / self.reach,
                    "shape": [*[rows] * len(first), *(latent or [values])],
                },
            ),
            "decoder": (
                inner,
                outer,
                f"{decoding} r = Reshape(v, flat) m = MatMul(r, w) p = Add(m, pattern) "
                "o = Reshape(p, shape) y = Add(o, offset)",
                {
                    "flat": [rows, values],
                    "w": self.components.T * self.reach,
                    "pattern": self.pattern,
                    "shape": [*[rows] * len(first), *self.shape],
                },
            ),
        }
        return [
            save_graph(
                folder / f"{name}.onnx",
                *text,
                own | shared,
                kind,
                opset,
                **({"save_as_external_data": True, "location": f"{name}.data"} if external else {}),
            )
            for name, (*text, own) in halves.items()
        ]
