from .errors import SegstudioError as SegstudioError
from .image import Image as Image
from .levels import BandMapping as BandMapping
from .metrics.uncertainty import weighted_uncertainty as weighted_uncertainty
from .segmentation import segment as segment
from .segmentation import sweep as sweep
from .working_size import WorkingSize as WorkingSize
