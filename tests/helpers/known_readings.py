"""What a flawless anatomy probe would say of a creature of the zoo, as far as discovery reads it."""

import numpy as np
import torch
import torch.nn.functional as F

from artic3d.geometry.crops import Crop
from artic3d.model.body_plans import JOINTS, PART_COUNT, PLANS
from artic3d.perception.anatomy_probe import ANIMAL
from artic3d.perception.observations import Observations
from artic3d.perception.readings import Readings
from artic3d.synthetic.zoo.specimens import BUILDERS, photograph_creature
from artic3d.synthetic.zoo.traits import draw_traits

SIZE = 128


def read_truly(kind, count=8, changes=lambda n: {}):
    """Observations of a typical creature of this kind. `changes` gives each photo's own traits. Features are blank."""
    rows, masks = [], []
    for n in range(count):
        traits = draw_traits(random := np.random.default_rng(0), kind, typical=True)
        vars(traits).update(changes(n))
        figure = BUILDERS[traits.family](traits, random)
        made = photograph_creature(figure, traits, SIZE, np.random.default_rng([3, n]))[0]
        nothing, limbs = torch.zeros(SIZE, SIZE, 1), torch.tensor([name in figure.joints for name in JOINTS]).float()
        parts = (255 * F.one_hot(made.labels[..., 0].long(), PART_COUNT)).byte()
        maps = parts, made.labels[..., 1:].half(), made.relief[..., :3], nothing, nothing, nothing
        plans, builds = F.one_hot(made.plan, len(PLANS) + 1).float(), made.joints.nan_to_num().repeat(len(PLANS), 1, 1)
        rows.append(Readings(*(v[None] for v in (*maps, plans, limbs, torch.zeros(1), made.view, made.turns, builds))))
        masks.append((made.scene == ANIMAL, made.whole))
    masks, wholes = map(torch.stack, zip(*masks))
    return Observations(
        ids=[f"{n:02d}" for n in range(count)],
        crops=[Crop(0, 0, SIZE, SIZE, SIZE)] * count,
        images=torch.zeros(count, SIZE, SIZE, 3, dtype=torch.uint8),
        masks=masks,
        known=masks | ~wholes,
        features=torch.zeros(count, 8, 8, 4),
        saliency=torch.ones(count, 8, 8),
        clusters=torch.zeros(count, 8, 8, dtype=torch.uint8),
        strange=torch.zeros(count, dtype=torch.bool),
        learned=None,
        readings=Readings.join(rows),
    )
