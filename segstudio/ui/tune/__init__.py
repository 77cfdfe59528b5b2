"""The Tune workspace: a model previewed on one whole image."""
