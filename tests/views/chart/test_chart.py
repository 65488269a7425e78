import math
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from rich.color import Color
from rich.segment import Segment

from rltui.views.chart import canvas
from rltui.views.chart.layout import draw
from rltui.views.chart.scale import Scale, labelled, ticks, vertical
from rltui.views.chart.spec import ChartSpec, Curve, Mark, Marker
from rltui.views.chart.trace import smoothed
from rltui.views.palette import DARK, LIGHT

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RAMP = Curve("ramp", range(101), range(101))


def shown(*curves, size=(60, 14), **options):
    return plain(draw(ChartSpec(curves, **options), *size, DARK))


def plain(chart):
    return ["".join(segment.text for segment in line) for line in chart.lines]


def inked(line):
    return [column for column, symbol in enumerate(line) if "⠀" < symbol <= "⣿"]


def labelled_row(lines, label):
    return next(line for line in lines if line.lstrip().startswith(f"{label} ┤"))


def test_axes_have_round_ticks_and_the_line_meets_them():
    chart = draw(ChartSpec((RAMP,), "steps"), 60, 14, DARK)
    lines = plain(chart)
    assert lines[-2].split() == ["0", "20", "40", "60", "80", "100"]
    assert " steps " in lines[-3]
    for value in (0, 20, 60, 100):
        reached = [chart.x_at(column) for column in inked(labelled_row(lines, value))]
        assert min(reached) <= value <= max(reached)


def test_one_peak_and_one_dip_survive_thinning():
    y = np.zeros(100_000)
    y[31_337], y[70_001] = 100, -100
    chart = draw(ChartSpec((Curve("spiky", np.arange(100_000), y),)), 80, 14, DARK)
    for label, x in (("100", 31_337), ("-100", 70_001)):
        (column,) = inked(labelled_row(plain(chart), label))
        assert chart.x_at(column) == pytest.approx(x, abs=1400)


@pytest.mark.parametrize("log_x", [False, True])
def test_the_shortcut_for_long_curves_changes_no_dot(log_x, monkeypatch):
    random = np.random.default_rng(0)
    y = random.normal(size=20_000).cumsum()
    y[5000:7000] = np.nan
    curve = Curve("walk", random.uniform(1, 2, 20_000).cumsum(), y)
    quick = shown(curve, log_x=log_x)
    monkeypatch.setattr(canvas, "_MANY_POINTS", math.inf)
    assert shown(curve, log_x=log_x) == quick


@pytest.mark.parametrize("hole", [math.nan, math.inf])
@pytest.mark.parametrize("smoothing", [0, 0.5])
def test_a_value_that_is_not_finite_leaves_a_gap(hole, smoothing):
    curve = Curve("a", range(5), [1, 1, hole, 1, 1])
    chart = draw(ChartSpec((curve,), smoothing=smoothing), 60, 14, DARK)
    reached = [chart.x_at(column) for line in plain(chart) for column in inked(line)]
    assert (min(reached), max(reached)) == (0, 4)
    assert not [x for x in reached if 1.1 < x < 2.9]


@pytest.mark.parametrize("weight", [0.01, 0.6, 0.999])
@pytest.mark.parametrize("length", [1, 16, 17, 20_000])
def test_smoothing_agrees_with_pandas(weight, length):
    values = np.random.default_rng(0).normal(5, 1, length)
    values[3::7] = np.nan
    expected = pd.Series(values).ewm(alpha=1 - weight, ignore_na=True).mean().where(~np.isnan(values))
    np.testing.assert_allclose(smoothed(values, weight), expected, rtol=1e-9)


def test_the_raw_curve_stays_visible_under_smoothing():
    spec = ChartSpec((Curve("a", range(20), [0] * 10 + [100] + [0] * 9),), smoothing=0.9)
    peak = next(line for line in draw(spec, 60, 14, DARK).lines if line[0].text.strip() == "100")
    (colour,) = {segment.style.color.name for segment in peak if inked(segment.text)}
    assert colour not in (DARK.curve(0), DARK.background)


def test_a_log_axis_says_what_it_hides():
    lines = shown(Curve("loss", range(6), [1000, 100, 10, 1, 0.1, 0]), log_y=True)
    assert [line.split()[0] for line in lines if "┤" in line] == ["1000", "100", "10", "1", "0.1"]
    assert "1 ≤ 0 hidden" in lines[-1]
    assert "linear: no values > 0" in shown(Curve("loss", [1, 2], [-1, -2]), log_y=True)[-1]


