"""A user's own autoencoder, from its two ONNX graphs."""
