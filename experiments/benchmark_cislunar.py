"""Cislunar work beside the baseline of `benchmark.py`. Prints a Markdown table.

python experiments/benchmark_cislunar.py [names from SECTIONS]
"""

import functools
import sys
from collections.abc import Iterator

import benchmark
from benchmark import Row, baseline, best, peak
from cislunar_dates import JOBS

import ftjax as ft


def orbits() -> Iterator[Row]:
    ours, theirs = best(lambda: ft.nrho("2026-10-28", 365), baseline(), rounds=5)
    yield Row(f"A year of NRHO, peak {peak():.2f} GB", ours, "baseline", theirs)


def routes() -> Iterator[Row]:
    for name, job in JOBS.items():
        ours, theirs = best(functools.partial(job.plan, benchmark.DATE), baseline(), rounds=2)
        yield Row(f"{name}, peak {peak():.2f} GB", ours, "baseline", theirs)


SECTIONS = {"orbits": orbits, "routes": routes}

if __name__ == "__main__":
    benchmark.SECTIONS |= SECTIONS
    benchmark.main(sys.argv[1:] or list(SECTIONS))
