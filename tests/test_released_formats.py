"""A project and a model of each format version open whole. These files are never made again.

Their verdicts follow a rule on k, and their images are generated, or cut from scikit-image's samples.
"""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from segstudio.core import Project, adaptive_segment, load_model, read_image, train_from_file
from segstudio.core.model.verdicts import matching
from segstudio.core.project.locating import locate_images
from segstudio.core.session.example_training import TrainingPlan


@pytest.fixture
def version_1(tmp_path):
    return shutil.copytree(Path(__file__).parent / "fixtures" / "format-1", tmp_path / "copy")


@pytest.mark.filterwarnings("ignore:.*other settings")
def test_a_project_of_version_1_opens_whole(version_1):
    with Project(version_1 / "project.segstudio") as project:
        assert not locate_images(project)
        assert sorted(ref.name for ref in project.images) == ["coffee.png", "coins.tif"]
        settings, records = project.settings, project.records
    assert list(map(str, settings.working_sizes)) == ["native", "120"]
    assert (settings.training.shift, settings.setup.segmenter.min_size) == (0.25, 50)
    assert settings.setup.bands.range is not None
    assert Counter(record.verdict for record in records) == {"over": 6, "well": 6, "under": 6, "both": 6}
    assert Counter(record.observer for record in records) == {"rule a": 12, "rule b": 12}
    assert Counter(record.parameters.get("compactness") for record in records) == {None: 16, 20: 8}
    assert len(matching(records, settings.setup)) == 16
    assert set(train_from_file(version_1 / "project.segstudio").fits) == set(settings.working_sizes)


def test_a_model_of_version_1_gives_the_labels_that_it_gave(version_1):
    result = adaptive_segment(read_image(version_1 / "coffee.png"), load_model(version_1 / "model.json"))
    assert np.array_equal(result.labels, np.asarray(Image.open(version_1 / "coffee.labels.png")))


@pytest.fixture
def version_2(tmp_path):
    return shutil.copytree(Path(__file__).parent / "fixtures" / "format-2", tmp_path / "copy")


def test_a_project_of_version_2_opens_with_its_examples_network_and_carried_verdicts(version_2):
    with Project(version_2 / "project.segstudio") as project:
        assert not locate_images(project) and not project.notes and TrainingPlan.of(project).is_up_to_date
        settings, records, examples = project.settings, project.records, project.examples
    objects = {each.kind: len(set(each.labels().flat) - {-1, 0}) for each in examples}
    assert objects == {"truth": 12, "tile": 11, "correction": 1}
    assert len(matching(records, settings.setup)) == 6 and settings.keep.min_area == 20
    assert [each.observer for each in records if each.carried_from] == ["rule a"] * 3
    assert settings.untaught().setup.segmenter.name == "merge"
    assert settings.setup.network.data == load_model(version_2 / "model.json").setup.network.data


def test_a_model_of_version_2_gives_the_labels_that_it_gave(version_2):
    result = adaptive_segment(read_image(version_2 / "rings-0.png"), load_model(version_2 / "model.json"))
    assert result.count == 12
    assert np.array_equal(result.labels, np.asarray(Image.open(version_2 / "rings-0.labels.png")))
