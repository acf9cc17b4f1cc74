"""CSI reports as symbols on a noisy uplink."""
