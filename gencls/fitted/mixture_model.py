"""Models with components, which have no names of their own: a mixture, and a mixture in each class."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.optimize import linear_sum_assignment

from gencls.compute.matrix import Matrix
from gencls.data.schema import Schema
from gencls.families.components import Components
from gencls.families.normal import Normal
from gencls.families.records import Record, require
from gencls.fitted.normal_model import NormalModel
from gencls.hyperparameters import Flat, GenerativePrior
from gencls.models.mixture_discriminant import mixture_discriminant
from gencls.models.program import Program
from gencls.result import Params, Result


@dataclass(frozen=True, eq=False)
class WithComponents(NormalModel):
    shares: ClassVar[str]
    """The site of the components' shares, whose last axis is theirs."""
    may_end_on_boundary = True

    @property
    def form(self) -> str:
        return self.kind

    def in_order(self, result: Result) -> Result:
        """Components sorted by their means, first column first, so that equal optima give equal models."""
        order = np.lexsort(np.moveaxis(result.params["mu"].round(5), -1, 0)[::-1])
        draws = result.draws and self._permuted(
            result.draws, np.broadcast_to(order, result.draws[self.shares].shape)
        )
        return replace(result, params=self._permuted(result.params, order), draws=draws)

    def relabelled(self, draws: Params, reference: Params) -> Params:
        """Match each draw's components to the reference's, by the symmetric KL divergence of marginals."""
        (mu, var), (mus, variances) = self._marginals(reference), self._marginals(draws)
        order = np.empty(draws[self.shares].shape, int)
        for at in np.ndindex(order.shape[:-1]):
            own, gap = var[at[2:]][:, None], (mu[at[2:]][:, None] - mus[at]) ** 2
            cost = (own + gap) / variances[at] + (variances[at] + gap) / own
            order[at] = linear_sum_assignment(cost.sum(-1))[1]
        return self._permuted(draws, order)

    def _marginals(self, params: Params) -> tuple[np.ndarray, np.ndarray]:
        var = params["var"] if "var" in params else params["Sigma"].diagonal(0, -2, -1)
        if self.family.shared:
            var = np.expand_dims(var, tuple(range(-1 - len(self.family.owners), -1)))
        return params["mu"], np.broadcast_to(var, params["mu"].shape)

    def _permuted(self, params: Params, order: np.ndarray) -> Params:
        def take(value: np.ndarray) -> np.ndarray:
            along = order.reshape(order.shape + (1,) * (value.ndim - order.ndim))
            return np.take_along_axis(value, along, order.ndim - 1)

        own = {self.shares, *self.family.shapes(1)} - set(self.family.shared)
        return {name: take(value) if name in own else value for name, value in params.items()}


@dataclass(frozen=True, eq=False)
class MixtureModel(WithComponents):
    kind, owners, shares = "mixture", "component", "pi"

    @property
    def likelihood_of(self) -> str:
        return "x"


@dataclass(frozen=True, eq=False)
class DiscriminantModel(WithComponents):
    families: tuple[Components]

    kind, shares = "mixture_discriminant", "w"

    @property
    def n_components(self) -> int:
        return self.families[0].n_components

    def working_program(self) -> Program:
        structure = self.family.structure
        counts = {"n_classes": self.n_classes, "n_components": self.n_components}
        settings = counts | {"diagonal": structure.diagonal, "tied": structure.shared}
        return Program(mixture_discriminant, self.prior, tuple(settings.items()))

    @property
    def why_not_linear(self) -> str:
        return "The log odds of mixtures are not linear."

    def simulate(
        self, draws: Params, which: np.ndarray, y: np.ndarray, schema: Schema, rng: np.random.RandomState
    ) -> Matrix:
        """The component is drawn first, since a text column's level depends on it."""
        (family,), ends = self.families, draws["w"][which, y].cumsum(1)
        component = (rng.rand(len(y), 1) * ends[:, -1:] >= ends).sum(1)
        n_normals, pi = self.n_classes * self.n_components, draws["pi"][..., None] * draws["w"]
        normal = Normal(family.columns, family.units, family.covariance, (n_normals,))
        no_prior = GenerativePrior(Flat(0.0), (normal.gaussian_prior(None),))
        each_alone = NormalModel(n_normals, (normal,), no_prior, self.constants, False, False)
        flat = normal.inside(family.twin.flat(draws)) | {"pi": pi.reshape(len(pi), -1)}
        return each_alone.simulate(flat, which, y * self.n_components + component, schema, rng)

    def record(self) -> Record:
        return super().record() | {"n_components": self.n_components}

    @classmethod
    def _family_from(cls, normal: Normal, record: Record) -> Components:
        require(normal.covariance.parts is None, "its components cannot have that covariance structure")
        return Components(**vars(replace(normal, owners=(*normal.owners, record["n_components"]))))
