"""Codecs fitted to one site: its radio's calibration, and a basis of its channels."""
