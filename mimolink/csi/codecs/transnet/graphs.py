"""TransNet+'s whole encoder, from CSI to bytes, and its decoder, in standard ONNX operators.

They define the codec, run on a GPU, and are what `mimolink export` writes. `alignment.py` and
`beams.py` explain each step. All but the network is in float64, which holds the square of any
float32. A complex row has its real and imaginary parts interleaved.

A budget changes only a few tables. In an exported graph they are constants, and in a served one
they are inputs, so that one captured graph serves every budget.
"""

import math
from functools import lru_cache

import numpy as np

from mimolink.core.arrays import Complex128Array
from mimolink.csi.codecs.transnet.alignment import BEAM_FIELDS, NORM, Aligner
from mimolink.csi.codecs.transnet.beams import (
    LEAST_NEW_NORM,
    LEAST_NEW_SHARE,
    NEIGHBOURS,
    STRIDE,
    interpolation_weights,
)
from mimolink.csi.codecs.transnet.format import Format
from mimolink.csi.coding.bitstream import Packed, bytes_for
from mimolink.csi.coding.quantiser import DEEPEST
from mimolink.csi.coding.scale import CODE_OF_ONE, LARGEST_CODE, STEPS
from mimolink.csi.signal.layout import Csi
from mimolink.csi.signal.transforms import LARGEST
from mimolink.runtime.builder import BATCH, GraphBuilder, Value
from mimolink.runtime.folder import Files
from mimolink.runtime.manifests.base import DECODER, ENCODER
from mimolink.runtime.sessions import Example, Runtime, Tables

SMALL_BATCH, LARGE_BATCH = 64, 1024
MOST_BATCH_VALUES = 2**20  # of CSI or of covariances, so that a large model fits the GPU too
CHECKED_SAMPLES = 5
CACHED = 16
BIT_VALUES = 2.0 ** np.arange(8)[::-1]  # in a byte


class GraphCoder:
    """Codes (channels, angles, taps) through the graphs, in one upload and one download."""

    def __init__(self, aligner: Aligner, files: Files, full: Format, runtime: Runtime) -> None:
        """full: the format of the largest budget, to whose bytes all others are padded."""
        self._bytes = size = bytes_for(full.fields.bits)
        self._encoder_tables = lru_cache(CACHED)(lambda form: _encoder_tables(form, size))
        self._decoder_tables = lru_cache(CACHED)(lambda form: _decoder_tables(form, aligner))
        spec, rng = aligner.spec, np.random.default_rng(0)
        noise = rng.standard_normal((CHECKED_SAMPLES, spec.antennas, spec.taps, 2), np.float32)
        fields = rng.integers(2**full.fields.widths, size=(len(noise), len(full.fields.widths)))
        fields[:, 0] = CODE_OF_ONE
        fitting = MOST_BATCH_VALUES // (spec.antennas * max(spec.antennas, spec.taps))
        large = min(fitting, LARGE_BATCH)
        # With two of the largest, one's copies overlap the other's work.
        batches = [size for size in (1, SMALL_BATCH) if size < large] + [large, large]
        self._encoder = runtime.bind(
            encoder_graph(aligner, files, full, any_budget=True),
            batches,
            Example([noise], self._encoder_tables(full)),
        )
        self._decoder = runtime.bind(
            decoder_graph(aligner, files, full, any_budget=True),
            batches,
            Example([full.fields.pack(fields)], self._decoder_tables(full)),
        )

    def encode(self, channels: Csi, form: Format) -> Packed:
        pairs = np.ascontiguousarray(channels, np.complex64)[..., None].view(np.float32)
        packed = self._encoder(pairs, **self._encoder_tables(form))
        return np.ascontiguousarray(packed[:, : bytes_for(form.fields.bits)])

    def decode(self, packed: Packed, form: Format) -> Csi:
        padded = np.zeros((len(packed), self._bytes), np.uint8)
        padded[:, : packed.shape[1]] = packed
        return self._decoder(padded, **self._decoder_tables(form)).view(np.complex64)[..., 0]


