import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mesolith.imaging.filters import blurred, extreme


@given(st.integers(1, 90), st.integers(1, 40), st.integers(1, 25), st.floats(0.5, 2.5))
def test_filters_agree_with_scipy(rows, columns, side, width):
    image = np.random.default_rng(side).random((rows, columns), np.float32)
    expected = ndimage.maximum_filter(image, side, mode="nearest")
    assert np.array_equal(extreme(image, side, np.maximum), expected)
    expected = ndimage.minimum_filter(image > 0.02, side, mode="nearest")
    assert np.array_equal(extreme(image > 0.02, side, np.minimum), expected)
    expected = ndimage.gaussian_filter(image, width, mode="nearest", truncate=3)
    np.testing.assert_allclose(blurred(image, width), expected, atol=1e-5)
