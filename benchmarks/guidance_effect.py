"""What guidance gains on demo animals that the prior has not seen, beside controls that should gain nothing.

    python benchmarks/guidance_effect.py PRIOR WORK [enhance|refine|tdass ...] [METHOD ...] [key=value ...]

PRIOR comes from train_prior.py. WORK keeps the photos and fits between calls, and gets pictures of the results.
"""

import math
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import trimesh
from breeds import NAMES, random_breed
from common import table
from perceptual import texture_distance
from PIL import Image
from scipy import ndimage
from truth import colour_errors, pictures

import artic3d
from artic3d.animation.cast import Cast, Part
from artic3d.animation.gaits import walk
from artic3d.animation.performer import Performer
from artic3d.animation.video import Stage
from artic3d.config import VideoSettings, load_settings
from artic3d.evaluation.scans import Scan, errors_3d
from artic3d.evaluation.surface import PhotoMesh
from artic3d.geometry.crops import Crop, box_of
from artic3d.guidance.acceptance import Examiner
from artic3d.guidance.dass import prompt
from artic3d.guidance.enhance import enhance
from artic3d.guidance.prior import LatentDiffusion
from artic3d.guidance.refine import refine_animal
from artic3d.guidance.tdass import fine_tune
from artic3d.guidance.views import OwnView, view_name
from artic3d.inputs.annotation import Annotation
from artic3d.inputs.folders import find_photos
from artic3d.model.rig import Animal
from artic3d.model.shape import Shape
from artic3d.model.surface import rigid_parts
from artic3d.perception.observe import observe
from artic3d.render.flow import surface_flow
from artic3d.render.shading import as_bytes, over, shrink
from artic3d.runtime.files import encode, write
from artic3d.synthetic.creature import build
from artic3d.synthetic.ensemble import shots
from artic3d.texture.paint import Painter
from artic3d.texture.views import view_of

PHOTOS, REFINED, CUT, SIZE = 8, 3, 0.22, 448
# The texture is twice as fine as the prior's images and a little more, as it is with Stable Diffusion.
FIT = ["texture.size=256", "guidance.enhance=never", "guidance.refine=never"]
TEXTURE_BLUR, FRAME_BLUR = 2.0, 0.7  # sigmas, in texels and in pixels
METHODS = ("input", "no-op", "blur", "wrong-prompt", "sds", "dass", "t-dass")


def other_than(name):
    return NAMES[NAMES.index(name) - 1]


def idle(options):
    """The same loop, with no step of the prior."""
    return replace(options, dass=replace(options.dass, steps=0))


def blurred(images, sigma):
    return torch.tensor(ndimage.gaussian_filter(images.float().numpy(), sigma, axes=(-3, -2)))


def save_sheet(rows, path):
    Image.fromarray(as_bytes(torch.cat([torch.cat(list(row), 1) for row in rows])).numpy()).save(path)


def subject(name, work):
    """Another body and other coats than any in training, whose generator had seed 0."""
    path = work / f"{name}.pt"
    if not path.exists():
        breed = random_breed(name, np.random.default_rng([1000, NAMES.index(name)]))
        rig = build(breed, 6000)
        work.mkdir(parents=True, exist_ok=True)
        torch.save((rig, list(shots(rig, breed, PHOTOS, 1000, (SIZE, SIZE)))), path)
    return torch.load(path, weights_only=False)


