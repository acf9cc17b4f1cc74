from mimolink.report import periods, tracking


def test_tracking_wins_when_slow_and_prediction_when_fast(catalogue, monkeypatch):
    monkeypatch.setattr(tracking, "SPEEDS_KMH", (3, 200))
    monkeypatch.setattr(tracking, "BUDGETS", (48,))
    monkeypatch.setattr(tracking, "STEPS", 16)
    monkeypatch.setattr(tracking, "RATE_BITS", (48,))
    monkeypatch.setattr(periods, "COMBINATIONS_TRIED", 1)
    section = tracking.tracking_section(
        "outdoor", 4, [catalogue.fallback, catalogue.registered["etype2"]]
    )
    slow = {row["method"]: row["sgcs"].value for row in section.tables["by_bits"]}
    fast = {row["method"]: row for row in section.tables["by_speed"] if row["speed_kmh"] == 200}
    assert slow["paths, tracked"] > slow["paths"] + 0.1
    for score in ("sgcs", "sum_rate"):
        assert fast["etype2, predicted"][score].value > fast["etype2"][score].value
    assert set(slow) == {"paths", "paths, tracked"}  # etype2 needs more bits
    assert len(fast["paths"]["sgcs"].replicates) == 4  # one for each UE, not for each report
    equal = {row["method"]: row for row in section.tables["at_equal_bit_rates"]}
    assert set(equal) == {"paths, tracked", "etype2", "etype2-doppler"}
    assert all(row["bits_per_sample"] <= 48 for row in equal.values())
    assert equal["etype2"]["period_ms"] > 5
    assert equal["etype2"]["sgcs"].value > slow["paths"]
