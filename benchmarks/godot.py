"""Import GLBs into Godot 3, and check the skeleton, the size, and which clips it loops and plays.

    python benchmarks/godot.py HEIGHT FILE.glb...

The files are exports with that `--height`. It needs Debian's godot3, xvfb and xauth: only the editor imports.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCRIPT = """extends SceneTree

func find(node, kind):
    if node.is_class(kind):
        return node
    for child in node.get_children():
        var found = find(child, kind)
        if found:
            return found

func _init():
    for n in range(%d):
        var scene = load("res://%%d.glb" %% n).instance()
        root.add_child(scene)
        var player = find(scene, "AnimationPlayer")
        var skeleton = find(scene, "Skeleton")
        var clips = {}
        for name in player.get_animation_list():
            var poses = []
            player.play(name)
            for share in [0, 0.3]:
                player.seek(share * player.current_animation_length, true)
                poses.append(skeleton.get_bone_global_pose(skeleton.get_bone_count() - 1))
            clips[name] = {"loops": player.get_animation(name).loop, "moves": poses[0] != poses[1]}
        var height = 0
        for vertex in find(scene, "MeshInstance").mesh.surface_get_arrays(0)[Mesh.ARRAY_VERTEX]:
            height = max(height, vertex.y)
        print("FOUND ", JSON.print({"height": height, "bones": skeleton.get_bone_count(), "clips": clips}))
    quit()
"""

height, paths = float(sys.argv[1]), sys.argv[2:]
with tempfile.TemporaryDirectory() as project:
    Path(project, "project.godot").write_text("config_version=4\n")
    Path(project, "check.gd").write_text(SCRIPT % len(paths))
    for n, path in enumerate(paths):
        shutil.copy(path, Path(project, f"{n}.glb"))
    godot = ["xvfb-run", "-a", "godot3", "--audio-driver", "Dummy", "--path", project]
    # The editor has no option to quit once it has imported.
    with subprocess.Popen(["timeout", "600", *godot, "--editor"], stdout=subprocess.DEVNULL) as editor:
        while len(list(Path(project).glob("*.glb.import"))) < len(paths) and editor.poll() is None:
            time.sleep(1)
        time.sleep(2)
        editor.terminate()
    lines = subprocess.check_output([*godot, "--script", "check.gd"], text=True, timeout=120).splitlines()
reports = [json.loads(line.removeprefix("FOUND ")) for line in lines if line.startswith("FOUND ")]
for path, found in zip(paths, reports, strict=True):
    assert abs(found["height"] / height - 1) < 1e-3, f"{path} is {found['height']} high"
    loops = {name: clip for name, clip in found["clips"].items() if name.endswith("-loop")}
    assert loops and all(clip["loops"] and clip["moves"] for clip in loops.values()), f"{path}: {loops}"
    print(f"OK {path}: {found['bones']} bones; it loops", *loops)
