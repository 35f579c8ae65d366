"""From a corpus of recordings to features and norms. No web framework, no database."""

import os

import lazy_loader

# These libraries report to their makers unless told otherwise before they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# `speechnorms.tables` asks for this module as an attribute, before anything has imported it.
__getattr__, _, _ = lazy_loader.attach(__name__, submodules=["tables"])
