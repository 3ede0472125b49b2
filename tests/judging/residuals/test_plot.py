import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from workbench.judging.residuals import correlation_tests

NAMES = ["<b>x</b>", r"a$\b$"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 2)), columns=NAMES)
    return correlation_tests(rng.normal(size=300) + table[NAMES[0]].shift(4), table)


def test_each_input_has_a_row_with_both_bands_and_its_name_as_text(result):
    figure = result.plot()
    figure.canvas.draw()
    assert [axes.get_ylabel() for axes in figure.axes if axes.get_ylabel()] == ["residuals", *NAMES]
    assert [len(axes.patches) for axes in figure.axes] == [2] * 11
    assert figure.axes[1].lines[-1].get_xdata().tolist() == [4]


def test_inputs_can_be_chosen(result):
    assert len(result.plot(NAMES[1]).axes) == 6
    with pytest.raises(ValueError, match="no column 'z'"):
        result.plot("z")


def test_a_plot_says_what_was_not_testable():
    figure = correlation_tests(np.zeros(50), np.arange(50.0)).plot()
    assert all("not testable" in axes.texts[0].get_text() for axes in figure.axes)


def test_names_stay_text_in_a_notebook(result):
    assert "residuals follow &lt;b&gt;x&lt;/b&gt;[k-4]" in result._repr_html_()
