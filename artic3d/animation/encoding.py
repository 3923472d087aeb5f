"""Writing frames as MP4 or GIF."""

import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import imageio_ffmpeg
from torch import Tensor

from artic3d.animation.clip import FPS
from artic3d.render.shading import as_bytes
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import SIGNATURE, write_export

OPTIONS = {
    ".mp4": ["-pix_fmt", "yuv420p", "-crf", "15", "-preset", "veryfast", "-metadata", f"comment={SIGNATURE}"],
    ".gif": ["-vf", "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=bayer:bayer_scale=4"],
}
GIF_ENDING = b"!\xfe%c%b\0;" % (len(SIGNATURE), SIGNATURE.encode())  # a comment, which ffmpeg does not write


def write_video(frames: Iterable[Tensor], size: int, path: Path) -> None:
    write_export(path, encoded(frames, size, size, path))


def encoded(frames: Iterable[Tensor], width: int, height: int, path: Path) -> bytes:
    """From (height, width, 3) frames that run from 0 to 1. The path says which format, and is not written."""
    suffix = path.suffix.lower()
    source = f"-v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {FPS} -i -".split()
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        video = Path(folder, f"video{suffix}")
        command = [imageio_ffmpeg.get_ffmpeg_exe(), *source, *OPTIONS[suffix], str(video)]
        with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as ffmpeg:
            assert ffmpeg.stdin
            for frame in frames:
                ffmpeg.stdin.write(as_bytes(frame).numpy().tobytes())
        log.seek(0)
        if (cause := log.readline().strip()) or ffmpeg.returncode:
            raise Artic3dError(f"{path} could not be encoded: {cause or f'ffmpeg ended with {ffmpeg.returncode}'}")
        content = video.read_bytes()
    return content[:-1] + GIF_ENDING if suffix == ".gif" else content
