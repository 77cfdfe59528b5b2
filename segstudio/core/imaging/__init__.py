"""Images, labels, tiles, working sizes and lengths, in memory."""
