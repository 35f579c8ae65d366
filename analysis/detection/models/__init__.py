"""Fitting a model to training speakers, and keeping it as plain arrays."""
