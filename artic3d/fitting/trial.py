"""Whether a device that nobody has tested computes as the CPU does: two steps of a tiny fit, on both."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.config import load_settings
from artic3d.fitting.features import VertexFeatures
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.remodel import new_model
from artic3d.fitting.targets import Targets
from artic3d.model.pose import Poses
from artic3d.model.skeleton import Bone, Skeleton
from artic3d.perception.crf import torch_crf
from artic3d.runtime.errors import first_line

BONES = [
    Bone("spine", None, "body", (0, 0.2, -0.4), (0, 0.2, 0.3), (0.2, 0.2)),
    Bone("head", "spine", "head", (0, 0.2, 0.3), (0, 0.5, 0.6), (0.12, 0.08)),
    Bone("leg.L", "spine", "leg", (0.1, 0.1, 0), (0.1, -0.6, 0), (0.08, 0.05)),
]
PHOTOS, SIZE, TOKENS, DIMENSIONS = 2, 76, 128, 8
TOLERANCE = 0.02  # of each outcome's length


def disagreement(device: torch.device) -> str | None:
    """What went wrong there, if anything did."""
    ours = _outcomes(torch.device("cpu"))
    try:
        theirs = _outcomes(device)
    except Exception as error:  # a backend raises what it likes for an operator or a type that it lacks
        return f"a trial step failed: {first_line(error)[:120]}"
    wrong = [name for name, values in ours.items() if not (theirs[name] - values).norm() <= TOLERANCE * values.norm()]
    return f"a trial step gave other {' and '.join(wrong)} than the CPU's" if wrong else None


def _outcomes(device: torch.device) -> dict[str, Tensor]:
    random, axis = torch.Generator().manual_seed(0), torch.linspace(-1, 1, SIZE)
    outside = (torch.hypot(axis, 1.3 * axis[:, None]) - 0.6).expand(PHOTOS, 1, -1, -1)
    masks, points = (
        F.pad((outside < 0).float(), (0, 0, 0, 0, 0, 1), value=1),
        torch.rand(PHOTOS, TOKENS, 2, generator=random) - 0.5,
    )
    features = torch.randn(PHOTOS, DIMENSIONS, 8, 8, generator=random)
    tokens = F.normalize(torch.randn(PHOTOS, TOKENS, DIMENSIONS, generator=random), dim=2)
    columns = masks, outside.relu(), 0.5 * F.normalize(points, dim=2), features, points, tokens, torch.ones(PHOTOS)
    targets = Targets(*(values.to(device) for values in columns))

    model = new_model(Skeleton.from_half(BONES), PHOTOS, 2, 0, device)
    poses = Poses.at_rest(
        torch.arange(PHOTOS, device=device), torch.tensor([1.3, -0.9]).to(device), len(model.skeleton)
    )
    own = load_settings().phases.own
    phase = replace(own, steps=2, size=32, free=[*own.free, "bones", "parts"])
    start = Fit(model, poses, VertexFeatures.empty(model, PHOTOS, DIMENSIONS))
    fit, cost = optimise(optimise(start, targets, replace(phase, steps=0))[0], targets, phase)
    image = torch.randint(256, (1, SIZE, SIZE, 3), generator=random).to(device, torch.uint8)
    outcomes = {
        "losses": torch.stack(list(fit.curves[-1].terms.values())),
        "costs": cost,
        "moves": (fit.poses.shift - poses.shift).sign(),
        "masks": torch_crf(image, -4 * outside[0].to(device)),
    }
    return {name: values.cpu() for name, values in outcomes.items()}
