"""What the targets share that have no state until a plan reaches them."""

from typing import Any

import numpy as np

from ftjax.core.records import State
from ftjax.places.craft import CraftEndpoint
from ftjax.places.endpoint import Choice, Endpoint, States


class TerminalEndpoint(Endpoint):
    """Its choice is the position and the velocity at which the ship meets it."""

    body, period, eccentricity = "earth", np.inf, 0.0
    choice_size = 6
    terminal = True

    def states(self, t: np.ndarray, about: str = "earth") -> States:
        nowhere = np.full((*np.shape(t), 3), np.nan)
        return nowhere, nowhere

    def visits(self, body: str) -> bool:
        return False

    def choose(self, t: float, r: np.ndarray, v: np.ndarray, offset: float) -> tuple[Choice, float]:
        return np.concatenate([r, v]), np.nan

    def choice_of(self, place: Any, r: np.ndarray, v: np.ndarray) -> Choice:
        return np.concatenate([r, v])

    def reached(self, t: float, r: np.ndarray, v: np.ndarray) -> Endpoint:
        return CraftEndpoint(self.place, self.model, self.world, State(t, r, v))
