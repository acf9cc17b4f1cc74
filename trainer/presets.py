"""The settings of each shipped model, and of each paper."""

from typing import Any

Preset = dict[str, Any]

_BUDGETS = {
    "indoor": {"samples": 600_000, "epochs": 24},
    "outdoor": {"samples": 350_000, "epochs": 30},  # these take longer to draw
}


def _transnet(scenario: str, inverse_ratio: int, beams: int, **others: Any) -> tuple[str, Preset]:
    preset = {
        "scenario": scenario,
        "ratio": f"1/{inverse_ratio}",
        "beams": beams,
        "batch": 512,
    }
    return f"transnet-{scenario}-{inverse_ratio}", preset | _BUDGETS[scenario] | others


CSI_PRESETS: dict[str, Preset] = dict(
    [
        # Indoors, the finest models gain from knowing where a tap lies, and are not shifted.
        _transnet(
            "indoor",
            4,
            beams=24,
            shifted=False,
            phase_bits=9,
            samples=450_000,
            epochs=17,
            rate=4e-3,
        ),
        _transnet("indoor", 8, beams=17, shifted=False, phase_bits=8),
        _transnet("indoor", 16, beams=11),
        _transnet("indoor", 32, beams=8, phase_bits=6),
        _transnet("indoor", 64, beams=6, phase_bits=6),
        _transnet("outdoor", 4, beams=17),
        _transnet("outdoor", 8, beams=13, phase_bits=6),
        _transnet("outdoor", 16, beams=9, phase_bits=6),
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


def _vit_mimo(inverse_ratio: int, **others: Any) -> tuple[str, Preset]:
    preset = {
        "ratio": f"1/{inverse_ratio}",
        "min_snr_db": -3,
        "max_snr_db": 26,
        "batch": 512,
        "rate": 4e-3,
        "epochs": 600,
    }
    return f"vit-mimo-{inverse_ratio}", preset | others


IMAGE_PRESETS: dict[str, Preset] = dict(
    [
        # Each is trained most where it is weakest against separate coding.
        _vit_mimo(24, usual_snr_db=18),
        _vit_mimo(12, usual_snr_db=20),
        _vit_mimo(6, usual_snr_db=16, carrier_share=0.09),
    ]
) | {
    "paper": {
        "width": 256,
        "heads": 8,
        "hidden": 1024,
        "layers": 8,
        "local": False,
        "bypass": False,
        "carrier_share": 0,
        "optimiser": "adam",
        "rate": 1e-4,
        "decay": "constant",
        "batch": 256,
        "epochs": 6000,
    },
}
