# SPDX-License-Identifier: LGPL-2.1-or-later
"""The flame graph page, driven in headless Chromium."""

import os
import random
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

import pytest
from harness.made_up import Store, Taken, at, steady
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

BROWSER_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --window-size=1400,900"""
HOSTILE = [
    "</script><script>document.title='owned'</script>",
    "<img src=x onerror=\"document.title='owned'\">",
    "<!--<script>",
    "@SCRIPT@ `${1}` \\u0041 &amp",
    "__proto__",
]
ESCAPE = "\ue00c"


@dataclass
class Page:
    browser: Any
    store: Store

    def open(self, *argv: object) -> None:
        file = self.store.path / "page.html"
        self.store(*argv, "-o", file)
        self.browser.get(file.as_uri())

    def find(self, selector: str) -> Any:
        return self.browser.find_element("css selector", selector)

    def count(self, selector: str) -> int:
        return len(self.browser.find_elements("css selector", selector))

    def frames(self, selector: str = ".frame") -> set[tuple[int, str, int]]:
        """Row, name, and width in percent, as laid out."""
        script = """const graph = document.getElementById("graph");
            return [...document.querySelectorAll(arguments[0])].map(frame => [
                Math.round(frame.offsetTop / 19), frame.textContent,
                Math.round(100 * frame.getBoundingClientRect().width / graph.clientWidth)]);"""
        return {
            (row, name, width) for row, name, width in self.browser.execute_script(script, selector)
        }

    def frame(self, name: str) -> Any:
        frames = self.browser.find_elements("css selector", ".frame")
        return next(frame for frame in frames if frame.get_attribute("textContent") == name)

    def act(self) -> Any:
        return webdriver.ActionChains(self.browser, duration=0)

    def tooltip(self, element: Any) -> str:
        self.act().move_to_element(element).perform()
        return str(self.find("#tooltip").text)

    def drag(self, first: float, last: float) -> None:
        """Between two fractions of the timeline."""
        plot = self.find("#plot")
        start, end = (int((place - 0.5) * plot.rect["width"]) for place in (first, last))
        actions = self.act().move_to_element_with_offset(plot, start, 0).click_and_hold()
        actions.move_to_element_with_offset(plot, end, 0).release().perform()


@pytest.fixture(scope="module")
def browser() -> Iterator[Any]:
    options = webdriver.ChromeOptions()
    for flag in BROWSER_FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    driver = shutil.which("chromedriver")
    assert driver, "chromedriver is missing"
    with webdriver.Chrome(
        service=Service(driver, env=os.environ | {"TZ": "UTC"}), options=options
    ) as chrome:
        yield chrome


@pytest.fixture
def page(browser: Any, tmp_path: Path) -> Iterator[Page]:
    yield Page(browser, Store(tmp_path / "store"))
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def add_two_phases(store: Store) -> None:
    """40 s of parsing, a gap of 20 s, and 40 s of sorting. Both call copy."""
    store.add(0, 40, steady(0, 40, "main;parse;copy", 3), lost=[(20, 9)])
    later = steady(60, 100, "main;sort", 1) + steady(60, 100, "main;sort;copy", 1)
    store.add(60, 100, later, gaps=[(40, 60, "paused")])


WHOLE = {
    (0, "all", 100),
    (1, "worker", 100),
    (2, "main", 100),
    (3, "parse", 60),
    (3, "sort", 40),
    (4, "copy", 60),
    (4, "copy", 20),
}


def test_zoom_search_and_inversion(page: Page) -> None:
    add_two_phases(page.store)
    page.open("flamegraph")
    assert page.frames() == WHOLE
    assert "200 samples of cpu-clock" in page.find("#subtitle").text
    assert "40.0% · 80 samples · 800 ms of CPU time\n20.0% in itself" in page.tooltip(
        page.frame("sort")
    )
    assert page.find("#hottest").text.split() == ["80.0%", "copy", "20.0%", "sort"]

    page.frame("sort").click()
    assert page.frames(".frame:not(.above)") == {(3, "sort", 100), (4, "copy", 50)}
    page.frame("all").click()
    assert page.frames() == WHOLE

    page.act().send_keys("/", "/^(SORT|copy)$/").perform()
    assert page.find("#matched").text == "100.0% match"
    page.find("#hottest button").click()
    assert page.frames(".frame.match") == {(4, "copy", 60), (4, "copy", 20)}
    assert page.find("#matched").text == "80.0% match" and page.count("#bars .match") > 0
    page.act().send_keys(ESCAPE).perform()
    assert page.count(".match") == 0

    page.find("#invert").click()
    assert {frame for frame in page.frames() if frame[0] in (1, 2)} == {
        (1, "copy", 80),
        (1, "sort", 20),
        (2, "parse", 60),
        (2, "sort", 20),
        (2, "main", 20),
    }


def test_the_timeline_selects_a_range_and_shows_what_is_missing(page: Page) -> None:
    add_two_phases(page.store)
    page.open("flamegraph")
    plot, gap = page.find("#plot").rect, page.find("#marks .gap")
    assert round(100 * (gap.rect["x"] - plot["x"]) / plot["width"]) == 40
    assert round(100 * gap.rect["width"] / plot["width"]) == 20
    assert "Gap of 20 s at 2026-01-01 12:00:40: paused" in page.tooltip(gap)
    assert "9 samples lost" in page.tooltip(page.find("#marks .loss"))
    assert page.find("#flaws").text == "Incomplete: 1 gap, 9 lost samples"

    page.drag(0.897, 0.503)
    assert page.find("#range").text == "12:00:50.00 to 12:01:30.00 · 40 s · 60 samples"
    assert {(3, "sort", 100), (4, "copy", 50)} <= page.frames()
    page.drag(0.45, 0.55)
    assert page.find("#graph").text == "No samples in this range."
    page.find("#reset").click()
    assert page.frames() == WHOLE


def test_hostile_names_stay_text(page: Page) -> None:
    samples = [Taken(n, name, comm=name, cgroup=f"/{name}") for n, name in enumerate(HOSTILE)]
    page.store.add(0, 10, samples, gaps=[(7, 8, HOSTILE[1])])
    page.open("flamegraph", "--comm", "[<@_]*")
    assert {name for row, name, _ in page.frames() if row > 0} == set(HOSTILE)
    for name in HOSTILE:
        assert page.tooltip(page.frame(name)).startswith(name)
    page.find("#flaws summary").click()
    assert HOSTILE[1] in page.find("#flaws").text
    assert page.browser.title == "Session default, comm [<@_]*"
    assert (page.count("img"), page.count("script")) == (0, 2)


def test_a_difference_is_coloured_by_change(page: Page) -> None:
    page.store.add(0, 30, steady(0, 30, "same") + steady(0, 30, "old", 2))
    page.store.add(30, 90, steady(30, 90, "same") + steady(30, 90, "new", 4))
    page.open("diff", "--at", at(30))
    assert {(2, "new", 50), (2, "same", 25), (2, "old", 25)} <= page.frames()

    def redness(name: str) -> int:
        colour = page.frame(name).value_of_css_property("background-color")
        red, _, blue, _ = map(int, colour.removeprefix("rgba(").removesuffix(")").split(","))
        return red - blue

    assert redness("old") < redness("same") == 0 < redness("new")
    assert "Before: 2% of a CPU\nAfter: 0% of a CPU" in page.tooltip(page.frame("old"))
    page.find("#widths").send_keys("Widths: after")
    assert {frame for frame in page.frames() if frame[0] == 2} == {(2, "new", 80), (2, "same", 20)}


def test_too_many_stacks_are_thinned_in_proportion(page: Page) -> None:
    chance, names = random.Random(1), [f"f{n}" for n in range(50)]
    roots = ["large"] * 45000 + ["small"] * 15000
    stacks = [";".join([root, *chance.choices(names, k=24)]) for root in roots]
    chance.shuffle(stacks)
    page.store.add(0, 600, [Taken(n / 100, stack) for n, stack in enumerate(stacks)])
    page.open("flamegraph")
    assert "Too many stacks" in page.find("#hint").text
    assert page.find("#subtitle").text.startswith("60,000 samples")
    assert {(2, "large", 75), (2, "small", 25)} <= page.frames()
