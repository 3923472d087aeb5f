"""The broad colours of each photo's coat and of the species', and which photos can stand in for each other."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from artic3d.geometry.membrane import Blur, Membrane
from artic3d.model.rig import Animal, Rig
from artic3d.texture.light import light_of
from artic3d.texture.views import View, on_face

BROAD, BROAD_ON_FACE = 0.08, 0.05  # in the model's units: a tone is blurred this far, and all that is finer is detail
PLAIN, USUAL_COAT = 0.25, 0.4  # quantiles of contrast: over a coat, to leave out its shadows; and over the photos
LEAST_CONTRAST = 0.01


@dataclass(frozen=True)
class Coat:
    """What one photo shows, at the vertices. Colours are logarithms."""

    view: View
    light: Tensor  # (V, 1)
    base: Tensor  # (V, 3) the broad colour in the photo, with its light; the photo less this is detail
    seen: Tensor  # (V,) on either side
    colours: Tensor  # (V, 3) of both sides, without the light
    tone: Tensor  # (V, 3) those, blurred
    contrast: float  # of its plainer parts


LENT = 0.4, 0.7  # the cosines of `View.trust`, for a photo that is another's
PATTERN = 0.8  # the share of the species' pale and dark parts that is expected of an unseen one
FADE = 0.02  # the weight of that expectation, against a vertex that is seen
DIFFERENCE, DETAIL_SHARE, EXPOSURE = 0.3, 0.3, 0.6  # see `Wardrobe.donors`
BESIDE = 0.1  # the weight of the rest of the coat, where one region's are compared


class Wardrobe:
    """It is made with the animals whose photos may fill in what another's does not show."""

    def __init__(self, species: Rig, animals: list[Animal], views: list[View]) -> None:
        self.twins, self.face = species.surface.mirror, on_face(species)
        membrane = Membrane(species.vertices.double().numpy(), species.surface.faces.numpy())
        self.areas = torch.tensor(membrane.areas).float()
        self.blur = Blur(membrane, (BROAD + (BROAD_ON_FACE - BROAD) * self.face).numpy())
        self.coats = {animal.id: self.coat(view) for animal, view in zip(animals, views)}
        self.worth = torch.tensor([animal.worth for animal in animals])
        self.sharpness = torch.stack([animal.camera.scale for animal in animals])
        self.lent = torch.stack([self._either_side(view.trust(LENT)) for view in views])
        self.colours = torch.stack([coat.colours for coat in self.coats.values()])
        self.tones = torch.stack([coat.tone for coat in self.coats.values()])
        self.contrast = float(np.quantile([coat.contrast for coat in self.coats.values()], USUAL_COAT))

        weights = self.lent * self.worth[:, None] + 1e-9
        means = (self.colours * (weights * self.areas)[..., None]).sum(1) / (weights @ self.areas)[:, None]
        pattern = ((self.colours - means[:, None]) * weights[..., None]).sum(0) / weights.sum(0)[:, None]
        self.pattern = PATTERN * self.blur(pattern, weights.sum(0).sqrt())

    def coat(self, view: View) -> Coat:
        light, trust = light_of(view, self.areas), view.trust() + 1e-6
        sums, seen = (view.colours - light) * trust[:, None], self._either_side(trust)
        colours = (sums + sums[self.twins]) / (trust + trust[self.twins])[:, None]
        base = light + self.blur(view.colours - light, trust)
        power = self.blur(view.grain.square(), trust)[:, 0]
        plain = np.quantile(power, PLAIN, weights=trust * (1.001 - self.face) * self.areas, method="inverted_cdf")
        return Coat(view, light, base, seen, colours, self.blur(colours, seen), float(plain) ** 0.5 + LEAST_CONTRAST)

    def pooled(self, coats: list[Coat], weights: Tensor, main: Coat) -> Coat:
        """The main one, with the broad colours of all these photos of one animal, each with (V,) weights."""
        weights, colours = weights[..., None] + 1e-9, torch.stack([coat.colours for coat in coats])
        mean = (colours * weights).sum(0) / weights.sum(0)
        shares = weights * self.areas[:, None]
        exposures = ((colours - mean) * shares).sum(1, keepdim=True) / shares.sum(1, keepdim=True)
        colours = ((colours - exposures) * weights).sum(0) / weights.sum(0)
        seen = torch.stack([coat.seen for coat in coats]).amax(0)
        return replace(main, seen=seen, colours=colours, tone=self.blur(colours, seen))

    def whole_tone(self, coat: Coat) -> Tensor:
        """(V, 3). Away from what is seen, it is the coat's usual colour, paler and darker where the species is."""
        own, weights = coat.colours - self.pattern, coat.seen * self.areas
        shown = (coat.seen / (coat.seen + FADE))[:, None]
        return self.pattern + self.blur(torch.lerp(weights @ own / weights.sum(), own, shown), coat.seen + FADE)

    def donors(self, animal: Animal, coat: Coat, region: Tensor, count: int, least: float) -> list[tuple[Coat, float]]:
        """The like coats that show most of what a (V,) region lacks, each with the gain that matches its contrast.

        Likeness falls by e for each DIFFERENCE: in hue, in the layout of tones, and less so in detail and exposure.
        """
        overlap = self.lent * coat.seen * self.areas * (region + BESIDE) + 1e-15
        overlap = overlap / overlap.sum(1, keepdim=True)
        gaps, ours, theirs = self.tones - coat.tone, coat.colours - coat.tone, self.colours - self.tones
        offsets = (gaps * overlap[..., None]).sum(1, keepdim=True)
        difference = (((gaps - offsets).norm(dim=2) + DETAIL_SHARE * (theirs - ours).norm(dim=2)) * overlap).sum(1)
        difference += (offsets - EXPOSURE * offsets.mean(2, keepdim=True)).norm(dim=2)[:, 0]
        likeness = self.worth * (-difference / DIFFERENCE).exp() * (self.sharpness / animal.camera.scale).clamp_max(1)
        likeness *= torch.tensor([id != animal.id for id in self.coats]) & (likeness > least)
        powers = [(detail.mean(-1).square() * overlap).sum(1) + 1e-9 for detail in (ours, theirs)]
        missing, found = (1 - coat.seen) * region * self.areas, list[tuple[Coat, float]]()
        while len(found) < count and (gains := self.lent @ missing * likeness).max() > 0:
            n = int(gains.argmax())
            found.append((list(self.coats.values())[n], float(powers[0][n] / powers[1][n]) ** 0.5))
            missing, likeness[n] = missing * (1 - self.lent[n]), 0
        return found

    def _either_side(self, trust: Tensor) -> Tensor:
        return trust.maximum(trust[self.twins])
