"""Choose a segmentation scale by judging a few tiles."""
