"""Guided Monte Carlo beside the baseline of `benchmark.py`. Prints a Markdown table.

python experiments/benchmark_dispersion.py [names from SECTIONS]
"""

import sys
from collections.abc import Iterator
from functools import partial

import benchmark
from benchmark import DATE, Row, baseline, best, peak

import ftjax as ft

ERRORS = {"thrust_sigma": 0.001, "pointing_sigma": 0.001, "timing_sigma": 0.5}


def guided() -> Iterator[Row]:
    plan = ft.plan("leo", "llo", DATE, max_burns=2)

    def fly(samples: int) -> None:
        assert ft.disperse(plan, samples=samples, corrections=2, **ERRORS).probability >= 0.99

    ours, theirs = best(partial(fly, 1000), baseline(), rounds=5)
    before = peak()
    yield Row(f"1,000 guided flights to the Moon, peak {before:.2f} GB", ours, "baseline", theirs)
    more, fewer = best(partial(fly, 10_000), partial(fly, 1000), rounds=2)
    yield Row(f"10,000 of them, peak {peak():.2f} GB", more, "1,000 of them", fewer)


def keeping() -> Iterator[Row]:
    hold = partial(ft.station_keeping, ft.nrho(DATE, 365))
    ours, theirs = best(partial(hold, navigation_sigma=(1.0, 1e-5)), baseline(), rounds=2)
    yield Row("100 ships hold the NRHO for a year", ours, "baseline", theirs)


SECTIONS = {"guided": guided, "keeping": keeping}

if __name__ == "__main__":
    benchmark.SECTIONS |= SECTIONS
    benchmark.main(sys.argv[1:] or list(SECTIONS))
