"""The tracks and estimators that the groups' features are built from."""
