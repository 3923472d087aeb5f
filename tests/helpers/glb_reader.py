"""glTF skinning from the specification, sharing no code with the product."""

import json
import struct

import numpy as np
from scipy.spatial.transform import Rotation

DTYPES = {5121: "u1", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class Glb:
    def __init__(self, path):
        data = path.read_bytes()
        (length,) = struct.unpack_from("<I", data, 12)
        self.tree, self.blob = json.loads(data[20 : 20 + length]), data[28 + length :]
        self.primitive = self.tree["meshes"][0]["primitives"][0]
        self.faces = self.read(self.primitive["indices"]).reshape(-1, 3)

    def read(self, index):
        accessor = self.tree["accessors"][index]
        offset, width = self.tree["bufferViews"][accessor["bufferView"]].get("byteOffset", 0), WIDTHS[accessor["type"]]
        return np.frombuffer(self.blob, DTYPES[accessor["componentType"]], accessor["count"] * width, offset).reshape(
            -1, width
        )

    def attribute(self, name):
        return self.read(self.primitive["attributes"][name])

    def skinned(self, clip=None, frame=0):
        nodes = [dict(node) for node in self.tree["nodes"]]
        for animation in self.tree["animations"]:
            for channel in animation["channels"] if animation["name"] == clip else []:
                values = self.read(animation["samplers"][channel["sampler"]]["output"])
                still = len(values) == 2 and (values[0] == values[1]).all()
                nodes[channel["target"]["node"]][channel["target"]["path"]] = values[0 if still else frame].copy()
        world = {}

        def visit(index, above):
            local = np.eye(4)
            local[:3, :3] = Rotation.from_quat(nodes[index].get("rotation", [0, 0, 0, 1])).as_matrix()
            local[:3, 3] = nodes[index].get("translation", 0)
            world[index] = above @ local
            for child in nodes[index].get("children", []):
                visit(child, world[index])

        for root in self.tree["scenes"][0]["nodes"]:
            visit(root, np.eye(4))
        skin = self.tree["skins"][0]
        matrices = (
            np.array([world[joint] for joint in skin["joints"]])
            @ self.read(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
        )
        points = np.pad(self.attribute("POSITION"), ((0, 0), (0, 1)), constant_values=1)
        return np.einsum("vk,vkij,vj->vi", self.attribute("WEIGHTS_0"), matrices[self.attribute("JOINTS_0")], points)[
            :, :3
        ]

    def in_photo(self):
        return through(self.tree["nodes"][0]["extras"]["camera"], self.skinned("photo"))


def through(camera, points):
    """Into the frame of the npz export, up to a shift in depth."""
    seen = (points @ np.transpose(camera["R"]) + camera["t"]) @ np.transpose(camera["K"])
    return np.column_stack([seen[:, :2] / seen[:, 2:], seen[:, 2]])


def photo_pose_error(glb, npz):
    """The largest distance between the skinned GLB and the fitted mesh, over that mesh's length."""
    ours, fitted = glb.in_photo()[glb.faces].reshape(-1, 3), npz["vertices"][npz["faces"]].reshape(-1, 3)
    ours[:, 2] = np.polyval(np.polyfit(ours[:, 2], fitted[:, 2], 1), ours[:, 2])
    return np.linalg.norm(ours - fitted, axis=1).max() / np.ptp(fitted, axis=0).max()