def encoder_graph(aligner: Aligner, files: Files, form: Format, any_budget: bool = False) -> bytes:
    """`csi`, float32 (batch, angles, taps, 2), to `packed`, uint8 (batch, bytes)."""
    spec, size = aligner.spec, bytes_for(form.fields.bits)
    graph = GraphBuilder("encoder", files[ENCODER])
    csi = graph.input("csi", np.float32, BATCH, spec.antennas, spec.taps, 2)
    tables = _declared(graph, _encoder_tables(form, size), any_budget)

    channel = csi.astype(np.float64).reshape(spec.antennas, 2 * spec.taps)
    energy = graph.ReduceSumSquare(channel, [1, 2])
    steps = graph.Round(graph.Log(energy) * (STEPS / math.log(4))) + float(CODE_OF_ONE)
    has_scale = graph.And(energy > 0.0, graph.Less(energy, np.inf))  # NaN is sent as silence too
    code = graph.Where(has_scale, graph.Clip(steps, 1.0, float(LARGEST_CODE)), 0.0)
    tokens, side = channel / _scale(code), [code.reshape(1)]
    if spec.beams:
        channel = _multiplied(tokens, spec.taps, aligner.fixed_phases.conj())
        directions, basis = _find_beams(channel, aligner)
        tokens, phases, shifts = _centre(basis @ channel, aligner)
        beam_fields = graph.Concat(directions, phases, shifts, axis=2)
        side.append(beam_fields.reshape(BEAM_FIELDS * spec.beams).astype(np.float64))

    values = graph.network(tokens.astype(np.float32)).astype(np.float64)
    spread = (values - form.compander.centres) / tables["scales"]
    share = (spread / graph.Sqrt(spread * spread + 1.0) + 1.0) / 2.0
    codes = graph.Min(graph.Floor(share * tables["cells"]), tables["cells"] - 1.0)

    fields = graph.Concat(*side, codes, axis=1)
    shifted = graph.Gather(fields, tables["bit_fields"], axis=1) * tables["bit_weights"]
    bits = graph.Floor(shifted) - graph.Floor(shifted / 2.0) * 2.0
    packed = (bits @ BIT_VALUES[:, None]).reshape(size)
    return graph.finish(packed, "packed", np.uint8, BATCH, size)


def decoder_graph(aligner: Aligner, files: Files, form: Format, any_budget: bool = False) -> bytes:
    """Undo `encoder_graph`."""
    spec, size, side_fields = aligner.spec, bytes_for(form.fields.bits), aligner.side_fields
    graph = GraphBuilder("decoder", files[DECODER])
    packed = graph.input("packed", np.uint8, BATCH, size)
    tables = _declared(graph, _decoder_tables(form, aligner), any_budget)

    bits_by_byte = np.arange(256)[:, None] // BIT_VALUES % 2
    bits = graph.Gather(bits_by_byte, packed.astype(np.int64)).reshape(8 * size)
    digits = graph.Gather(bits, tables["field_bits"], axis=1) * tables["field_weights"]
    fields = graph.ReduceSum(digits, [2], keepdims=0)

    codes = fields.sliced(1, side_fields, len(form.fields.widths))
    squashed = (codes * 2.0 + 1.0) / tables["cells"] - 1.0
    spread = squashed / graph.Sqrt(graph.Sub(1.0, squashed * squashed))
    values = spread * tables["scales"] + form.compander.centres
    channel = graph.network(values.astype(np.float32)).astype(np.float64)

    if spec.beams:
        directions, phases, shifts = (
            fields.sliced(1, 1 + field, side_fields, BEAM_FIELDS).astype(np.int64)
            for field in range(BEAM_FIELDS)
        )
        profiles = _multiplied(channel * tables["sent"], spec.taps, _phase_table(aligner), phases)
        profiles = _rolled(profiles, shifts, spec.taps, -1) if spec.shifted else profiles
        channel = _basis(directions, aligner).mT @ profiles
        channel = _multiplied(channel, spec.taps, aligner.fixed_phases)
    code = fields.sliced(1, 0, 1).reshape(1, 1)
    csi = graph.Clip(channel * graph.Where(code > 0.0, _scale(code), 0.0), -LARGEST, LARGEST)
    shape = spec.antennas, spec.taps, 2
    return graph.finish(csi.reshape(*shape), "csi", np.float32, BATCH, *shape)


def _encoder_tables(form: Format, size: int) -> Tables:
    """For each bit of `size` bytes: its field, and what brings it down to that field's units."""
    widths, padding = form.fields.widths, (0, 8 * size - form.fields.used)
    fields = np.arange(len(widths)).repeat(widths)
    weights = 2.0 ** (np.arange(len(fields)) + 1 - widths.cumsum()[fields])
    return _compander_tables(form) | {
        "bit_fields": np.pad(fields, padding).reshape(size, 8),
        "bit_weights": np.pad(weights, padding).reshape(size, 8),
    }


def _decoder_tables(form: Format, aligner: Aligner) -> Tables:
    """For each binary digit that a field may have: its bit, and its value. No field is wider."""
    widths, digits = form.fields.widths[:, None], np.arange(DEEPEST)
    tables = _compander_tables(form) | {
        "field_bits": np.maximum(widths.cumsum(0) - 1 - digits, 0),
        "field_weights": 2.0**digits * (digits < widths),
    }
    if beams := aligner.spec.beams:
        tables["sent"] = (np.arange(beams)[:, None] < form.beams).astype(np.float64)
    return tables


def _compander_tables(form: Format) -> Tables:
    return {"scales": form.compander.scales, "cells": form.compander.cells}


def _declared(graph: GraphBuilder, tables: Tables, as_inputs: bool) -> dict[str, Value]:
    return {
        name: graph.input(name, table.dtype, *table.shape) if as_inputs else graph.constant(table)
        for name, table in tables.items()
    }


