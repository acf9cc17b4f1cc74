"""Decoders of released codewords that no encoder makes any more. Only the registry uses them."""
