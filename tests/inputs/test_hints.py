"""Masks, boxes and pictures as other tools write them."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage
from scipy.io import savemat

import artic3d
from artic3d import Artic3dError
from artic3d.data.masks import given_mask
from artic3d.data.names import match_names
from artic3d.geometry.crops import box_of
from artic3d.inputs.annotations import read_annotations
from artic3d.inputs.ensemble import load_ensemble
from artic3d.inputs.folders import new_photos
from artic3d.store import layout

SIZE, NAMES = (240, 160), ("a", "b", "c")
BOX = (130, 50, 210, 130)
ANIMAL = np.zeros(SIZE[::-1], bool)
ANIMAL[50:95, 130:210] = ANIMAL[95:130, 132:146] = ANIMAL[95:130, 194:208] = True
PERSON = np.zeros_like(ANIMAL)
PERSON[10:150, 10:110] = True
CLOSE_UP = np.zeros_like(ANIMAL)
CLOSE_UP[30:, :200] = True
FROM_UPRIGHT = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # Pillow's transposition for each EXIF orientation


def picture(n):
    return Image.fromarray(np.random.default_rng(n).integers(256, size=(*SIZE[::-1], 3), dtype=np.uint8))


@pytest.fixture
def folder(tmp_path):
    for name in ("photos", "masks"):
        (tmp_path / name).mkdir()
    for n, name in enumerate(NAMES):
        picture(n).save(tmp_path / "photos" / f"{name}.jpg")
    return tmp_path / "photos"


def store_turned(folder, name, orientation):
    (exif := Image.Exif())[274] = orientation
    picture(orientation).transpose(FROM_UPRIGHT[orientation]).save(folder / f"{name}.jpg", exif=exif)


def grey(values):
    return Image.fromarray(np.asarray(values).astype(np.uint8))


def rim(mask, width=3):
    return ndimage.binary_dilation(mask, iterations=width) & ~ndimage.binary_erosion(mask, iterations=width)


def palette(indices, **info):
    image = grey(indices).convert("P")
    image.putpalette([0] * 39 + [64, 0, 0] + [0] * 3 + [192, 128, 128] + [0] * 717 + [224, 224, 192])
    image.info |= info
    return image


def coloured(*layers, background=(0, 0, 0)):
    image = np.full((*ANIMAL.shape, len(background)), background)
    for mask, colour in layers:
        image[mask] = colour
    return grey(image)


def masks_read(folder, images, suffix=".png", **options):
    for name, image in zip(NAMES, images if isinstance(images, list) else [images] * 3):
        image.save(folder.with_name("masks") / f"{name}{suffix}")
    photos = load_ensemble(folder, masks=folder.with_name("masks"), **options).photos
    return [np.asarray(given_mask(photo)) > 0 for photo in photos]


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


SPECK = np.indices(ANIMAL.shape).max(0) < 8
DRAWN = {
    "white on black": grey(255 * ANIMAL),
    "one bit": Image.fromarray(ANIMAL),
    "0 and 1": grey(ANIMAL),
    "16 bits": Image.fromarray((1000 * ANIMAL).astype(np.uint16)),
    "black on white": grey(255 * ~ANIMAL),
    "red on white": coloured((ANIMAL, (255, 0, 0)), background=(255, 255, 255)),
    "yellow on purple": coloured((ANIMAL, (253, 231, 36)), background=(68, 1, 84)),
    "VOC": palette(np.where(rim(ANIMAL), 255, 13 * ANIMAL)),
    "VOC as colours": palette(np.where(rim(ANIMAL), 255, 13 * ANIMAL)).convert("RGB"),
    "a clear palette": palette(13 * ANIMAL, transparency=0),
    "0, 1 and 2": grey(ANIMAL + 2 * SPECK),
    "Oxford's trimap": grey(np.where(rim(ANIMAL, 4), 3, 2 - ANIMAL)),
    "a matting trimap": grey(np.where(rim(ANIMAL, 4), 128, 255 * ANIMAL)),
    "soft": grey(255 * ANIMAL).filter(ImageFilter.GaussianBlur(2)),
    "soft black on white": grey(255 * ~ANIMAL).filter(ImageFilter.GaussianBlur(2)).convert("RGB"),
    "antialiased": grey(255 * ANIMAL).filter(ImageFilter.BoxBlur(1)),
    "a faint overlay": coloured((ANIMAL, (255, 0, 0, 90)), background=(0, 0, 0, 0)),
    "erased": coloured((ANIMAL, (0, 0, 0, 0)), background=(255, 255, 255, 255)),
    "a cut-out": Image.merge("RGBA", [*picture(0).split(), grey(255 * ANIMAL)]),
}


@pytest.mark.parametrize("kind", DRAWN)
def test_a_mask_is_read_however_it_is_drawn(kind, folder):
    assert min(iou(mask, ANIMAL) for mask in masks_read(folder, DRAWN[kind])) > 0.96


@pytest.mark.parametrize("kind", ["white on black", "black on white", "red on white", "yellow on purple"])
def test_a_lossy_mask(kind, folder):
    assert min(iou(mask, ANIMAL) for mask in masks_read(folder, DRAWN[kind], ".jpg")) > 0.96


@pytest.mark.parametrize("white", [True, False])
def test_the_other_masks_say_what_the_background_of_a_close_up_is(white, folder):
    truths = [ANIMAL, CLOSE_UP, ANIMAL]
    assert np.array_equal(masks_read(folder, [grey(255 * (mask ^ white)) for mask in truths]), truths)


def test_of_two_classes_the_one_that_all_masks_have_or_that_is_named_is_the_animal(folder):
    both = palette(np.where(rim(ANIMAL) | rim(PERSON), 255, 13 * ANIMAL + 15 * PERSON))
    assert iou(masks_read(folder, [both, DRAWN["VOC"], both])[0], ANIMAL) > 0.96
    assert iou(masks_read(folder, both, name="Horse")[0], ANIMAL) > 0.96


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (grey(255 + 0 * ANIMAL), "marks the whole picture"),
        (grey(0 * ANIMAL), "is empty"),
        (grey(ANIMAL + 2 * PERSON), r"several things \(values 1, 2\)"),
        (grey(255 * ~(np.indices(ANIMAL.shape)[1] < 100)), "which value is the background"),
        (grey(picture(0) * ANIMAL[..., None]), "a picture in many colours"),
        (grey(255 * ANIMAL).resize((100, 100)), "is 100 x 100, but its photo is 240 x 160"),
    ],
)
def test_a_mask_that_leaves_doubt_is_refused_by_name(image, cause, folder):
    with pytest.raises(Artic3dError, match=rf"a\.png .*{cause}"):
        masks_read(folder, image)


@pytest.mark.parametrize("stored", [True, False])
def test_masks_drawn_before_or_after_the_exif_rotation(stored, folder):
    store_turned(folder, "a", 6)
    store_turned(folder, "b", 3)
    upright = grey(255 * ANIMAL)
    images = [upright.transpose(FROM_UPRIGHT[orientation]) if stored else upright for orientation in (6, 3)]
    assert np.array_equal(masks_read(folder, [*images, upright]), [ANIMAL] * 3)


@pytest.mark.parametrize(
    "name",
    [
        "my horse.jpg.png",
        "my horse_mask.png",
        "My Horse-Mask.PNG",
        "my horse.jpg.mask.png",
        "mask_my horse.png",
        "my\N{NO-BREAK SPACE}horse.png",
        "images/9f3c2a0e-my_horse.jpg",
        "/data/upload/3/9f3c2a0e-my_horse.jpg",
        "/data/local-files/?d=pets%2Fmy%20horse.jpg",
        "https://example.org/pets/my%20horse.jpg?expires=1",
        "my horse_jpg.rf.0123456789abcdef0123456789abcdef_mask.png",
    ],
)
def test_names_that_tools_give(name):
    assert match_names(["my horse.jpg", "horse.jpg"], [name, "cow.png"]) == {"my horse.jpg": name}


def test_names_that_are_only_alike_do_not_match():
    assert match_names(["b/1.jpg", "c/1.jpg"], ["all/c/1.png", "all/d/1.png"]) == {"c/1.jpg": "all/c/1.png"}
    assert match_names(["20240101-a.jpg"], ["20240102-a.jpg"]) == {}
    assert match_names(["a.jpg", "a.png"], ["a.png.png", "a.jpg.png"]) == {"a.jpg": "a.jpg.png", "a.png": "a.png.png"}


def test_hints_for_no_photo_are_an_error_and_for_some_name_the_rest(folder, caplog):
    grey(255 * ANIMAL).save(folder.with_name("masks") / "z.png")
    with pytest.raises(Artic3dError, match=r"no mask in .* has the name of any photo"):
        load_ensemble(folder, masks=folder.with_name("masks"))
    with pytest.raises(Artic3dError, match=r"no box in .* has the name of any photo"):
        boxes_read(folder, coco(image={"file_name": "z.jpg"}))
    grey(255 * ANIMAL).save(folder.with_name("masks") / "b.png")
    load_ensemble(folder, masks=folder.with_name("masks"))
    assert caplog.messages == ["no photo has the name of these masks: z.png", "no mask was given for a.jpg, c.jpg"]


def test_masks_beside_their_photos_are_no_photos(folder, caplog):
    for name in NAMES:
        grey(255 * ANIMAL).save(folder / f"{name}_mask.png")
    assert len(load_ensemble(folder).photos) == 3 and "a_mask.png (a mask, which needs --masks)" in caplog.text
    assert [p.mask.path.name for p in load_ensemble(folder, masks=folder).photos] == [f"{n}_mask.png" for n in NAMES]


def xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def coco(image=(), note=(), others=(), kinds=("horse", "person", "cart")):
    notes = [{"image_id": n, "category_id": 0, "iscrowd": 0, "bbox": xywh(BOX)} for n in range(3)]
    return {
        "images": [
            {"id": n, "file_name": f"{name}.jpg", "width": SIZE[0], "height": SIZE[1]} | dict(image)
            for n, name in enumerate(NAMES)
        ],
        "annotations": [row | change for row in notes for change in (*others, dict(note))],
        "categories": [{"id": n, "name": kind} for n, kind in enumerate(kinds)],
    }


def boxes_read(folder, document, **options):
    (file := folder.with_name("boxes.json")).write_text(json.dumps(document))
    return np.array([photo.box for photo in load_ensemble(folder, boxes=file, **options).photos])


LARGER = {"bbox": [0, 0, 120, 160]}
WRITTEN = {
    "all crowds": coco(note={"iscrowd": 1}, others=[LARGER | {"category_id": 1}]),
    "a crowd beside it": coco(others=[LARGER | {"iscrowd": True}]),
    "numbers as text": coco(
        {"width": "240", "height": "160.0"},
        {"iscrowd": "0", "category_id": "0", "bbox": list(map(str, xywh(BOX)))},
        [LARGER | {"category_id": "1", "iscrowd": "0"}, LARGER | {"iscrowd": "1"}],
    ),
    "a larger person": coco(others=[LARGER | {"category_id": 1}], kinds=["Horses", "Person"]),
    "stray clicks": coco(others=[{"bbox": [40, 40, 0, 3]}, {"bbox": [0, 0, 0, 0]}, {"bbox": []}]),
    "StanfordExtra": [
        {"img_path": f" x\\{name}.jpg ", "img_width": 240, "img_height": 160, "img_bbox": xywh(BOX)} for name in NAMES
    ],
    "dragged backwards": coco(note={"bbox": [210, 130, -80, -80]}),
    "only a polygon": coco(note={"bbox": [], "segmentation": [[130, 50, 210, 50, 170, 130]]}),
    "no size": coco({"width": None, "height": None}),
    "a size of 0": coco({"width": 0, "height": 0}),
    "half size": coco({"width": 120, "height": 80}, {"bbox": [v / 2 for v in xywh(BOX)]}),
    "rotated in CVAT": coco(
        note={"bbox": [170 - 800**0.5, 90 - 800**0.5, 3200**0.5, 3200**0.5]} | {"attributes": {"rotation": 45}}
    ),
}


@pytest.mark.parametrize("name", [None, "Arabian horse"])
@pytest.mark.parametrize("kind", WRITTEN)
def test_a_box_is_read_however_it_is_written(kind, name, folder):
    assert np.allclose(boxes_read(folder, WRITTEN[kind], name=name), [BOX] * 3)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (coco(note={"bbox": [0.5, 0.3, 0.3, 0.5]}), "fractions"),
        (coco(note={"bbox": list(BOX)}), "look like corners"),
        (coco({"width": 100, "height": 100}), "annotated at 100 x 100, but it is 240 x 160"),
        (coco(others=[LARGER | {"category_id": 2}]), r"both 'cart' and 'horse' in a\.jpg"),
        (coco({"id": 0}), "same id"),
        (coco(note={"bbox": [], "segmentation": [[130, 50, None, 50, 170, 130]]}), r"a\.jpg .* not a number"),
        (coco(note={"attributes": {"rotation": "NaN"}}), "not a number"),
        ({"images": {"0": "a.jpg"}, "annotations": [{"image_id": 0, "bbox": [None, 5, 90, 90]}]}, "not a number"),
        ([{"img_path": None, "img_width": 240, "img_height": 160, "img_bbox": xywh(BOX)}], "entry 1: .*not null"),
    ],
)
def test_boxes_that_leave_doubt_are_refused(document, cause, folder):
    with pytest.raises(Artic3dError, match=cause):
        boxes_read(folder, document)


def test_a_photo_with_only_another_kind_gets_no_box(folder, caplog):
    (document := coco())["annotations"][1]["category_id"] = 2
    (file := folder.with_name("boxes.json")).write_text(json.dumps(document))
    assert [photo.box for photo in load_ensemble(folder, boxes=file, name="horse").photos] == [BOX, None, BOX]
    assert caplog.messages == ["no box was given for b.jpg"]


@pytest.mark.parametrize("sized", [True, False])
@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("orientations", [(6, 3, 8), (5, 2, 7), (8, 4, 5)])
def test_boxes_drawn_before_or_after_the_exif_rotation(orientations, stored, sized, folder):
    document = coco()
    for name, orientation, image, note in zip(NAMES, orientations, document["images"], document["annotations"]):
        store_turned(folder, name, orientation)
        drawn = Image.fromarray(ANIMAL).transpose(FROM_UPRIGHT[orientation]) if stored else Image.fromarray(ANIMAL)
        image["width"], image["height"] = drawn.size if sized else (None, None)
        note["bbox"] = xywh(box_of(np.asarray(drawn), drawn.size))
    assert np.allclose(boxes_read(folder, document), [BOX] * 3)


def test_label_studios_exports(folder):
    def region(label, box, rotation=0):
        shape = dict(zip(("x", "y", "width", "height"), (100 * np.divide(box, SIZE * 2)).tolist()))
        return shape | {"rotation": rotation, "rectanglelabels": [label]}

    size = {"original_width": 480, "original_height": 320}
    nose = {"x": 75, "y": 50, "width": 0.3, "keypointlabels": ["nose"]}
    # Turned a quarter clockwise about its first corner, the last is the same box.
    horses = [region("Horse", xywh(BOX)), region("Horse", xywh(BOX)), region("Horse", [210, 50, 80, 80], 90)]
    values = [[region("Person", LARGER["bbox"]), horse, nose] for horse in horses]
    urls = [f"/data/upload/1/9f3c2a0e-{name}.jpg" for name in NAMES]
    tasks = [
        {
            "data": {"image": url},
            "annotations": [
                {"result": [size | {"id": f"r{n}", "value": value} for n, value in enumerate(row)]},
                {"result": [], "was_cancelled": True},
            ],
        }
        for url, row in zip(urls, values)
    ]
    minimal = [{"image": url, "label": [size | value for value in row]} for url, row in zip(urls, values)]
    for document in (tasks, minimal):
        assert np.allclose(boxes_read(folder, document), [BOX] * 3)
        note = read_annotations([folder.with_name("boxes.json")])[urls[0]]
        assert note.in_pixels(SIZE).keypoints == {"nose": (180, 80)}


def test_the_pascal_protocol_takes_the_files_first_object_in_the_fit_and_in_the_scores(folder):
    def horse(mask):
        return "horse", mask * 1, np.array([("torso", mask * 1)], [("part_name", "O"), ("mask", "O")])

    objects = np.array([horse(ANIMAL), horse(PERSON)], [("class", "O"), ("mask", "O"), ("parts", "O")])
    savemat(file := folder.with_name("a.mat"), {"anno": {"imname": "a", "objects": objects}})
    for protocol, box in (("pascal", BOX), ("box", (10, 10, 110, 150))):
        (folder.parent / "e.yaml").write_text(f"photos: photos\nboxes: a.mat\nprotocol: {protocol}")
        assert load_ensemble(folder.parent / "e.yaml").photos[0].box == box
        corners = np.array([[130, 50, 0], [130, 130, 0], [210, 50, 0], [210, 130, 0]], float)
        np.savez(folder.with_name("masks") / "a.npz", vertices=corners, faces=[[0, 1, 2], [2, 1, 3]])
        assert artic3d.evaluate(folder.with_name("masks"), file, protocol=protocol)["box_iou"] == (box == BOX)


@pytest.mark.parametrize("shape", ["rectangle", "rounded_rectangle", "ellipse"])
def test_a_transparent_margin_is_no_mask(shape, folder):
    alpha = Image.new("L", SIZE)
    getattr(ImageDraw.Draw(alpha), shape)((40, 30, 200, 130), fill=255, **{"radius": 12} if "round" in shape else {})
    Image.merge("RGBA", [*picture(0).split(), alpha]).save(folder / "d.png")
    Image.merge("RGBA", [*picture(0).split(), grey(255 * ANIMAL)]).save(folder / "e.png")
    window, cut_out = load_ensemble(folder).photos[3:]
    assert given_mask(window) is None and np.array_equal(np.asarray(given_mask(cut_out)) > 0, ANIMAL)


def test_gif_and_jpe_are_photos_and_whatever_is_passed_over_is_named(folder, caplog):
    picture(5).save(folder / "d.gif")
    picture(6).save(folder / "e.jpe", "JPEG")
    for name in ("clip.MOV", "notes.txt", "f.svg", ".DS_Store", "Thumbs.db"):
        (folder / name).write_text("x")
    ensemble = load_ensemble(folder)
    assert [photo.id for photo in ensemble.photos] == list("abcde")
    assert caplog.messages == [
        "passed over: clip.MOV (a video), f.svg (a format that is not read), notes.txt (not a photo)"
    ]


def test_a_runs_pictures_are_never_photos(brief_run, folder):
    (shutil.copytree(brief_run.folder, folder / "old") / "run.json").unlink()
    shown = layout.shown_files("00")[3:]
    for name in ("stages/1-masks.jpg", "scenes/03.jpg", "crops/00.jpg", "textures/01.jpg", "confidence/02.png", *shown):
        shutil.copy(brief_run.folder / name, folder)
    artic3d.animate(brief_run, "01", "photo", folder / "walk.gif", settings=["video.size=64"])
    artic3d.export(brief_run, folder, "obj", photos=["01"])
    (folder / "mine").mkdir()
    (folder / "mine" / "run.json").write_text("{}")
    picture(7).save(folder / "mine" / "d.jpg")
    assert [photo.id for photo in load_ensemble(folder).photos] == list("abcd")
    assert [photo.id for photo in new_photos(sorted(folder.glob("*.*g")), [], set())] == list("abc")
    with pytest.raises(Artic3dError, match="is a run"):
        load_ensemble(brief_run.folder)
