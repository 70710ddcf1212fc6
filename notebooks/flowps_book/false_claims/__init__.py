"""Synthetic cohorts whose truth is known, and the verdicts of `flowps evaluate` on them."""
