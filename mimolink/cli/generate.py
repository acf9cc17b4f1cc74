"""The command that draws channels."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mimolink.cli import options
from mimolink.cli.results import show

COST_SUBCARRIERS = 64

moving = options.panel("Moving UEs")
as_radio = options.panel("As a radio reports them")


def generate(
    scenario: Annotated[str, Argument(help="indoor or outdoor; or uma, umi, cdl-a to cdl-e.")],
    out: options.CsiOut,
    count: Annotated[int, Option(help="Samples.")] = 1000,
    seed: int = 0,
    ue_antennas: int = 1,
    panel: Annotated[str | None, Option(help="Of a 3GPP scenario: 2x8x2 by default.")] = None,
    carrier_ghz: Annotated[float | None, Option(help="Of a 3GPP scenario: 2 by default.")] = None,
    steps: Annotated[int | None, moving(help="Measure each UE so many times as it moves.")] = None,
    period_ms: Annotated[float | None, moving(help="Between steps: 5 by default.")] = None,
    speed_kmh: Annotated[float | None, moving(help="Of every UE: 3 by default.")] = None,
    impairments: Annotated[
        str | None,
        as_radio(
            help="all, or any of gain, phase, timing, filter, dead, guards, jitter and snr, "
            "as in gain,snr=10."
        ),
    ] = None,
    array_seed: Annotated[
        int, as_radio(help="Of the impaired radio: one site's files share it.")
    ] = 0,
    truth: Annotated[Path | None, as_radio(help="For the impaired CSI without its noise.")] = None,
    fft_size: Annotated[
        int | None, as_radio(help="Give COST 2100 on this many subcarriers: 64, if it is impaired.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Draw COST 2100 or 3GPP channels."""
    from mimolink.channels import cost2100, tr38901
    from mimolink.channels.generate import generate_blocks, model_of
    from mimolink.channels.impairments import Impairments, Radio
    from mimolink.channels.motion import Motion
    from mimolink.core import limits
    from mimolink.core.progress import with_progress
    from mimolink.csi.io.output import writing_csi
    from mimolink.csi.signal.transforms import to_frequency
    from mimolink.errors import InvalidInputError

    model, motion = model_of(scenario), Motion.asked(steps, period_ms, speed_kmh)
    flaws, radio = Impairments.parse(impairments) if impairments else None, None
    if truth and (not flaws or truth.resolve() == out.resolve()):
        raise InvalidInputError("--truth needs --impairments, and another file than --out.")
    if fft_size is not None and (
        model is not cost2100 or not cost2100.TAPS <= fft_size <= limits.SUBCARRIERS
    ):
        raise InvalidInputError(
            f"--fft-size is for indoor and outdoor, and from {cost2100.TAPS} to "
            f"{limits.SUBCARRIERS}."
        )
    blocks = generate_blocks(scenario, count, seed, ue_antennas, motion, panel, carrier_ghz)
    if model is cost2100 and (flaws or fft_size):
        blocks = (to_frequency(block, fft_size or COST_SUBCARRIERS) for block in blocks)
    in_taps = model is cost2100 and not (flaws or fft_size)
    axes = "sample,time," + "ue," * (ue_antennas > 1) if motion else "sample,ue,"
    axes += "angle,delay" if in_taps else "subcarrier,antenna"
    panel = panel or str(tr38901.PANEL) if model is tr38901 else None
    with ExitStack() as stack:
        writers = [stack.enter_context(writing_csi(path, count)) for path in (out, truth) if path]
        for writer in writers:
            writer.stated = {"axes": axes, "panel": panel}
        for block in with_progress(blocks, count, "drawing"):
            if flaws:
                radio = radio or Radio(flaws, block.shape[-2], block.shape[-1], array_seed, seed)
            reports = block.reshape(-1, *block.shape[2:]) if motion else block
            for writer, csi in zip(
                writers, radio.observe(reports) if radio else [reports], strict=False
            ):
                writer.write(csi.reshape(block.shape))
    show({"samples": count, "shape": [count, *block.shape[1:]], "out": str(out)}, as_json)
