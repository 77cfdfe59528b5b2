"""Fixing regions by hand: strokes, what each gesture makes of one, and the editor that holds the result."""
