"""python -m trainer.precoder.pursuit_priors OUT FILE...: refit the pursuit codec's priors.

It alternates between coding the files' eigenvectors and fitting each field's kernels to the atoms
chosen, by multinomial logistic regression. The files hold channels of the 2x8x2 panel. New kernels
change what the bits mean, so shipping them needs a new codec id.
"""

import sys

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from mimolink.channels.tr38901 import PANEL
from mimolink.core.arrays import Float64Array, IntArray
from mimolink.csi.codecs.paths.pursuit import priors
from mimolink.csi.codecs.paths.pursuit.coder import Coder
from mimolink.csi.codecs.paths.pursuit.dictionary import DELAY, LEVEL, PHASE, PLACE
from mimolink.csi.codecs.paths.pursuit.priors import KNOTS, ROWS, STEP
from mimolink.csi.io.source import CsiSource
from mimolink.csi.signal.precoders import MOST_RANK, SUBBANDS, eigenvectors

REPORTS = ((1, 36), (1, 64), (1, 120), (1, 220), (2, 70), (2, 240), (4, 72), (4, 280))  # rank, bits
ROUNDS = 6
SAMPLES = 200  # from each file, for each report in each round
RIDGE = 0.25


def fit_kernels(
    sets: list[NDArray[np.complex64]], knots: Float64Array, rounds: int = ROUNDS
) -> Float64Array:
    """knots: where to start, in bits. sets: eigenvectors, with zeros for layers that they lack."""
    coder, rng, history = Coder(PANEL, SUBBANDS), np.random.default_rng(0), []
    sizes = coder.dictionary.sizes
    for _ in range(rounds):
        coder.kernels = priors.kernel_table(np.rint(STEP * knots), tuple(sizes))
        history.append(
            [
                atoms
                for ideal in sets
                for rank, bits in REPORTS
                if ideal[..., rank - 1].any()
                for atoms in coder.analyse(rng.choice(ideal, SAMPLES)[..., :rank], bits)[1]
            ]
        )
        reports = [atoms for chosen in history[-2:] for atoms in chosen]
        knots = np.stack(
            [_fit_field(field, reports, sizes, knots[field]) for field in range(PHASE)]
        )
    return knots


def _fit_field(
    field: int, reports: list[IntArray], sizes: IntArray, start: Float64Array
) -> Float64Array:
    size, atoms = sizes[field], np.concatenate(reports)
    sent = (atoms[:, PLACE] > 0) | (field not in (DELAY, LEVEL))
    features = np.concatenate([_features(field, report, sizes) for report in reports])[sent]
    chosen = np.arange(len(features)), atoms[sent, field]
    offsets = size - np.arange(size)[:, None] + np.arange(size)  # (centres, values)
    places = priors.knot_indices(tuple(sizes))[field][:, offsets]
    places = (places + KNOTS * np.arange(ROWS)[:, None, None]).reshape(-1, size)
    used = features.any(0)
    features, places = np.ascontiguousarray(features[:, used]), places[used]
    usage = np.bincount(places.ravel(), np.square(features).sum(0).repeat(size), start.size)
    scale = 1 / np.sqrt(usage / size + 5)  # a diagonal preconditioner

    def bits_and_gradient(scaled: Float64Array) -> tuple[float, Float64Array]:
        knots = scaled * scale
        logs = log_softmax(features @ (knots[places] * np.log(2)).astype(np.float32), axis=1)
        errors = np.exp(logs)
        errors[chosen] -= 1
        gradient = np.bincount(places.ravel(), (features.T @ errors).ravel(), len(knots))
        bits = -logs[chosen].sum(dtype=np.float64) / np.log(2)
        return bits + RIDGE * knots @ knots, (gradient + 2 * RIDGE * knots) * scale

    result = minimize(
        bits_and_gradient,
        start.ravel() / scale,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 25},
    )
    return (result.x * scale).reshape(ROWS, KNOTS)


def _features(field: int, atoms: IntArray, sizes: IntArray) -> NDArray[np.float32]:
    """(atoms, ROWS * centres): the weight of each kernel at each centre."""
    features = np.zeros((len(atoms), ROWS, sizes[field]), np.float32)
    terms = np.zeros((len(atoms) + 1, 3), np.int64)
    for new, own in enumerate(features):
        rows, centres, weights = terms[: priors.prior_terms(field, atoms, new, sizes, terms)].T
        np.add.at(own, (rows, centres), weights.astype(np.float32) / STEP)
    return features.reshape(len(atoms), ROWS * sizes[field])


def main(out: str, *files: str) -> None:
    sets = []
    for source in (
        CsiSource.of(np.load(file), panel=str(PANEL), domain="frequency") for file in files
    ):
        blocks = (eigenvectors(csi, source.layout, MOST_RANK, SUBBANDS) for csi in source.blocks())
        sets.append(np.concatenate(list(blocks)))
    knots = fit_kernels(sets, np.load(priors.KERNELS_FILE) / STEP)
    np.save(out, np.rint(STEP * knots).astype(np.int16))


if __name__ == "__main__":
    main(*sys.argv[1:])
