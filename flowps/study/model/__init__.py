"""Fit, store and apply a model."""
