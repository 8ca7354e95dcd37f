import numpy as np
import pytest
import shapely
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from mesolith import MesolithError, MesolithWarning, Stones
from mesolith.models.du_sun import grown_polygons
from mesolith.models.ifam.basis import coefficients, fourier_basis
from mesolith.models.ifam.fitting import fit_ifam
from mesolith.models.ifam.funfem import COVARIANCE_MODELS, funfem
from mesolith.models.ifam.model import IfamModel
from mesolith.models.ifam.signatures import aligned, signature_curves
from mesolith.shapes.polygons import to_polygons
from mesolith.shapes.radial import from_radii
from mesolith.storage import Archive

pytestmark = pytest.mark.filterwarnings("ignore:.*support at most")

ANGLES = np.arange(360) * np.pi / 180


def lobed(lobes, count, rng):
    """Stones with some number of lobes, at any angle and size, with a little noise."""
    radii = 1 + 0.25 * np.cos(lobes * (ANGLES - rng.uniform(0, 7, (count, 1))))
    radii += rng.normal(0, 0.01, (count, 21)) @ fourier_basis(21, 360)
    return from_radii(radii * rng.uniform(1, 9, (count, 1)))


def dense_covariances(mixture):
    axes = mixture.subspace
    for latent, noise in zip(mixture.latent, mixture.noise, strict=True):
        inside = latent if latent.ndim == 2 else np.diag(latent)
        yield axes @ inside @ axes.T + noise * (np.eye(len(axes)) - axes @ axes.T)


def test_an_ellipse_has_its_closed_form_signature():
    ring = np.column_stack([6 * np.cos(ANGLES), 3 * np.sin(ANGLES)]) + 40
    curves, star_shaped = signature_curves(Stones.from_outlines([ring]))
    assert curves[0] == pytest.approx(1 / np.hypot(np.cos(ANGLES), 2 * np.sin(ANGLES)), abs=1e-4)
    assert star_shaped.all()


def test_alignment_finds_the_turn_of_least_distance():
    curves = np.random.default_rng(0).random((20, 360))
    for curve, turned in zip(curves, aligned(curves, curves[0]), strict=True):
        turns = [np.roll(curve, shift) for shift in range(360)]
        assert turned.tolist() == min(turns, key=lambda t: np.square(t - curves[0]).sum()).tolist()


def test_coefficients_are_the_least_squares_fit():
    curves = np.random.default_rng(0).random((5, 360))
    expected = np.linalg.lstsq(fourier_basis(27, 360).T, curves.T)[0].T
    assert coefficients(curves, 27) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("covariance", COVARIANCE_MODELS)
def test_likelihood_and_draws_are_those_of_the_dense_gaussians(covariance):
    rng = np.random.default_rng(1)
    labels = np.arange(300) % 3
    rows = rng.normal(0, 3, (3, 6))[labels] + rng.normal(size=(300, 6)) @ rng.normal(size=(6, 6))
    fit = funfem(rows, labels, covariance, passes=3)
    mixture, dense = fit.mixture, list(dense_covariances(fit.mixture))
    logs = [
        multivariate_normal(m, s).logpdf(rows) for m, s in zip(mixture.means, dense, strict=True)
    ]
    expected = logsumexp(logs, axis=0, b=mixture.weights[:, None]).sum()
    assert fit.log_likelihoods[-1] == pytest.approx(expected)
    drawn = mixture.draw(np.full(40_000, 2), rng)
    assert np.abs(np.cov(drawn.T) - dense[2]).max() < 0.03 * dense[2].max()
    assert np.abs(drawn.mean(axis=0) - mixture.means[2]).max() < 0.03 * dense[2].max() ** 0.5


def test_planted_shapes_come_back_as_clusters_and_samples():
    rng = np.random.default_rng(2)
    library = Stones.concatenate([lobed(2, 150, rng), lobed(3, 50, rng)])
    model = fit_ifam(library, clusters=[2], rng=0)
    assert sorted(model.members) == [50, 150]
    stones = model.sample(2000, rng=1)
    lobes = np.abs(np.fft.rfft(signature_curves(stones)[0]))[:, 1:].argmax(axis=1) + 1
    assert np.mean(lobes == 3) == pytest.approx(0.25, abs=0.03)
    assert np.mean(lobes == 2) == pytest.approx(0.75, abs=0.03)


def test_thin_stones_still_give_simple_outlines():
    thin = grown_polygons(300, np.random.default_rng(3)).transformed(np.diag([8.0, 1.0]))
    outlines = to_polygons(fit_ifam(thin, rng=0).sample(3000, rng=0))
    assert shapely.is_valid(outlines).all()
    assert shapely.is_ccw(shapely.get_exterior_ring(outlines)).all()


def test_a_seed_repeats_the_fit_and_a_file_keeps_it(tmp_path):
    library = grown_polygons(120, np.random.default_rng(4))
    model = fit_ifam(library, covariance=["AkjBk", "DkBk"])
    fit_ifam(library, covariance=["AkjBk", "DkBk"], rng=model.metadata["seed"]).save(
        tmp_path / "m.npz"
    )
    again = IfamModel.from_archive(Archive.load(tmp_path / "m.npz"))
    assert np.array_equal(again.sample(50, rng=1).vertices, model.sample(50, rng=1).vertices)
    assert len(model.members) == model.bic[model.bic[:, 1].argmax(), 0]


def test_stones_that_are_not_star_shaped_are_counted():
    letter_c = [(0, 0), (10, 0), (10, 1), (1, 1), (1, 9), (10, 9), (10, 10), (0, 10)]
    hooked = [(0, 0), (10, 0), (10, 10), (0, 10), (0, 9), (3, 9), (3, 8.5), (0, 8.5)]
    odd = Stones.from_outlines([letter_c, hooked, hooked])
    library = Stones.concatenate([odd, grown_polygons(200, np.random.default_rng(5))])
    with pytest.warns(MesolithWarning) as notes:
        facts = fit_ifam(library, clusters=[2], rng=0).summary()
    assert (facts["stones"], facts["left_out"], facts["not_star_shaped"]) == (202, 1, 2)
    assert "Stone 1: left out" in str(notes[0].message)


@pytest.mark.parametrize(
    ("options", "count", "message"),
    [
        ({}, 19, "19 stones are too few: IFAM needs 20"),
        ({"clusters": [9]}, 50, "IFAM needs 90"),
        ({"clusters": [1]}, 50, "from 2 to 34"),
        ({"covariance": "XY"}, 50, "'XY' is unknown. Use one of DkBk"),
        ({"basis_sizes": [999]}, 50, "from 3 to 179"),
    ],
)
def test_bad_requests_name_their_cause(options, count, message):
    with pytest.raises(MesolithError, match=message):
        fit_ifam(grown_polygons(count, np.random.default_rng(0)), rng=0, **options)


def test_identical_stones_are_refused():
    with pytest.raises(MesolithError, match="one and the same shape"):
        fit_ifam(grown_polygons(1, np.random.default_rng(0))[np.zeros(60, int)], rng=0)


def test_the_baseline_is_convex_with_5_to_10_corners():
    stones = grown_polygons(2000, np.random.default_rng(6))
    assert set(stones.vertex_counts) == set(range(5, 11))
    assert stones.amounts == pytest.approx(shapely.area(shapely.convex_hull(to_polygons(stones))))
