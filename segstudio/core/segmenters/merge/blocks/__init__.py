"""Segmenting block by block, with the result of doing it all at once.

An image is cut into blocks (grid), each block gives the parts of leaves that lie in it (pieces), the parts
are joined across the edges (stitching), and the leaves are merged (sections).
"""
