"""What guidance gains on demo animals that the prior has not seen.

    python benchmarks/guidance_effect.py PRIOR WORK [enhance|refine|tdass ...] [key=value ...]

PRIOR comes from train_prior.py. WORK keeps the photos and fits between calls. Step counts are the defaults.
"""

import math
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import trimesh
from breeds import NAMES, random_breed
from common import table
from PIL import Image
from truth import colour_errors

import artic3d
from artic3d.animation.motions import MOTIONS, Performer
from artic3d.animation.video import Stage
from artic3d.config import VideoSettings, load_settings
from artic3d.evaluation.scans import Scan, errors_3d
from artic3d.evaluation.surface import PhotoMesh
from artic3d.geometry.crops import Crop, box_of
from artic3d.guidance.dass import prompt
from artic3d.guidance.enhance import enhance
from artic3d.guidance.prior import LatentDiffusion
from artic3d.guidance.refine import refine_animal, view_name
from artic3d.guidance.tdass import fine_tune
from artic3d.inputs.annotation import Annotation
from artic3d.inputs.folders import find_photos
from artic3d.model.rig import Animal
from artic3d.model.shape import Shape
from artic3d.model.surface import rigid_parts
from artic3d.perception.observe import observe
from artic3d.render.flow import surface_flow
from artic3d.render.shading import as_bytes
from artic3d.runtime.files import encode, write
from artic3d.synthetic.creature import build
from artic3d.synthetic.ensemble import shots
from artic3d.texture.paint import Painter
from artic3d.texture.views import views_of

PHOTOS, REFINED, CUT, SIZE = 8, 3, 0.22, 448
CPU = torch.device("cpu")
# The texture is twice as fine as the prior's images and a little more, as it is with Stable Diffusion.
FIT = ["texture.size=256", "guidance.enhance=never", "guidance.refine=never"]


def subject(name, work):
    """Another body and other coats than any in training, whose generator had seed 0."""
    path = work / f"{name}.pt"
    if not path.exists():
        breed = random_breed(name, np.random.default_rng([1000, NAMES.index(name)]))
        rig = build(breed, 6000)
        work.mkdir(parents=True, exist_ok=True)
        torch.save((rig, list(shots(rig, breed, PHOTOS, 1000, (SIZE, SIZE)))), path)
    return torch.load(path, weights_only=False)


