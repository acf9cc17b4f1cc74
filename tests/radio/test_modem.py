"""The modem alone, on symbols of no image, scored by the SNR that they arrive with."""

import numpy as np
import pytest
from air import CARRIER, CLOCK, ECHOES, EVERYTHING, MIXER, over_the_air
from support import noise

from mimolink.radio.modem.frame import Frame, most_payload
from mimolink.radio.modem.pulses import shape_pulses
from mimolink.radio.modem.receiver import ECHO_DELAYS, receive

LENGTH = 16_000


class Burst:
    def __init__(self, streams=1, rate=4, length=LENGTH, payload=None):
        self.frame, self.rate = Frame(length, most_payload(length), streams), rate
        self.payload = noise(self.frame.payload, streams, seed=9) if payload is None else payload
        self.samples = shape_pulses(self.frame.pack(self.payload), rate)

    def heard(self, samples=None, **faults):
        return over_the_air(self.samples if samples is None else samples, self.rate, **faults)

    def receive(self, recording):
        """Also the SNR of the payload, as `over_the_air` counts it."""
        got = receive(recording, self.frame, self.rate)
        errors = got.payload @ np.linalg.inv(got.channel).T - self.payload
        return got, 10 * np.log10(self.frame.streams / np.mean(abs(errors) ** 2))


def test_the_pulses_have_unit_power_and_keep_to_their_band():
    samples = Burst().samples[:, 0]
    power = abs(np.fft.fft(samples)) ** 2
    assert np.mean(abs(samples) ** 2) == pytest.approx(1, abs=0.02)
    assert power[abs(np.fft.fftfreq(len(samples), 1 / 4)) > 0.625].sum() < 1e-8 * power.sum()


@pytest.mark.parametrize("streams", [1, 2])
@pytest.mark.parametrize(
    ("faults", "least_db"),
    [(CLOCK, 17.7), (CARRIER, 17.3), (MIXER, 17.7), (ECHOES, 17.3), (EVERYTHING, 17)],
    ids=["clock", "carrier", "mixer", "echoes", "everything"],
)
def test_faults_cost_little_and_are_measured(streams, faults, least_db):
    burst = Burst(streams)
    got, snr_db = burst.receive(burst.heard(**faults))
    assert least_db < snr_db < 18.1
    assert got.frequency_offset == pytest.approx(faults.get("offset", 0), abs=1e-5)
    assert got.clock_error_ppm == pytest.approx(faults.get("ppm", 0), abs=2)
    assert (got.swapped, got.missing) == (faults.get("swapped", False), 0)


def test_an_echo_is_seen_and_costs_what_inverting_it_must():
    burst = Burst()
    got, snr_db = burst.receive(burst.heard(echoes={8: 0.5j}))
    assert snr_db == pytest.approx(18 + 10 * np.log10(1 - 0.5**2), abs=0.3)
    response = dict(zip(ECHO_DELAYS, got.impulse_response.ravel(), strict=True))
    assert response[8] / response[0] == pytest.approx(0.5j, abs=0.1)


@pytest.mark.parametrize("places", [[0], [0.03], [0.5], [0.99], [0.2, 0.45, 0.8]])
def test_lost_samples_cost_little_more_than_their_own_power(places):
    burst = Burst()
    heard = burst.heard(**EVERYTHING | {"delay": 0.4})[: len(burst.samples)]
    lost = np.int64(np.multiply(places, len(heard)))[:, None] + np.arange(641 // len(places))
    got, snr_db = burst.receive(np.delete(heard, lost[lost < len(heard)], axis=0))
    assert got.missing == pytest.approx(0.01, abs=0.007)
    assert snr_db > -10 * np.log10(10**-1.7 + 0.01 + 0.006 * len(places))


@pytest.mark.parametrize(("bursts", "pause"), [(1.05, 0), (5, 0), (3, 7777)])
def test_a_transmitter_on_repeat_is_heard_from_any_point(bursts, pause):
    burst = Burst()
    sent = np.tile(np.pad(burst.samples, [(0, pause), (0, 0)]), (6, 1))[30_001:]
    got, snr_db = burst.receive(burst.heard(sent[: int(bursts * 4 * LENGTH)], **CLOCK, **CARRIER))
    assert snr_db > 17 and got.missing == 0


def test_a_weak_burst_is_found_among_noise_and_louder_bursts():
    burst = Burst(length=4000)
    heard = burst.heard(snr_db=2, delay=300_000, dc=1, offset=-0.3)
    for start in (20_000, 150_000):
        heard[start : start + 20_000] *= 30
    assert burst.receive(heard)[1] > 1.5


@pytest.mark.parametrize(("streams", "antennas", "rate"), [(1, 2, 2), (2, 2, 3), (3, 4, 10)])
def test_the_noise_that_is_left_is_white_and_the_channel_keeps_its_capacity(
    streams, antennas, rate
):
    burst, mixing = Burst(streams, rate, 8000), noise(antennas, streams, seed=4)
    got, _ = burst.receive(burst.heard(mixing=mixing, **CLOCK))
    errors = got.payload - burst.payload @ got.channel.T
    np.testing.assert_allclose(np.cov(errors.T), np.eye(streams), atol=0.25)
    gains = np.linalg.svdvals(mixing) * np.sqrt(10**1.8 / streams)
    np.testing.assert_allclose(np.linalg.svdvals(got.channel), gains, rtol=0.15)


@pytest.mark.parametrize("later", [1, 2, 14.6])
def test_each_antenna_may_have_a_delay_and_echoes_of_its_own(later):
    burst = Burst(2)
    first, second = burst.heard(), burst.heard(delay=later, echoes={3: 0.2}, seed=1)
    assert burst.receive(np.stack([first[:, 0], second[:, 1]], axis=1))[1] > 17.5


def test_any_payload_survives_the_transmitters_own_dc_and_imbalance():
    burst = Burst(payload=np.ones((most_payload(LENGTH), 1), np.complex64))
    sent = burst.samples + 0.07j * burst.samples.conj() + 0.3
    assert burst.receive(burst.heard(sent, **CLOCK, **CARRIER))[1] > 16.7


def test_a_wandering_carrier_is_followed():
    burst = Burst()
    steps = np.random.default_rng(0).normal(0, np.radians(0.1), len(burst.samples))
    assert burst.receive(burst.heard(burst.samples * np.exp(1j * steps.cumsum())[:, None]))[1] > 17


@pytest.mark.parametrize("scale", [0, 1e-30, 1, 1e30])
@pytest.mark.parametrize("samples", [0, 5, 3000, 9000])
def test_noise_is_no_burst(scale, samples):
    assert receive(np.float32(scale) * noise(samples, 2), Burst(2, length=1000).frame, 4) is None
