"""The `learned` segmenter: `merge`'s network, trained further on a project's examples."""
