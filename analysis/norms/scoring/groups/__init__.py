"""Comparing groups of scored speakers, with the tables and figures that a paper needs."""
