"""The analysis commands, one to a module.

Each imports its library inside the command, so that `--help` answers at once.
"""
