"""What lies where in a run folder."""

from pathlib import Path

from artic3d.data.photos import file_stem
from artic3d.runtime.files import digest

MANIFEST = "run.json"
SPARE = "stages/manifest.json"  # the manifest without its timings: its checksum, and a copy to restore it from
SKELETON = "skeleton.json"
OBSERVATIONS, OBSERVED = "observations.safetensors", "observations.json"
ANIMALS, MODEL, DETAIL = "animals.safetensors", "model.safetensors", "detail.safetensors"
SPECIES, MOTION, FOOTAGE = "learned.species", "motion.safetensors", "fit.mp4"
FOLLOWED = "stages/0-followed.json"
COAT = "coat/colours.jpg", "coat/confidence.png"  # the one of an individual
FIRST_FIT, SHARED_FIT, SKIN_FIT = (f"stages/{name}.safetensors" for name in ("2-skeleton", "3-shared", "4-skin"))
MASKS_PICTURE, SKELETON_PICTURE, SHARED_PICTURE, SKIN_PICTURE, ANIMALS_PICTURE = (
    f"stages/{name}.jpg" for name in ("1-masks", "2-skeleton", "3-shared", "4-skin", "5-animals")
)
REPORT, VIEWER, SKIN_SCRIPT = "report.html", "report/model-viewer.min.js", "report/skin.js"
SCORES, TRANSFERS = "report/evaluation.js", "report/transfers.jpg"
DEMO_ENSEMBLE = "ensemble"

LOCK, DRAFT, DAMAGED = ".lock", ".unfinished", "damaged"
PROGRESS, JOURNAL = "stages.json", "finishing.json"  # in the draft: what is done; and what is left to move

FOLDERS = (
    "observations",
    "scenes",
    "undo",
    "coat",
    "crops",
    "textures",
    "confidence",
    "refined",
    "losses",
    "stages",
    "glb",
    "report",
)
TOP_FILES = (MANIFEST, SKELETON, OBSERVATIONS, OBSERVED, ANIMALS, MODEL, DETAIL, SPECIES, MOTION, FOOTAGE, REPORT)


def observed(id: str) -> str:
    return f"observations/{id}.safetensors"


def scene(id: str) -> str:
    return f"scenes/{id}.jpg"


def crop(id: str) -> str:
    return f"crops/{id}.jpg"


def colours(id: str, refined: bool = False) -> str:
    return f"{'refined' if refined else 'textures'}/{id}.jpg"


def confidence(id: str) -> str:
    return f"confidence/{id}.png"


def refined_shape(id: str) -> str:
    return f"refined/{id}.safetensors"


def losses(name: str) -> str:
    return f"losses/{name}.json"


def glb(id: str, unrefined: bool = False) -> str:
    return f"glb/{'unrefined/' * unrefined}{id}.glb"


def species_glb(title: str) -> str:
    return f"{file_stem(title)}.glb"


def card_key(id: str, unrefined: bool = False) -> str:
    """By which the report knows a model. An id may hold anything."""
    return digest(id.encode())[:12] + "-unrefined" * unrefined


def card_picture(key: str) -> str:
    return f"report/{key}.jpg"


def card_overlay(key: str) -> str:
    return f"report/{key}.png"


def card_views(key: str) -> str:
    return f"report/{key}.json"


def card_script(key: str) -> str:
    return f"report/{key}.js"


def tile_names(sheet: str) -> str:
    return sheet.removesuffix("jpg") + "json"


def shown_files(id: str, unrefined: bool = False) -> tuple[str, ...]:
    key = card_key(id, unrefined)
    return glb(id, unrefined), card_script(key), card_views(key), card_picture(key), card_overlay(key)


def own_files(id: str) -> list[str]:
    """All that a run may hold of this animal alone."""
    coat = crop(id), colours(id), confidence(id), colours(id, refined=True), refined_shape(id)
    return [*coat, *shown_files(id), *shown_files(id, unrefined=True), losses(f"corrected-{card_key(id)}")]


def undo(id: str, command: int) -> str:
    """The folder that holds an animal as it was before its n-th correction, laid out as a run of its own."""
    return f"undo/{card_key(id)}-{command + 1}/"


def is_run(folder: Path) -> bool:
    """Other tools write a run.json too."""
    return any((folder / sign).exists() for sign in (OBSERVATIONS, ANIMALS, DRAFT))


def holds_animals(folder: Path) -> bool:
    return (folder / OBSERVATIONS).is_file() and (folder / ANIMALS).is_file()


def is_claimed(folder: Path) -> bool:
    """Whether it is meant as a run, though it may be damaged or another tool's."""
    return (folder / MANIFEST).is_file() or holds_animals(folder)


def is_derived(name: str) -> bool:
    """Whether the animals do without it: it is made from them, or tells how they came about."""
    name = name.split("/", 2)[-1] if name.startswith("undo/") else name
    return (
        name in (REPORT, FOOTAGE)
        or name.endswith(".glb")
        or name.startswith(("report/", "stages/", "losses/", "scenes/"))
    )


def is_editable(name: str) -> bool:
    """Whether people have reason, and tools, to change it."""
    return name in (SKELETON, REPORT) or name.endswith((".glb", ".jpg", ".png"))


def is_inside(name: str) -> bool:
    """A run may come from someone else, and the names in its manifest become paths."""
    return not Path(name).anchor and ".." not in Path(name).parts
