"""TransNet+ for precoders: one network for every layer and budget."""
