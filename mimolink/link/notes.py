"""What a result remarks on: what was found of its input, and what the link made of that."""

from mimolink.csi.codecs.request import Coding
from mimolink.csi.io.findings import Findings
from mimolink.link.outcome import Outcome
from mimolink.registry.untrained import FALLBACK

USELESS_NMSE_DB = -1
EXACT_NMSE_DB = -60  # past which bits are left over since there is nothing more to send


def notes_on(
    findings: Findings, coding: Coding, outcome: Outcome, against_input: bool = True
) -> list[str]:
    notes = findings.notes.copy()
    if note := _on_noise(findings, coding, outcome) or _on_error(
        findings, coding, outcome, against_input
    ):
        notes.append(note)
    if note := _on_default(coding, outcome):
        notes.append(note)
    return notes


def _on_noise(findings: Findings, coding: Coding, outcome: Outcome) -> str | None:
    if not coding.needs_snr or outcome.nmse_db is None:
        return None
    if findings.is_taken_as_white:
        return (
            "this CSI looks like white noise, and is sent as it is: if it is noisy, give --snr-db"
        )
    if outcome.stopped_short and outcome.nmse_db > EXACT_NMSE_DB and findings.snr_db is not None:
        return (
            f"what seems to be noise, at an SNR of {findings.snr_db:.0f} dB, is not sent, and "
            f"leaves {outcome.unused_bits_per_sample:.0f} of {outcome.bits_per_sample:.0f} bits "
            "unused: if the CSI is exact, give --snr-db inf"
            + (", and state any junk rows with --nulls" if findings.may_hide_junk else "")
        )
    return None


def _on_error(
    findings: Findings, coding: Coding, outcome: Outcome, against_input: bool
) -> str | None:
    nmse_db, target = outcome.nmse_db, coding.target_nmse_db
    if nmse_db is not None and nmse_db > USELESS_NMSE_DB:
        if coding.uplink:
            return "almost nothing came back: give more --uplink-symbols, or a higher SNR"
        if coding.predict:
            remedy = "give --rank" if findings.layout.antennas > 1 else "leave out --predict"
            return f"nothing was predicted: if each packet has its own phase, {remedy}"
        return "almost nothing came back: check --axes, --domain, --codec and --bits"
    if against_input and target is not None and nmse_db is not None and nmse_db > target:
        return "the target was not reached within the budget"
    return None


def _on_default(coding: Coding, outcome: Outcome) -> str | None:
    """With more bits the model keeps more samples, which paths might have coded better still."""
    is_counted = not (coding.codec or coding.track or coding.uplink)
    if not (
        is_counted and coding.bits and coding.max_nmse_db is None and outcome.codec != FALLBACK
    ):
        return None
    return (
        f"the default model kept {outcome.samples - outcome.fallback_samples} samples: for the "
        "most accuracy in these bits, give --codec paths, or a lower --max-nmse-db"
    )
