"""Precoders as a few atoms, found by matching pursuit. Any array, with no training."""
