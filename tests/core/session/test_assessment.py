from segstudio.core.model.fits import HeldOut
from segstudio.core.session.assessment import is_contradicted


def figures(agreement, counted):
    return HeldOut(
        agreement=agreement, count=42, interval=(0, 1), baseline=0.3, split="images", counted=counted
    )


def test_a_model_that_misses_most_unguided_verdicts_has_not_settled():
    good, poor = figures(0.8, "unguided"), figures(0.33, "unguided")
    assert is_contradicted([(40, good), (83, poor)])
    assert not is_contradicted([(40, poor), (83, good)])
    assert not is_contradicted([(83, figures(0.45, "all"))]), "guided verdicts lie on the boundaries"
    assert not is_contradicted([])
