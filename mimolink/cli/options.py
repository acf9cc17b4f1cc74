"""The options that several commands share."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def panel(title: str) -> Callable[..., Any]:
    """Makes options that --help shows together, after a command's main ones."""
    return partial(Option, rich_help_panel=title)


coding = panel("What is sent")
reading = panel("Reading CSI")
uplink = panel("Over a noisy uplink")
running = panel("Where it runs")

CsiFile = Annotated[
    Path,
    Argument(
        metavar="FILE", help=".npy, .npz, .mat, HDF5, safetensors, SigMF, raw I/Q, or a folder."
    ),
]
CsiOut = Annotated[Path, Option(help=".npy or .mat.")]
Variable = Annotated[
    str | None,
    reading(help="The array, in a file with several, such as s.channel.H; or REAL,IMAG."),
]
Domain = Annotated[str | None, reading(help="angle-delay or frequency.")]
Precoders = Annotated[
    bool | None,
    reading("--precoders", help="FILE holds precoders, as (samples, subbands, ports, rank)."),
]
Axes = Annotated[
    str | None,
    reading(help="Such as subcarrier,antenna,sample; or sionna, deepmimo or nr-toolbox."),
]
Panel = Annotated[
    str | None, reading(help="POLARISATIONSxCOLUMNSxROWS, such as 2x8x2. Else detected.")
]
Subcarriers = Annotated[
    str | None, reading(help="ascending, fft, or the indices, as -28..-1,1..28. Else detected.")
]
Nulls = Annotated[
    str | None, reading(help="Rows to leave out, from 0, as 0,1,29..35; or none. Else detected.")
]
Shape = Annotated[str | None, reading(help="Of a raw or SigMF file, such as -1,64,32.")]
Dtype = Annotated[
    str | None, reading(help="Of a raw file: int8, uint8, int16, complex64 or complex128.")
]

CodecName = Annotated[
    str | None,
    Option("--codec", help="Such as paths: see `mimolink models`. By default, one that fits."),
]
Bits = Annotated[int | None, Option(help="The most bits that one sample may take.")]
TargetNmse = Annotated[
    float | None, coding("--target-nmse", help="In dB: paths spends only the bits that reach it.")
]
MaxNmseDb = Annotated[
    float | None,
    coding(
        envvar="MIMOLINK_MAX_NMSE_DB",
        help="With no --codec, paths is tried on each sample that is coded worse: -25 by default.",
    ),
]
SnrDb = Annotated[
    float | None,
    coding(
        help="Of the input, whose noise is not sent; inf if exact. Else estimated. "
        "With --rank auto, it is also the link's."
    ),
]
Rank = Annotated[str | None, coding(help="Send precoders of this rank: 1 to 4, or auto.")]
Subbands = Annotated[int | None, coding(help="Of those precoders; as in TS 38.214 by default.")]
BwpStart = Annotated[
    int | None, coding(help="The bandwidth part's first resource block, for its subbands.")
]
Track = Annotated[
    bool, coding("--track", help="Let each report use those before it, along time or the samples.")
]
Predict = Annotated[int, coding(help="Report the channel that will hold so many periods later.")]
CheckBits = Annotated[int, coding(help="End each codeword with a CRC: 6, 8, 11, 16 or 24 bits.")]
UplinkSymbols = Annotated[
    int | None, uplink(help="Send each report as so many complex symbols, in place of --bits.")
]
UplinkSnrDb = Annotated[float | None, uplink(help="Of one symbol, as the UE is told it.")]
UplinkChannel = Annotated[str | None, uplink(help="awgn, the default, or fading.")]
UplinkScheme = Annotated[
    str | None, uplink(help="separate, the default, is 5G's chain. joint degrades more gently.")
]
UplinkTrueSnrDb = Annotated[float | None, uplink(help="If the UE is told wrongly.")]
UplinkSeed = Annotated[int | None, uplink(help="Of the uplink's noise. A fresh one by default.")]

Models = Annotated[
    Path | None,
    Option(envvar="MIMOLINK_MODELS", help="A folder of your own models."),
]
ModelOut = Annotated[Path, Option(help="The model folder to write. Its name is the codec's.")]
Default = Annotated[bool, Option("--default", help="Serve it when a request names no codec.")]
Device = Annotated[str, running(envvar="MIMOLINK_DEVICE", help="auto, cpu or cuda.")]
Ue = Annotated[
    str | None,
    running(envvar="MIMOLINK_UE", help="HOST:PORT. Without it, a private pair runs, on --models."),
]
TlsCa = Annotated[
    Path | None, running(envvar="MIMOLINK_TLS_CA", help="Use TLS, and trust this authority.")
]
TlsCert = Annotated[Path | None, running(envvar="MIMOLINK_TLS_CERT", help="For mutual TLS.")]
TlsKey = Annotated[Path | None, running(envvar="MIMOLINK_TLS_KEY", help="That certificate's key.")]

Json = Annotated[bool, Option("--json", help="Print the results as JSON.")]

CODING = {  # the keys of CodingOptions, with their defaults
    "snr_db": (SnrDb, None),
    "rank": (Rank, None),
    "subbands": (Subbands, None),
    "bwp_start": (BwpStart, None),
    "track": (Track, False),
    "predict": (Predict, 0),
    "target_nmse_db": (TargetNmse, None),
    "max_nmse_db": (MaxNmseDb, None),
    "check_bits": (CheckBits, 0),
}
READING = {  # the keys of ReadOptions, which is slow to import
    "axes": Axes,
    "variable": Variable,
    "domain": Domain,
    "precoders": Precoders,
    "panel": Panel,
    "subcarriers": Subcarriers,
    "nulls": Nulls,
    "shape": Shape,
    "dtype": Dtype,
}


def reads_csi(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that say how to read CSI, in place of its `**reading`."""
    return _with_flags(command, {name: (option, None) for name, option in READING.items()})


def codes_csi(command: Callable[..., None]) -> Callable[..., None]:
    """Give it those that say what to make of the CSI too."""
    return _with_flags(command, CODING | {name: (option, None) for name, option in READING.items()})


def _with_flags(command: Callable[..., None], flags: dict[str, Any]) -> Callable[..., None]:
    """They go before its keyword-only parameters, which is their place in --help."""
    *own, _ = signature(command).parameters.values()
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=option)
        for name, (option, default) in flags.items()
    ]
    parameters = sorted(added + own, key=lambda parameter: parameter.kind)
    vars(command)["__signature__"] = signature(command).replace(parameters=parameters)
    return command
