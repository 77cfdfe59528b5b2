"""The `slic` segmenter."""
