import pytest

from adastack.plot import style


def test_long_names_keep_their_ends():
    assert style.label("the reading of the sensor with number 117", 21) == "the reading o…ber 117"
    assert style.label("気" * 30, 12) == "気気気…気気"


def test_dollars_are_not_maths(ax):
    ax.set_title(style.label(r"$\nonsense$"))
    ax.figure.draw_without_rendering()
    assert ax.get_title() == r"\$\nonsense\$"


def test_japanese_and_korean_get_an_installed_font(ax):
    if not (style._font_for("気") and style._font_for("가")):
        pytest.skip("No font for them is installed.")
    style.name_ticks(ax.xaxis, ["最高気温", "가격"])
    style.finish(ax).figure.draw_without_rendering()  # a missing glyph would warn
    assert style._font_for("가") in ax.get_xticklabels()[1].get_fontfamily()
