"""How each codec is drawn. Its colour and marker are the same in every plot.

A curve's label is a name, and after a comma any variant, which sets only the line's dashes.
"""

from collections.abc import Sequence
from typing import Any

PERFECT = "perfect CSI"
BLACK, GREY = "#000000", "#777777"

CODECS = {
    "paths": ("#d55e00", "o"),
    "etype2": ("#0072b2", "s"),
    "etype2-doppler": ("#004466", "P"),
    "type1": ("#56b4e9", "D"),
    "transnet-uma": ("#009e73", "^"),
    "transnet-indoor-4": ("#332288", "s"),
    "transnet-indoor-8": ("#117733", "D"),
    "transnet-indoor-16": ("#aa4499", "^"),
    "transnet-indoor-32": ("#999933", "v"),
    "transnet-indoor-64": ("#44aa99", "P"),
    "transnet-indoor-linear": ("#5f9ea0", "*"),
    "transnet-outdoor-4": ("#882255", "p"),
    "transnet-outdoor-8": ("#6699cc", "d"),
    "transnet-outdoor-16": ("#e69f00", "<"),
    "transnet-outdoor-32": ("#cc6677", ">"),
    "transnet-outdoor-64": ("#8c564b", "X"),
    "vit-mimo-photo": ("#d55e00", "o"),
    "vit-mimo-24": ("#0072b2", "s"),
    "vit-mimo-12": ("#009e73", "D"),
    "vit-mimo-6": ("#aa4499", "^"),
}
# Each has a space, which no codec's name does.
BASELINES = {
    PERFECT: (BLACK, ""),
    "PCA in floats": (GREY, "o"),
    "TransNet+ as published": (BLACK, "s"),
    "plain transform coder": (GREY, "^"),
    "fitted transform coder": (BLACK, "v"),
    "linear scheme": (GREY, "v"),
    "HEVC at capacity": (BLACK, "s"),
    "HEVC with LDPC": (GREY, "o"),
    "JPEG with LDPC": (GREY, "^"),
}
OWN_COLOURS = ("#e6007e", "#7f3fff", "#00b400", "#00b8d4", "#b8860b", "#1a3cff", "#600000")
OWN_MARKERS = "*hHoDs^v"
DASHES = {
    "tracked": "--",
    "predicted": ":",
    "tracked, predicted": "-.",
    "whole file": ":",
    "joint": "--",
}


def style(label: str, own: Sequence[str]) -> dict[str, Any]:
    """Matplotlib's keywords. own: the names of all the user's codecs, whether shown or not."""
    name, _, variant = label.partition(", ")
    if baseline := BASELINES.get(name):
        colour, marker = baseline
    elif name in CODECS:
        colour, marker = CODECS[name]
    else:
        place = own.index(name)
        colour = OWN_COLOURS[place % len(OWN_COLOURS)]
        marker = OWN_MARKERS[place % len(OWN_MARKERS)]
    return {
        "color": colour,
        "marker": marker,
        "markersize": 6 if marker == "*" else 4,
        "fillstyle": "none" if baseline else "full",
        "linestyle": DASHES.get(variant, "--" if baseline else "-"),
    }
