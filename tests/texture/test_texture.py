import numpy as np
import pytest
import torch

from artic3d.geometry.camera import Camera
from artic3d.geometry.crops import Crop
from artic3d.geometry.mesh import vertex_normals
from artic3d.model.rig import Animal
from artic3d.render.raster import Raster
from artic3d.render.shading import as_bytes, over, sample, textured
from artic3d.texture.atlas import Atlas
from artic3d.texture.cleaning import without_background
from artic3d.texture.paint import Painter
from artic3d.texture.views import view_of

SIZE = 400
GRASS = torch.tensor([0.0, 1, 0])


def paintwork(rig, texture, azimuths, slip=0.0):
    animals, views = [], []
    for n, azimuth in enumerate(azimuths):
        camera = Camera.framing(rig.vertices, azimuth, 0.1, (SIZE, SIZE))
        image = textured(
            Raster.of(camera.pixels(rig.vertices)[None] + slip, rig.surface.faces, SIZE), rig.surface.uvs, texture
        )[0]
        animals.append(Animal(str(n), rig, rig.at_rest()[0], camera, Crop(0, 0, SIZE, SIZE, SIZE), 0.9))
        views.append(view_of(animals[-1], as_bytes((1 - 0.4 * n) * over(image, GRASS)), image[..., 3] > 0))
    painter = Painter(rig, animals, views, 512)
    return painter.paint(animals[0], painter.wardrobe.coats["0"])


def at_faces(rig, image):
    return sample(image.reshape(512, 512, -1) / 255, rig.surface.uvs.mean(1))


@pytest.fixture(scope="module")
def banded(giraffe):
    atlas = Atlas(giraffe.surface, 512)
    x, y, _ = atlas.spread(giraffe.vertices).T
    return atlas.image(torch.stack([0.55 + 0.3 * (25 * y).sin(), 0.1 + 0 * y, 0.3 + 0.5 * (x.abs() < 0.03)], 1))


def test_the_far_side_is_mirrored_and_confidence_says_so(giraffe, banded):
    texture = paintwork(giraffe, banded, [np.pi / 2])
    error = (at_faces(giraffe, texture.colours) - at_faces(giraffe, as_bytes(banded))).abs().mean(1)
    sideways = vertex_normals(giraffe.vertices, giraffe.surface.faces)[giraffe.surface.faces, 0].mean(1)
    trunk = giraffe.surface.part[giraffe.surface.faces[:, 0]] < 2
    near, far = trunk & (sideways < -0.8), trunk & (sideways > 0.8)
    confidence = at_faces(giraffe, texture.confidence)[:, 0]
    assert error[near].mean() < 0.01 and error[far].mean() < 0.02
    assert (
        confidence[near].mean()
        > 0.95
        > 0.8
        > confidence[far].mean()
        > 0.5
        > confidence[trunk & (sideways.abs() < 0.1)].mean()
    )


def test_no_grass_gets_on_an_animal_that_is_fitted_a_little_off(giraffe, banded):
    assert paintwork(giraffe, banded, [1.2], slip=3.0).colours[..., 1].max() < 0.2 * 255


def test_another_photo_fills_in_the_chest_in_this_photos_brightness(giraffe, banded):
    normals = vertex_normals(giraffe.vertices, giraffe.surface.faces)[giraffe.surface.faces].mean(1)
    face = (normals[:, 2] > 0.8) & (giraffe.vertices[giraffe.surface.faces[:, 0], 2] > 0.3)
    true = at_faces(giraffe, as_bytes(banded))[face]
    alone, helped = (
        at_faces(giraffe, paintwork(giraffe, banded, views).colours)[face] for views in ([-2.6], [-2.6, 0.6])
    )
    assert (helped - true).abs().mean() < 0.8 * (alone - true).abs().mean()
    assert float(helped[:, 0].mean()) == pytest.approx(float(true[:, 0].mean()), rel=0.12)


def painted_from_the_side(rig, colours):
    """The texture of (T, 3) colours, as one photo gives it back; and each texel's normal and bone."""
    atlas = Atlas(rig.surface, 512)
    texture = paintwork(rig, atlas.image(colours(atlas)), [np.pi / 2])
    normals = atlas.spread(vertex_normals(rig.vertices, rig.surface.faces))
    return texture.colours.flatten(0, 1)[atlas.pixels] / 255, normals, rig.surface.part[atlas.corners[:, 0]], atlas


def test_stripes_run_on_over_the_unseen_back_at_their_own_width(giraffe):
    def striped(atlas):
        return (0.5 + 0.3 * (70 * atlas.spread(giraffe.vertices)[:, 2:]).sin()) * torch.tensor([1, 0.6, 0.4])

    colours, normals, bones, atlas = painted_from_the_side(giraffe, striped)
    back = (normals[:, 1] > 0.9) & (normals[:, 0].abs() < 0.15) & (bones < 2)
    assert np.corrcoef(colours[back, 0], striped(atlas)[back, 0])[0, 1] > 0.5
    assert colours[back, 0].std() > 0.6 * striped(atlas)[back, 0].std()


def test_light_from_above_is_taken_out_of_a_plain_coat(giraffe):
    def lit(atlas):
        height = atlas.spread(vertex_normals(giraffe.vertices, giraffe.surface.faces))[:, 1:2]
        return (0.5 + 0.15 * height) * torch.tensor([1, 0.6, 0.4])

    colours, _, _, atlas = painted_from_the_side(giraffe, lit)
    assert colours[:, 0].std() < 0.4 * lit(atlas)[:, 0].std()
    assert float(colours[:, 0].mean()) == pytest.approx(0.5, abs=0.07)


def test_grass_that_the_mask_took_in_is_removed_and_a_pale_paw_is_not():
    photo, mask = torch.tensor([60, 160, 50], dtype=torch.uint8).repeat(200, 200, 1), torch.zeros(200, 200).bool()
    photo[40:160, 40:160], mask[40:160, 40:160] = torch.tensor([150, 90, 50]), True
    photo[152:160, 60:80], photo[152:160, 120:140] = torch.tensor([60, 160, 50]), 240
    image, _ = without_background(photo, mask)
    assert (image[..., 1] <= image[..., 0]).all() and (image[155, 130] == 240).all()