def test_the_cursor_reads_each_curve_at_the_nearest_point():
    short = Curve("short", range(10), range(10), 1)
    lines = shown(Curve("long", range(0, 101, 5), [x * 1.5 for x in range(0, 101, 5)]), short, cursor=44)
    assert lines[-1].split() == ["━a", "long", "67.5", "━b", "short", "–"]
    assert "45" in lines[-2].split()


def test_letters_tell_curves_apart_without_colour():
    lines = shown(RAMP, Curve("down", range(101), range(100, -1, -1), 1))
    assert labelled_row(lines, 100).rstrip().endswith("a")
    assert labelled_row(lines, 0).rstrip().endswith("b")


def test_with_sixteen_colours_a_band_is_outlined_and_not_tinted():
    spec = ChartSpec((Curve("iqm", [0, 1], [5, 5], band=([0, 0], [10, 10])),))

    def looks(palette):
        styles = [segment.style for line in draw(spec, 40, 12, palette).lines for segment in line]
        return any(style.bgcolor for style in styles), any(style.dim for style in styles)

    assert looks(DARK) == (True, False)
    assert looks(DARK._replace(few_colours=True)) == (False, True)


def test_a_legend_counts_what_it_has_no_room_for():
    curves = [Curve(f"trial {at}", [0, 1], [at, at], at) for at in range(12)]
    legend = shown(*curves, size=(50, 8))[-1]
    assert legend.count("trial") + int(legend.rpartition("+")[2]) == 12


def test_markers_sit_on_the_line_unless_they_would_hide_it():
    few = (Marker(20, Mark.CHECKPOINT), Marker(60, Mark.CHECKPOINT), Marker(60, Mark.BEST))
    lines = shown(Curve("a", RAMP.x, RAMP.y, markers=few))
    assert "◆" in labelled_row(lines, 20)
    assert "★" in labelled_row(lines, 60)
    lines = shown(Curve("a", RAMP.x, RAMP.y, markers=tuple(Marker(x, Mark.CHECKPOINT) for x in range(101))))
    assert [at for at, line in enumerate(lines[:-1]) if "◆" in line] == [11]


def test_a_band_tints_the_cells_between_its_edges():
    curve = Curve("a", [0, 1], [50, 50], band=([40, 40], [60, 60]))
    chart = draw(ChartSpec((curve, Curve("frame", [0, 1], [0, 100], 1))), 60, 14, DARK)
    tinted = [line[0].text.strip() for line in chart.lines if any(part.style.bgcolor for part in line)]
    assert tinted == ["60", "", "40"]


def test_zooming_fits_y_to_the_view_and_stays_within_the_data():
    whole = draw(ChartSpec((RAMP,)), 60, 14, DARK)
    assert whole.zoomed(2) == (50, 100)
    close = draw(ChartSpec((RAMP,), x_range=whole.zoomed(10, around=50)), 60, 14, DARK)
    assert [line.split()[0] for line in plain(close) if "┤" in line] == ["54", "52", "50", "48", "46"]
    assert close.panned(-100) == pytest.approx((0, 10))
    assert close.zoomed(0.1) is None


def test_zooming_between_two_points_still_shows_their_line():
    assert sum(len(inked(line)) for line in shown(Curve("a", [0, 100], [0, 1]), x_range=(40, 60))) > 40


def test_zooming_beside_an_exploded_value_stays_on_a_log_axis():
    curve = Curve("loss", [0, 1e-9, 1], [1e300, 1e-20, 1e-30], markers=(Marker(0.999e-9, Mark.BEST),))
    assert "★" in "".join(shown(curve, log_y=True, x_range=(0.5e-9, 0.5))[:-3])


def test_keys_move_the_cursor_from_point_to_point():
    chart = draw(ChartSpec((Curve("a", [10, 20, 70], [1, 2, 3]),)), 60, 14, DARK)
    moves = [(None, -1), (70, -1), (20, 1), (25, -1), (25, 1), (10, -1)]
    assert [chart.moved(*move) for move in moves] == [70, 20, 70, 20, 70, 10]
    assert chart.x_at(0) is None


def test_a_scatter_spaces_decades_evenly_and_names_categories():
    points = Curve("t", [1e-4, 1e-3, 1e-2], [1, 1, 1], scatter=True)
    line = labelled_row(shown(points, log_x=True), 1)
    left, middle, right = (at for at, symbol in enumerate(line) if symbol == "●")
    assert abs((middle - left) - (right - middle)) <= 1
    assert shown(Curve("t", [0, 1], [1, 2], scatter=True), categories=("relu", "tanh"))[-2].split() == [
        "relu",
        "tanh",
    ]


