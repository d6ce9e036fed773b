"""Open a report in headless Chromium. Every figure must be drawn, with no error on the console."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

QUIET = (
    "disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)
SOFTWARE = "use-angle=swiftshader enable-unsafe-swiftshader"  # WebGL with no GPU
LOGGING = "enable-logging=stderr virtual-time-budget=8000"
HINTS = "willReadFrequently|Performance"  # of the browser's own, which it logs like errors


def main(report: Path) -> None:
    flags = f"headless dump-dom {QUIET} {SOFTWARE} {LOGGING}".split()
    flags += ["no-sandbox"] * (os.geteuid() == 0)  # without which it does not start as root
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [shutil.which("chromium") or "chromium", *(f"--{flag}" for flag in flags)]
        command += [f"--user-data-dir={profile}", report.resolve().as_uri()]
        run = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
    console = [line for line in run.stderr.splitlines() if ":CONSOLE" in line]
    errors = [line for line in console if not re.search(HINTS, line)]
    drawn = re.findall(r'<div id="([\w-]+)" class="js-plotly-plot', run.stdout)
    print("Drawn:", *drawn, *errors, sep="\n")
    if errors or not {"timeline", "over-earth", "inertial", "rotating"} <= set(drawn):
        sys.exit("The report has an error, or lacks a figure.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
