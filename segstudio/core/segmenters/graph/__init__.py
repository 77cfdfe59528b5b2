"""The `graph` segmenter."""
