"""Import GLBs into Blender, and check the armature, the texture, the size and every looping action.

    python benchmarks/blender.py HEIGHT FILE.glb...

The files are exports with that `--height`. It needs a Python with `bpy`, and nothing of ours.
"""

import sys

import bpy
import numpy as np


def shape(mesh, frame):
    bpy.context.scene.frame_set(frame)
    return np.array([vertex.co for vertex in mesh.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices])


for path in sys.argv[2:]:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.context.scene.render.fps = 30
    bpy.ops.import_scene.gltf(filepath=path)
    (armature,) = (thing for thing in bpy.data.objects if thing.type == "ARMATURE")
    (mesh,) = (thing for thing in bpy.data.objects if thing.find_armature() == armature)
    for node in (node for node in mesh.active_material.node_tree.nodes if node.type == "TEX_IMAGE"):
        assert np.array(node.image.pixels[:]).reshape(-1, 4)[:, :3].std() > 0.02, "a texture is blank"
    rest, height = np.array([vertex.co for vertex in mesh.data.vertices]), float(sys.argv[1])
    assert np.allclose([rest[:, 2].min(), rest[:, 2].max()], [0, height], atol=1e-3 * height), "it has another size"
    loops = [action for action in bpy.data.actions if action.name.endswith("-loop")]
    for action in loops:
        armature.animation_data.action, armature.animation_data.action_slot = action, action.slots[0]
        end = round(action.frame_range[1])
        first, later, last = (shape(mesh, frame) for frame in (0, end // 3, end))
        assert np.abs(first - later).max() > 0.01 * height, f"{action.name} does not move the mesh"
        assert np.abs(first - last).max() < 1e-3 * height, f"{action.name} does not loop"
        assert later[:, 2].min() > -1e-3 * height, f"{action.name} sinks into the ground"
    assert loops, "it has no looping action"
    print(f"OK {path}: Blender {bpy.app.version_string}, {len(armature.data.bones)} bones,", *bpy.data.actions.keys())
