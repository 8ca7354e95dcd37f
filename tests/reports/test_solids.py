import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from mesolith.reports.drawing import panels
from mesolith.reports.solids import draw_surfaces
from mesolith.shapes.spheres import from_radii


def test_the_nearer_stone_hides_the_farther_and_is_lit_from_the_upper_left():
    stones = from_radii(np.ones((2, 162))).translated([[0, 0, 5], [0, 0, -5]])
    figure, (axes,) = panels(height=1, width=1)
    axes.set_axis_off()
    draw_surfaces(axes, stones, ["#800000", "#000080"], np.eye(3))
    (canvas := FigureCanvasAgg(figure)).draw()
    pixels = np.asarray(canvas.buffer_rgba()).astype(int)
    assert pixels[65, 65, 0] > pixels[65, 65, 2] + 50
    assert pixels[45, 45, 0] > pixels[90, 90, 0] + 50
