"""What each score is called and what it says, for the window, the commands and the report alike."""

from typing import NamedTuple


class ScoreInfo(NamedTuple):
    """A score's title and meaning. `higher_is_better` is None where neither direction is."""

    title: str
    sentence: str
    higher_is_better: bool | None

    @property
    def explanation(self) -> str:
        """The sentence, and which way is better."""
        better = {True: "Higher is better.", False: "Lower is better.", None: "Neither way is better."}
        return f"{self.sentence} {better[self.higher_is_better]}"


UNSUPERVISED_SCORES = {
    "n_regions": ScoreInfo("Regions", "The number of regions.", None),
    "n_pairs": ScoreInfo("Adjacent pairs", "The number of pairs of regions that share a border.", None),
    "uw": ScoreInfo("U_w", "How much of the image is kept when regions are painted flat, from 0 to 1.", None),
    "scale": ScoreInfo("Scale s", "The side, in pixels, of a square as large as the mean region.", None),
    "d_intra": ScoreInfo("d_intra", "How far pixels stray from the colour of their own region.", False),
    "d_inter": ScoreInfo("d_inter", "How much neighbouring regions differ, allowing for their sizes.", True),
    "q0": ScoreInfo("Q_0", "How much neighbouring regions differ, over how much they vary within.", True),
    "qr": ScoreInfo("Q_r", "Q_0 divided by the factor by which the scale misses the target scale.", True),
    "f": ScoreInfo("F", "Colour error within regions, with a penalty for having many.", False),
    "q": ScoreInfo("Q", "Like F, with a further penalty for many tiny regions.", False),
    "f_rc": ScoreInfo("F_RC", "Half of the colour distance between regions less that within them.", True),
    "e": ScoreInfo("E", "The entropy of the region sizes plus the entropy within regions.", False),
    "inter_class": ScoreInfo(
        "Inter-class contrast", "The mean contrast of a region to its neighbours.", True
    ),
    "intra_class": ScoreInfo("Intra-class uniformity", "The regions' standard deviations, added up.", False),
    "ratio": ScoreInfo("Ratio", "1000 times inter-class contrast over intra-class uniformity.", True),
}
OBJECT_SCORES = {
    "f1": ScoreInfo("Object F1", "Precision and recall in one figure, from 0 to 1.", True),
    "precision": ScoreInfo(
        "Precision", "The share of found objects that match a true one (IoU above 0.5).", True
    ),
    "recall": ScoreInfo("Recall", "The share of true objects that a found one matches.", True),
    "count_error": ScoreInfo("Count error", "Found less true objects, over the true ones: 0 is best.", None),
}
TRUTH_SCORES = OBJECT_SCORES | {
    "covering": ScoreInfo(
        "Covering", "How well each true region is matched by one region, from 0 to 1.", True
    ),
    "object_covering": ScoreInfo(
        "Object covering", "Covering of a mask's objects without its background.", True
    ),
    "rand_index": ScoreInfo("Rand index", "The share of pixel pairs joined or parted as in the truth.", True),
    "variation": ScoreInfo("Variation of information", "Splitting plus merging, in bits.", False),
    "splitting": ScoreInfo("Splitting", "How much true regions are cut into pieces, in bits.", False),
    "merging": ScoreInfo("Merging", "How much different true regions are joined, in bits.", False),
}
SCORE_INFO = UNSUPERVISED_SCORES | TRUTH_SCORES


def format_score(value: float | None) -> str:
    """A score as people read it: counts in full, otherwise about four digits, or "undefined"."""
    if value is None:
        return "undefined"
    if isinstance(value, int) or abs(value) >= 999.95:
        return f"{value:,.0f}"
    return f"{value:.4f}" if abs(value) < 1 else f"{value:#.4g}"
