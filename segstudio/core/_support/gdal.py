"""GDAL, set up to stay on this machine and within bounds."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rasterio

_GDAL_OPTIONS = {
    # Behind the check of a VRT's sources: no remote name is allowed, and no request finds a usable proxy.
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "offline://",
    "GDAL_HTTPS_PROXY": "offline://",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "YES",
}


def gdal(**options: str) -> "rasterio.Env":
    """The settings for every use of GDAL. Its cache would otherwise grow to 5 % of the memory."""
    import rasterio

    return rasterio.Env(GDAL_CACHEMAX=64 * 2**20, **_GDAL_OPTIONS, **options)
