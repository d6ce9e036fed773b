"""What `plan` and `fly` can add to their results: a picture, the sensitivities, the primer."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from ftjax.cli.outputs import output_flag, save_figure
from ftjax.cli.terminal import tell
from ftjax.mission.plan import Plan
from ftjax.plot import overview
from ftjax.sensitivity.gradients import sensitivities


@dataclasses.dataclass(frozen=True)
class Extras:
    """Each does nothing unless it was asked for and the plan has a route."""

    plot: Annotated[Path | None, output_flag("Draw the flight, as .png, .pdf or .svg.")] = None
    sensitivities: Annotated[
        bool,
        typer.Option(
            "--sensitivities", help="Add the propellant per kg of cargo, kN of thrust and s of Isp."
        ),
    ] = False
    primer: Annotated[
        bool,
        typer.Option("--primer", help="Add the primer's peak: over one, another burn would help."),
    ] = False

    def draw(self, plan: Plan) -> None:
        """Save the picture of `plan`."""
        if self.plot and plan.legs:
            save_figure(overview(plan), self.plot)

    def differentiate(self, plan: Plan, *, aside: bool = False) -> None:
        """Print the sensitivities of `plan` and its primer's peak, on standard error if `aside`."""
        if self.sensitivities and plan.ok:
            tell("Differentiating the plan, which takes some seconds.")
            typer.echo(f"\n{sensitivities(plan)}", err=aside)
        if self.primer and plan.ok:
            typer.echo(f"\nPrimer peak  {plan.primer_peak:.3f}", err=aside)
