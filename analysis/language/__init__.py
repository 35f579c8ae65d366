"""Measures of a transcript: the groups lexical, syntax, coherence and embedding.

Each group's module has `prepare(options)`, which fetches what the group needs or says how to get
it, and `measure(text)`.
"""
