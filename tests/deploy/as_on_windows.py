"""A client's day, given a UE's address. On Linux, it first takes away what Windows lacks."""

import os
import sys
from contextlib import suppress
from pathlib import Path

UNIX_MODULES = "fcntl grp pty pwd resource syslog termios tty uvloop"
UNIX_FUNCTIONS = {
    "os": "fchmod fork getpriority geteuid getuid killpg nice pread register_at_fork setsid "
    "sched_getaffinity sched_getscheduler sched_setscheduler sched_yield statvfs sysconf",
    "signal": "SIGALRM SIGHUP SIGKILL SIGPIPE alarm setitimer",
    "socket": "AF_UNIX SO_REUSEPORT",
}


def refuse_to_move_an_open_file(event, arguments):
    if event not in ("os.rename", "os.remove"):
        return
    maps = Path("/proc/self/maps").read_text().splitlines()
    held = [line.split(maxsplit=5)[-1] for line in maps]
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            held.append(str(descriptor.readlink()))
    moved = {Path(path).name for path in arguments[: 2 if event == "os.rename" else 1]}
    if moved & {Path(path).name for path in held if path.startswith(str(Path.cwd()))}:
        raise PermissionError(f"{moved} is open")


def become_windows():
    """Libraries load first, and so keep to Linux."""
    libraries = "filelock grpc h5py joblib numba onnxruntime platformdirs.unix pydantic_settings"
    for name in (*libraries.split(), "rich.progress", "scipy.io", "scipy.signal", "sigmf", "typer"):
        __import__(name)
    sys.modules.update(dict.fromkeys(UNIX_MODULES.split()))
    for module, names in UNIX_FUNCTIONS.items():
        for name in names.split():
            delattr(sys.modules[module], name)
    sys.platform = "win32"
    sys.addaudithook(refuse_to_move_an_open_file)


def main(ue):
    import numpy as np  # noqa: PLC0415

    import mimolink  # noqa: PLC0415
    from mimolink.__main__ import app  # noqa: PLC0415
    from mimolink.image.files import PHOTOGRAPH, read_image, write_image  # noqa: PLC0415

    write_image(Path("sent.png"), read_image(PHOTOGRAPH)[0][:128, :128])
    for command in (
        "generate indoor --count 300 --out sent.npy",
        "encode sent.npy --out sent.cw",
        "decode sent.cw --out local.npy",
        "decode sent.cw --out local.mat",
        f"feedback sent.npy --ue {ue} --out served.npy",
        "encode-image sent.png --snr-db 15 --antennas 1 --out sent.sigmf-data",
        "decode-image sent.sigmf-data --header sent.sigmf-meta --out local.png",
        f"send-image sent.png --ue {ue} --seed 0 --out served.png",
    ):
        app(command.split(), standalone_mode=False)
    with mimolink.Link(ue) as link, link.track(bits=256) as track:
        np.save("tracked.npy", [track.feedback(np.load("sent.npy")[0]).csi for _ in range(3)])


if __name__ == "__main__":
    if os.name != "nt":
        become_windows()
    main(sys.argv[1])
