"""What a loss is, and what it may look at."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

from torch import Tensor

from artic3d.fitting.cameras import LikelyCameras
from artic3d.fitting.matching import Matches
from artic3d.fitting.pins import JointPins
from artic3d.fitting.warp import Warp
from artic3d.model.animal import Model, Posed
from artic3d.model.pose import Poses
from artic3d.model.shape import RestParts

type Terms = dict[str, Tensor]  # (M,) a view, or () for the shared shape


@dataclass(frozen=True)
class State:
    """M views, as the parameters stand at one step."""

    model: Model
    poses: Poses
    rest: RestParts
    posed: Posed
    strokes: Tensor  # (V, 3) by which this phase has sculpted the skin
    coefficients: Tensor  # (N, K) in the shape space
    warp: Warp | None
    known: Tensor  # (M, 1, s, s): where each view's photo can be trusted
    probes: Tensor  # (K,) the vertices that stand for the animal against the ground
    cameras: LikelyCameras
    doubt: Tensor | float = 1.0  # (M,) from 1 up: how much tighter than usual each view's own shape is held
    sameness: Tensor | float = 1.0  # from 1 up: the same for all the views' proportions
    pins: Matches | None = None  # the user's keypoints, with the same vertices in every view
    joints: JointPins | None = None  # of each view
    facings: Tensor | None = None  # (M,) the user's, or NaN


@dataclass(frozen=True)
class Loss:
    """Called with a state, it returns its named term. Its weight is the setting of that name, or else 1."""

    value: Callable[[State], Tensor] = field(compare=False)
    name: str
    needs: tuple[str, ...]  # it counts in a phase that frees any of these parameters; with none, in every phase
    ranks_views: bool  # whether it is part of the cost by which two views of one photo are compared
    version: str = ""  # stands for `value` in the digest of a step that is given this loss

    def __call__(self, state: State) -> Terms:
        return {self.name: self.value(state)}

    def applies(self, free: Collection[str]) -> bool:
        return not self.needs or any(name in free for name in self.needs)


def loss(name: str, *needs: str, ranks_views: bool = False) -> Callable[[Callable[[State], Tensor]], Loss]:
    return partial(Loss, name=name, needs=needs, ranks_views=ranks_views)


def robust(squared: Tensor, knee: float) -> Tensor:
    """The square near zero, and linear in the distance past the knee."""
    return 2 * knee * ((squared + knee**2).sqrt() - knee)
