"""From a table of takes to a row for each speaker, with nothing that gives the target away."""
