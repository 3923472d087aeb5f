"""Pairing photos with the names that other tools give to their masks and labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from urllib.parse import unquote

SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".pjpeg", ".mpo", ".png", ".apng", ".gif", ".webp"),
    *(".heic", ".heif", ".hif", ".avif", ".tif", ".tiff", ".bmp", ".dib"),
)
_FORMAT = "|".join(suffix[1:] for suffix in SUFFIXES)
_MASK = "masks?|seg|segm|segmentations?|labels?|gt|matte|alpha|trimaps?"


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, or in how their accents, spaces and wide letters are stored."""
    return unicodedata.normalize("NFKC", name).casefold()


def match_names(photos: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    """Each photo's name among the others: the most exact one that leaves no doubt on either side."""
    found: dict[str, str] = {}
    for keys in [*((key, key) for key in _KEYS), (_uploaded, _unprefixed)]:
        if len(found) == len(photos):
            break
        groups: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, (names, key) in enumerate(zip((photos, others), keys)):
            for name in names:
                groups[key(folded(name))][side].append(name)
        taken = set(found.values())
        pairs = (ours + theirs for ours, theirs in groups.values() if len(ours) == len(theirs) == 1)
        found = {photo: other for photo, other in pairs if other not in taken} | found
    return found


def masks_among(names: Sequence[str]) -> list[str]:
    """Those that are called the mask of another: `a_mask.png` or `masks/a.png` beside `a.jpg`."""

    def is_called_mask(name: str) -> bool:
        return _unmarked(name) != _stem(name) or bool(re.search(rf"(^|/)({_MASK})/", name))

    photos = {_unmarked(folded(name)) for name in names if not is_called_mask(folded(name))}
    return [name for name in names if is_called_mask(folded(name)) and _unmarked(folded(name)) in photos]


def _ending(parts: int, name: str) -> str:
    return "/".join(name.split("/")[-parts:])


def _stem(name: str, parts: int = 1) -> str:
    """Without its formats: a tool may write `a.jpg.png`."""
    return re.sub(rf"(\.({_FORMAT}))+$", "", _ending(parts, name))


def _unmarked(name: str, parts: int = 1) -> str:
    """Without the word that calls it a mask, and without Roboflow's digest."""
    name = re.sub(rf"[-_. ]({_MASK})$|(?<![^/])({_MASK})[-_. ](?!.*/)", "", _stem(name, parts))
    return _stem(re.sub(rf"_({_FORMAT})\.rf\.\w+$", "", name), parts)


def _uploaded(name: str) -> str:
    """As a web tool stores it: from a URL, with underscores for spaces, and without other signs."""
    name = unquote(re.sub(r"^.*\?d=|\?.*", "", name)).replace("\\", "/")
    return re.sub(r"[^-\w.]", "", _unmarked(folded(name)).replace(" ", "_"))


def _unprefixed(name: str) -> str:
    """Without the random prefix of an upload."""
    return re.sub(r"^([0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}[-_]|[0-9a-f]{8}(-|__))", "", _uploaded(name))


_DEPTHS = (99, 3, 2, 1)  # of a path's last parts
_KEYS: list[Callable[[str], str]] = [
    *(key for parts in _DEPTHS for key in (partial(_ending, parts), partial(_stem, parts=parts))),
    lambda name: re.sub(rf"(\.({_FORMAT}))\.({_FORMAT})$", r"\1", _ending(1, name)),  # a.jpg.png beside a.png.png
    *(partial(_unmarked, parts=parts) for parts in _DEPTHS),
    _uploaded,
]
