"""The commands that send an image: the whole way, or as a file of symbols for a radio."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from mimolink.cli import options
from mimolink.cli.results import show, show_table
from mimolink.errors import InvalidInputError

if TYPE_CHECKING:
    from mimolink.client.images import ReceivedImage
    from mimolink.csi.io.source import CsiSource
    from mimolink.image.streams import Matrices
    from mimolink.image.tiling import Pixels

ODD_GAIN_DB = 15  # a channel's mean gain that no Rayleigh draw is likely to have
FIGURE_SUFFIXES = (".pdf", ".svg", ".png")

on_channel = options.panel("The channel")
fault = options.panel("A radio's faults")
fed_back = options.panel("On fed-back CSI")

ImageFile = Annotated[Path, Argument(metavar="FILE", help="A photograph of any size.")]
Ratio = Annotated[
    str | None, Option(help="Channel uses over pixel values: 1/48 to 1/6, and 1/12 by default.")
]
Model = Annotated[str | None, Option(help="An image model's name. By default, one that fits.")]
Channel = Annotated[
    Path | None, on_channel(help="Your own matrix, or one for each block, in a file such as .npy.")
]
Antennas = Annotated[
    int | None, on_channel(min=1, help="At each end, with no --channel. 2 by default.")
]
Streams = Annotated[
    int | None, on_channel(min=1, help="By default, all that the channel has, up to 4.")
]


def send_image(
    file: ImageFile,
    snr_db: Annotated[list[float], Option(help="Repeat it to compare several.")] = [10],  # noqa: B006
    ratio: Ratio = None,
    seed: Annotated[
        int | None, Option(help="Of the channel and the noise; a fresh one by default.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="For the received image. With several SNRs, each name gains its own."),
    ] = None,
    figure: Annotated[
        Path | None, Option(help="Draw what was sent and received: .pdf, .svg or .png.")
    ] = None,
    model: Model = None,
    channel: Channel = None,
    fading: Annotated[
        Literal["rayleigh", "awgn", "ofdm"] | None,
        on_channel(help="Flat Rayleigh (default), none, or frequency-selective over OFDM."),
    ] = None,
    antennas: Antennas = None,
    streams: Streams = None,
    phase_error_deg: Annotated[
        list[float] | None, fault(help="Of the receive antennas. Repeat it to give each its own.")
    ] = None,
    gain_error_db: Annotated[list[float] | None, fault(help="Likewise.")] = None,
    clip_db: Annotated[
        float | None, fault(help="Clip the transmitter this far above its mean power.")
    ] = None,
    channel_error_db: Annotated[
        float | None, fault(help="The error of the channel's estimate, such as -20.")
    ] = None,
    true_snr_db: Annotated[
        float | None, fault(help="The SNR on the air, if --snr-db is wrong.")
    ] = None,
    csi: Annotated[
        str | None, fed_back(help="Feed back this channel first: indoor, outdoor, or a CSI file.")
    ] = None,
    direction: Annotated[
        Literal["uplink", "downlink"] | None, fed_back(help="With --csi; downlink by default.")
    ] = None,
    codec: Annotated[str | None, fed_back(help="Of that feedback: see `mimolink models`.")] = None,
    bits: Annotated[int | None, fed_back(help="The most that it may take.")] = None,
    ue: options.Ue = None,
    models: options.Models = None,
    device: options.Device = "auto",
    tls_ca: options.TlsCa = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
    as_json: options.Json = False,
) -> None:
    """Send an image over a simulated MIMO channel."""
    import secrets

    from mimolink.cli.connecting import open_link
    from mimolink.client.images import LOST, FedBack
    from mimolink.core.files import check_output
    from mimolink.image.files import check_image_output, read_image, write_image

    if csi and channel:
        raise InvalidInputError("--csi and --channel each give the channel. Give one of them.")
    if not csi and (direction or codec or bits):
        raise InvalidInputError(
            "--direction, --codec and --bits go with --csi. To choose the image model, use --model."
        )
    if figure:
        check_output(figure, FIGURE_SUFFIXES)
    pixels, profile = read_image(file)
    if out:
        check_image_output(out, *pixels.shape[:2])
    seed = secrets.randbits(32) if seed is None else seed
    over: Any = None
    if csi:
        source = _channel_to_feed_back(csi, seed, max(streams or 0, 2))
        over = FedBack(source, direction or "downlink", codec, bits)
    elif channel:
        over = _read_channel(channel)
    most_streams = min(over.shape[1:]) if channel else antennas or 0

    received, rows = [], []
    with open_link(ue, models, device, (tls_ca, tls_cert, tls_key)) as link:
        for snr in snr_db:
            started = time.perf_counter()
            arrived = link.send_image(
                pixels,
                snr,
                ratio,
                seed,
                model=model,
                channel=over,
                fading=fading,
                antennas=antennas,
                streams=streams,
                phase_error_deg=phase_error_deg or (),
                gain_error_db=gain_error_db or (),
                clip_db=clip_db,
                channel_error_db=channel_error_db,
                true_snr_db=true_snr_db,
            )
            notes = [
                _frames_note(file),
                _range_note(pixels),
                _gain_note(snr, arrived.received_snr_db) if channel else None,
                _streams_note(arrived.model, arrived.streams, streams or most_streams),
                LOST if arrived.thumbnail_only else None,
            ]
            received.append(arrived)
            rows.append(_results(arrived, snr, time.perf_counter() - started) | _noted(notes))
    if out:
        for snr, each in zip(snr_db, received, strict=True):
            path = out.with_stem(f"{out.stem}_{snr:g}dB") if snr_db[1:] else out
            write_image(path, each.image, profile)
    if figure:
        from mimolink.report.figures import save
        from mimolink.report.pictures import with_details

        titles = [f"{row['snr_db']:g} dB SNR\n{row['psnr_db']:.1f} dB PSNR" for row in rows]
        images = [pixels, *(each.image for each in received)]
        save(with_details(images, ["Sent", *titles]), figure)
    if len(rows) == 1 or as_json:
        show(rows[0] if len(rows) == 1 else {"results": rows}, as_json)
    else:
        distinct = dict.fromkeys(row.pop("note") for row in rows)
        show_table(rows)
        for note in filter(None, distinct):
            show({"note": note}, as_json)


def encode_image(
    file: ImageFile,
    out: Annotated[Path, Option(help="For the samples: .sigmf-data, .cfile, .sc16, .cs8 or .npy.")],
    snr_db: Annotated[float, Option(help="That the receiver will have. If unsure, say less.")] = 10,
    ratio: Ratio = None,
    model: Model = None,
    channel: Channel = None,
    antennas: Antennas = None,
    streams: Streams = None,
    samples_per_symbol: Annotated[
        int, Option(min=1, help="From 2 up, shaped pulses that a radio can send as they are.")
    ] = 1,
    models: options.Models = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Encode an image for your own radio, with no server.

    With no --channel, the channel is the identity matrix.
    """
    import numpy as np

    from mimolink.core.files import check_output
    from mimolink.image.files import read_image
    from mimolink.image.symbol_files import SUFFIXES, header_path, write_symbols
    from mimolink.link import images, sdr
    from mimolink.registry.catalogue import Catalogue

    if channel and antennas:
        raise InvalidInputError("--channel and --antennas each give the channel. Give one of them.")
    check_output(out, SUFFIXES)
    pixels, _ = read_image(file)
    codec = Catalogue(models, device).images.models(model, ratio, pixels.shape)[0]
    images.check_antennas(antennas := antennas or images.usual_antennas(codec, streams))
    matrices = _read_channel(channel) if channel else np.eye(antennas, dtype=np.complex64)[None]
    known = images.KnownChannel(matrices, snr_db, streams)
    encoded = sdr.transmit(codec, pixels, known, samples_per_symbol)
    write_symbols(out, encoded)
    (blocks, antennas, _), uses = encoded.symbols.shape, encoded.uses
    powers = abs(encoded.symbols) ** 2
    results = {
        "model": codec.name,
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "snr_db": snr_db,
        "ratio": blocks * uses / pixels.size,
        "channel_uses": blocks * uses,
        "samples": blocks * uses * samples_per_symbol,
        "antennas": antennas,
        "streams": encoded.streams,
        "papr_db": 10 * float(np.log10(powers.max() / powers.mean())),
        "header": str(header_path(out)),
    }
    notes = [
        _frames_note(file),
        _range_note(pixels),
        _gain_note(snr_db, known.received_snr_db) if channel else None,
        _streams_note(codec.name, encoded.streams or 0, streams or min(matrices.shape[1:])),
    ]
    show(results | _noted(notes), as_json)


