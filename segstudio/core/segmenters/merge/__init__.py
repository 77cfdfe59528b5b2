"""The `merge` segmenter."""
