"""The annotation formats that GDAL does not read, as shapely geometries in pixels."""
