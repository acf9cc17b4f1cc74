"""Tracking: each report of a UE codes only what the earlier ones did not tell."""
