"""Pack one of CelesTrak's space weather files, given by its path, as the package's own."""

import sys
from pathlib import Path

import numpy as np

from ftjax.forces import space_weather

if __name__ == "__main__":
    records = space_weather.read_records(sys.argv[1])
    np.savez_compressed(Path(space_weather.__file__).with_suffix(".npz"), **records._asdict())
    print("Observed until", space_weather.FIRST_DAY + records.observed)
