"""A whole texture for each animal: from its photo, its other side, like photos, and patches of its own coat.

Each source gives only detail. The broad colour under it is one smooth field, so no seam shows between them.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.easing import smoothstep
from artic3d.model.rig import Animal, Rig, Texture
from artic3d.render.shading import as_bytes, sample
from artic3d.texture.atlas import Atlas
from artic3d.texture.cleaning import levels, logarithm
from artic3d.texture.coats import LENT, Coat, Wardrobe
from artic3d.texture.light import MOST_LIGHT
from artic3d.texture.patches import Patchwork, sources_of
from artic3d.texture.views import View

OWN, MIRRORED, BORROWED, PATCHED = 1.0, 0.7, 0.3, 0.2  # the confidence of a texel from each source
OPAQUE_TRUST = 0.25, 0.75  # between these, a layer goes from clear to opaque
FAINTEST_SHARE = 0.004  # about one level of an 8-bit colour
BETTER = 0.45, 0.75  # a side's cosine to the camera over its twin's: between these, it stops giving way to that
DONORS, LEAST_LIKENESS = 3, 0.2  # for the face, and for the rest; a face takes the likest, however unlike
GAINS = 0.5, 1.3  # of a donor's contrast
CHROMA = 0.6  # the share of its changes in hue that a guess keeps
LOUDEST, LOUDEST_ON_FACE = 3, 3  # a guess's detail: in the coat's contrast, and what a face adds as a logarithm


@dataclass(frozen=True)
class Layer:
    image: Tensor  # (S, S, 3) uint8
    places: Tensor  # (V, 2)
    base: Tensor  # (V, 3) taken from the image, to leave its detail
    trust: Tensor  # (V,)
    confidence: float
    gain: float = 1.0

    def mirrored(self, twins: Tensor) -> Layer:
        return replace(self, places=self.places[twins], base=self.base[twins], trust=self.trust[twins])


class Painter:
    """It is made with the animals whose photos may fill in what another's does not show."""

    def __init__(self, species: Rig, animals: list[Animal], views: list[View], size: int) -> None:
        self.species, self.atlas = species, Atlas(species.surface, size)
        self.wardrobe, self.patchwork = Wardrobe(species, animals, views), Patchwork(species, self.atlas)

    def paint(self, animal: Animal, coat: Coat) -> Texture:
        wardrobe, atlas = self.wardrobe, self.atlas
        tone, contrast = wardrobe.whole_tone(coat), min(coat.contrast, wardrobe.contrast)
        loudest = atlas.spread((LOUDEST * contrast + LOUDEST_ON_FACE * wardrobe.face)[:, None])
        texels, open_texels = torch.zeros(len(atlas), 4), torch.ones(len(atlas))

        def lay(used: Tensor, share: Tensor, detail: Tensor, confidence: float) -> None:
            if confidence < MIRRORED:
                detail = torch.lerp(detail.mean(1, keepdim=True), detail, CHROMA)
                detail = loudest[used] * (detail / loudest[used]).tanh()
            texels.index_add_(0, used, F.pad(detail, (0, 1), value=confidence) * share[:, None])
            open_texels.index_add_(0, used, -share)

        # Each layer shows through what those before it leave open.
        for layer in self._own(coat, tone) + self._borrowed(animal, coat):
            share = smoothstep(atlas.spread(layer.trust[:, None])[:, 0], *OPAQUE_TRUST) * open_texels
            used = (share > FAINTEST_SHARE).nonzero()[:, 0]
            places, base = atlas.spread(torch.cat([layer.places, layer.base], 1), used).split([2, 3], 1)
            detail = sample(logarithm(layer.image), places, "bicubic") - base
            lay(used, share[used], layer.gain * detail, layer.confidence)
        wanted = (open_texels > FAINTEST_SHARE).nonzero()[:, 0]
        if sources := sources_of(animal, coat.view, self.patchwork, wardrobe.pattern, contrast):
            detail = self.patchwork(sources, texels[:, :3].mean(1), 1 - open_texels, wanted)
            lay(wanted, open_texels[wanted], detail, PATCHED)
        return Texture(atlas.image(levels(texels[:, :3] + atlas.spread(tone))), atlas.image(as_bytes(texels[:, 3])))

    def _own(self, coat: Coat, tone: Tensor) -> list[Layer]:
        """Where the two sides differ in brightness, that is taken for a shadow."""
        view, twins = coat.view, self.species.surface.mirror
        shadow = (coat.base - coat.light - tone).mean(1, keepdim=True).clamp(-MOST_LIGHT, MOST_LIGHT)
        facing = -view.normals[:, 2]
        better = smoothstep(facing / (facing * view.clear)[twins].clamp_min(1e-3), *BETTER)
        return [
            Layer(view.image, view.places, tone + coat.light + shadow, view.trust() * better, OWN),
            Layer(view.image, view.places, coat.base, view.trust(), MIRRORED).mirrored(twins),
        ]

    def _borrowed(self, animal: Animal, coat: Coat) -> list[Layer]:
        surface, face, layers = self.species.surface, self.wardrobe.face, []
        for region, least in ((face, 0), (1 - face, LEAST_LIKENESS)):
            for donor, gain in self.wardrobe.donors(animal, coat, region, DONORS, least):
                trust = donor.view.trust(LENT) * region
                trust = trust.minimum(surface.neighbour_mean(trust[:, None])[:, 0])
                gain = min(max(gain, GAINS[0]), GAINS[1])
                layer = Layer(donor.view.image, donor.view.places, donor.base, trust, BORROWED, gain)
                layers += [
                    replace(layer, trust=trust * (trust >= trust[surface.mirror])),
                    layer.mirrored(surface.mirror),
                ]
        return layers
