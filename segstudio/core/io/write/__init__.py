"""Writing labels, tables, polygons and pictures."""
