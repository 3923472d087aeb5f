import os
import shutil
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import torch
from conftest import BRIEF
from pipelines import save, small_parts

import artic3d

HELPERS = Path(__file__).parents[1] / "helpers"


def team(folder, *words, die_in=""):
    return processes_of("team_member.py", 2, folder, die_in, *words)


def processes_of(script, size, folder, *words):
    """Each process's exit code, messages, and the shares of work that it did."""
    meeting = folder / uuid.uuid4().hex
    shared = {"WORLD_SIZE": str(size), "LOCAL_WORLD_SIZE": str(size), "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    shared |= {"OMP_NUM_THREADS": str(torch.get_num_threads()), "OMP_WAIT_POLICY": "passive"}
    processes = [
        subprocess.Popen(
            [sys.executable, HELPERS / script, meeting, *words],
            env=os.environ | shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(size)
    ]
    messages = [process.communicate(timeout=300)[1] for process in processes]
    shares = [Path(f"{meeting}-{rank}.log").read_text().splitlines() for rank in range(size)]
    return [process.returncode for process in processes], messages, shares


@pytest.mark.skipif(sys.platform != "linux", reason="sets the priority of single threads")
@pytest.mark.parametrize("size", [2, 3])
def test_every_process_gets_the_error_then_the_results_in_order_and_exits_cleanly(size, tmp_path):
    for _ in range(4):  # the abort at exit that this guards against is a race
        codes, messages, heard = processes_of("team_roots.py", size, tmp_path, "1", "4", "9", "16", "25")
        assert codes == [0] * size and heard == [["refused", "[1, 2, 3, 4, 5]"]] * size, messages


def test_two_processes_finish_after_one_is_killed_and_give_one_processs_result(brief_run, photos, tmp_path):
    command = "fit", photos, "--out", tmp_path / "run", "--name", "giraffe", *BRIEF
    codes, messages, shares = team(tmp_path, *command, die_in="Textures")
    assert codes == [1, -9] and "error: another process has stopped" in messages[0]
    assert all("Features 2" in share for share in shares)
    codes, messages, shares = team(tmp_path, *command)
    assert codes == [0, 0] and "animals: done before" in messages[0], messages
    assert all("Textures 2" in share and "Models and report 2" in share for share in shares)
    for ours, alone in zip(artic3d.open_run(tmp_path / "run").animals, brief_run.animals, strict=True):
        assert torch.allclose(ours.in_photo(), alone.in_photo(), atol=0.5)


def test_ensembles_and_guidance_are_shared_too(photos, tmp_path):
    (photos / "03.jpg").unlink()
    folders = [shutil.copytree(photos, tmp_path / name) for name in ("okapi", "gerenuk")]
    codes, messages, shares = team(tmp_path, "fit", *folders, "--out", tmp_path / "runs", *BRIEF)
    assert codes == [0, 0] and all(share[0] == "Ensembles 1" and share.count("Features 3") == 1 for share in shares), (
        messages
    )
    assert artic3d.open_run(tmp_path / "runs" / "gerenuk").ids == ["00", "01", "02"]

    guided = [f"guidance.model={save(small_parts(), tmp_path / 'prior')}", "guidance.enhancement.dass.steps=1"]
    guided += [f"guidance.{stage}=always" for stage in ("enhance", "refine")]
    guided += [f"guidance.novel_view.{key}=1" for key in ("views", "steps", "refreshes")]
    codes, messages, shares = team(
        tmp_path, "fit", photos, "--out", tmp_path / "run", "--name", "okapi", *BRIEF, *guided
    )
    assert codes == [0, 0] and {"Enhancing 1", "Refining 1"} <= set(shares[1]), messages
    assert all(photo.refinement for photo in artic3d.open_run(tmp_path / "run").manifest.photos)
