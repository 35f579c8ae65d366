"""A paid study: launching it, steering it, reviewing the work and paying for it."""
