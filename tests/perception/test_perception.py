import json
from importlib.util import find_spec

import numpy as np
import pytest
import torch
import transformers
from conftest import judge, real_set
from PIL import Image
from scipy import ndimage

from artic3d import Artic3dError
from artic3d.config import load_settings
from artic3d.inputs.ensemble import load_ensemble
from artic3d.perception import dino
from artic3d.perception.crf import pydensecrf_crf, torch_crf
from artic3d.perception.dino import IMAGENET_MEAN, IMAGENET_STD, Dino
from artic3d.perception.observe import observe

CPU = torch.device("cpu")
TINY = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "image_size": 32, "patch_size": 8}


def true_masks(folder):
    coco = json.loads((folder / "truth.json").read_text())
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    for note in coco["annotations"]:
        runs = note["segmentation"]["counts"]
        yield (
            names[note["image_id"]],
            np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(note["segmentation"]["size"], order="F"),
        )


def iou(a, b):
    return float((a & b).sum() / (a | b).sum())


@pytest.mark.parametrize(
    ("architecture", "options"),
    [("ViT", {}), ("Dinov2", {}), ("Dinov2", {"use_swiglu_ffn": True}), ("Dinov2WithRegisters", {})],
)
def test_tokens_saliency_and_keys_are_those_that_transformers_gives(architecture, options, tmp_path, monkeypatch):
    config = getattr(transformers, f"{architecture}Config")(**TINY, **options, initializer_range=0.3)
    model = getattr(transformers, f"{architecture}Model")(config)
    for values in model.parameters():  # gains, scales and biases start at 1 or 0, where a wrong use would not show
        values.data += 0.2 * torch.randn_like(values) * (values.dim() == 1)
    model.save_pretrained(tmp_path)
    monkeypatch.setattr(dino, "MIDDLE_LAYER", 1)
    image = np.random.default_rng(0).integers(256, size=(40, 56, 3), dtype=np.uint8)
    monkeypatch.setattr(dino, "has_bfloat16", lambda: True)
    brief = Dino(str(tmp_path), "cpu")(image)
    monkeypatch.setattr(dino, "has_bfloat16", lambda: False)
    ours = Dino(str(tmp_path), "cpu")(image, middle=True)
    assert 0 < (brief.tokens - ours.tokens).float().norm() < 0.05 * ours.tokens.float().norm()

    eager = transformers.AutoModel.from_pretrained(tmp_path, attn_implementation="eager").eval()
    keys = []
    [m for name, m in eager.named_modules() if name.endswith(("k_proj", ".key"))][-1].register_forward_hook(
        lambda *a: keys.append(a[2])
    )
    pixels = torch.tensor((image / 255 - IMAGENET_MEAN) / IMAGENET_STD).float().permute(2, 0, 1)[None]
    resizing = {"interpolate_pos_encoding": True} if architecture == "ViT" else {}
    output = eager(pixels, output_attentions=True, output_hidden_states=True, **resizing)
    assert torch.allclose(ours.middle.float(), output.hidden_states[1][0, -35:].view(5, 7, -1), atol=0.01, rtol=1e-3)
    row = output.attentions[-1][0, :, 0, -35:]
    assert torch.allclose(ours.saliency.flatten(), (row / row.mean(1, keepdim=True)).mean(0), atol=1e-4)
    assert torch.allclose(ours.keys.float(), keys[0][0, -35:].view(5, 7, -1), atol=0.01)
    assert torch.allclose(ours.tokens.float(), output.last_hidden_state[0, -35:].view(5, 7, -1), atol=0.01)


def test_a_missing_model_says_how_to_go_on(tmp_path):
    with pytest.raises(Artic3dError, match=r"features\.model=FOLDER"):
        Dino(str(tmp_path), "cpu")
    for mistyped in (str(tmp_path / "dino"), "./no-dino", "models/no/dino"):
        with pytest.raises(Artic3dError, match=r"folder .*dino does not exist"):
            Dino(mistyped, "cpu")


@pytest.mark.parametrize("source", ["demo", "dog"])
def test_our_crf_agrees_with_pydensecrf_and_sharpens_a_blurred_mask(source, ensemble):
    judge(find_spec("pydensecrf"), "pydensecrf")
    folder = ensemble if source == "demo" else real_set(source)
    pairs = list(true_masks(folder))[:4]
    images = torch.tensor(
        np.array([Image.open(folder / "photos" / name).convert("RGB").resize((256, 256)) for name, _ in pairs])
    )
    masks = np.array([Image.fromarray(mask).resize((256, 256)) for _, mask in pairs])
    logits = torch.tensor(ndimage.gaussian_filter(masks * 1.0, (0, 6, 6)) * 6 - 2).float()
    ours, theirs = (crf(images, logits).numpy() > 0 for crf in (torch_crf, pydensecrf_crf))
    assert min(map(iou, ours, theirs)) > 0.99
    assert iou(ours, masks) > iou(logits.numpy() > 0, masks) + 0.02


def mask_ious(seen, folder):
    """Of the photos that kept their names."""
    truth = {name.removesuffix(".jpg"): Image.fromarray(mask).convert("L") for name, mask in true_masks(folder)}
    rows = zip(seen.ids, seen.crops, seen.masks.numpy())
    return [iou(mask, crop.cut(truth[id], len(mask)) > 127) for id, crop, mask in rows if id in truth]


def test_masks_are_found_without_hints(run, ensemble):
    ious = mask_ious(run.observations, ensemble)
    assert len(ious) == 7 and min(ious) > 0.8 and len(run.observations.clusters.unique()) == 8


def test_the_fast_presets_own_features_find_them_too(dozen):
    folder, seen = dozen
    ious = mask_ious(seen, folder)
    assert len(ious) == 12 and min(ious) > 0.83 and np.mean(ious) > 0.89
    assert seen.features.shape[1:3] == (28, 28)


def test_a_box_picks_one_of_two_animals_and_a_mask_is_used_as_it_is(photos, tmp_path):
    pair = Image.new("RGB", (1120, 560))
    for n in range(2):
        pair.paste(Image.open(photos / f"0{n}.jpg"), (560 * n, 0))
    for name in ("left", "right"):
        pair.save(photos / f"{name}.jpg")
    images = [{"id": n, "file_name": f"train\\{name}.JPG"} for n, name in enumerate(["left", "right"])]
    notes = [{"image_id": n, "bbox": [560 * n + 40, 20, 480, 520]} for n in range(2)]
    (tmp_path / "boxes.json").write_text(json.dumps({"images": images, "annotations": notes}), "utf-8-sig")
    (photos / "masks").mkdir()
    square = np.zeros((280, 280), np.uint8)
    square[50:150, 100:200] = 1
    Image.fromarray(square).save(photos / "masks" / "02.png")

    hinted = load_ensemble(photos, boxes=tmp_path / "boxes.json", masks=photos / "masks")
    seen, _ = observe(hinted.photos, load_settings("fast", ["features.grid=20"]).perception)
    crops = dict(zip(seen.ids, seen.crops))
    assert sorted(seen.ids) == ["00", "01", "02", "03", "left", "right"]
    assert crops["left"].left + crops["left"].side / 2 < 560 < crops["right"].left + crops["right"].side / 2
    assert (crops["02"].left, crops["02"].top, crops["02"].side) == pytest.approx((180, 80, 240), abs=3)
    assert float(seen.masks[seen.ids.index("02")].float().mean()) == pytest.approx(1 / 1.44, abs=0.02)