def test_little_data_still_makes_sense():
    assert "no values yet" in "".join(shown())
    assert "no finite values" in "".join(shown(Curve("a", [1], [math.nan])))
    assert "●" in labelled_row(shown(Curve("a", [3], [7])), 7)
    assert len(inked(labelled_row(shown(Curve("a", [0, 1], [0, 0])), 0))) > 45


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0, 2500, 5000], ["0", "2.5k", "5k"]),
        ([1e6, 1.0005e6], ["1M", "1.0005M"]),
        ([0.1 + 0.2, -1e-4], ["0.3", "-0.0001"]),
        ([2e-5, 1e-4], ["2e-5", "1e-4"]),
    ],
)
def test_tick_labels(values, labels):
    assert [label for _, label in labelled(values)] == labels


def test_iterations_get_no_fractional_ticks():
    assert [label for _, label in ticks(Scale(1, 3), 10, whole=True)] == ["1", "2", "3"]


@given(st.floats(-1e9, 1e9), st.floats(0.1, 1e9), st.integers(4, 60))
def test_the_y_axis_holds_the_data_and_wastes_little(low, span, rows):
    scale, found = vertical(low, low + span, rows, False)
    start, end = scale.share(low) * (rows - 1), scale.share(low + span) * (rows - 1)
    assert -0.5 < start < end < rows - 0.5
    assert end - start > 0.3 * (rows - 1)
    assert len({label for _, label in found}) == len(found) >= 2


numbers = st.floats() | st.integers(-3, 3).map(float)
curves = st.builds(
    lambda label, points, band, marks, scatter: Curve(
        label,
        *np.array(points).reshape(-1, 4).T[:2],
        band=tuple(np.array(points).reshape(-1, 4).T[2:]) if band else None,
        markers=tuple(marks),
        scatter=scatter,
    ),
    st.text("a試[\x1b\n", max_size=30),
    st.lists(st.tuples(numbers, numbers, numbers, numbers), max_size=6),
    st.booleans(),
    st.lists(st.builds(Marker, numbers, st.sampled_from(Mark)), max_size=3),
    st.booleans(),
)
specs = st.builds(
    ChartSpec,
    st.lists(curves, min_size=1, max_size=4).map(tuple),
    x_label=st.text("a試\x1b", max_size=30),
    log_y=st.booleans(),
    smoothing=st.floats(0, 1),
    x_range=st.none() | st.tuples(numbers, numbers),
    cursor=st.none() | numbers,
    log_x=st.booleans(),
    categories=st.sampled_from([(), (), ("試験" * 9, "b")]),
)


@settings(max_examples=400, phases=[Phase.generate])
@given(specs, st.sampled_from([0, 1, 5, 20, 21, 44, 90]), st.sampled_from([0, 1, 2, 5, 6, 7, 12, 25]))
@pytest.mark.slow
def test_anything_draws_at_exactly_its_size(spec, width, height):
    chart = draw(spec, width, height, LIGHT)
    assert [Segment.get_line_length(line) for line in chart.lines] == [width] * height
    assert all(line.isprintable() for line in plain(chart))
    assert all(map(math.isfinite, chart.zoomed(2) or ()))


@pytest.mark.parametrize("palette", [DARK, LIGHT])
def test_colours_stand_out_from_the_background(palette):
    def luminance(colour):
        channels = np.array(Color.parse(colour).get_truecolor().normalized)
        linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    def contrast(colour):
        ratio = luminance(colour) / luminance(palette.background)
        return max(ratio, 1 / ratio)

    # WCAG's ratios for graphics and for text.
    assert min(map(contrast, palette.curves)) >= 3
    assert (
        min(map(contrast, (palette.muted, palette.good, palette.warning, palette.bad, palette.accent))) >= 4.5
    )


def test_crowded_letters_share_the_row_where_their_lines_end():
    ends = {"a": 0, "b": 495, "c": 500, "d": 490}
    lines = shown(*(Curve(name, [0, 1], [0, end]) for name, end in ends.items()), size=(40, 9))
    assert [re.sub("[^a-d]", "", line) for line in lines[:6]] == ["bcd", "", "", "", "", "a"]


def test_a_log_axis_padded_beyond_its_limit_still_ends_in_a_float():
    assert Scale(1e-233, 1e300, log=True).padded(0.06).high == 1e305
