"""One photo of one new creature, with the truth about every pixel."""

import io
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageFilter
from scipy.spatial.transform import Rotation
from torch import Tensor

from artic3d.geometry.camera import Camera, look
from artic3d.model.body_plans import PLANS
from artic3d.perception.anatomy_probe import ANIMAL, NEIGHBOUR, OCCLUDER
from artic3d.render.zbuffer import rasterize
from artic3d.synthetic.zoo.beasts import beast
from artic3d.synthetic.zoo.birds import bird
from artic3d.synthetic.zoo.coats import tensor
from artic3d.synthetic.zoo.figure import Figure, Mesh
from artic3d.synthetic.zoo.fish import fish
from artic3d.synthetic.zoo.insects import insect, oddity
from artic3d.synthetic.zoo.layers import Layer, Light, draw
from artic3d.synthetic.zoo.people import bystander, rider
from artic3d.synthetic.zoo.postures import posture
from artic3d.synthetic.zoo.surroundings import backdrop, clouds, things
from artic3d.synthetic.zoo.traits import Traits, draw_traits

BUILDERS = {"beast": beast, "bird": bird, "fish": fish, "insect": insect, "oddity": oddity}

SIZE = 512
FILLS = 0.8, 0.88  # of the picture's side, by what it is a picture of
FEWEST_PIXELS = 0.015  # of the picture: a creature that shows less is drawn again


class Specimen(NamedTuple):
    image: Tensor  # (S, S, 3) uint8
    scene: Tensor  # (S, S) uint8: BACKGROUND, ANIMAL, NEIGHBOUR or OCCLUDER
    whole: Tensor  # (S, S) bool: the animal's outline, were nothing in the way
    labels: Tensor  # (S, S, 2) int8: the part, and the side
    relief: Tensor  # (S, S, 4): the normal in the camera's axes, and the depth from the mean, in the picture's side
    plan: Tensor  # () an index into PLANS, or their number for none
    joints: Tensor  # (JOINT_COUNT, 7) at rest, as `Figure.table` gives them
    turns: Tensor  # (BONE_COUNT, 3) rotation vectors
    view: Tensor  # (3, 3) camera from model


def specimen(seed: list[int], kind: str | None = None, size: int = SIZE) -> Specimen:
    random = np.random.default_rng(seed)
    while True:
        t = draw_traits(random, kind)
        made = photograph_creature(BUILDERS[t.family](t, random), t, size, random)[0]
        if (made.scene == ANIMAL).float().mean() > FEWEST_PIXELS:
            return made


