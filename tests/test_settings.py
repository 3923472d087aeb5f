import pytest

from artic3d import Artic3dError
from artic3d.config import load_settings, presets


def test_settings_as_editors_save_them(tmp_path):
    (tmp_path / "s.yaml").write_bytes("Seed: 3\r\n\r\nFIT:\r\n  Rounds: 2\r\n".encode("utf-8-sig"))
    assert load_settings(tmp_path / "s.yaml") == load_settings(overrides=["seed=3", "fit.rounds=2"])
    for text, cause in [("seed: 1\nfit: {}\nseed: 2", "seed is given twice.*line 3"), ("fit: {round: 1}", "fit.round")]:
        (tmp_path / "s.yaml").write_text(text)
        with pytest.raises(Artic3dError, match=rf"s\.yaml.*{cause}"):
            load_settings(tmp_path / "s.yaml")


def test_presets_load_and_paper_names_the_papers_features():
    assert all(load_settings(name) for name in presets())
    paper = load_settings("paper")
    assert (paper.features.model, paper.features.source, paper.surface.fuse) == ("facebook/dino-vits8", "keys", False)
