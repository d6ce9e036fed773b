"""DE440's Moon and Sun from 1950 to 2100, which come with the package.

`de440.npz` holds the ephemeris's own Chebyshev records, by record, axis and term, in km: the `moon`
from the Earth, a record to a table's piece; and the Earth-Moon `barycentre` and the `sun` from the
solar system's barycentre, in records of four pieces from `start`. scripts/bundle_de440.py makes it.

DE440 is the work of R. S. Park, W. M. Folkner, J. G. Williams and D. H. Boggs at NASA's Jet
Propulsion Laboratory (Astronomical Journal 161, 105, 2021).
"""

from pathlib import Path

import numpy as np

from ftjax.ephemeris.table import FIRST, PIECE, PIECES, TERMS

RECORDS = Path(__file__).with_name("de440.npz")

_MOON_SHARE = 1 / (1 + 81.3005682214972154)  # of the Earth's and the Moon's mass, in DE440
_PIECES_IN_A_RECORD = 4


def coefficients_of(body: str) -> np.ndarray:
    """A `EphemerisTable`'s coefficients (km) for a body of `spk.NAIF_IDS`, from the Earth."""
    with np.load(RECORDS) as records:
        path = _pieces(records["moon"], 1)
        if body == "moon":
            return path
        path *= _MOON_SHARE
        if body == "earth-moon barycentre":
            return path
        onward = -records["barycentre"]
        if body == "sun":
            sun = records["sun"]
            onward[..., : sun.shape[-1]] += sun
        skipped = round((FIRST - records["start"]) / PIECE)
        return path + _pieces(onward, _PIECES_IN_A_RECORD)[skipped : skipped + PIECES]


def _pieces(records: np.ndarray, parts: int) -> np.ndarray:
    """Split each Chebyshev record into `parts` pieces, in monomial coefficients."""
    terms = records.shape[-1]
    change = np.hstack([_monomials(terms, part, parts) for part in range(parts)])
    pieces = (records.reshape(-1, terms) @ change).reshape(len(records), 3, parts, TERMS)
    return np.ascontiguousarray(np.moveaxis(pieces, 1, -1)).reshape(-1, TERMS, 3)


def _monomials(terms: int, part: int, parts: int) -> np.ndarray:
    """Row k is the kth Chebyshev polynomial over one `part` of [−1, 1], in that part's own x."""
    times_argument = ((2 * part + 1 - parts) * np.eye(TERMS) + np.eye(TERMS, k=1)) / parts
    rows = [np.eye(TERMS)[0], times_argument[0]]
    while len(rows) < terms:
        rows.append(2 * rows[-1] @ times_argument - rows[-2])
    return np.array(rows)
