"""Retake the manual's screenshots: `python -m scripts.screenshots [PAGE ...]`."""

import sys
from pathlib import Path

from benchmarks.dashboard import chromium, go, opened
from benchmarks.measuring import CRC

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "images"
SHOTS = (
    ("sample referrals", "Patients", "Printable report"),
    ("sample cohort", "Features", "One feature"),
    ("sample cohort", "Compare", "All measures"),
)

if __name__ == "__main__":
    with chromium() as browser:
        for sample, name, last_text in SHOTS:
            if sys.argv[1:] and name not in sys.argv[1:]:
                continue
            with opened(browser, [*CRC, "app", "--port"]) as (page, _):
                page.get_by_role("button", name=sample).first.click()
                page.get_by_text("columns used").wait_for()
                go(page, name)
                page.get_by_text(last_text).first.wait_for(timeout=120_000)
                page.mouse.move(1360, 0)
                page.wait_for_timeout(2500)
                page.screenshot(
                    path=FOLDER / f"{name.lower()}.png", clip={"x": 0, "y": 0, "width": 1366, "height": 820}
                )
