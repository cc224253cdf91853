"""A choice: one row of float32 with all that the policy did in a step. No torch is loaded."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np


class Layout:
    """The shapes of a behavior's observations, and the columns of its choices."""

    def __init__(self, spec: Any, memory_size: int) -> None:
        self.shapes = [each.shape for each in spec.observation_specs]
        self.has_pictures = any(len(shape) == 3 for shape in self.shapes)
        self.continuous_size, self.branches = spec.action_spec
        self.memory_size = memory_size
        actions = (self.continuous_size, len(self.branches))
        widths = (*actions, *actions, sum(self.branches), memory_size)
        self.width = sum(widths)
        (
            self.continuous,
            self.discrete,
            self.continuous_log_probs,
            self.discrete_log_probs,
            self.mask,
            self.memory,
        ) = (slice(*ends) for ends in pairwise(accumulate(widths, initial=0)))
        self.actions = slice(0, self.discrete.stop)
        self.log_probs = slice(self.discrete.stop, self.mask.start)
        # Where each branch is in a mask, or in the logits of all branches.
        self.branch_columns = [slice(*e) for e in pairwise(accumulate(self.branches, initial=0))]

    def matrix(self, choices: Sequence[bytes]) -> Any:
        return np.ndarray((len(choices), self.width), np.float32, bytearray().join(choices))


def split_rows(matrix: Any) -> list[bytes]:
    return np.ascontiguousarray(matrix).view(f"V{matrix[0].nbytes}")[:, 0].tolist()
