"""Why there is no spiral, with an estimate of what one needs."""

from ftjax.core.constants import DAY, MAX_FLIGHT
from ftjax.core.status import Status
from ftjax.planning.request import Request
from ftjax.planning.wording import label_of, span_of


class NoSpiralError(Exception):
    """Its text follows the words "No route from here to there"."""


class UnsolvedError(NoSpiralError):
    """No limit rules a spiral out, but none was found."""


class BrokenError(NoSpiralError):
    """A spiral docks, but breaks a constraint.

    More caution may mend one that is `gated`, and another flight time one that is `timed`.
    """

    gated = timed = False


class TankError(NoSpiralError):
    """A spiral needs more seconds of thrust, `fired`, than the tank holds."""

    fired: float


def time_allowed(request: Request) -> float:
    """Seconds from the date to the last dock."""
    earliest, _, max_flight, arrive_by = request.limits
    return float(min(max_flight, arrive_by - earliest))


def too_slow(request: Request, seconds: float, fired: float) -> NoSpiralError:
    """For a quickest spiral of about so many `seconds`, with the engine `fired` for so many."""
    allowed = time_allowed(request)
    ship = request.ship
    longer = ", or raise max_flight or arrive_by" * (seconds < MAX_FLIGHT - DAY)
    return NoSpiralError(
        f"takes at most {span_of(allowed)}{_under(request)}: at {ship.thrust:g} N the quickest "
        "spiral takes about "
        f"{span_of(seconds)}, and {fired * ship.mass_flow:,.1f} kg of propellant. Give a thrust "
        f"of about {1.02 * ship.thrust * seconds / allowed:.3g} N{longer}."
    )


def exceeds_propellant(request: Request, seconds: float, fired: float) -> NoSpiralError:
    """For a cheapest spiral of so many `seconds`, with the engine `fired` for so many."""
    error = TankError(
        f"arrives on the tank: in {span_of(seconds)} a spiral burns about "
        f"{fired * request.ship.mass_flow:,.1f} kg, and the ship holds "
        f"{request.mass - request.reserve:,.1f} kg. Give more propellant, or a higher Isp."
    )
    error.fired = fired
    return error


def unsolved(
    request: Request, seconds: float, fault: Status = Status.NOT_CONVERGED
) -> NoSpiralError:
    """For a spiral that should take about so many `seconds` of thrust, and that had a `fault`."""
    silent = fault in (Status.NOT_CONVERGED, Status.MISSED_DOCK)
    cause = "" if silent else f" {fault.message}"
    return UnsolvedError(
        f"converged as a spiral{_under(request)}, which needs about {span_of(seconds)} of thrust "
        "at "
        f"{request.ship.thrust:g} N.{cause} Try another max_flight, or a stop on the way."
    )


def _under(request: Request) -> str:
    goal = request.goal
    limits = [f"constraints[{k}]{label_of(own)}" for k, own in enumerate(goal.constraints)]
    limits += [f"a min_coast of {request.case.min_coast:g} s"] * bool(request.case.min_coast)
    return f" under {' and '.join(limits)}" if limits else ""
