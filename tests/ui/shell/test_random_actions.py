from benchmarks.random_actions import random_run


def test_random_use_ends_with_the_verdicts_of_a_replay(qtbot, photos, tmp_path):
    assert random_run(photos, tmp_path / "random.segstudio", seed=11, steps=300) > 0
