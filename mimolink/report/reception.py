"""What the modem's receiver saw: the spectrum, the pilots and the channel."""

import numpy as np
from matplotlib.figure import Figure

from mimolink.core.arrays import evenly_spaced
from mimolink.radio.modem.receiver import ECHO_DELAYS, Demodulated
from mimolink.report.figures import PAGE_INCHES, in_print_style, new_figure

MOST_PILOTS = 2000
FLOOR_DB = -35


@in_print_style
def reception_figure(reception: Demodulated) -> Figure:
    figure = new_figure(PAGE_INCHES, 2.5)
    spectrum, pilots, channel = figure.subplots(1, 3)
    spectrum.plot(*reception.spectrum)
    spectrum.set(title="Spectrum", xlabel="Frequency / symbol rate", ylabel="Density (dB)")

    shown = reception.pilots[evenly_spaced(len(reception.pilots), MOST_PILOTS)]
    power = (abs(reception.impulse_response) ** 2).sum(1)  # (delays, streams)
    level_db = 10 * np.log10(power / power.max() + 1e-9)
    for stream, (points, echoes) in enumerate(zip(shown.T, level_db.T, strict=True), 1):
        pilots.plot(points.real, points.imag, ".", markersize=1.5, alpha=0.6)
        channel.plot(ECHO_DELAYS, echoes, ".-", label=f"Stream {stream}")
    pilots.set(title="Pilots, equalised", xlabel="I", ylabel="Q", aspect="equal")
    pilots.set(xlim=(-1.6, 1.6), ylim=(-1.6, 1.6))
    channel.set(title="Channel", xlabel="Delay (symbols)", ylabel="Power (dB)", ylim=(FLOOR_DB, 2))
    channel.legend()
    for axes in figure.axes:
        axes.grid()
    return figure
