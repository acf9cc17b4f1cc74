"""3GPP's enhanced Type II codebook: what 5G feeds back today."""

from mimolink.csi.codecs.etype2.codec import EType2Codec

__all__ = ["EType2Codec"]