def photograph_creature(
    figure: Figure, t: Traits, size: int, random: np.random.Generator
) -> tuple[Specimen, Mesh, Camera]:
    pose = posture(figure, t, random)
    mesh, lying = figure.posed(pose.turns), Rotation.from_euler("z", pose.roll, degrees=True).as_matrix()
    mesh = mesh.moved(lying, -(mesh.points @ lying.T).mean(0))
    habitat = "air" if t.posture == "fly" and random.random() < 0.8 else t.habitat
    low, high = mesh.points.min(0), mesh.points.max(0)
    afloat = t.family == "bird" and t.posture == "swim"
    if afloat:
        low[1] = np.median(mesh.points[mesh.on("spine"), 1]) - 0.2 * t.girth
        mesh = mesh._replace(faces=mesh.faces[mesh.points[mesh.faces, 1].max(1) > low[1]])
    grounded = habitat not in ("air", "water", "branches") and t.posture != "fly"
    camera = _camera(mesh, t, grounded, size, random)
    herd = [_neighbour(figure, t, low, high, camera, grounded, random) for _ in range(random.choice(3, p=NEIGHBOURS))]
    if herd and random.random() < GROUP_PHOTOS:
        camera = _framing(camera, tensor(Mesh.join([mesh, *herd]).points), size, random)
    sun = F.normalize(
        camera.rotation @ tensor([0, random.uniform(0.3, 2), 0]) + tensor(random.normal((0, 0, -0.6), 0.6)), dim=0
    )
    strength, warmth = random.uniform(0.15, 1.1), tensor(np.exp(random.normal(0.03, 0.06) * np.array([1, 0, -1])))
    light = Light(sun, strength * warmth, (1.15 - 0.65 * strength) / warmth)

    animal = draw(mesh, t, camera, light, size, random)
    feet = float(camera.pixels(tensor([[0, low[1], 0]]))[0, 1])
    image = backdrop(
        habitat, feet - size * random.uniform(0.1, 0.7 + 3 * float(camera.rotation[2, 1].abs())), size, random
    )
    haze = image.mean((0, 1))
    if grounded and (afloat or (habitat == "shore" and random.random() < 0.5)):
        mirrored = mesh._replace(points=mesh.points * (1, -1, 1) + (0, 2 * low[1], 0), faces=mesh.faces[:, ::-1].copy())
        image = _reflected(image, draw(mirrored, t, camera, light, size, random), random)
    elif grounded:
        image = image * (1 - min(strength, 0.85) * _shadow(mesh, low[1], camera, light, size, random))[..., None]

    layers = [(ANIMAL, animal)]
    if clutter := things(habitat, low, high, random):
        layers.append((OCCLUDER, draw(Mesh.join(clutter), None, camera, light, size, random)))
    layers += [(NEIGHBOUR, draw(other, t, camera, light, size, random)) for other in herd]
    if t.family == "beast" and t.foot == "hoof" and t.posture != "lie" and random.random() < RIDERS:
        layers.append((OCCLUDER, draw(*rider(mesh, t, random), camera, light, size, random)))
    elif t.family == "beast" and grounded and random.random() < BYSTANDERS:
        layers.append(
            (OCCLUDER, draw(*bystander(low, high, camera.rotation.numpy(), random), camera, light, size, random))
        )
    image, scene = _composed(
        image, layers, haze, random.uniform(0, 0.55) if habitat == "water" else random.exponential(0.04)
    )
    if random.random() < STICKERS:
        image, scene = _pasted_over(image, scene, random)

    labels, relief, whole = (
        torch.zeros(size * size, 2),
        torch.zeros(size * size, 4),
        torch.zeros(size * size, dtype=torch.bool),
    )
    labels[animal.pixels], whole[animal.pixels] = animal.labels.float(), True
    relief[animal.pixels] = torch.cat([animal.normals, (animal.depth - animal.depth.mean())[:, None] / size], 1)
    plan = torch.tensor(list(PLANS).index(figure.plan) if figure.plan else len(PLANS))
    maps = whole.view(size, size), labels.view(size, size, 2).to(torch.int8), relief.view(size, size, 4)
    truth = plan, tensor(figure.table()), tensor(np.radians(pose.turns)), camera.rotation @ tensor(lying)
    return Specimen(_developed(image, random), scene, *maps, *truth), mesh, camera


NEIGHBOURS = 0.7, 0.23, 0.07  # the chances of none, one and two
GROUP_PHOTOS, RIDERS, BYSTANDERS, STICKERS, CLOSE_UPS = 0.4, 0.17, 0.08, 0.08, 0.22  # how often


def _camera(mesh: Mesh, t: Traits, grounded: bool, size: int, random: np.random.Generator) -> Camera:
    azimuth = random.uniform(-180, 180) if random.random() < 0.35 else random.choice([-1, 1]) * random.normal(68, 30)
    if t.posture == "fly":
        elevation, roll = random.normal(-25, 38), random.normal(0, 25)
    elif t.family in ("insect", "oddity") or t.habitat == "water":
        elevation, roll = random.normal(28 if grounded else 3, 26), random.normal(0, 18)
    else:
        elevation, roll = random.normal(6, 8) if random.random() < 0.7 else random.uniform(-15, 65), random.normal(0, 5)
    points = tensor(mesh.points[mesh.faces[:, 0]])
    perspective = min(random.lognormal(-1.9, 0.6), 0.45) / points.norm(dim=1).max()
    camera = Camera(look(tensor(np.radians([azimuth, elevation, roll]))), perspective, torch.ones(()), torch.zeros(2))
    head = points[torch.tensor(mesh.on("head")[mesh.faces[:, 0]])]
    if len(head) and random.random() < CLOSE_UPS:
        points = torch.cat([head, torch.lerp(points, head.mean(0), random.uniform(0.2, 0.9))])
    return _framing(camera, points, size, random)


def _framing(camera: Camera, points: Tensor, size: int, random: np.random.Generator) -> Camera:
    low, high = replace(camera, scale=torch.ones(()), centre=torch.zeros(2)).pixels(points)[:, :2].aminmax(dim=0)
    scale = random.uniform(*FILLS) * size / (high - low).max()
    return replace(camera, scale=scale, centre=(size - scale * (low + high)) / 2)


