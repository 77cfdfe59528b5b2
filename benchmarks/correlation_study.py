"""Lu, Wan and Li's study: which score without a ground truth follows covering across scales?

Each image has a coarse, a medium and a fine human segmentation. Each in turn is the truth and gives the
target scale, and all three are scored. The nine scores are correlated with the nine coverings.
"""

import csv

import numpy as np

from benchmarks.common import bsds_truth, data_folder, print_table
from segstudio.core import read_image
from segstudio.core._support.parallel import parallel_map
from segstudio.core.io.read.label_maps import read_label_maps
from segstudio.core.metrics.quality import scale_offset
from segstudio.core.metrics.score_info import SCORE_INFO
from segstudio.core.metrics.scores import Scorer
from segstudio.core.metrics.supervised import compare_with_truth

OLDER = ("f", "q", "f_rc", "e")


def correlations(entry: dict[str, str]) -> dict[str, float]:
    path = data_folder() / "bsds500" / "images" / entry["split"] / f"{entry['image']}.jpg"
    drawn = read_label_maps(bsds_truth(path))
    maps = [drawn[int(entry[scale])].regions for scale in ("coarse", "medium", "fine")]
    scores = list(map(Scorer(read_image(path)), maps))
    covering = [compare_with_truth(scored, truth).covering for truth in maps for scored in maps]
    pairs = [(scored, target["scale"]) for target in scores for scored in scores]
    measures = {"Q_r": [scored.at(target)["qr"] for scored, target in pairs]}
    measures["Scale alone"] = [1 / scale_offset(scored["scale"], target) for scored, target in pairs]
    for key in ("q0", *OLDER):
        measures[SCORE_INFO[key].title] = [scored[key] for scored, _ in pairs]
    return {name: np.corrcoef(values, covering)[0, 1] for name, values in measures.items() if np.ptp(values)}


def main() -> None:
    with (data_folder() / "reference" / "qr_correlations.csv").open(newline="") as file:
        entries = list(csv.DictReader(file))
    found = parallel_map(correlations, entries)
    rows = []
    for name in found[0]:
        ours = [each[name] for each in found if name in each]
        theirs = f"{np.mean([float(entry[name]) for entry in entries]):.3f}" if name in entries[0] else ""
        error = np.std(ours, ddof=1) / np.sqrt(len(ours))
        rows.append([name, len(ours), f"{np.mean(ours):.3f} ± {error:.3f}", theirs])
    print("Correlation with covering\n")
    print_table(["Score", "Images", "Mean ± standard error", "The authors' mean"], rows)


if __name__ == "__main__":
    main()
