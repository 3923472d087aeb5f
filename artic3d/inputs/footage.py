"""A sequence's frames and their times, from a video or from a folder."""

import re
import subprocess
from fractions import Fraction
from pathlib import Path

import imageio_ffmpeg

from artic3d.runtime.errors import Artic3dError

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi")
MOST_FRAMES = 1800
# Whatever a file calls itself, it is read as one of these containers, and cannot make ffmpeg open anything else.
READING = ["-nostdin", "-hide_banner", "-protocol_whitelist", "file", "-format_whitelist", "mov,matroska,avi"]
# Square pixels, and the video's own colour matrix. ffmpeg applies a rotation tag by itself.
FILTERS = "showinfo=checksum=0,scale=iw*sar:ih,setsar=1,format=rgb24"
# Phones film in HDR. Its diffuse white is 203 nits, and what is brighter is eased in under white.
TONE_MAPPING = "zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=bt709,tonemap=mobius:0.6:desat=0,zscale=t=bt709,"


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def check_length(source: Path, frames: int) -> None:
    if frames > MOST_FRAMES:
        raise Artic3dError(f"{source} has {frames:,} frames, and the limit is {MOST_FRAMES:,}; cut it shorter")


def decode(video: Path, folder: Path) -> list[float]:
    """Write every frame into the folder, named by its number from 0, and return their times in seconds."""
    if not video.is_file():
        raise Artic3dError(f"{video} does not exist")
    packets = _ffmpeg(video, "-c", "copy", "-f", "framecrc", "-")  # this decodes nothing
    check_length(video, sum(not line.startswith("#") for line in packets.stdout.splitlines()))
    is_hdr = bool(re.search(r"^Output(?s:.*)Video: .*/(arib-std-b67|smpte2084)\b", packets.stderr, re.M))
    options = (
        "-vf",
        TONE_MAPPING * is_hdr + FILTERS,
        "-fps_mode",
        "passthrough",
        "-enc_time_base",
        "filter",
        "-pix_fmt",
        "yuvj444p",
        "-q:v",
        "2",
    )
    log = _ffmpeg(video, "-xerror", *options, "-start_number", "0", "%05d.jpg", folder=folder).stderr
    base = re.search(r"config in time_base: (\d+/\d+)", log)
    ticks = [int(tick) for tick in re.findall(r"showinfo.* n: *\d+ pts: *(-?\d+)", log)]
    if not base or not ticks or len(ticks) != len(list(folder.iterdir())):
        raise Artic3dError(f"{video} cannot be decoded: it has no frames with times")
    return [float((tick - ticks[0]) * Fraction(base[1])) for tick in ticks]


def _ffmpeg(video: Path, *options: str, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *READING, "-i", f"file:{video.resolve()}", "-map", "0:V:0", *options]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=folder)
    if done.returncode:
        causes = [
            line for line in done.stderr.splitlines() if re.search("rror|nvalid|not found|orrupt|matches no", line)
        ]
        cause = re.sub(r"^(\[.*?\] *)+", "", causes[0]) if causes else f"ffmpeg ended with {done.returncode}"
        raise Artic3dError(f"{video} cannot be decoded: {cause[:160]}")
    return done


def in_order(paths: list[Path]) -> list[Path]:
    """By name, with frame 9 before frame 10."""

    def key(path: Path) -> list[tuple[str, int]]:
        return [(text.casefold(), int(number or -1)) for text, number in re.findall(r"(\D*)(\d*)", path.as_posix())]

    return sorted(paths, key=key)
