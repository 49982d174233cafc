"""Make the README's picture from the demo's data. This needs Playwright, and Chromium on PATH."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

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
    """Draw the leading features of flight delays in each season."""
    program = shutil.which("chromium") or sys.exit("Install Chromium, and put it on PATH.")
    flights = pl.read_parquet(ROOT / "src/regimelens/_cli/demo.parquet")
    figure = rl.plot.importance(rl.summarize(flights, regime="season", time="departure"), top=5)
    figure.update_layout(
        title_text="What drives a model of flight delays in each season",
        xaxis_title_text="Mean |SHAP|, in minutes",
    )
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder, "figure.html")
        figure.write_html(file, config={"staticPlot": True})
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        page = browser.new_page(device_scale_factor=2, offline=True)
        page.goto(file.as_uri())
        page.locator(".svg-container").screenshot(path=ROOT / "docs/images/importance.png")


if __name__ == "__main__":
    main()
