"""The transform coder that `mimolink calibrate` fits to a fixed link."""