def decode_image(
    file: Annotated[Path, Argument(metavar="FILE", help="The recording: SigMF, raw I/Q or .npy.")],
    out: Annotated[Path, Option(help="For the image.")],
    header: Annotated[
        Path | None,
        Option(help="The .json or .sigmf-meta that encode-image wrote. By default, FILE's own."),
    ] = None,
    reference: Annotated[Path | None, Option(help="The image that was sent, for a PSNR.")] = None,
    dtype: options.Dtype = None,
    figure: Annotated[
        Path | None, Option(help="Plot the spectrum, pilots and channel: .pdf, .svg or .png.")
    ] = None,
    models: options.Models = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Decode what your radio recorded, with no server."""
    from mimolink.core.files import check_output
    from mimolink.image.files import check_image_output, read_image, write_image
    from mimolink.image.metrics import psnr_db
    from mimolink.image.symbol_files import open_recording, read_header
    from mimolink.link import sdr
    from mimolink.registry.catalogue import Catalogue

    encoded, amplitude = read_header(header or file)
    height, width, _ = encoded.shape
    check_image_output(out, height, width)
    if figure and encoded.samples_per_symbol == 1:
        raise InvalidInputError("--figure needs an image that was sent with --samples-per-symbol.")
    if figure:
        check_output(figure, FIGURE_SUFFIXES)
    sent = read_image(reference)[0] if reference else None
    if sent is not None and sent.shape != encoded.shape:
        raise InvalidInputError(
            f"--reference is not the image that was sent, of {width} by {height}."
        )
    recording = open_recording(file, encoded.channel.shape[1], amplitude, dtype)
    catalogue = Catalogue(models, device).images
    codec = catalogue.with_id(encoded.model_id, encoded.model, str(encoded.ratio))
    heard = sdr.decode_recording(codec.for_waveform(encoded.waveform), encoded, recording)
    if figure and heard.reception:
        from mimolink.report.figures import save
        from mimolink.report.reception import reception_figure

        save(reception_figure(heard.reception), figure)
    if heard.failure:
        write_image(thumbnail := out.with_suffix(".thumbnail.png"), heard.image)
        raise InvalidInputError(f"only a thumbnail survived, in {thumbnail}. {heard.failure}")
    write_image(out, heard.image)
    results = {
        "model": codec.name,
        "height": height,
        "width": width,
        **heard.measured._asdict(),
        "psnr_db": None if sent is None else float(psnr_db(sent[None], heard.image[None])[0]),
    }
    show(results | _noted([*heard.faults]), as_json)


def _read_channel(path: Path) -> "Matrices":
    from mimolink.csi.io.stored import open_stored
    from mimolink.image.encoded import as_matrices

    return as_matrices(open_stored(path).whole())


def _frames_note(file: Path) -> str | None:
    from mimolink.image.files import count_frames

    frames = count_frames(file)
    return f"only the first of {frames} frames was sent." if frames > 1 else None


def _range_note(pixels: "Pixels") -> str | None:
    unused_bits = 8 - max(int(pixels.max()) - 1, 0).bit_length()
    if unused_bits < 2:
        return None
    return (
        f"the image uses only 1/{2**unused_bits} of its range, so it is dark, which flatters "
        f"its PSNR. If it holds {16 - unused_bits}-bit values in 16 bits, scale them to fill those."
    )


def _gain_note(snr_db: float, received_snr_db: float) -> str | None:
    if abs(received_snr_db - snr_db) < ODD_GAIN_DB:
        return None
    return (
        f"the channel's gain puts the received SNR near {received_snr_db:.0f} dB. --snr-db is for "
        "entries of unit mean power: scale the channel to that."
    )


def _streams_note(model: str, used: int, offered: int) -> str | None:
    if used >= offered:
        return None
    return f"{model} sends at most {used} streams, so it uses the strongest {used} of {offered}."


def _noted(notes: list[str | None]) -> dict[str, str | None]:
    return {"note": " Also, ".join(filter(None, notes)) or None}


def _channel_to_feed_back(name: str, seed: int, ue_antennas: int) -> "CsiSource":
    from mimolink.channels import cost2100, scenarios
    from mimolink.csi.io.source import CsiSource

    if name.lower() in scenarios.SCENARIOS:
        csi = cost2100.generate(name.lower(), 1, seed, ue_antennas=ue_antennas)
        return CsiSource.of(csi, domain="angle-delay")
    if not Path(name).exists():
        raise InvalidInputError(
            f"--csi is {', '.join(scenarios.SCENARIOS)} or a CSI file, not {name!r}."
        )
    return CsiSource.open(Path(name))


def _results(received: "ReceivedImage", snr_db: float, seconds: float) -> dict[str, Any]:
    results = {
        "model": received.model,
        "height": received.image.shape[0],
        "width": received.image.shape[1],
        "snr_db": snr_db,
        "ratio": received.ratio,
        "channel_uses": received.channel_uses,
        "streams": received.streams,
        "psnr_db": received.psnr_db,
        "seed": received.seed,
        "seconds": seconds,
    }
    if feedback := received.feedback:
        results |= {
            "codec": feedback.codec,
            "bits_per_sample": feedback.bits_per_sample,
            "nmse_db": feedback.nmse_db,
        }
    return results
