"""A whole texture for each animal: from its photo, then its other side, then the ensemble's other photos."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor

from artic3d.geometry.easing import smoothstep
from artic3d.geometry.mesh import adjacency
from artic3d.model.rig import Animal, Texture
from artic3d.render.raster import Raster
from artic3d.render.shading import as_bytes, sample, uv_image
from artic3d.texture.atlas import Atlas
from artic3d.texture.views import WELL_SEEN, View, on_face

OWN, MIRRORED, CONTINUED, BORROWED = 1.0, 0.7, 0.4, 0.25  # the confidence of a texel from each source

# Blending the layers.
DARK = 0.06  # added before colours are divided, so that black does not blow up
OPAQUE_TRUST = 0.15, 0.85  # between these, a layer goes from clear to opaque
FAINTEST_SHARE = 0.004  # about one level of an 8-bit colour
GAIN_GRIP, FILL_GRIP = 0.15, 3.0  # how closely a colour correction, and the smooth fill, follow what is known
MEAN_GRIP = 1e-4  # towards the mean everywhere, so that there is a solution where nothing is known

# Borrowing from other photos.
DONORS = 3
COAT_DIFFERENCE = 0.35  # summed over red, green and blue: it lowers a donor's worth by a factor of e
ENOUGH_OVERLAP = 0.1  # the share of the surface that two photos must both show, for their coats to be compared fully
FACE_SPREADINGS = 5  # how many edges far the photo's own trust is spread
BESIDE_THE_FACE = 0.1, 0.25  # between these values of that spread trust, borrowing fades out

# Refining in the photo's own view.
REFINING_STEPS = 2
REFINING_DAMPING = 0.3  # in pixels of coverage, so that a texel that is barely seen barely moves


class Painter:
    """It is made with the animals whose photos may fill in what another's does not show."""

    def __init__(self, animals: list[Animal], views: list[tuple[View, View]], size: int) -> None:
        self.views = {animal.id: pair for animal, pair in zip(animals, views)}
        surface = animals[0].rig.surface
        self.atlas, self.twins = Atlas(surface, size), surface.mirror
        links = adjacency(surface.faces.numpy(), len(surface))
        self.laplacian = sparse.diags_array(links.sum(1)) - links
        self.trust = torch.stack([self._either_side(direct) for direct, _ in views])
        self.tones = torch.stack([self._both_sides(direct) for direct, _ in views])
        self.worth = torch.tensor([animal.worth for animal in animals])

    def paint(self, animal: Animal, views: tuple[View, View]) -> Texture:
        direct, continued = views
        layers = [(direct, OWN), (direct.mirrored(self.twins), MIRRORED)]
        layers += [(continued, CONTINUED), (continued.mirrored(self.twins), CONTINUED)]
        borrowable = self._away_from_the_face(animal, direct)
        for theirs in self._donors(animal, direct, continued):
            for side in (theirs, theirs.mirrored(self.twins)):
                layers.append((replace(side, trust=side.trust * borrowable), BORROWED))

        # Each layer shows through what those before it leave open. Its broad colour is matched to theirs where
        # they overlap, and that correction spreads smoothly from there, so no seam shows.
        texels, open_texels = torch.zeros(len(self.atlas), 4), torch.ones(len(self.atlas))
        tone, covered = torch.zeros_like(direct.tone), torch.zeros_like(direct.trust)
        for view, confidence in layers:
            gain = torch.ones_like(tone)
            if confidence in (MIRRORED, BORROWED):
                ratio = ((tone / covered[:, None].clamp_min(1e-3) + DARK) / (view.tone + DARK)).log()
                gain = self._diffuse(ratio, covered * view.trust, GAIN_GRIP).exp()
            share = smoothstep(self.atlas.spread(view.trust[:, None])[:, 0], *OPAQUE_TRUST) * open_texels
            used = (share > FAINTEST_SHARE).nonzero()[:, 0]
            places, gains = self.atlas.spread(torch.cat([view.places, gain], 1), used).split([2, 3], 1)
            colours = (sample(view.image / 255, places) + DARK) * gains - DARK
            texels.index_add_(0, used, F.pad(colours, (0, 1), value=confidence) * share[used, None])
            open_texels.index_add_(0, used, -share[used])
            fresh = view.trust * (1 - covered)
            tone, covered = tone + fresh[:, None] * ((view.tone + DARK) * gain - DARK), covered + fresh
        rest = self._diffuse(tone / covered[:, None].clamp_min(1e-3), covered, FILL_GRIP)
        texels[:, :3] += self.atlas.spread(rest) * open_texels[:, None]
        colours = self._refine(animal, direct, self.atlas.image(texels[:, :3].clamp(0, 1)))
        return Texture(as_bytes(colours), as_bytes(self.atlas.image(texels[:, 3:])[..., 0]))

    def _either_side(self, view: View) -> Tensor:
        return view.trust.maximum(view.trust[self.twins])

    def _both_sides(self, view: View) -> Tensor:
        return torch.where((view.trust >= view.trust[self.twins])[:, None], view.tone, view.tone[self.twins])

    def _away_from_the_face(self, animal: Animal, view: View) -> Tensor:
        """Eyes lie a little differently in every photo, so one borrowed right beside the face would be a third."""
        rig, near = animal.rig, self._either_side(view)[:, None]
        for _ in range(FACE_SPREADINGS):
            near = rig.surface.neighbour_mean(near)
        return 1 - smoothstep(near[:, 0], *BESIDE_THE_FACE) * on_face(rig)

    def _donors(self, animal: Animal, direct: View, continued: View) -> list[View]:
        """The photos that show most of what is still missing, of animals with a like coat."""
        overlap = self.trust * self._either_side(direct)
        difference = ((self.tones - self._both_sides(direct)).abs().sum(2) * overlap).sum(1) / (overlap.sum(1) + 1e-3)
        likeness = self.worth * (-difference / COAT_DIFFERENCE).exp() * smoothstep(overlap.mean(1), 0, ENOUGH_OVERLAP)
        likeness *= torch.tensor([id != animal.id for id in self.views])
        missing = (1 - self._either_side(direct)) * (1 - self._either_side(continued))
        donors: list[int] = []
        while len(donors) < DONORS and (gains := self.trust @ missing * likeness).max() > 0:
            donors.append(int(gains.argmax()))
            missing, likeness[donors[-1]] = missing * (1 - self.trust[donors[-1]]), 0
        return [list(self.views.values())[donor][0] for donor in donors]

    def _diffuse(self, values: Tensor, weights: Tensor, grip: float) -> Tensor:
        """The smoothest (V, C) field that stays near the values where they have weight."""
        pull = grip * weights.double().numpy()
        mean = (values * weights[:, None]).sum(0).numpy() / (float(weights.sum()) + 1e-6)
        system = sparse.csc_array(self.laplacian + sparse.diags_array(pull + MEAN_GRIP))
        solver = splu(system, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return torch.tensor((solver.solve(pull[:, None] * (values.numpy() - mean)) + mean).astype(np.float32))

    def _refine(self, animal: Animal, view: View, texture: Tensor) -> Tensor:
        """Descend on the squared colour error in the photo's own view, which undoes the blur of resampling twice.

        Dividing by each texel's coverage makes that a Jacobi iteration, which needs no learning rate.
        """
        surface, size = animal.rig.surface, len(view.image)
        raster = Raster.of(animal.in_crop(size)[None], surface.faces, size)
        weight = raster.interpolate(view.trust[surface.faces][None, ..., None])[0, ..., 0]
        seen = weight > WELL_SEEN
        uvs, target, weight = uv_image(raster, surface.uvs)[0, seen], view.image[seen] / 255, weight[seen, None] ** 2
        with torch.enable_grad():
            blank = torch.zeros_like(texture[..., :1], requires_grad=True)
            (coverage,) = torch.autograd.grad((sample(blank, uvs) * weight).sum(), blank)
            for _ in range(REFINING_STEPS):
                texture = texture.detach().requires_grad_()
                error = (weight * (sample(texture, uvs) - target).square()).sum() / 2
                (gradient,) = torch.autograd.grad(error, texture)
                texture = texture - gradient / (coverage + REFINING_DAMPING)
        return texture.detach()
