"""CSI as a signal: its layouts, grids, transforms, timing, noise, precoders and metrics."""
