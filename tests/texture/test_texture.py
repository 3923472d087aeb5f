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
from artic3d.texture.paint import Painter
from artic3d.texture.views import views_of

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
        views.append(views_of(animals[-1], as_bytes((1 - 0.4 * n) * over(image, GRASS)), image[..., 3] > 0))
    return Painter(animals, views, 512).paint(animals[0], views[0])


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
