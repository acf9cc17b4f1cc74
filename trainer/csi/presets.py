"""The settings of each shipped TransNet+ model, and the paper's."""

from typing import Any

from trainer.engine.recipe import Preset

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
    # More values would be more accurate on clean CSI, but would let through more noise.
    "transnet-indoor-linear": {
        "scenario": "indoor",
        "ratio": "23/256",
        "beams": 12,
        "layers": 0,
        "samples": 300_000,
        "batch": 2048,
        "epochs": 8,
        "rate": 2e-3,
    },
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
    },
}
