"""Skinned, textured, animated glTF 2.0 in one binary file."""

import json
import struct
from functools import cache
from typing import Any, NamedTuple

import pygltflib as gltf
import torch
from torch import Tensor

from artic3d.animation.clip import Clip
from artic3d.exporting.armature import Armature
from artic3d.exporting.tangents import tangents
from artic3d.geometry.mesh import vertex_normals
from artic3d.geometry.rotations import as_quaternions
from artic3d.model.rig import Rig
from artic3d.model.surface import Surface
from artic3d.runtime.files import SIGNATURE

COMPONENTS = {
    "float32": gltf.FLOAT,
    "uint8": gltf.UNSIGNED_BYTE,
    "uint16": gltf.UNSIGNED_SHORT,
    "uint32": gltf.UNSIGNED_INT,
}
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
ROOT = 1  # the node of the joint on the ground; the mesh comes before it, and the bones after
ROUGHNESS = 0.9  # of the coat


class Maps(NamedTuple):
    """JPEGs."""

    colours: bytes
    normals: bytes | None = None


class SkinArrays(NamedTuple):
    """Those that are the same in the files of all a run's animals."""

    uvs: Tensor
    weights: Tensor
    indices: Tensor


def skin_arrays(surface: Surface) -> SkinArrays:
    source, uvs, corners = surface.split
    index_type = torch.uint16 if len(source) < 2**16 - 1 else torch.uint32
    return SkinArrays(uvs.float(), surface.weights[source], corners.flatten().to(index_type))


class _Document:
    def __init__(self) -> None:
        self.tree, self.blob = gltf.GLTF2(asset=gltf.Asset(generator=SIGNATURE)), bytearray()

    def view(self, data: bytes, target: int | None = None) -> int:
        view = gltf.BufferView(buffer=0, byteOffset=len(self.blob), byteLength=len(data), target=target)
        self.tree.bufferViews.append(view)
        self.blob += data + bytes(-len(data) % 4)
        return len(self.tree.bufferViews) - 1

    def accessor(self, values: Tensor, target: int | None = None, bounded: bool = False) -> int:
        array = (values.float() if values.is_floating_point() else values).reshape(len(values), -1).numpy()
        bounds = {"min": array.min(0).tolist(), "max": array.max(0).tolist()} if bounded else {}
        layout = {"componentType": COMPONENTS[array.dtype.name], "count": len(array), "type": TYPES[array.shape[1]]}
        view = self.view(array.tobytes(), target)
        accessor = gltf.Accessor(bufferView=view, byteOffset=None, normalized=None, **layout, **bounds)
        self.tree.accessors.append(accessor)
        return len(self.tree.accessors) - 1

    def to_bytes(self) -> bytes:
        """The library's own writer copies the whole tree several times, which takes as long as the clips do."""
        text = json.dumps(self.tree, default=_stated, separators=(",", ":"), allow_nan=False).encode()
        text += b" " * (-len(text) % 4)
        chunks = (
            struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.blob), b"BIN") + self.blob
        )
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def _stated(entry: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(entry).items() if value not in (None, [], {}) and name[0] != "_"}


def ground_offset(rig: Rig) -> Tensor:
    """From the model's frame to the file's, where the animal stands on y = 0."""
    return torch.tensor([0, -rig.floor, 0])


