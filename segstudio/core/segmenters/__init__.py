"""The segmenters: each prepares an image once, then labels it for any k."""
