from .errors import SegstudioError as SegstudioError
from .image import Image as Image
from .levels import BandMapping as BandMapping
from .working_size import WorkingSize as WorkingSize
