"""The peer of `learned`: ilastik's method, a random forest on filter responses, followed by a watershed."""

import numpy as np
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from skimage.segmentation import find_boundaries, watershed
from sklearn.ensemble import RandomForestClassifier

BACKGROUND, INTERIOR, BORDER = range(3)
THRESHOLDS = (0.4, 0.5, 0.6, 0.7, 0.8)
SMALLEST_SEEDS = (10, 50, 200)


def features(pixels: np.ndarray) -> np.ndarray:
    return multiscale_basic_features(pixels, sigma_min=0.7, sigma_max=10, num_sigma=5, channel_axis=-1)


class Forest:
    """50 trees on the known pixels of some images, using all cores."""

    def __init__(self, images: list[np.ndarray], truths: list[np.ma.MaskedArray], seed: int) -> None:
        rows, classes = [], []
        for pixels, truth in zip(images, truths, strict=True):
            known, regions = ~np.ma.getmaskarray(truth), np.ma.getdata(truth)
            border = find_boundaries(regions, mode="thick")
            rows.append(features(pixels)[known])
            classes.append(np.where(border, BORDER, regions > 0)[known])
        self._trees = RandomForestClassifier(50, n_jobs=-1, random_state=seed)
        self._trees.fit(np.concatenate(rows), np.concatenate(classes))

    def chances(self, pixels: np.ndarray) -> np.ndarray:
        """(3, H, W), of each class."""
        responses = features(pixels)
        chances = np.zeros((3, *responses.shape[:2]))
        found = self._trees.predict_proba(responses.reshape(-1, responses.shape[2]))
        chances[self._trees.classes_] = found.T.reshape(-1, *responses.shape[:2])
        return chances


def objects(chances: np.ndarray, threshold: float, smallest_seed: int) -> np.ndarray:
    seeds = ndimage.label(chances[INTERIOR] > threshold)[0]
    seeds[(np.bincount(seeds.ravel()) < smallest_seed)[seeds]] = 0
    inside = chances[BACKGROUND] < chances[INTERIOR] + chances[BORDER] / 2
    return watershed(-chances[INTERIOR], seeds, mask=inside).astype(np.int32)
