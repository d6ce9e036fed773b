"""Named bodies at one moment, with the forces and kicks that act on them."""

from collections.abc import Iterable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ftjax.core.inputs import as_choice, as_items, as_number, is_traced
from ftjax.core.pytree import Printable
from ftjax.core.time import Date, as_time
from ftjax.core.types import Scalar, Vector
from ftjax.nbody.checks import one_number, one_vector
from ftjax.nbody.forces import Kick, Perturbation, arguments_of
from ftjax.twobody.elements import Elements, state_from_elements

G = 6.6743e-20  # km³/(kg·s²), CODATA 2018


class System(Printable):
    """Bodies with `masses` (kg) and `radii` (km), at `r` (km) and `v` (km/s) at the time `t` (s).

    A body of zero mass is a particle: it is pulled, and pulls nothing. Names default to "0",
    "1" and so on. Every method returns a new system.
    """

    masses: Float[Array, " bodies"]
    r: Float[Array, "bodies 3"]
    v: Float[Array, "bodies 3"]
    radii: Float[Array, " bodies"]
    t: Scalar
    G: Scalar
    forces: tuple[Perturbation, ...]
    kicks: tuple[Kick, ...]
    names: tuple[str, ...] = eqx.field(static=True)
    # Whether any body has a radius. Static, so that point masses stay fast under `jit`.
    solid: bool = eqx.field(static=True, init=False, repr=False)

    def __init__(
        self,
        masses: Any = (),
        r: Any = (),
        v: Any = (),
        *,
        radii: Any = 0.0,
        names: Iterable[str] | None = None,
        t: Date = 0.0,
        G: Scalar = G,
        forces: Iterable[Perturbation] = (),
        kicks: Iterable[Kick] = (),
    ) -> None:
        self.masses = as_number("masses", masses, "kg", least="zero")
        if self.masses.ndim != 1:
            raise ValueError(
                f"masses has shape {self.masses.shape}. Give one mass for each body; "
                "jax.vmap runs many systems."
            )
        count = len(self.masses)
        self.r = _for_each_body("r", as_number("r", r, "km"), (count, 3))
        self.v = _for_each_body("v", as_number("v", v, "km/s"), (count, 3))
        radii = as_number("radii", radii, "km", least="zero")
        self.radii = _for_each_body(
            "radii", radii if radii.ndim else radii + np.zeros(count), (count,)
        )
        self.solid = is_traced(radii) or bool(radii.any())
        self.t = one_number("t", as_time(t, calendar=False), "s")
        self.G = one_number("G", G, "km³/(kg·s²)", least="positive")
        if not isinstance(names, Iterable | None) or getattr(names, "ndim", 1) == 0:
            raise ValueError(f"names is {names!r:.80}. Give a name for each body.")
        self.names = tuple(map(str, range(count) if names is None else names))
        self.forces = as_items(
            "forces", forces, Perturbation, "Radiation, Drag, Oblateness, Relativity"
        )
        self.kicks = as_items("kicks", kicks, Kick, "Kick")
        self._check_names()
        self._check_apart()

    def __len__(self) -> int:
        return len(self.names)

    def index(self, body: str | int) -> int:
        """The place of a body in the arrays, from its name or from that place itself."""
        if isinstance(body, int | np.integer) and -len(self) <= body < len(self):
            return int(body) % len(self)
        return self.names.index(as_choice("body", body, self.names))

    def add(
        self,
        name: str,
        mass: Scalar = 0.0,
        r: Vector | None = None,
        v: Vector | None = None,
        *,
        elements: Elements | None = None,
        about: str | None = None,
        radius: Scalar = 0.0,
    ) -> "System":
        """With one more body, at `r` and `v` or on the orbit `elements`.

        Either is relative to the body `about`. Without one, a state is absolute, and elements
        are about the barycentre of the bodies so far, as Jacobi's are.
        """
        mass = one_number("mass", mass, "kg", least="zero")
        radius = one_number("radius", radius, "km", least="zero")
        central: Scalar
        origin: Vector
        drift: Vector
        if about is not None:
            centre = self.index(about)
            central = self.masses[centre]
            origin = self.r[centre]
            drift = self.v[centre]
        elif elements is not None:
            central, origin, drift = self._barycentre()
        else:
            central = 0.0
            origin = np.zeros(3)
            drift = np.zeros(3)
        if elements is not None:
            if r is not None or v is not None:
                raise ValueError(f"{name!r} has both a state and elements. Give only one.")
            gm = as_number(
                "G × the masses of the orbit", self.G * (central + mass), least="positive"
            )
            r, v = state_from_elements(gm, elements)
        r = one_vector("r", np.zeros(3) if r is None else r, "km")
        v = one_vector("v", np.zeros(3) if v is None else v, "km/s")
        return self.replace(
            names=(*self.names, name),
            masses=_append(self.masses, mass),
            radii=_append(self.radii if self.solid else np.zeros(len(self)), radius),
            r=_append(self.r, origin + r),
            v=_append(self.v, drift + v),
        )

    def remove(self, *bodies: str) -> "System":
        """Without these bodies, or the forces and kicks that needed them."""
        gone = {self.names[self.index(body)] for body in bodies}
        kept = np.array([k for k, name in enumerate(self.names) if name not in gone], int)
        forces = (force.without(gone) for force in self.forces)
        return self.replace(
            names=[self.names[k] for k in kept],
            **{field: getattr(self, field)[kept] for field in ("masses", "r", "v")},
            radii=self.radii[kept] if self.solid else 0.0,
            forces=[force for force in forces if force is not None],
            kicks=[kick for kick in self.kicks if not {kick.body, kick.about} & gone],
        )

    def with_forces(self, *forces: Perturbation) -> "System":
        """With these forces as well."""
        return self.replace(forces=self.forces + forces)

    def with_kicks(self, *kicks: Kick) -> "System":
        """With these kicks as well."""
        system = self.replace(kicks=self.kicks + kicks)
        for kick in kicks:
            if not is_traced((kick.t, self.t)) and kick.t < self.t:
                raise ValueError(
                    f"A kick's t is {kick.t:.15g} s, before the system's own, {self.t:.15g} s. "
                    "Give a date, or system.t plus the delay."
                )
        return system

    def centred(self) -> "System":
        """With the barycentre at rest at the origin."""
        _, r, v = self._barycentre()
        return self.replace(r=self.r - r[None], v=self.v - v[None])

    def replace(self, **fields: Any) -> "System":
        """With new values for some of the constructor's arguments."""
        kept = arguments_of(self)
        if not self.solid:
            kept["radii"] = 0.0
        return System(**kept | fields)

    def _barycentre(self) -> tuple[Scalar, Vector, Vector]:
        total = self.masses.sum()
        if not is_traced(total) and total == 0:
            raise ValueError("The system has no mass, so no barycentre. Add a massive body first.")
        return total, self.masses @ self.r / total, self.masses @ self.v / total

    def _check_names(self) -> None:
        if len(self.names) != len(self.masses):
            raise ValueError(
                f"names has {len(self.names)} entries for {len(self.masses)} masses. "
                "Give one for each body."
            )
        seen: set[str] = set()
        for name in self.names:
            if not name or name != name.strip():
                raise ValueError(f"A body is named {name!r}. Give a name with no outer spaces.")
            if name.lower() in seen:
                raise ValueError(f"Two bodies are named {name!r}. Give each its own name.")
            seen.add(name.lower())
        used = [name for force in self.forces for name in (force.source, *(force.on or ()))]
        used += [
            name for kick in self.kicks for name in (kick.body, kick.about) if name is not None
        ]
        for name in sorted(set(used) - set(self.names)):
            spelled = as_choice("body", name, self.names)
            raise ValueError(f"A force or a kick names {name!r}. Spell it {spelled!r}.")

    def _check_apart(self) -> None:
        if is_traced((self.masses, self.r)):
            return
        first_at: dict[tuple[float, ...], int] = {}
        for k, place in enumerate(map(tuple, self.r.tolist())):
            other = first_at.setdefault(place, k)
            if other != k and self.masses[other] + self.masses[k] > 0:
                raise ValueError(
                    f"Bodies {self.names[other]!r} and {self.names[k]!r} coincide at "
                    f"r = {list(place)} km, where their pull is infinite. Move one of them."
                )


def _for_each_body(name: str, values: Any, shape: tuple[int, ...]) -> Any:
    if values.shape != shape and (values.size or shape[0]):
        raise ValueError(
            f"{name} has shape {values.shape}, and there are {shape[0]} masses. Give shape {shape}."
        )
    return values.reshape(shape)


def _append(rows: Any, row: Any) -> Any:
    # NumPy where it can, since JAX would compile again for each new count of bodies.
    return (jnp if is_traced((rows, row)) else np).concatenate([rows, row[None]])
