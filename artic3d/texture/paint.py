"""A whole texture for each animal: from its photo, its other side, like photos, and patches of its own coat.

Each source gives only detail. The broad colour under it is one smooth field, so no seam shows between them.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.easing import smoothstep
from artic3d.model.rig import Animal, Rig, Texture
from artic3d.render.shading import as_bytes
from artic3d.texture.atlas import Atlas
from artic3d.texture.cleaning import levels
from artic3d.texture.coats import LENT, Coat, Wardrobe
from artic3d.texture.layers import FAINTEST_SHARE, Layer
from artic3d.texture.light import MOST_LIGHT
from artic3d.texture.patches import Patchwork, sources_of
from artic3d.texture.views import View

OWN, MIRRORED, BORROWED, PATCHED = 1.0, 0.7, 0.3, 0.2  # the confidence of a texel from each source
BETTER = 0.45, 0.75  # a side's cosine to the camera over its twin's: between these, it stops giving way to that
DONORS, LEAST_LIKENESS = 3, 0.2  # for the face, and for the rest; a face takes the likest, however unlike
GAINS = 0.5, 1.3  # of a donor's contrast
MOST_VIEWS, LEAST_GAIN = 8, 0.01  # the photos that paint one coat; and what each must add to how well it is seen
SHARPNESS, FACE_AREA, TWIN_SHARE = 0.5, 4, 0.7  # the power of a photo's scale; the face's extra worth; a twin's
CHROMA = 0.6  # the share of its changes in hue that a guess keeps
LOUDEST, LOUDEST_ON_FACE = 3, 3  # a guess's detail: in the coat's contrast, and what a face adds as a logarithm


class Painter:
    """It is made with the animals whose photos may fill in what another's does not show."""

    def __init__(self, species: Rig, animals: list[Animal], views: list[View], size: int) -> None:
        self.species, self.atlas = species, Atlas(species.surface, size)
        self.wardrobe, self.patchwork = Wardrobe(species, animals, views), Patchwork(species, self.atlas)

    def paint(self, animal: Animal, coat: Coat) -> Texture:
        tone = self.wardrobe.whole_tone(coat)
        return self._painted(animal, coat, tone, self._own(coat, tone) + self._borrowed(animal, coat))

    def paint_together(self, animals: list[Animal]) -> Texture:
        """One coat from all these photos of one animal. Each region comes from the photo that shows it best."""
        wardrobe, surface = self.wardrobe, self.species.surface
        coats, sharpest = [wardrobe.coats[a.id] for a in animals], max(float(a.camera.scale) for a in animals)
        merits = torch.tensor([a.worth * (float(a.camera.scale) / sharpest) ** SHARPNESS for a in animals])
        scores = torch.stack([c.view.trust() * (-c.view.normals[:, 2]).relu() for c in coats]) * merits[:, None]
        scores = surface.neighbour_mean(surface.neighbour_mean(scores.T)).T
        chosen, best, weights = list[int](), torch.zeros(len(surface)), wardrobe.areas * (1 + FACE_AREA * wardrobe.face)
        while (
            len(chosen) < MOST_VIEWS and (gains := (scores - best).relu() @ weights).max() > LEAST_GAIN * best @ weights
        ):
            chosen.append(int(gains.argmax()))
            best = best.maximum(scores[chosen[-1]])
        chosen = chosen or [0]

        # A photo gives way where a later one is much better, and so does a side that is seen far worse than its twin.
        rivals = [
            torch.cat([scores[chosen[k + 1 :]], TWIN_SHARE * best[None, surface.mirror]]) for k in range(len(chosen))
        ]
        layers = [Layer(c.view.image, c.view.places, c.base, c.view.trust(), OWN) for c in (coats[n] for n in chosen)]
        firsts = [
            replace(layer, trust=layer.trust * smoothstep(scores[n] / others.amax(0).clamp_min(1e-6), *BETTER))
            for layer, n, others in zip(layers, chosen, rivals)
        ]
        twins = [replace(layer, confidence=MIRRORED).mirrored(surface.mirror) for layer in firsts]
        coat = wardrobe.pooled(coats, scores + scores[:, surface.mirror], coats[chosen[0]])
        layers = firsts + twins + layers + self._borrowed(animals[chosen[0]], coat)
        return self._painted(animals[chosen[0]], coat, wardrobe.whole_tone(coat), layers)

    def _painted(self, animal: Animal, coat: Coat, tone: Tensor, layers: list[Layer]) -> Texture:
        wardrobe, atlas = self.wardrobe, self.atlas
        contrast = min(coat.contrast, wardrobe.contrast)
        loudest = atlas.spread((LOUDEST * contrast + LOUDEST_ON_FACE * wardrobe.face)[:, None])
        texels, open_texels = torch.zeros(len(atlas), 4), torch.ones(len(atlas))

        def lay(used: Tensor, share: Tensor, detail: Tensor, confidence: float) -> None:
            if confidence < MIRRORED:
                detail = torch.lerp(detail.mean(1, keepdim=True), detail, CHROMA)
                detail = loudest[used] * (detail / loudest[used]).tanh()
            texels.index_add_(0, used, F.pad(detail, (0, 1), value=confidence) * share[:, None])
            open_texels.index_add_(0, used, -share)

        # Each layer shows through what those before it leave open.
        for layer in layers:
            lay(*layer.shown(atlas, open_texels), layer.confidence)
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
