"""Plain autoencoders: the published networks for channels, and two-sided models for precoders."""
