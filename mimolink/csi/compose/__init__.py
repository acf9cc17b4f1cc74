"""What wraps any codec: a best-of, a calibration, precoders, and tracking."""
