"""A transcript's meaning as one vector.

The first column stands for all: `language.embedding.features` lists those of a given model.
"""

from speechnorms.analysis.language.dimensions import dimension

FEATURES = (dimension(1),)
