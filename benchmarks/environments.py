"""`python -m benchmarks.environments mlserver`: a peer's own virtual environment, made once.

It needs only the standard library, so that it can run while our own is still being installed.
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "benchmarks/peers"
ENVIRONMENTS = ROOT / ".peers"


def environment_with(name: str, requirements: list[str]) -> Path:
    """Its Python."""
    folder = ENVIRONMENTS / name
    record, wanted = folder / "installed", "\n".join(requirements)
    if not record.exists() or record.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for packages in (["pip>=25"], requirements):
            subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True)
        record.write_text(wanted)
    return folder / "bin/python"


def peer_python(name: str, device: str = "cpu") -> Path:
    requirements = (PEERS / f"{name}.txt").read_text()
    if device == "cuda":
        requirements = requirements.replace("onnxruntime", "onnxruntime-gpu[cuda,cudnn]")
    return environment_with(f"{name}-{device}", requirements.split())


if __name__ == "__main__":
    peer_python(sys.argv[1])