def glb(
    name: str, rig: Rig, maps: Maps, clips: dict[str, Clip], extras: dict[str, Any], morphs: Tensor | None = None
) -> bytes:
    """`morphs` are (M, V, 3) offsets of the rest shape."""
    document = _Document()
    tree, armature = document.tree, Armature.of(rig)
    tree.meshes = [_mesh(document, name, rig, armature, morphs, bool(maps.normals))]
    tree.images = [
        gltf.Image(name=title, bufferView=document.view(jpeg), mimeType="image/jpeg")
        for title, jpeg in zip((name, f"{name} normals"), maps)
        if jpeg
    ]
    tree.samplers = [
        gltf.Sampler(
            magFilter=gltf.LINEAR,
            minFilter=gltf.LINEAR_MIPMAP_LINEAR,
            wrapS=gltf.CLAMP_TO_EDGE,
            wrapT=gltf.CLAMP_TO_EDGE,
        )
    ]
    tree.textures = [gltf.Texture(source=n, sampler=0) for n in range(len(tree.images))]
    coat = gltf.TextureInfo(index=0)
    matte = gltf.PbrMetallicRoughness(baseColorTexture=coat, metallicFactor=0.0, roughnessFactor=ROUGHNESS)
    relief = gltf.NormalMaterialTexture(index=1) if maps.normals else None
    tree.materials = [gltf.Material(name="coat", pbrMetallicRoughness=matte, normalTexture=relief, alphaCutoff=None)]

    def local(rotations: Tensor) -> Tensor:
        """(K, J - 1, 4) quaternions, each on the same side as the one before, so that players take the short way."""
        quaternions = as_quaternions(armature.local(rotations))
        flips = torch.where((quaternions[1:] * quaternions[:-1]).sum(-1, keepdim=True) < 0, -1.0, 1.0).cumprod(0)
        return torch.cat([quaternions[:1], quaternions[1:] * flips])

    tree.nodes = [gltf.Node(name=name, mesh=0, skin=0, extras=extras), gltf.Node(name=armature.names[0])]
    rows = zip(armature.names[1:], armature.parents[1:], armature.offsets.tolist(), local(rig.at_rest())[0].tolist())
    for title, parent, offset, rotation in rows:
        tree.nodes[ROOT + parent].children.append(len(tree.nodes))
        tree.nodes.append(gltf.Node(name=title, translation=offset, rotation=rotation))
    axes, inverse = armature.axes, torch.eye(4).repeat(len(armature.axes), 1, 1)
    inverse[:, :3] = torch.cat([axes.mT, -axes.mT @ armature.places[..., None]], 2)
    joints = list(range(ROOT, len(tree.nodes)))
    bind = document.accessor(inverse.mT)
    tree.skins = [gltf.Skin(name="armature", joints=joints, skeleton=ROOT, inverseBindMatrices=bind)]
    tree.scenes, tree.scene = [gltf.Scene(nodes=[0, ROOT])], 0

    for title, clip in clips.items():
        # Only the root moves. Engines look for root motion there, and another animal keeps its own proportions.
        tracks = [(ROOT, "translation", clip.shifts)]
        tracks += [(joint, "rotation", values) for joint, values in zip(joints[1:], local(clip.rotations).unbind(1))]
        tree.animations.append(_animation(document, title, clip, tracks))
    tree.buffers = [gltf.Buffer(byteLength=len(document.blob))]
    return document.to_bytes()


def _animation(document: _Document, title: str, clip: Clip, tracks: list[tuple[int, str, Tensor]]) -> gltf.Animation:
    """A track is a node, the property that changes, and its value in each frame. A still one keeps its two ends."""
    times = cache(lambda stride: document.accessor(clip.times[::stride], bounded=True))
    animation = gltf.Animation(name=title, extras={"loops": clip.loops, "speed": clip.speed})
    for n, (node, path, values) in enumerate(tracks):
        target = gltf.AnimationChannelTarget(node=node, path=path)
        stride = max(len(values) - 1, 1) if (values == values[0]).all() else 1
        output = document.accessor(values[::stride])
        animation.samplers.append(gltf.AnimationSampler(input=times(stride), output=output, interpolation=None))
        animation.channels.append(gltf.AnimationChannel(sampler=n, target=target))
    return animation


def _mesh(
    document: _Document, name: str, rig: Rig, armature: Armature, morphs: Tensor | None, with_tangents: bool
) -> gltf.Mesh:
    """glTF has one UV a vertex, so vertices are split along the atlas's seams."""
    surface = rig.surface
    source, skin = surface.split[0], skin_arrays(surface)
    normals = vertex_normals(rig.vertices, surface.faces)

    def column(values: Tensor, bounded: bool = False) -> int:
        return document.accessor(values[source], gltf.ARRAY_BUFFER, bounded)

    attributes = gltf.Attributes(
        POSITION=column(rig.vertices + ground_offset(rig), bounded=True),
        NORMAL=column(normals),
        TANGENT=document.accessor(tangents(rig), target=gltf.ARRAY_BUFFER) if with_tangents else None,
        TEXCOORD_0=document.accessor(skin.uvs, gltf.ARRAY_BUFFER),
        JOINTS_0=column(torch.where(surface.weights > 0, armature.joint_of_bone[surface.bones], 0).byte()),
        WEIGHTS_0=document.accessor(skin.weights, gltf.ARRAY_BUFFER),
    )
    indices = document.accessor(skin.indices, gltf.ELEMENT_ARRAY_BUFFER)
    mesh = gltf.Mesh(name=name, primitives=[gltf.Primitive(attributes=attributes, indices=indices, material=0)])
    if morphs is not None and len(morphs):
        mesh.primitives[0].targets = [{"POSITION": column(morph, bounded=True)} for morph in morphs]
        mesh.weights, mesh.extras = [0.0] * len(morphs), {"targetNames": [f"shape_{n + 1}" for n in range(len(morphs))]}
    return mesh
