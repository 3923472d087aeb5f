"""Three families of demo animals."""

import numpy as np

from artic3d.synthetic.creature import Breed

FAMILIES = {
    "giraffe": Breed(),
    "zebra": Breed(0.56, 0.3, 1.2, "stripes", 0.1, (0.92, 0.9, 0.86), (0.13, 0.11, 0.1)),
    "deer": Breed(0.62, 0.38, 1.0, "spots", 0.09, (0.62, 0.38, 0.19), (0.85, 0.8, 0.7)),
}
NAMES = list(FAMILIES)


def random_breed(name, random, body=None):
    """Within 12% of its family. Given a body, only the coat is new."""
    usual = FAMILIES[name]
    legs, neck, girth, grain = np.array([usual.legs, usual.neck, usual.girth, usual.grain]) * random.uniform(
        0.88, 1.12, 4
    )
    return Breed(-body.floor if body else legs, neck, girth, usual.pattern, grain, usual.light, usual.dark)
