"""New speakers against a folder of norms."""