def _scale(code: Value) -> Value:
    """Of a channel over its tokens."""
    return code.graph.Exp((code - float(CODE_OF_ONE)) * (math.log(2) / STEPS)) / float(NORM)


def _find_beams(channel: Value, aligner: Aligner) -> tuple[Value, Value]:
    """The directions, (batch, beams, 1), and the basis, (batch, beams, angles)."""
    graph, steering = channel.graph, aligner.steering
    (count, angles), coarse = steering.shape, steering[::STRIDE].T
    everywhere = np.arange(count)
    neighbours = (everywhere[::STRIDE, None] + NEIGHBOURS) % count
    weights = interpolation_weights(angles, everywhere, everywhere[: count // STRIDE])

    # For each direction: the residual's power, and the direction's share outside the basis.
    covariance, projector = channel @ channel.mT, graph.constant(np.eye(angles))
    powers = graph.ReduceSum(covariance @ coarse * coarse, [1]) @ weights.T
    shares, directions, basis = graph.constant(np.ones(count)), [], list[Value]()
    for _ in range(aligner.spec.beams):
        if basis:
            before, projector = projector, _without(projector, basis[-1], angles)
            along = basis[-1] @ steering.T
            powers -= along * (basis[-1] @ covariance @ (before + projector) @ steering.T)
            shares -= along * along
        gains = graph.Where(shares > LEAST_NEW_SHARE, powers / shares, -1.0)
        best = graph.ArgMax(gains.sliced(2, 0, count, STRIDE), axis=2, keepdims=0)
        near = graph.Gather(neighbours, best)
        nearest = graph.ArgMax(graph.GatherElements(gains, near, axis=2), axis=2)
        directions.append(graph.GatherElements(near, nearest, axis=2))
        basis.append(_unit(graph.Gather(steering, directions[-1].reshape(1)) @ projector))
    return graph.Concat(*directions, axis=1), graph.Concat(*basis, axis=1)


def _basis(directions: Value, aligner: Aligner) -> Value:
    """The one that `_find_beams` made. A direction past the last wraps round."""
    graph, angles = directions.graph, aligner.spec.antennas
    steering = graph.Gather(np.tile(aligner.steering, (2, 1)), directions)
    projector, basis = graph.constant(np.eye(angles)), list[Value]()
    for beam in range(aligner.spec.beams):
        projector = _without(projector, basis[-1], angles) if basis else projector
        basis.append(_unit(steering.sliced(1, beam, beam + 1) @ projector))
    return graph.Concat(*basis, axis=1)


def _without(projector: Value, vector: Value, angles: int) -> Value:
    """It projects a row off `vector` too, and last, as modified Gram-Schmidt does."""
    return projector - projector @ vector.reshape(angles, 1) * vector


def _unit(vector: Value) -> Value:
    return vector / vector.graph.Max(vector.graph.ReduceL2(vector, [2]), LEAST_NEW_NORM)


def _centre(profiles: Value, aligner: Aligner) -> tuple[Value, Value, Value]:
    """Tokens, and each one's phase and shift, (batch, beams, 1). ONNX has no atan2."""
    graph, spec, table = profiles.graph, aligner.spec, _phase_table(aligner)
    powers = graph.ReduceSumSquare(profiles.reshape(spec.beams, spec.taps, 2), [3], keepdims=0)
    peaks = graph.ArgMax(powers, axis=2, keepdims=0)
    rolled = _rolled(profiles, peaks, spec.taps, 1)
    phases = graph.ArgMax(rolled.sliced(2, 0, 2) @ table.view(np.float64).T, axis=2, keepdims=0)
    tokens = _multiplied(rolled if spec.shifted else profiles, spec.taps, table.conj(), phases)
    return tokens, phases.reshape(spec.beams, 1), peaks.reshape(spec.beams, 1)


def _phase_table(aligner: Aligner) -> Complex128Array:
    """(phases, 1)."""
    phases = 2**aligner.spec.phase_bits
    return np.exp(2j * np.pi * np.arange(phases)[:, None] / phases)


def _rolled(rows: Value, shifts: Value, taps: int, sign: int) -> Value:
    """rolled[tap] = row[tap + sign * shift], round the ends. A shift past the last wraps too."""
    sources = (np.arange(2 * taps) + sign * 2 * np.arange(2 * taps)[:, None]) % (2 * taps)
    return rows.graph.GatherElements(rows, rows.graph.Gather(sources, shifts), axis=2)


def _multiplied(
    rows: Value, taps: int, factors: Complex128Array, choices: Value | None = None
) -> Value:
    """Times complex (rows, taps), or each row times the one of (choices, 1) that it names."""
    real, imaginary = (
        part.repeat(2, axis=1) if choices is None else rows.graph.Gather(part, choices)
        for part in (factors.real, factors.imag)
    )
    times_j = np.kron(np.eye(taps), [[0, 1], [-1, 0]])
    return rows * real + rows @ times_j * imaginary
