"""The coordinates that samplers start from, on losses whose curvature is known."""

from dataclasses import dataclass

import numpy as np
from numpy.testing import assert_allclose

from gencls.inference.curvature import rough_covariance_root


@dataclass
class Bowl:
    """The loss Σ cosh(A u), whose Hessian at zero is Aᵀ A."""

    A: np.ndarray
    passes: tuple = ()
    total_weight: float = 50.0
    exact_calls: int = 0

    def loss_and_gradient(self, u):
        return np.cosh(self.A @ u).sum(), self.A.T @ np.sinh(self.A @ u)

    def hessian(self, u):
        self.exact_calls += 1
        return self.A.T * np.cosh(self.A @ u) @ self.A


A = np.random.default_rng(0).normal(size=(9, 4))


def test_differences_of_the_gradient_give_the_covariance_without_the_hessian():
    bowl = Bowl(A)
    root = rough_covariance_root(bowl, np.zeros(4))
    assert_allclose(root @ root.T, np.linalg.inv(50 * A.T @ A), rtol=1e-7)
    assert bowl.exact_calls == 0


def test_a_nearly_flat_direction_is_left_to_the_exact_hessian():
    bowl = Bowl(A * [1, 1, 1, 1e-4])
    root = rough_covariance_root(bowl, np.zeros(4))
    assert_allclose(root @ root.T, np.linalg.inv(50 * bowl.A.T @ bowl.A), rtol=1e-6)
    assert bowl.exact_calls == 1


def test_a_flat_direction_gives_no_coordinates():
    assert rough_covariance_root(Bowl(A[:3]), np.zeros(4)) is None
