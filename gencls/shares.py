"""The prior on the components' shares of a class: what a mixture's program and its twin have in common."""

from gencls.hyperparameters import Dirichlet, NormalInverseWishart, Penalty

CONCENTRATION = 2.0  # Under it no share has its mode at zero.


def prior_of_shares(of_components: NormalInverseWishart | Penalty) -> Dirichlet | Penalty:
    if isinstance(of_components, Penalty):
        return type(of_components)(of_components.lam)
    return Dirichlet(CONCENTRATION)
