"""What images and reports share on the air: channel codes, modulation and the modem."""
