"""Import GLBs into Blender, and check the armature, the texture and the actions.

    python benchmarks/blender.py FILE.glb...

It needs a Python with `bpy==4.5.*`, and nothing of ours.
"""

import sys

import bpy
import numpy as np


def shape(mesh, frame):
    bpy.context.scene.frame_set(frame)
    return np.array([vertex.co for vertex in mesh.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices])


for path in sys.argv[1:]:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=path)
    (armature,) = (thing for thing in bpy.data.objects if thing.type == "ARMATURE")
    (mesh,) = (thing for thing in bpy.data.objects if thing.find_armature() == armature)
    (image,) = (node.image for node in mesh.active_material.node_tree.nodes if node.type == "TEX_IMAGE")
    assert np.array(image.pixels[:]).reshape(-1, 4)[:, :3].std() > 0.02, "the texture is blank"
    armature.animation_data.action = bpy.data.actions["walk"]
    armature.animation_data.action_slot = bpy.data.actions["walk"].slots[0]
    first, later = shape(mesh, 0), shape(mesh, 12)
    assert np.abs(first - later).max() > 0.02, "the walk does not move the mesh"
    assert abs(first[:, 2].min()) < 0.01, "it does not stand on the ground"
    print(f"OK {path}: Blender {bpy.app.version_string}, {len(armature.data.bones)} bones,", end=" ")
    print(f"texture {tuple(image.size)}, actions {bpy.data.actions.keys()}")
