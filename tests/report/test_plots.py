import csv
import re

import matplotlib
import numpy as np
import pytest

from mimolink.report.intervals import mean
from mimolink.report.plots import NMSE, REPORT_BITS, Plot, ratio_axis
from mimolink.report.rows import write_csv
from mimolink.report.styles import CODECS, style

OWN = ["1e5", "W" * 48]


def read_csv(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    labels = [*OWN, *list(CODECS)[:14], f"{OWN[1]}, tracked, predicted"]
    points = {
        2**power: mean(np.array([-power, -1.0 - power, -2 - power])) for power in range(5, 16)
    }
    png = tmp_path_factory.mktemp("plot") / "plot.png"
    with matplotlib.rc_context({"text.usetex": True, "pdf.fonttype": 3}):  # a user's own settings
        drawing = Plot(dict.fromkeys(labels, points), REPORT_BITS, NMSE).draw(OWN)
        drawing.write(png)
    return drawing.figure, png


def test_the_pdf_is_a_column_wide_with_embedded_truetype(crowded):
    pdf = crowded[1].with_suffix(".pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == 3.5 * 72
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_the_legend_and_the_ticks_hide_nothing(crowded):
    figure, _ = crowded
    (axes,), (legend,) = figure.axes, figure.legends
    box = legend.get_window_extent()
    assert 0 <= box.x0 < box.x1 <= figure.bbox.x1 and 0 <= box.y0 < box.y1 < axes.get_tightbbox().y0
    assert axes.bbox.height > 1.9 * figure.dpi
    ticks = [label.get_window_extent().padded(2) for label in axes.get_xticklabels()]
    assert len(ticks) > 4 and all(tick.count_overlaps(ticks) == 1 for tick in ticks)


def test_the_csv_holds_each_point_with_its_interval(crowded):
    rows = read_csv(crowded[1].with_suffix(".csv"))
    assert list(rows[0]) == ["curve", "bits_per_sample", "nmse_db", "nmse_db_low", "nmse_db_high"]
    name, *numbers = rows[0].values()
    margin = 4.303 / 3**0.5  # Student's t, of two degrees of freedom
    assert (name, len(rows)) == ("'1e5", 17 * 11)
    assert list(map(float, numbers)) == pytest.approx([32, -6, -6 - margin, -6 + margin], abs=1e-3)


@pytest.mark.parametrize("name", ["=1+1", "-2", "@a", "1-4", "007", "TRUE", "mar-16", "Sept1"])
def test_a_name_stays_text_in_a_spreadsheet(tmp_path, name):
    write_csv([{"name": name, "plain": "marker-16", "number": -2.5}], tmp_path / "a.csv")
    assert read_csv(tmp_path / "a.csv") == [
        {"name": f"'{name}", "plain": "marker-16", "number": "-2.5"}
    ]


def test_each_codec_has_one_colour_of_its_own(catalogue):
    own = [f"mine-{number}" for number in range(7)]
    for names in ([*catalogue.names("csi"), *catalogue.registered], catalogue.names("image")):
        assert len({style(name, own)["color"] for name in (*names, *own)}) == len(names) + len(own)
    assert style("paths, tracked", own) == style("paths", []) | {"linestyle": "--"}


def test_near_ratios_are_drawn_near_each_other():
    lines = {"paths": {1 / 16: -20.0}, "etype2": {129 / 2048: -8.0}}
    (axes,) = Plot(lines, ratio_axis("ratio"), NMSE).draw([]).figure.axes
    least, most = axes.get_xlim()
    assert least < 1 / 32 and most > 1 / 8
    assert "1/16" in [label.get_text() for label in axes.get_xticklabels()]
