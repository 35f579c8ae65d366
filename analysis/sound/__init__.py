"""Signal processing that the checks and the measures share."""
