"""Channel state, and its codecs."""