def enhancement(name, work, prior, settings, methods):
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
        return scores.mean()

    plain, _ = observe(photos, settings.perception)
    options, rows = settings.guidance.enhancement, []
    variants = {"no-op": (name, idle(options)), "wrong-prompt": (other_than(name), options), "dass": (name, options)}
    for method in (method for method in methods if method in ("input", *variants)):
        seen = enhance(photos, plain, prior, *variants[method], settings.perception) if method in variants else plain
        rows.append(torch.where(seen.masks[..., None], seen.images, seen.images // 3) / 255)
        yield method, {"Whole-animal mask IoU": whole_iou(seen)}
    save_sheet(rows, work / f"{name}-enhanced.png")


def refinement(name, work, prior, settings, methods):
    rig, truths = subject(name, work)
    if not (work / name / "report.html").exists():
        for n, shot in enumerate(truths):
            write(work / f"{name}-photos" / f"{n}.jpg", encode(as_bytes(shot.image), as_photo=True))
            write(work / f"{name}-masks" / f"{n}.png", encode(as_bytes(shot.mask.float()), "PNG", as_photo=True))
        # With true masks, what is left to improve is what the photos do not show.
        artic3d.fit(work / f"{name}-photos", work / name, masks=work / f"{name}-masks", config="fast", settings=FIT)
    run, options = artic3d.open_run(work / name), settings.guidance.novel_view

    examiner, rows = Examiner(run.animals, run.observations, settings.perception), []
    variants = {
        "no-op": (name, idle(options)),
        "wrong-prompt": (other_than(name), options),
        "sds": (name, replace(options, method="sds", weight=1)),
        "dass": (name, options),
    }

    def measure(animal, colours, shot):
        mesh = trimesh.Trimesh(shot.camera.with_depth(shot.vertices), rig.surface.faces, process=False)
        scan = Scan(mesh, float(np.ptp(rig.vertices.numpy(), axis=0).max() * shot.camera.scale), {}, True)
        both = pictures(animal, colours, rig, shot)
        ours, true = (shrink(images[1:], 2) for images in both)
        rows.extend([over(true, 0.5)] * (not rows) + [over(ours, 0.5)] * (shot is truths[0]))
        return {
            "Unseen views: colour error": colour_errors(*both)[1],
            "Unseen views: texture distance": texture_distance(
                over(ours, 0.5), ours[..., 3], over(true, 0.5), true[..., 3]
            ),
            "error3d": errors_3d(PhotoMesh.of(animal), scan, Annotation(""))["error3d"],
        }

    for n, (animal, shot) in enumerate(list(zip(run.animals, truths))[:REFINED]):
        texture = run.texture(n)
        view = OwnView(animal, run.observations, n, run.photo(n), texture.colours)
        plain = measure(animal, texture.colours, shot)
        before = examiner(n, view, animal.rig.vertices, texture.colours)
        yield "input", plain
        for method in (method for method in methods if method in ("blur", *variants)):
            vertices, colours = animal.rig.vertices, blurred(texture.colours, TEXTURE_BLUR).round().byte()
            if method in variants:
                vertices, colours = refine_animal(animal, texture, view, prior, *variants[method], 0)
            figures = measure(replace(animal, rig=replace(animal.rig, vertices=vertices)), colours, shot)
            accepted = not examiner(n, view, vertices, colours).objection(before)
            yield method, figures | {"Accepted, %": 100 * accepted}
            if method == "dass":
                yield "dass, where accepted", figures if accepted else plain
    save_sheet(rows, work / f"{name}-refined.png")


def animation(name, work, prior, settings, methods):
    """The true skeleton's rigid parts, painted from one photo, in the walk of the true skin."""
    rig, truths = subject(name, work)
    shape = Shape(rig.skeleton, 1, 2, torch.Generator()).requires_grad_(False)
    surface = rigid_parts(rig.skeleton, 2, 2)
    parts, shot = replace(rig, surface=surface, vertices=surface.vertices(shape())[0].T), truths[0]
    posed = replace(
        parts, vertices=parts.posed(shot.rotations[None])[0] + shot.vertices[0] - rig.posed(shot.rotations[None])[0, 0]
    )
    animal = Animal("", posed, rig.at_rest()[0], shot.camera, Crop(0, 0, SIZE, SIZE, SIZE), 1)
    views = view_of(animal, as_bytes(shot.image), shot.mask)
    painter = Painter(animal.rig, [animal], [views], 512)
    texture = painter.paint(animal, painter.wardrobe.coats[animal.id]).colours
    clip, view = (
        walk(Performer(rig, rig.at_rest()[0], rig.at_rest())),
        VideoSettings(size=prior.size, azimuth=-55, elevation=12),
    )
    stage, true_stage = (
        Stage(Cast.of([Part(body, clip, coat)]), view)
        for body, coat in ((parts, texture), (rig, as_bytes(shot.texture)))
    )
    stage.camera = true_stage.camera
    frames, true = (
        torch.stack(list(stage.frames())),
        torch.stack(list(true_stage.frames())),
    )
    rasters = [stage.raster(k) for k in range(len(stage))]
    on_animal = torch.cat([raster.mask() for raster in rasters]).bool()
    flows = [surface_flow(a, b) for a, b in zip(rasters, rasters[1:] + rasters[:1])]
    true_masks, options = torch.cat([true_stage.raster(k).mask() for k in range(len(stage))]), settings.guidance.tdass
    variants = {
        "no-op": (name, idle(options)),
        "wrong-prompt": (other_than(name), options),
        "dass": (name, replace(options, method="dass")),
        "t-dass": (name, options),
    }
    rows = [true[::6]]
    for method in (method for method in methods if method in ("input", "blur", *variants)):
        video = blurred(frames, FRAME_BLUR) if method == "blur" else frames
        if method in variants:
            species, variant = variants[method]
            prompts = [prompt(species, view_name(rig, pose, stage.camera)) for pose in clip.rotations[:-1]]
            video = fine_tune(frames, stage.raster, True, prompts, prior, variant, 0)
        gaps = torch.cat([flow.warp(video[(k + 1) % len(video), None]) - video[k] for k, flow in enumerate(flows)])
        valid = on_animal & torch.cat([flow.valid for flow in flows])[..., 0].bool()
        rows.append(video[::6])
        figures = {
            "Frames: colour error": 255 * math.sqrt((video - true).square().mean()),
            "Frames: texture distance": texture_distance(video, on_animal, true, true_masks),
            "Flow-warp error": 255 * math.sqrt(gaps[valid].square().mean()),
        }
        yield method, figures
    save_sheet(rows, work / f"{name}-frames.png")


PARTS = {"enhance": enhancement, "refine": refinement, "tdass": animation}

if __name__ == "__main__":
    folder, work, *words = sys.argv[1:]
    settings = load_settings("fast", [f"guidance.model={folder}", *(word for word in words if "=" in word)])
    prior = LatentDiffusion(settings.guidance, settings.device)
    names, parts, methods = ([word for word in words if word in known] or known for known in (NAMES, PARTS, METHODS))
    for part in parts:
        cells = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))  # by method, measure and animal
        for name in names:
            for method, figures in PARTS[part](name, Path(work), prior, settings, methods):
                for measure, value in figures.items():
                    cells[method][measure][name].append(value)
        measures = list(dict.fromkeys(measure for row in cells.values() for measure in row))
        text = {
            method: [" / ".join(f"{np.mean(values):.3g}" for values in row[measure].values()) for measure in measures]
            for method, row in cells.items()
        }
        table([" / ".join(names), *measures], ([method, *row] for method, row in text.items()))
