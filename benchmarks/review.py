"""How soon the review page of a large case can be used, in Chromium.

python benchmarks/review.py CASE
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from time import perf_counter

from common import FIGLEAF, print_table
from playwright.sync_api import Page, sync_playwright

SHOWN = "it => document.getElementById('picture').naturalWidth > 0"
COUNTED = "it => document.querySelector('[data-place=all] span').textContent"


def steps(page: Page, case: str) -> dict[str, float]:
    times, began = {}, perf_counter()

    def reached(name: str, test: str) -> None:
        page.wait_for_function(test, polling=5)
        times[name] = perf_counter() - began

    with subprocess.Popen(
        [FIGLEAF, "review", case], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        address = server.stdout.readline().decode()
        page.goto(address, wait_until="commit")
        reached("From the command to the queue", "it => document.querySelector('#queue li')")
        reached("From the command to the first picture", SHOWN)
        page.goto("about:blank")
        began = perf_counter()
        page.goto(address, wait_until="commit")
        reached("From the address to the queue", "it => document.querySelector('#queue li')")
        reached("From the address to the counts", COUNTED)
        reached("From the address to the first picture", SHOWN)
        began = perf_counter()
        page.keyboard.press("c")
        reached("A decision", "it => document.getElementById('message').textContent")
        server.terminate()
    return times


def main(original: str) -> None:
    taken = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        case = shutil.copy(original, folder)
        offline = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page = browser.new_page(bypass_csp=True)  # for this script's own tests
        for _ in range(5):
            for name, seconds in steps(page, case).items():
                taken[name].append(seconds)
    print_table(
        ("Step", "Seconds, median of 5"),
        ((name, f"{statistics.median(all_):.2f}") for name, all_ in taken.items()),
    )


if __name__ == "__main__":
    main(sys.argv[1])
