"""Writing frames as MP4, WebM, MOV or GIF."""

import math
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

import imageio_ffmpeg
import torch
from torch import Tensor

from artic3d.animation.clip import FPS
from artic3d.render.shading import as_bytes
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import SIGNATURE, write_export

SIGNED = "-metadata", f"comment={SIGNATURE}"
OPTIONS = {
    ".mp4": ["-pix_fmt", "yuv420p", "-crf", "15", "-preset", "veryfast", *SIGNED],
    ".gif": ["-vf", "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=bayer:bayer_scale=4"],
    # The file's digest takes the signature's place, which would spoil a checksum.
    ".webm": ["-c:v", "libvpx-vp9", "-crf", "20", "-b:v", "0", "-cpu-used", "5", "-write_crc32", "0", *SIGNED],
    ".mov": ["-c:v", "prores_ks", "-profile:v", "4444", "-qscale:v", "8", *SIGNED],
}
SHORTEST = 3  # seconds, for which a loop is repeated; a GIF repeats itself
GIF_ENDING = b"!\xfe%c%b\0;" % (len(SIGNATURE), SIGNATURE.encode())  # a comment, which ffmpeg does not write


def check_format(path: Path, channels: int) -> None:
    suffixes = [suffix for suffix in OPTIONS if channels == 3 or suffix != ".mp4"]
    if path.suffix.lower() not in suffixes:
        purpose = ", to be transparent" * (channels > 3)
        raise Artic3dError(f"{path} must end in {', '.join(suffixes[:-1])} or {suffixes[-1]}{purpose}")


def write_video(frames: Iterable[Tensor], size: int, path: Path, loop: int | None = None) -> None:
    """`loop` is the number of the frames, if they are one."""
    if loop and loop < SHORTEST * FPS and path.suffix.lower() != ".gif":
        frames = list(frames) * math.ceil(SHORTEST * FPS / loop)
    write_export(path, encoded(frames, size, size, path))


def _pixels(frame: Tensor) -> bytes:
    if frame.shape[2] > 3:
        frame = torch.cat([frame[..., :3] / frame[..., 3:].clamp_min(1e-3), frame[..., 3:]], 2)
    return as_bytes(frame).numpy().tobytes()


def encoded(frames: Iterable[Tensor], width: int, height: int, path: Path) -> bytes:
    """From (height, width, 3) frames that run from 0 to 1, or premultiplied RGBA. The path says only which format."""
    suffix, first = path.suffix.lower(), next(frames := iter(frames))
    layout = "rgba" if first.shape[2] > 3 else "rgb24"
    source = f"-v error -f rawvideo -pix_fmt {layout} -s {width}x{height} -r {FPS} -i -".split()
    if suffix == ".webm":  # of the layouts that VP9 has, browsers play only these
        source += ["-pix_fmt", "yuva420p" if first.shape[2] > 3 else "yuv420p"]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        video = Path(folder, f"video{suffix}")
        command = [imageio_ffmpeg.get_ffmpeg_exe(), *source, *OPTIONS[suffix], str(video)]
        with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as ffmpeg:
            assert ffmpeg.stdin
            for frame in chain([first], frames):
                ffmpeg.stdin.write(_pixels(frame))
        log.seek(0)
        if (cause := log.readline().strip()) or ffmpeg.returncode:
            raise Artic3dError(f"{path} could not be encoded: {cause or f'ffmpeg ended with {ffmpeg.returncode}'}")
        content = video.read_bytes()
    return content[:-1] + GIF_ENDING if suffix == ".gif" else content
