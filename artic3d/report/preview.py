"""The report's own copy of a GLB, as exact as a screen needs. A page on disk may load a script, but fetch no file."""

import base64
import io
import json
import zlib
from typing import Any

import numpy as np
from PIL import Image

# Of a float's 23 bits. What is not named here stays as it is.
KEPT_BITS = {"POSITION": 11, "NORMAL": 6, "TEXCOORD_0": 13, "WEIGHTS_0": 7, "rotation": 10}
QUALITY = 82
HEADERS = 20, 8  # bytes before the JSON, and between that and the data


def script(key: str, glb: bytes) -> bytes:
    """The first byte of every four comes first, then every second, so that like ones compress together."""
    planes = np.frombuffer(_rounded(glb), np.uint8).reshape(-1, 4).T.tobytes()
    return b'receive("%s", "%s");\n' % (key.encode(), base64.b64encode(zlib.compress(planes, 4)))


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
