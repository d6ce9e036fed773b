"""The least burns that keep a linear system within bounds, as one linear programme.

Time is cut into cycles. The burns of each are in the slots of its first day.
"""

from typing import NamedTuple

import numpy as np

_OUTSIDE = 100.0  # the cost of leaving the bounds by one unit, in that of the burns


class Channel(NamedTuple):
    """A state that starts at `first`, and from one cycle to the next is multiplied by `transition`
    and gains that cycle's `forcing`.

    After a cycle's burns, `rows` times its state and one more unknown are at most its `bounds`. At
    the edge of each slot of the first day, `looks` times the state and `seen` are within ±1.
    """

    first: np.ndarray
    transition: np.ndarray
    forcing: np.ndarray
    rows: np.ndarray
    bounds: np.ndarray
    looks: np.ndarray
    seen: np.ndarray


class Slots(NamedTuple):
    """For each cycle and slot: the change in the state for a unit burn, and the `most` of that.

    A burn of the first cycle is made `before` some of the looks. Each row of `shared` sums slots
    whose burns may together be at most one.
    """

    gains: np.ndarray
    most: np.ndarray
    before: np.ndarray
    shared: np.ndarray


def least_sizes(channel: Channel, slots: Slots) -> tuple[np.ndarray, np.ndarray]:
    """The burn in each cycle's slots, of either sign; and by how much each leaves its bounds."""
    from scipy import optimize, sparse  # which takes long to import

    cycles, count, size = slots.gains.shape
    each = sparse.eye_array(cycles)
    gains = sparse.block_diag(list(slots.gains.mT))
    steps = sparse.eye_array(cycles * size) - sparse.kron(
        sparse.eye_array(cycles, k=-1), channel.transition
    )
    during = np.zeros((len(channel.looks), cycles * count))
    during[:, :count] = channel.looks @ slots.gains[0].T * slots.before
    during = np.vstack([during, -during])
    seen = channel.looks @ channel.first + channel.seen
    bounded = [
        sparse.kron(each, own)
        for own in (channel.rows[:, :-1], channel.rows[:, -1:], -np.ones((len(channel.rows), 1)))
    ]
    shared = sparse.kron(each, slots.shared)
    # The columns: burns forward and backward, states, the one more unknown, and the excess.
    matrix = sparse.block_array(
        [
            [-gains, gains, steps, None, None],
            [None, None, *bounded],
            [during, -during, None, None, -np.eye(1, cycles).repeat(len(during), 0)],
            [shared, shared, None, None, None],
        ]
    )
    equal = np.append(channel.first, channel.forcing[: cycles - 1])
    upper = np.r_[
        equal, channel.bounds[:cycles].ravel(), 1 - seen, 1 + seen, np.ones(shared.shape[0])
    ]
    lower = np.pad(equal, (0, upper.size - equal.size), constant_values=-np.inf)
    burns, states = 2 * cycles * count, cycles * size
    # Of burns that are as cheap, the later are better: they may turn out not to be needed.
    prices = np.tile(1 - 1e-5 * np.arange(cycles).repeat(count), 2)
    costs = np.r_[prices, np.zeros(states + cycles), np.full(cycles, _OUTSIDE)]
    least = np.r_[np.zeros(burns), np.full(states, -np.inf), np.zeros(2 * cycles)]
    most = np.append(np.tile(slots.most.ravel(), 2), np.full(states + 2 * cycles, np.inf))
    x = optimize.milp(costs, constraints=(matrix, lower, upper), bounds=(least, most)).x
    return np.subtract(*x[:burns].reshape(2, cycles, count)), x[-cycles:]
