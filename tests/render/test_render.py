import numpy as np
import pytest
import torch

from artic3d.geometry.camera import Camera
from artic3d.geometry.sphere import sphere
from artic3d.render import zbuffer
from artic3d.render.portrait import RELIEF, portrait
from artic3d.render.raster import Raster
from artic3d.render.shading import over, shrink, textured
from artic3d.render.zbuffer import rasterize_numba, rasterize_torch

FORMS = pytest.mark.parametrize("rasterize", [rasterize_numba, rasterize_torch])


def two_balls(subdivisions):
    points, faces = torch.tensor(sphere(subdivisions).points), torch.tensor(sphere(subdivisions).faces)
    back = points * torch.tensor([30, 19, 10]) + torch.tensor([44.3, 50.1, 20])
    front = points * torch.tensor([14, 22, 10]) + torch.tensor([63.7, 41.2, -20])
    return torch.cat([back, front])[None], torch.cat([faces, faces + len(points)])


@FORMS
def test_a_lopsided_triangle_fixes_axes_pixel_centres_and_winding(rasterize):
    vertices = torch.tensor([[[1.0, 0, 5], [1, 2.2, 5], [5.4, 0, 9.4]]])
    face, depth = rasterize(vertices, torch.tensor([[0, 1, 2]]), 3, 6)
    assert (face[0] + 1).tolist() == [[0, 1, 1, 1, 0, 0], [0, 1, 0, 0, 0, 0], [0] * 6]
    assert depth[0, 0, 1:4].tolist() == pytest.approx([5.5, 6.5, 7.5])
    assert (rasterize(vertices, torch.tensor([[0, 2, 1]]), 3, 6).face == -1).all()


@pytest.mark.parametrize("seed", range(6))
def test_the_two_z_buffers_agree_on_soups_with_degenerate_triangles(seed, monkeypatch):
    monkeypatch.setattr(zbuffer, "at_once", lambda *_: 5000)
    random = np.random.default_rng(seed)
    vertices = random.uniform(-15, 60, (3, 80, 3))
    vertices[:, :15, :2] = vertices[:, :15, :2].round() + 0.5
    vertices[:, 15], vertices[:, 16, 0], vertices[:, 17, 2], vertices[:, 18, 1] = np.nan, np.inf, np.nan, 1e30
    arguments = torch.tensor(vertices).float(), torch.tensor(random.integers(80, size=(150, 3))), 37, 48
    fast, plain = rasterize_numba(*arguments), rasterize_torch(*arguments)
    assert (fast.face >= 0).float().mean() > 0.5
    assert (fast.face == plain.face).float().mean() > 0.999
    assert torch.isclose(fast.depth, plain.depth, atol=1e-3).float().mean() > 0.999


@FORMS
def test_no_cracks_open_between_tiny_faces(rasterize):
    covered = rasterize(*two_balls(5), 96, 96).face[0] >= 0
    assert covered[40:60, 25:70].all() and not covered[:15].any()


@pytest.mark.parametrize("subdivisions", [2, 5])
@pytest.mark.parametrize("kind", ["mask", "parts", "colours"])
def test_outline_gradients_match_supersampled_finite_differences(kind, subdivisions):
    vertices, faces = two_balls(subdivisions)
    part = (torch.arange(len(faces)) >= len(faces) // 2).long()
    front = (vertices[..., 2:] < 0).float()
    colours = torch.cat([front, 1 - front, vertices[..., :1] / 96], 2)
    y, x = torch.meshgrid(torch.arange(96.0), torch.arange(96.0), indexing="ij")
    weights = torch.stack([x / 40 + (y / 15).sin(), (x / 20).cos() - y / 50, (x + y) / 90], -1)

    def loss(points, samples):
        raster = Raster.of(points * samples, faces, 96 * samples)
        image = {
            "mask": lambda: raster.mask()[..., None],
            "parts": lambda: raster.parts(part),
            "colours": lambda: raster.colours(colours),
        }[kind]()
        return (shrink(image, samples) * weights[..., : image.shape[-1]]).sum()

    (gradient,) = torch.autograd.grad(loss(vertices.requires_grad_(), 1), vertices)
    vertices = vertices.detach()
    swell = (vertices - vertices.mean(1)) * torch.tensor([1, 1, 0]) / 25
    motions = [front * torch.tensor([1, 0, 0]), (1 - front) * torch.tensor([0, 1, 0]), swell, swell * front]
    ours = torch.stack([(gradient * motion).sum() for motion in motions])
    true = torch.stack([(loss(vertices + 0.25 * m, 12) - loss(vertices - 0.25 * m, 12)) / 0.5 for m in motions])
    assert (ours - true).norm() < 0.06 * true.norm()


def test_texture_gradients_reach_the_texels_that_are_seen():
    vertices = torch.tensor([[[0.0, 0, 0], [0, 32, 0], [32, 0, 0]]])
    texture = torch.zeros(8, 8, 3, requires_grad=True)
    image = textured(Raster.of(vertices, torch.tensor([[0, 1, 2]]), 32), vertices[..., :2] / 32, texture)
    image[..., 0].sum().backward()
    assert texture.grad[1, 1].tolist() == pytest.approx([16, 0, 0]) and texture.grad[7, 7, 0] == 0


def test_visibility():
    raster = Raster.of(*two_balls(3), 96)
    points = torch.tensor([[[63.7, 41.2, -30], [63.7, 41.2, 12], [30, 50, 11.2], [30, 50, 29], [-3, 5, 0]]])
    assert raster.visible(points)[0].tolist() == [True, False, True, False, False]


def test_the_two_forms_of_a_textured_picture_agree(giraffe):
    noise = torch.Generator().manual_seed(0)
    texture, background = torch.randint(256, (32, 32, 3), generator=noise), torch.rand(60, 80, 3, generator=noise)
    pixels = Camera.framing(giraffe.vertices, 1.0, 0.2, (80, 60), 1.3).pixels(giraffe.vertices)
    raster = Raster.of(2 * pixels[None], giraffe.surface.faces, 120, 160)
    plain = over(shrink(textured(raster, giraffe.surface.uvs, texture / 255, RELIEF), 2)[0], background)
    fast = portrait(pixels, giraffe.surface.faces, giraffe.surface.uvs, texture.to(torch.uint8), background)
    assert torch.allclose(fast, plain, atol=1e-3) and (fast != background).float().mean() > 0.05