def _shadow(mesh: Mesh, floor: float, camera: Camera, light: Light, size: int, random: np.random.Generator) -> Tensor:
    points, towards, small = (
        tensor(mesh.points),
        light.direction @ camera.rotation,
        size // int(random.choice([2, 4, 12])),
    )
    cast = points - (points[:, 1:2] - floor) * towards / towards[1].clamp_min(0.5)
    cast[:, 1] = float(floor)
    covered = rasterize(camera.pixels(cast)[None] * small / size, torch.tensor(mesh.faces), small, small).face >= 0
    return F.interpolate(F.avg_pool2d(covered[None].float(), 3, 1, 1), size, mode="bilinear")[0, 0]


def _reflected(image: Tensor, mirrored: Layer, random: np.random.Generator) -> Tensor:
    size = len(image)
    ripples = (clouds(size, 8, 32, random, 5).flatten()[mirrored.pixels] * random.uniform(0, 7)).long()
    pixels, flat = (mirrored.pixels + ripples).clamp(0, size * size - 1), image.flatten(0, 1).clone()
    flat[pixels] = torch.lerp(flat[pixels], 0.85 * mirrored.colours, random.uniform(0.3, 0.85))
    return flat.view_as(image)


def _neighbour(
    figure: Figure,
    t: Traits,
    low: np.ndarray,
    high: np.ndarray,
    camera: Camera,
    grounded: bool,
    random: np.random.Generator,
) -> Mesh:
    """Another of its kind, mostly behind it and to one side."""
    turn = Rotation.from_euler(
        "y", random.normal(0, 30) if random.random() < 0.6 else random.uniform(0, 360), degrees=True
    )
    other = figure.posed(posture(figure, t, random).turns).moved(turn.as_matrix() * random.uniform(0.6, 1), np.zeros(3))
    span, (right, down, away) = np.linalg.norm(high - low), camera.rotation.numpy()
    aside = (
        random.choice([-1, 1]) * random.uniform(0.15, 0.75) * np.ptp(np.array([low, high]) * abs(right), axis=0).sum()
    )
    shift = (
        aside * right + span * (random.uniform(0.25, 0.8) * away + random.normal(0, 0.2) * down) - other.points.mean(0)
    )
    if grounded:
        shift[1] = low[1] - other.points[:, 1].min()
    return other.moved(np.eye(3), shift)


def _composed(image: Tensor, layers: list[tuple[int, Layer]], haze: Tensor, haziness: float) -> tuple[Tensor, Tensor]:
    """A thing is an occluder only where it is nearer than the animal."""
    flat, size = image.flatten(0, 1).clone(), len(image)
    nearest, scene = torch.full((size * size,), torch.inf), torch.zeros(size * size, dtype=torch.uint8)
    for kind, layer in layers:
        shown = layer.depth < nearest[layer.pixels]
        pixels, depth = layer.pixels[shown], layer.depth[shown]
        hides = (kind != OCCLUDER) | (depth < 0) | (scene[pixels] == ANIMAL)
        flat[pixels] = torch.lerp(layer.colours[shown], haze, min(haziness, 0.6))
        nearest[pixels], scene[pixels] = depth, (kind * hides).to(torch.uint8)
    return flat.view_as(image), scene.view(size, size)


def _pasted_over(image: Tensor, scene: Tensor, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """A box or a blot of another picture: a sign, a bush, a hand."""
    size = len(image)
    offsets = (
        torch.stack(torch.meshgrid(*[torch.arange(size) / size] * 2, indexing="ij"), 2)
        - tensor(random.uniform(0.2, 0.8, 2))
    ).abs()
    offsets = offsets / tensor(random.uniform(0.06, 0.22, 2))
    inside = (offsets.amax(2) if random.random() < 0.5 else offsets.norm(dim=2) + 0.2 * clouds(size, 8, 64, random)) < 1
    other = backdrop(str(random.choice(["field", "room"])), random.uniform(0, size), size, random)
    return torch.where(inside[..., None], other, image), scene.masked_fill(inside, OCCLUDER)


def _developed(image: Tensor, random: np.random.Generator) -> Tensor:
    """As a camera and the web leave it: soft, sometimes small, and compressed."""
    picture = Image.fromarray((image.clamp(0, 1) * 255).to(torch.uint8).numpy())
    small = round(len(image) * (random.uniform(0.35, 0.8) if random.random() < 0.4 else 1))
    soft = picture.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 0.9))).resize(
        (small, small), Image.Resampling.BILINEAR
    )
    soft.save(file := io.BytesIO(), "JPEG", quality=int(random.integers(45, 96)))
    return torch.tensor(np.asarray(Image.open(file).resize(picture.size, Image.Resampling.BICUBIC)))
