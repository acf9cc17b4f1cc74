"""The settings of each shipped model, and of each paper."""

from typing import Any

Preset = dict[str, Any]


def _transnet(scenario: str, inverse_ratio: int, beams: int, **others: Any) -> tuple[str, Preset]:
    preset = {
        "scenario": scenario,
        "samples": 150_000,
        "ratio": f"1/{inverse_ratio}",
        "beams": beams,
        "epochs": 4,
    }
    return f"transnet-{scenario}-{inverse_ratio}", preset | others


CSI_PRESETS: dict[str, Preset] = dict(
    [
        # Indoors, the finest models gain from knowing where a tap lies, and are not shifted.
        _transnet("indoor", 4, beams=24, shifted=False, phase_bits=9, epochs=1.5),
        _transnet("indoor", 8, beams=17, shifted=False, phase_bits=8, epochs=2),
        _transnet("indoor", 16, beams=11, epochs=3),
        _transnet("indoor", 32, beams=8, phase_bits=6),
        _transnet("indoor", 64, beams=6, phase_bits=6),
        _transnet("outdoor", 4, beams=17, epochs=1.5),
        _transnet("outdoor", 8, beams=13, phase_bits=6, epochs=2),
        _transnet("outdoor", 16, beams=9, phase_bits=6, epochs=2),
        _transnet("outdoor", 32, beams=6, phase_bits=5),
        _transnet("outdoor", 64, beams=4, phase_bits=5),
    ]
) | {
    "paper": {
        "scenario": "indoor",
        "samples": 100_000,
        "as_published": True,
        "beams": 0,
        "hidden": 2048,
        "optimiser": "adam",
        "rate": 2e-4,
        "batch": 200,
        "epochs": 1000,
    }
}


def _stage(parent: str, epochs: int, **others: Any) -> Preset:
    return {"start_from": f"models/{parent}", "epochs": epochs, "rate": 2.5e-3} | others


_PLAIN = {"max_snr_db": 25, "seed": 1}
_CARRIED = {"min_snr_db": -3, "max_snr_db": 26, "seed": 2}
IMAGE_PRESETS: dict[str, Preset] = {
    "base": {"lapped": False, "carrier_share": 0, "epochs": 36},
    "plain-12": _stage("base", 15, lapped=True, **_PLAIN),
    "plain-24": _stage("plain-12", 10, ratio="1/24", **_PLAIN),
    "plain-6": _stage("plain-12", 13, ratio="1/6", **_PLAIN),
    # Each is trained most where it is weakest against separate coding.
    "vit-mimo-24": _stage("plain-24", 10, carrier_share=0.06, usual_snr_db=18, **_CARRIED),
    "vit-mimo-12": _stage("plain-12", 50, carrier_share=0.06, usual_snr_db=20, **_CARRIED),
    "vit-mimo-6": _stage("plain-6", 32, carrier_share=0.09, usual_snr_db=4, **_CARRIED),
    "paper": {
        "patch": 4,
        "width": 256,
        "heads": 8,
        "hidden": 1024,
        "layers": 8,
        "bypass": False,
        "carrier_share": 0,
        "optimiser": "adam",
        "rate": 1e-4,
        "decay": "constant",
        "batch": 256,
        "epochs": 6000,
    },
}
