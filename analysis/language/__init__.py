"""Working with words, and the groups of features that are measured on a transcript."""

import lazy_loader

# `speechnorms.lexical` asks for this module as an attribute, before anything has imported it.
__getattr__, _, _ = lazy_loader.attach(__name__, submodules=["lexical"])
