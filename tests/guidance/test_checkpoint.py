"""Downloads, from a hub on this machine."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from huggingface_hub import constants
from pipelines import save, small_parts
from tqdm import tqdm

from artic3d import Artic3dError
from artic3d.config import load_settings
from artic3d.guidance.checkpoint import load_checkpoint
from artic3d.guidance.dass import dass_targets, prompt
from artic3d.guidance.prior import LatentDiffusion

NAME = "someone/diffusion"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Like Stable Diffusion's, it has weights in two precisions, and more that guidance has no use for."""
    torch.manual_seed(0)
    parts = small_parts()
    folder = save(parts, tmp_path_factory.mktemp("repository"))
    for name in ("text_encoder", "vae", "unet"):
        parts[name].half().save_pretrained(half := tmp_path_factory.mktemp("half"), variant="fp16")
        shutil.copy(next(half.glob("*.fp16.safetensors")), folder / name)
    (folder / "everything.ckpt").write_bytes(bytes(1000))
    return folder


@pytest.fixture
def hub(repository, tmp_path, monkeypatch):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.file = repository / self.path.split("/", 5)[5]
            there = self.file.is_file() and self.file.name not in server.lacking
            content = self.file.read_bytes() if there else b""
            self.send_response(200 if there else 404)
            self.send_header("X-Repo-Commit", "c" * 40)
            self.send_header("Content-Length", len(content))
            self.send_header(
                *("ETag", hashlib.sha256(content).hexdigest()) if there else ("X-Error-Code", "EntryNotFound")
            )
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())
            server.sent.append(self.file)

        def log_message(self, *_):
            server.requests += 1

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.sent, server.lacking, server.requests = [], [], 0
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)  # as behind a slow proxy
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def settings(model):
    return load_settings(overrides=[f"guidance.model={model}"]).guidance


def guided(model, species):
    options, image = settings(model), torch.rand(1, 32, 32, 3, generator=torch.Generator().manual_seed(0))
    prior = LatentDiffusion(options, "cpu")
    return dass_targets(prior, image, [prompt(species)], options.novel_view.dass, torch.Generator().manual_seed(0))


def test_a_download_guides_as_its_folder_does_and_the_name_matters(hub, repository):
    zebra = guided(NAME, "zebra")
    assert torch.equal(zebra, guided(repository, "zebra"))
    asked = hub.requests
    assert not torch.allclose(zebra, guided(NAME, "tiger"), atol=1e-4)
    assert hub.requests == asked


def test_a_download_that_was_cut_off_is_finished(hub, repository, tmp_path):
    guided(NAME, "zebra")
    shutil.rmtree(next((tmp_path / "cache").glob("*/snapshots/*/tokenizer")))
    assert torch.equal(guided(NAME, "zebra"), guided(repository, "zebra"))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_only_what_is_used_is_fetched_and_its_size_is_said(dtype, hub, caplog):
    assert load_checkpoint(settings(NAME), torch.device("cpu"), dtype).unet.dtype == dtype
    weights = [file.name for file in hub.sent if file.suffix not in (".json", ".txt")]
    assert len(weights) == 3 and all(("fp16" in name) == (dtype == torch.float16) for name in weights)
    size = tqdm.format_sizeof(sum(file.stat().st_size for file in hub.sent), "B")
    assert f"downloading {NAME}, once: {size}" in caplog.text


def test_a_checkpoint_without_its_words_is_refused_and_the_advice_names_files(hub, repository, tmp_path):
    hub.lacking += ["tokenizer.json", "vocab.json"]
    with pytest.raises(Artic3dError, match=r"no tokenizer/vocab.json.*hf download \S+ scheduler/.*unet/\S+safetensors"):
        guided(NAME, "zebra")
    assert not hub.sent
    folder = shutil.copytree(repository, tmp_path / "folder", ignore=shutil.ignore_patterns(*hub.lacking))
    with pytest.raises(Artic3dError, match=r"no tokenizer/vocab\.json"):
        guided(folder, "zebra")
