"""Make the README's picture. This needs LightGBM, Playwright, and Chromium on PATH."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import polars as pl
from playwright.sync_api import sync_playwright

import regimelens as rl

ROOT = Path(__file__).parents[1]
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def main() -> None:
    """Take the first screen of a report on the model of flight delays."""
    program = shutil.which("chromium") or sys.exit("Install Chromium, and put it on PATH.")
    flights = pl.read_parquet(ROOT / "src/regimelens/_data/demo_inputs.parquet")
    flights = flights.filter(pl.col("season").is_in(["spring", "summer"]))
    model = lightgbm.Booster(model_file=ROOT / "src/regimelens/_data/flights_model.txt")
    given = {"model": model, "regime": "season", "time": "departure"}
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = rl.report(
            rl.summarize(flights, outcome="delay", about={"scale": "minutes"}, **given),
            Path(folder, "report.html"),
            title="A model of flight delays, from spring to summer",
            diagnosis=rl.diagnose(flights, baseline="spring", **given),
        )
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        screen = {"width": 1100, "height": 900}
        page = browser.new_page(viewport=screen, device_scale_factor=1.5, offline=True)
        page.goto(file.as_uri())
        page.wait_for_selector("#finding .main-svg")
        bottom = page.locator("#finding").evaluate("part => part.getBoundingClientRect().bottom")
        clip = {"x": 0, "y": 0, "width": screen["width"], "height": bottom + 8}
        page.screenshot(path=ROOT / "docs/images/report.png", clip=clip)


if __name__ == "__main__":
    main()
