"""The published networks. Each codes a matrix of (batch, 2 parts, rows, columns), within ±0.5.

Each module has `encoder(rows, columns, values)` and `decoder(rows, columns, values)`.
"""

from trainer.autoencoder.networks import crnet, csinet, transnet, transnet_plus

NETWORKS = {"csinet": csinet, "crnet": crnet, "transnet": transnet, "transnet-plus": transnet_plus}
