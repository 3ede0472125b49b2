"""Takes the pictures in this folder from a real JupyterLab: `python -m docs.images.screenshots`.

With a folder as its argument, it also puts every panel and tab there, in both themes.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from benchmarks.browser import Lab, jupyterlab
from workbench import cases

_CELL = """\
import workbench as wb
from widgets import Workbench
from workbench import cases

case = cases.load("level")
app = Workbench(wb.Search(case.data, seed=1), case.test, case.title)
app"""
_TABS = ["Step and gain", "Residuals", "Compare", "Edit", "Export", "Final test", "Simulation"]


def _take(lab: Lab, selector: str, path: Path) -> None:
    lab.python("app.refresh()")
    expect(lab.page.locator(".wb-stale")).to_have_count(0)
    lab.page.mouse.move(0, 0)
    lab.page.wait_for_timeout(1500)  # for the typesetting, which gives no signal
    box = lab.page.locator(selector).bounding_box()
    assert box is not None
    box = {
        "x": box["x"] - 8,
        "y": box["y"] - 4,
        "width": box["width"] + 16,
        "height": box["height"] + 8,
    }
    lab.page.screenshot(path=path, clip=box)


def _theme(lab: Lab, name: str) -> None:
    lab.command("apputils:change-theme", theme=f"JupyterLab {name.title()}")
    expect(lab.page.locator("body")).to_have_attribute(
        "data-jp-theme-name", f"JupyterLab {name.title()}"
    )
    expect(lab.page.locator("#jupyterlab-splash")).to_have_count(0)


def _steer(lab: Lab, code: str, generations: int) -> None:
    lab.python(f"search = app.search; {code}; await app.start({generations}).wait()")


def _every_view(lab: Lab, folder: Path, theme: str) -> None:
    _take(lab, ".wb-app", folder / f"{theme}-search.png")
    for tab in _TABS:
        lab.button(tab).click()
        _take(lab, ".wb-model", folder / f"{theme}-{tab.split()[0].lower()}.png")
    lab.button("Data").click()
    _take(lab, ".wb-app", folder / f"{theme}-data.png")
    lab.button("Search").click()


def main(everything: Path | None) -> None:
    """Steer one seeded search, and take pictures on the way."""
    here = Path(__file__).parent
    with TemporaryDirectory() as folder, jupyterlab(Path(folder), height=2600, scale=1.5) as lab:
        lab.open("pictures.ipynb", _CELL)
        lab.run(0)
        lab.add_cell("")  # takes the notebook's own highlight away from the app
        _steer(lab, "pass", 6)
        _steer(lab, "search.prefer([wb.Goal('size', 40, 2)])", 6)
        _steer(lab, "search.prefer([*search.goals, wb.Goal('rmse', 0.07, 2)])", 6)
        _take(lab, ".wb-app", here / "workbench.png")
        lab.button("Data").click()
        lab.page.get_by_label("Example").select_option(label=cases.CASES["extruder_dynamic"])
        _take(lab, ".wb-data", here / "data.png")
        lab.button("Search").click()

        _theme(lab, "dark")
        _steer(lab, "search.set_objectives(['rmse', 'size', 'correlation'], ['lag'])", 4)
        _take(lab, ".wb-pair", here / "trade-off.png")
        if everything:
            lab.python("app.desk.toggle_pin(app.desk.pick(search.front[-1]))")
            for theme in ("dark", "light"):
                _theme(lab, theme)
                _every_view(lab, everything, theme)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
