"""The report's own copy of a GLB, as exact as a screen needs. A page on disk may load a script, but fetch no file."""

import base64
import io
import json
import zlib
from typing import Any

import numpy as np
from PIL import Image

from artic3d.exporting.gltf import skin_arrays
from artic3d.model.surface import Surface

# Of a float's 23 bits. What is not named here stays as it is.
KEPT_BITS = {"POSITION": 11, "NORMAL": 6, "rotation": 10}
QUALITY = 72
HEADERS = 20, 8  # bytes before the JSON, and between that and the data


def skin_script(surface: Surface) -> bytes:
    """What all the models share, and their own scripts leave out."""
    return f"const skin = {json.dumps([base64.b64encode(block).decode() for block in _blocks(surface)])};\n".encode()


def script(key: str, glb: bytes, surface: Surface) -> bytes:
    """The first byte of every four comes first, then every second, so that like ones compress together."""
    content, places = _rounded(glb), []
    for block in _blocks(surface):
        places.append(place := content.find(block))
        if place >= 0:
            content[place : place + len(block)] = bytes(len(block))
    planes = np.frombuffer(content, np.uint8).reshape(-1, 4).T.tobytes()
    return f'receive("{key}", "{base64.b64encode(zlib.compress(planes, 4)).decode()}", {places});\n'.encode()


def _blocks(surface: Surface) -> list[bytes]:
    return [values.numpy().tobytes() for values in skin_arrays(surface)]


def _rounded(glb: bytes) -> bytearray:
    """Just as long, with zeros where nothing is lost to the eye."""
    end = HEADERS[0] + int.from_bytes(glb[12:16], "little")
    tree, content = json.loads(glb[HEADERS[0] : end]), bytearray(glb)

    def data(entry: dict[str, Any]) -> np.ndarray:
        view = tree["bufferViews"][entry["bufferView"]]
        return np.frombuffer(content, np.uint8, view["byteLength"], end + HEADERS[1] + view.get("byteOffset", 0))

    primitive = tree["meshes"][0]["primitives"][0]
    columns = [row for table in (primitive["attributes"], *primitive.get("targets", ())) for row in table.items()]
    for clip in tree["animations"]:
        columns += [
            (track["target"]["path"], clip["samplers"][track["sampler"]]["output"]) for track in clip["channels"]
        ]
    for kind, accessor in columns:
        if dropped := 23 - KEPT_BITS.get(kind, 23):
            bits = data(tree["accessors"][accessor]).view("<u4")
            bits[:] = (bits + 2 ** (dropped - 1)) >> dropped << dropped
    jpeg = data(tree["images"][0])
    Image.open(io.BytesIO(jpeg), formats=["JPEG"]).save(lighter := io.BytesIO(), "JPEG", quality=QUALITY, optimize=True)
    if lighter.tell() < len(jpeg):
        jpeg[:] = np.frombuffer(lighter.getvalue().ljust(len(jpeg), b"\0"), np.uint8)
    return content
