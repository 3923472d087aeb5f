"""By recovery: the true animals' windows are drawn without DINO, and a wrong fit must come closer to them."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from conftest import BRIEF, four_photos
from known_animals import gap, standing
from trimesh import Trimesh

import artic3d
from artic3d.detail.finer import on_finer_skin
from artic3d.detail.outlines import outline_pulls
from artic3d.detail.regions import regions
from artic3d.detail.sculpt import sculpted
from artic3d.detail.sights import Sight
from artic3d.fitting.remodel import on_surface
from artic3d.geometry.crops import Crop
from artic3d.geometry.mesh import vertex_normals
from artic3d.model.animal import Model
from artic3d.perception.windows import Window
from artic3d.render.raster import Raster
from artic3d.skin.fuse import fuse

SIZE, GRID = 168, 24


@pytest.fixture(scope="module")
def coarse():
    fit = standing((1.4, -1.2, 0.7, -0.5, 0.1, -1.6))
    return on_surface(fit, fuse(fit.model.shape, 3000))


@pytest.fixture(scope="module")
def true(coarse):
    return on_finer_skin(coarse, 2000)


def at_rest(fit):
    return fit.model.surface.vertices(fit.model.shape())[0].T


def windows_of(fit):
    """A token says where it lies on the animal, but not on which side."""
    rest, faces = at_rest(fit), fit.model.surface.faces
    waves = 14 * torch.randn(3, 24, generator=torch.Generator().manual_seed(0))
    phases = torch.cat([rest[:, :1].abs(), rest[:, 1:]], 1) @ waves

    def window(pixels, corner, side):
        normals = F.pad(vertex_normals(pixels, faces), (0, 1), value=1)
        raster = Raster.of((pixels[None] - F.pad(corner, (0, 1))) * SIZE / side, faces, SIZE)
        values, mask = (
            raster.colours(torch.cat([normals, phases.sin(), phases.cos()], 1)[None])[0],
            raster.mask()[0] > 0,
        )
        tokens = F.adaptive_avg_pool2d(values[..., 4:].permute(2, 0, 1), GRID).permute(1, 2, 0)
        crop, image = Crop(*corner.tolist(), side, 1000, 1000), torch.zeros(SIZE, SIZE, 3, dtype=torch.uint8)
        return Window(crop, mask, torch.ones_like(mask), values[..., :4], image, tokens)

    def around(pixels, region):
        low, high = pixels[region.vertices, :2].aminmax(dim=0)
        side = 1.6 * float((high - low).max())
        return window(pixels, (low + high - side) / 2, side)

    return [
        [window(pixels, torch.zeros(2), 1000), *(around(pixels, region) for region in regions(fit.model))]
        for pixels in fit.finished().pixels(1000)
    ]


def head_error(fit, true, photos=slice(None)):
    head = regions(true.model)[0].vertices
    return gap(*(f.finished().crop[photos, :2, head].mT for f in (fit, true)))


def with_head_turned(fit, photo):
    poses = fit.poses[:]
    poses.joints[photo, fit.model.skeleton.face[0], 0] = 0.7
    return replace(fit, poses=poses)


def test_a_finer_skin_is_the_same_closed_symmetric_animal_with_more_on_its_head(coarse, true):
    old, new = (Trimesh(at_rest(fit), fit.model.surface.faces, process=False) for fit in (coarse, true))
    surface = true.model.surface
    assert new.is_volume and new.euler_number == old.euler_number and new.volume == pytest.approx(old.volume, rel=0.02)
    assert 1900 < len(new.faces) - len(old.faces) <= 2000
    assert torch.allclose(at_rest(true)[surface.mirror] * torch.tensor([-1, 1, 1]), at_rest(true), atol=1e-4)
    assert torch.allclose(surface.weights.sum(1), torch.ones(())) and torch.allclose(
        surface.tap_weights.sum(1), torch.ones(())
    )
    assert len(regions(true.model)[0].vertices) > 2 * len(regions(coarse.model)[0].vertices)
    assert torch.allclose(*(at_rest(fit)[fit.features.vertices] for fit in (coarse, true)), atol=1e-5)
    areas = (torch.det(fit.model.surface.uvs.diff(dim=1)).abs().sum() for fit in (coarse, true))
    assert torch.isclose(*areas)


def test_the_face_has_finer_texels_than_the_body(coarse):
    surface, skeleton = coarse.model.surface, coarse.model.skeleton
    mesh, bones = Trimesh(at_rest(coarse), surface.faces, process=False), surface.part[surface.faces[:, 0]]
    density = torch.det(surface.uvs.diff(dim=1)).abs() / torch.tensor(mesh.area_faces)
    assert density[torch.isin(bones, torch.tensor(skeleton.face))].median() > 2 * density[bones == 0].median()


def test_a_head_that_is_turned_wrong_comes_into_register(true):
    wrong = with_head_turned(true, 0)
    after, _ = sculpted(wrong, windows_of(true), torch.ones(6), 3)
    assert head_error(after, true, [0]) < 0.3 * head_error(wrong, true, [0])
    assert head_error(after, true, slice(1, None)) < 0.2 * head_error(wrong, true, [0])


def test_all_photos_sculpt_one_symmetric_muzzle(true):
    surface, rest = true.model.surface, at_rest(true)
    share = surface.weight_table[true.model.skeleton.muzzle]
    lift = surface.lift + 0.015 * share[:, None] * vertex_normals(rest, surface.faces)
    swollen = replace(true, model=Model(true.model.shape, replace(surface, lift=lift)))
    after = at_rest(sculpted(true, windows_of(swollen), torch.ones(6), 3)[0])
    left = ((at_rest(swollen) - after) * vertex_normals(rest, surface.faces)).sum(1)[share > 0.9]
    assert left.abs().mean() < 0.4 * 0.015
    assert torch.allclose(after[surface.mirror] * torch.tensor([-1, 1, 1]), after, atol=1e-4)


def test_a_later_photo_is_registered_to_what_was_learned_and_leaves_the_skin_alone(true):
    windows = windows_of(true)
    learned, wrong = sculpted(true, windows, torch.ones(6), 1)[1], with_head_turned(true, 0).of_photos([0])
    after, _ = sculpted(wrong, windows[:1], torch.ones(1), 3, learned)
    assert torch.equal(at_rest(after), at_rest(true))
    assert head_error(after, true.of_photos([0])) < 0.3 * head_error(wrong, true.of_photos([0]))


def test_a_run_keeps_its_triangle_count_and_exports_what_was_sculpted(ensemble, tmp_path):
    settings = [*BRIEF, "detail.rounds=1", "surface.triangles=5000"]
    run = artic3d.fit(four_photos(ensemble, tmp_path / "photos"), tmp_path / "run", settings=settings)
    assert 4400 < len(run.species.surface.faces) < 5600 and "detail.safetensors" in run.manifest.files
    more = artic3d.add(run, ensemble / "photos" / "04.jpg")
    assert torch.equal(more.species.vertices, run.species.vertices)
    exported = torch.stack([animal.in_crop(500) for animal in more.animals])
    assert torch.allclose(exported[..., :2], more.fit().finished().pixels(500)[..., :2], atol=0.02)


def test_an_outline_is_pulled_onto_another_and_an_empty_mask_pulls_nothing():
    corners = torch.tensor([[[10.0, 10, 0], [10, 30, 0], [30, 30, 0], [30, 10, 0]]])
    raster, known = Raster.of(corners, torch.tensor([[0, 1, 2], [0, 2, 3]]), 48), torch.ones(48, 48, dtype=torch.bool)

    def pulls(mask):
        return outline_pulls(Sight(Window(None, mask, known), raster, 0.048, torch.zeros(4, 2), None, None))

    shifted = pulls(raster.mask()[0].bool().roll(2, 1))
    move = torch.linalg.solve(shifted.stiffness.sum(0), shifted.force.sum(0))
    assert move.tolist() == pytest.approx([0.002, 0], abs=2e-4) and not pulls(~known).stiffness.any()
