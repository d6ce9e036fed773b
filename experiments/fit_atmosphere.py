"""Fit ftjax/forces/thermosphere.npz to NRLMSISE-00, as pymsis runs it, and print the errors.

Only that model of 2002 is run, which is free to use, and not the later ones in the same library.
It takes about a minute. With --check it prints the errors of the shipped fit.
"""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import erfa
import numpy as np
import pymsis

from ftjax.forces import thermosphere as air
from ftjax.frames.axes import body_axes

COUNT = 60_000
ATOMIC_MASS = 1.66e-27  # kg, as the model has it
COLUMNS = {"N2": 1, "O2": 2, "O": 3, "He": 4, "H": 5, "N": 7}
# The km at which each gas is fitted, where it matters most.
HEIGHTS = {"N2": 220, "O2": 180, "O": 380, "He": 700, "H": 1200, "N": 400}
# A term is added while it takes this much out of the mean square. Each is worth about the same
# in the density.
WORTH = np.array([0.14, 0.3, 0.05, 0.002, 0.015, 0.0005, 0.002, 0.015, 0.015]) ** 2


class Samples:
    """Random dates, places and indices."""

    def __init__(self, seed: int, count: int = COUNT) -> None:
        random = np.random.default_rng(seed)
        seconds = random.uniform(-15, 45, count) * 365.25 * 86400
        self.t, self.date = seconds + 69, np.datetime64("2000-01-01T12") + seconds.astype("m8[s]")
        self.longitude = random.uniform(-np.pi, np.pi, count)
        self.latitude = np.arcsin(random.uniform(-1, 1, count))
        self.latitude[::4] = random.uniform(-np.pi / 2, np.pi / 2, count)[::4]
        mean = random.uniform(62, 270, count)
        flux = np.maximum(mean + (mean - 55) * random.normal(0, 0.25, count), 60)
        self.indices = flux, mean, np.minimum(random.lognormal(2.3, 1.0, count), 300)
        self.heights = air.BASE * np.exp(random.uniform(0, np.log(1500 / air.BASE), count))
        self.axes = body_axes("earth", self.t)

    def model(self, height: Any) -> np.ndarray:
        """pymsis's outputs, with the density less its anomalous oxygen, as in GMAT and STK."""
        flux, mean, ap = self.indices
        where = *np.degrees([self.longitude, self.latitude]), height + 0 * ap
        found = pymsis.calculate(self.date, *where, flux, mean, ap[:, None].repeat(7, 1), version=0)
        found = np.nan_to_num(found.astype(float))
        found[:, 0] -= 16 * ATOMIC_MASS * found[:, 8]
        return found

    def point(self, height: Any) -> air.Point:
        fixed = erfa.gd2gc(erfa.WGS84, self.longitude, self.latitude, 1e3 * height) / 1e3
        return air.point_of(np, self.t, (fixed[:, None] @ self.axes)[:, 0].T, *self.indices)


def true_numbers(samples: Samples) -> np.ndarray:
    """What `profile_numbers` should give."""
    top = samples.model(2000.0)[:, 10]
    climbs = [(km - air.BASE) * 6476.8 / (6356.8 + km) for km in (130.0, 170.0)]
    low, high = (np.log(top - samples.model(km)[:, 10]) for km in (130.0, 170.0))
    shape = (low - high) / (climbs[1] - climbs[0])
    rise = np.exp(low + shape * climbs[0])
    numbers = [top, top - rise, shape * rise]
    for k, (gas, mass) in enumerate(air.GASES.items()):
        there = np.log(mass * ATOMIC_MASS * samples.model(HEIGHTS[gas])[:, COLUMNS[gas]])
        numbers.append(
            there - air.thinning(np, HEIGHTS[gas], np.sin(samples.latitude), numbers[:3])[k]
        )
    return np.transpose(numbers)


def chosen_terms(factors: Any, numbers: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """For each column of `numbers`, the products of `factors` that fit it, by forward selection."""
    everything = itertools.product(*(range(len(own)) for own in factors))
    terms = np.array([term for term in everything if term[3] < 5 or not term[1]])
    factors = [np.column_stack(np.broadcast_arrays(*own)) for own in factors]
    gram, moments, centred = 0.0, 0.0, numbers - numbers.mean(axis=0)
    for rows in np.array_split(np.arange(len(numbers)), 30):
        columns = np.prod([own[rows][:, k] for own, k in zip(factors, terms.T, strict=True)], 0)
        gram += columns.T @ columns / len(numbers)
        moments += columns.T @ centred[rows] / len(numbers)
    for number, moment in enumerate(moments.T):
        left, sizes, best = moment.copy(), gram.diagonal().copy(), 0
        taken, basis = [], np.zeros((0, len(terms)))
        while not taken or left[best] ** 2 > WORTH[number] * sizes[best]:
            new = (gram[best] - basis[:, best] @ basis) / np.sqrt(sizes[best])
            left -= new * left[best] / np.sqrt(sizes[best])
            sizes = np.maximum(sizes - new**2, 1e-9)
            taken.append(best)
            basis = np.vstack([basis, new])
            best = (left**2 / sizes).argmax()
        weights = np.linalg.solve(gram[np.ix_(taken, taken)], moment[taken])
        weights[0] += numbers[:, number].mean()
        yield np.insert(terms[taken], 0, number, axis=1), weights


def fitted(samples: Samples) -> air.Fit:
    found = chosen_terms(samples.point(400.0).factors, true_numbers(samples))
    terms, weights = map(np.concatenate, zip(*found, strict=True))
    depth = np.linspace(0, 1, 61)
    means = [np.log(samples.model(air.BASE * (1 - own))[:, 0]).mean() for own in depth]
    fit = air.Fit(terms, weights, np.zeros((len(air.GASES), 4)), np.polyfit(depth, means, 8))
    point, wanted = samples.point(samples.heights), np.log(samples.model(samples.heights)[:, 0])
    powers = np.vander(air.fading(np, point.height), 4)
    for _ in range(4):
        gases = np.transpose(air.gas_densities(np, fit, point))
        slopes = (gases / gases.sum(axis=1, keepdims=True))[..., None] * powers[:, None]
        errors = wanted - np.log(gases.sum(axis=1))
        step = np.linalg.lstsq(slopes.reshape(len(errors), -1), errors, rcond=1e-3)[0]
        fit = fit._replace(mixing=fit.mixing + step.reshape(fit.mixing.shape))
    return fit


def main() -> None:
    fit = air.shipped_fit() if "--check" in sys.argv else fitted(Samples(0))
    if "--check" not in sys.argv:
        np.savez_compressed(Path(air.__file__).with_suffix(".npz"), **fit._asdict())
    print(
        f"Terms of each number: {np.bincount(fit.terms[:, 0])}\n   km  mean %   rms %   99% under"
    )
    unseen = Samples(1, 20_000)
    for km in (0, 50, 90, 110, 120, 150, 200, 300, 400, 550, 800, 1200, 2000):
        ours = air.density(np, fit, unseen.point(float(km)))
        error = 100 * (ours / unseen.model(float(km))[:, 0] - 1)
        rms, most = np.sqrt(np.mean(error**2)), np.quantile(abs(error), 0.99)
        print(f"{km:5} {error.mean():7.2f} {rms:7.2f} {most:7.2f}")


if __name__ == "__main__":
    main()