def enhancement(name, work, prior, settings):
    """Each photo loses 22% of the animal's box: at the bottom, the left, the top or the right in turn."""
    _, truths = subject(name, work)
    windows = []
    for n, shot in enumerate(truths):
        box, window, side = box_of(shot.mask.numpy(), (SIZE, SIZE)), [0, 0, SIZE, SIZE], (3, 0, 1, 2)[n % 4]
        window[side] = round(box[side] + CUT * (box[(side + 2) % 4] - box[side]))
        write(
            work / f"{name}-cut" / f"{n}.jpg",
            encode(as_bytes(shot.image[window[1] : window[3], window[0] : window[2]]), as_photo=True),
        )
        windows.append(window)
    photos = find_photos(work / f"{name}-cut")

    def whole_iou(seen):
        scores = np.zeros(PHOTOS)
        for id, crop, mask in zip(seen.ids, seen.crops, seen.masks):
            left, top, *_ = windows[int(id)]
            ours, true = (
                crop.regrid(mask[..., None], Crop(-left, -top, SIZE, 0, 0), SIZE, "zeros")[..., 0] > 0.5,
                truths[int(id)].mask,
            )
            scores[int(id)] = (ours & true).sum() / (ours | true).sum()
        return f"{scores.mean():.3f}"

    rough, _ = observe(photos, settings)
    seen, _ = enhance(photos, rough, prior, name, settings)
    Image.fromarray(
        torch.where(seen.masks[..., None], seen.images, seen.images // 3).transpose(0, 1).flatten(1, 2).numpy()
    ).save(work / f"{name}-enhanced.png")
    return [[name, whole_iou(rough), whole_iou(seen)]]


def refinement(name, work, prior, settings):
    rig, truths = subject(name, work)
    if not (work / name / "report.html").exists():
        for n, shot in enumerate(truths):
            write(work / f"{name}-photos" / f"{n}.jpg", encode(as_bytes(shot.image), as_photo=True))
            write(work / f"{name}-masks" / f"{n}.png", encode(as_bytes(shot.mask.float()), "PNG", as_photo=True))
        # With true masks, what is left to improve is what the photos do not show.
        artic3d.fit(work / f"{name}-photos", work / name, masks=work / f"{name}-masks", config="fast", settings=FIT)
    run, options = artic3d.open_run(work / name), settings.guidance.novel_view

    def measure(animal, colours, shot):
        true = trimesh.Trimesh(shot.camera.with_depth(shot.vertices), rig.surface.faces, process=False)
        scan = Scan(true, float(np.ptp(rig.vertices.numpy(), axis=0).max() * shot.camera.scale), {}, True)
        return colour_errors(animal, colours, rig, shot)[1], errors_3d(PhotoMesh.of(animal), scan, Annotation(""))[
            "error3d"
        ]

    before, after, accepted = [], [], 0
    for n, (animal, shot) in enumerate(list(zip(run.animals, truths))[:REFINED]):
        result = refine_animal(animal, run.texture(n), run.observations, n, run.photo(n), prior, name, options, 0)
        before.append(measure(animal, run.texture(n).colours, shot))
        changed = replace(animal, rig=replace(animal.rig, vertices=result.vertices))
        after.append(measure(changed, result.colours, shot) if result.accepted else before[-1])
        accepted += result.accepted
        torch.save((changed, result.colours), work / f"{name}-{n}-{options.method}.pt")
    (colour, shape), (new_colour, new_shape) = np.mean(before, 0), np.mean(after, 0)
    change = f"{colour:.1f} to {new_colour:.1f} ({new_colour / colour - 1:+.1%})"
    return [[name, options.method, f"{accepted} of {REFINED}", change, f"{shape:.3f} to {new_shape:.3f}"]]


def animation(name, work, prior, settings):
    """The true skeleton's rigid parts, painted from one photo, in the walk of the true skin."""
    rig, truths = subject(name, work)
    shape = Shape(rig.skeleton, 1, 2, torch.Generator()).requires_grad_(False)
    surface = rigid_parts(rig.skeleton, 2, 2)
    parts, shot = replace(rig, surface=surface, vertices=surface.vertices(shape())[0].T), truths[0]
    posed = replace(
        parts, vertices=parts.posed(shot.rotations[None])[0] + shot.vertices[0] - rig.posed(shot.rotations[None])[0, 0]
    )
    animal = Animal("", posed, rig.at_rest()[0], shot.camera, Crop(0, 0, SIZE, SIZE, SIZE), 1)
    views = views_of(animal, as_bytes(shot.image), shot.mask)
    texture = Painter([animal], [views], 512).paint(animal, views).colours
    clip, view = (
        MOTIONS["walk"](Performer(rig, rig.at_rest()[0], rig.at_rest())),
        VideoSettings(size=prior.size, azimuth=-55, elevation=12),
    )
    stage, true_stage = Stage(parts, clip, view), Stage(rig, clip, view)
    stage.camera = true_stage.camera
    frames, true = (
        torch.stack(list(stage.frames(texture))),
        torch.stack(list(true_stage.frames(as_bytes(shot.texture)))),
    )
    rasters = [stage.raster(k) for k in range(len(stage))]
    on_animal = torch.cat([raster.mask() for raster in rasters]).bool()
    flows = [surface_flow(a, b) for a, b in zip(rasters, rasters[1:] + rasters[:1])]
    prompts = [prompt(name, view_name(rig, pose, stage.camera)) for pose in clip.rotations[:-1]]
    rows, strips = [], [true[5]]
    for method in ("rigid", "dass", "tdass"):
        video = fine_tune(
            frames, stage.raster, True, prompts, prior, replace(settings.guidance.tdass, method=method), 0
        )
        gaps = torch.cat([flow.warp(video[(k + 1) % len(video), None]) - video[k] for k, flow in enumerate(flows)])
        valid = on_animal & torch.cat([flow.valid for flow in flows])[..., 0].bool()
        rows.append([name, method, *(f"{255 * math.sqrt(v.square().mean()):.2f}" for v in (video - true, gaps[valid]))])
        strips.append(video[5])
    Image.fromarray(as_bytes(torch.cat(strips, 1)).numpy()).save(work / f"{name}-frames.png")
    return rows


PARTS = {
    "enhance": (enhancement, ["Animal", "Whole-animal mask IoU", "With enhancement"]),
    "refine": (refinement, ["Animal", "Method", "Accepted", "Unseen-view error", "error3d"]),
    "tdass": (animation, ["Animal", "Method", "Error against the true frames", "Flow-warp error"]),
}

if __name__ == "__main__":
    folder, work, *words = sys.argv[1:]
    settings = load_settings("fast", [f"guidance.model={folder}", *(word for word in words if "=" in word)])
    prior = LatentDiffusion(settings.guidance, "cpu")
    names = [word for word in words if word in NAMES] or NAMES
    for measure, header in (PARTS[part] for part in [word for word in words if word in PARTS] or PARTS):
        table(header, [row for name in names for row in measure(name, Path(work), prior, settings)])
