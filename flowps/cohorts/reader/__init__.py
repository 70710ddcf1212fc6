"""The stages of `flowps.cohorts.read`, from the bytes of a file to samples and genes."""
