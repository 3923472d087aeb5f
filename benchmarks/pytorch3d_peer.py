"""PyTorch3D's side of the benchmarks. It runs in PyTorch3D's own environment, and imports nothing of ours.

time FILE.npz        replaces a mesh in pixels by its hard mask, and the CPU time of a soft silhouette
obj FILE.obj OUT     renders an exported OBJ through its camera, and saves the mask
"""

import json
import sys
import time

import numpy as np
import torch
from pytorch3d import io, renderer, structures, utils

SIGMA = 1e-4  # with 50 faces a pixel, as in ARTIC3D's released code


def hard_mask(meshes, camera, size):
    settings = renderer.RasterizationSettings(image_size=size, bin_size=0)
    return renderer.MeshRasterizer(camera, settings)(meshes).pix_to_face[0, ..., 0].numpy() >= 0


def timed(path):
    data = np.load(path)
    size = int(data["size"])
    vertices = (
        (torch.tensor(data["pixels"]) * 2 / size - 1) * torch.tensor([-1, -1, 1]) + torch.tensor([0, 0, 5])
    ).requires_grad_()
    meshes, camera = structures.Meshes([vertices], [torch.tensor(data["faces"])]), renderer.OrthographicCameras()
    blur = float(np.log(1 / SIGMA - 1)) * SIGMA / 2
    settings = renderer.RasterizationSettings(image_size=size, blur_radius=blur, faces_per_pixel=50, bin_size=0)
    soft = renderer.MeshRenderer(
        renderer.MeshRasterizer(camera, settings), renderer.SoftSilhouetteShader(renderer.BlendParams(SIGMA))
    )
    start = time.process_time()
    soft(meshes)[..., 3].square().mean().backward()
    seconds = time.process_time() - start
    np.savez(path, seconds=seconds, mask=hard_mask(meshes, camera, size))


def obj(path, out):
    with open(path[:-4] + ".camera.json") as file:
        record = json.load(file)
    size = record["height"], record["width"]
    camera = utils.cameras_from_opencv_projection(
        *(torch.tensor([record[key]]).float() for key in "RtK"), torch.tensor([size])
    )
    meshes = io.load_objs_as_meshes([path])
    assert meshes.textures is not None
    np.save(out, hard_mask(meshes, camera, size))


torch.set_num_threads(1)
{"time": timed, "obj": obj}[sys.argv[1]](*sys.argv[2:])
