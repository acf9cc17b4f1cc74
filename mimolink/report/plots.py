"""Curves with their confidence intervals, one column wide, and with the legend below them."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from mimolink.report.figures import COLUMN_INCHES, Drawing, in_print_style, new_figure
from mimolink.report.rows import Row, value_and_interval
from mimolink.report.styles import GREY, style

HEIGHT_INCHES = 2.5  # without the legend
BAND_MARKERS = 5
BARS: dict[str, Any] = {"elinewidth": 0.6, "capsize": 1.5, "capthick": 0.6, "alpha": 0.6}
MOST_TICKS = 8
AXIS_LETTERS = 42  # digits that fit along the x axis
LEGEND_LETTERS = 32  # to a line, so that even capitals fit


class Axis(NamedTuple):
    key: str  # in a row, and in the CSV
    label: str
    log_tick: Callable[[float], str] | None = None  # a tick's text, if the axis is logarithmic


def bits_axis(label: str) -> Axis:
    return Axis("bits_per_sample", label, "{:.0f}".format)


def ratio_axis(label: str) -> Axis:
    return Axis("ratio", label, lambda x: str(Fraction(x).limit_denominator()))


REPORT_BITS = bits_axis("Bits per report")
NMSE = Axis("nmse_db", "NMSE (dB)")
SGCS = Axis("sgcs", "SGCS")
SNR = Axis("snr_db", "SNR (dB)")
PSNR = Axis("psnr_db", "PSNR (dB)")

# The y at each x: an estimate or a number. An x of None gives a level across the plot.
Points = dict[float | None, Any]
Curves = dict[str, Points]  # by label


def curves(rows: Iterable[Row], label: str, x: str, y: str) -> Curves:
    """One for each value of the column `label`. An x may be a fraction, as text."""
    found: Curves = defaultdict(dict)
    for row in rows:
        if row.get(y) is not None:
            place = float(Fraction(row[x])) if isinstance(row[x], str) else row[x]
            found[row[label]][place] = row[y]
    return dict(found)


def baseline_curves(rows: Sequence[Row], x: str, labels: dict[str, str]) -> Curves:
    """One for each column that `labels` names."""
    tall = [{"label": labels[key], x: row[x], "y": row.get(key)} for key in labels for row in rows]
    return curves(tall, "label", x, "y")


@dataclass(frozen=True)
class Plot:
    curves: Curves
    x: Axis
    y: Axis
    title: str = ""  # only for what the axes do not say
    bands: bool = False  # in place of bars, for dense curves

    @classmethod
    def of(cls, rows: Iterable[Row], label: str, x: Axis, y: Axis, title: str = "") -> Self:
        return cls(curves(rows, label, x.key, y.key), x, y, title)

    @in_print_style
    def draw(self, own: Sequence[str]) -> Drawing:
        """own: the names of the user's codecs, in the order that gives them their colours."""
        figure = new_figure(COLUMN_INCHES, HEIGHT_INCHES + 0.15 * bool(self.title))
        axes = figure.subplots()
        lines = {label: dict(sorted(points.items())) for label, points in self.curves.items()}
        _join_families(axes, lines)
        handles = [
            draw_curve(axes, points, style(label, own), self.bands)
            for label, points in lines.items()
        ]
        places = sorted({x for points in lines.values() for x in points if x is not None})
        if self.x.log_tick:
            _log_axis(axes, places, self.x)
        elif len(places) <= MOST_TICKS and not self.bands:
            axes.set_xticks(places)
        axes.set(title=self.title, xlabel=self.x.label, ylabel=self.y.label)
        axes.grid()
        _legend_below(figure, handles, [textwrap.fill(label, LEGEND_LETTERS) for label in lines])
        rows = [
            {"curve": label, self.x.key: x, self.y.key: y}
            for label, points in lines.items()
            for x, y in points.items()
        ]
        return Drawing(figure, rows)


def draw_curve(axes: Axes, points: Points, look: dict[str, Any], band: bool = False) -> Line2D:
    y, low, high = np.array(list(map(value_and_interval, points.values())), float).T
    if None in points:
        return axes.axhline(y[0], **look)
    x = np.array(list(points), float)
    if band:
        axes.fill_between(x, low, high, color=look["color"], alpha=0.15, linewidth=0)
        return axes.plot(x, y, markevery=math.ceil(len(x) / BAND_MARKERS), **look)[0]
    axes.errorbar(x, y, (y - low, high - y), fmt="none", ecolor=look["color"], **BARS)
    if len(x) == 1:  # so that its legend shows no line either
        look = look | {"linestyle": "none"}
    return axes.plot(x, y, **look)[0]


def _join_families(axes: Axes, lines: Curves) -> None:
    """A thin line through lone points whose names differ only in a last number."""
    families = defaultdict(list)
    for label, points in lines.items():
        if len(points) == 1 and None not in points:
            ((x, y),) = points.items()
            families[re.sub(r"-\d+$", "", label)].append((x, value_and_interval(y)[0]))
    for family in families.values():
        axes.plot(*zip(*sorted(family), strict=True), color=GREY, linewidth=0.6)


def _log_axis(axes: Axes, places: list[float], axis: Axis) -> None:
    """Ticks at powers of two, or at the points if they are few. None crowds the one before."""
    assert axis.log_tick
    axes.set_xscale("log", base=2)
    if axis.key == "ratio" and places[-1] < 2 * places[0]:  # or near ratios would look far apart
        places = [places[0] / 2, *places, places[-1] * 2]
        axes.set_xlim(places[0] / 1.1, places[-1] * 1.1)
    least, most = limits = axes.get_xlim()
    powers = range(math.ceil(math.log2(least)), math.floor(math.log2(most)) + 1)
    at_points = len(powers) < 2 or axis.key == "ratio"
    ticks: list[float] = []
    candidates = places if at_points else [2.0**power for power in powers]
    room = (max(len(axis.log_tick(tick)) for tick in candidates) + 1) / AXIS_LETTERS
    for tick in candidates:
        if not ticks or tick / ticks[-1] > (most / least) ** room:
            ticks.append(tick)
    axes.set_xticks(ticks, map(axis.log_tick, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(limits)


def _legend_below(figure: Figure, handles: list[Line2D], labels: list[str]) -> None:
    """In as many columns as fit. The figure grows by its height, so the axes keep theirs."""
    by_dashes = len({line.get_color() for line in handles}) < len(handles)
    add = partial(figure.legend, handles, labels, handlelength=3.5 if by_dashes else 2.4)
    for columns in (3, 2, 1):
        legend = add(loc="outside lower center", ncols=columns)
        box = legend.get_window_extent()
        if box.width / figure.dpi < COLUMN_INCHES - 0.1 or columns == 1:
            break
        legend.remove()
    figure.set_figheight(figure.get_figheight() + box.height / figure.dpi)
