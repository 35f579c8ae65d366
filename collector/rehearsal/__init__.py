"""Simulated speakers who take a study over HTTP, as a browser does."""
