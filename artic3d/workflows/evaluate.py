"""`eval`: the scores of a run, which go into its report too; or of another method's meshes."""

from pathlib import Path
from typing import Any

from artic3d.evaluation import scores
from artic3d.evaluation.keypoints import PROTOCOLS
from artic3d.inputs.ensemble import describe
from artic3d.report.evaluation import section_files, transfers
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import log
from artic3d.store.draft import Draft
from artic3d.store.run import Run


def evaluate_source(
    source: Run | Path, files: list[Path], protocol: str | None, scans: Path | None, photos: Path | None
) -> dict[str, Any]:
    species = None
    if files[0].suffix.lower() in (".yaml", ".yml"):
        described = describe(files[0])
        if "annotations" not in described:
            raise Artic3dError(f"{files[0]} names no `annotations`")
        files, protocol, species = (
            described["annotations"],
            protocol or described.get("protocol"),
            described.get("name"),
        )
    if (protocol := protocol or "box") not in PROTOCOLS:
        raise Artic3dError(f"the protocol is one of {', '.join(PROTOCOLS)}, not {protocol}")
    if isinstance(source, Path):
        beside = files[0].with_name("photos")
        photos = photos or (beside if beside.is_dir() else None)
        return scores.score(*scores.entries_of_meshes(source, files, photos, species, protocol), protocol, scans)[0]
    entries = scores.entries_of_run(source, files, species or source.manifest.name, protocol)
    result, truth, carried = scores.score(entries, source.observations, protocol, scans)
    picture = transfers(source, [entry.id for entry in entries], truth, carried) if truth else None
    try:
        with Draft.of(source.folder) as draft:
            draft.amend(section_files(result, picture))
    except (Artic3dError, OSError) as error:
        log.warning("the scores were not added to the report: %s", error)
    return result
