"""Conversions of the real timm and Transformers, against those libraries' own embeddings."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from lobule import InputError
from lobule.inference.encoder import cosines, load_encoder
from lobule.inference.hub.frameworks import import_torchvision
from lobule.inference.hub.known import KNOWN
from lobule.inference.hub.published import is_hub_name

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
HALF = {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}
TINY = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 224}


@pytest.fixture(autouse=True, scope="module")
def frameworks():
    import_torchvision()


@pytest.fixture
def pixels(tiles):
    def make(side=224, mean=IMAGENET["mean"], std=IMAGENET["std"]):
        rgb = tiles(2, side)
        return rgb, torch.tensor((rgb / 255 - mean) / std).float().permute(0, 3, 1, 2)

    return make


def shaken(network):
    """Fresh norms and layer scales are all alike, and would hide a mistake."""
    torch.manual_seed(0)
    for parameter in network.requires_grad_(False).parameters():
        parameter += 0.05 * torch.randn_like(parameter)
    return network.eval()


def for_transformers(folder, kind="dinov2", **entries):
    from transformers import AutoConfig, AutoModel

    network = shaken(AutoModel.from_config(AutoConfig.for_model(kind, **entries or TINY)))
    network.save_pretrained(folder)
    scaling = {f"image_{name}": value for name, value in IMAGENET.items()}
    (folder / "preprocessor_config.json").write_text(json.dumps(scaling))
    return network


def for_timm(folder, architecture, stated=None, **unstated):
    import timm

    network = shaken(timm.create_model(architecture, num_classes=0, **stated or {}, **unstated))
    folder.mkdir()
    save_file(network.state_dict(), folder / "model.safetensors")
    config = {"architecture": architecture, "num_classes": 0, "model_args": stated or {}}
    config["pretrained_cfg"] = {"input_size": [3, 224, 224], **IMAGENET}
    (folder / "config.json").write_text(json.dumps(config))
    return network


def edit_config(folder, **entries):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))


def assert_gives(source, output, rgb, expected, **options):
    network = load_encoder(source, output=output, **options).open(rgb.shape[1], 1, "full")
    assert network.card.network_px == rgb.shape[1]
    np.testing.assert_allclose(network.embed(rgb), expected, atol=2e-4, rtol=1e-3)


def after(modules):
    """A list that gets each of these modules' results."""
    results = []
    for module in modules:
        module.register_forward_hook(lambda *seen: results.append(seen[2]))
    return results


def class_and_mean(layers, prefix):
    return torch.cat([part for one in layers for part in (one[:, 0], one[:, prefix:].mean(1))], 1)


@pytest.mark.parametrize(("kind", "prefix"), [("dinov2", 1), ("dinov2_with_registers", 5)])
def test_dinov2_at_any_side(tmp_path, pixels, kind, prefix):
    network = for_transformers(tmp_path, kind)
    blocks = after(network.encoder.layer[1:])
    for side in (112, 224, 448):
        rgb, scaled = pixels(side)
        assert_gives(tmp_path, "embedding", rgb, network(scaled).pooler_output)
        layers = class_and_mean(map(network.layernorm, blocks[-3:]), prefix)
        assert_gives(tmp_path, "layers", rgb, layers)


def test_phikon_is_the_class_token_and_not_the_pooler(tmp_path, pixels):
    network, (rgb, scaled) = for_transformers(tmp_path / "phikon", "vit"), pixels()
    assert_gives(tmp_path / "phikon", "embedding", rgb, network(scaled).last_hidden_state[:, 0])


def test_midnight_has_its_own_scaling_and_pooling(tmp_path, pixels):
    network, (rgb, scaled) = for_transformers(tmp_path / "midnight"), pixels(**HALF)
    expected = class_and_mean([network(scaled).last_hidden_state], 1)
    assert_gives(tmp_path / "midnight", "embedding", rgb, expected)


def test_hibou_keeps_its_registers_without_its_code(tmp_path, pixels):
    network = for_transformers(folder := tmp_path / "hibou-b", "dinov2_with_registers")
    edit_config(folder, model_type="dinov2", auto_map={"AutoModel": "absent.Model"})
    rgb, scaled = pixels(224, (0.7068, 0.5755, 0.722), (0.195, 0.2316, 0.1816))
    assert_gives(folder, "embedding", rgb, network(scaled).pooler_output)


def test_a_resnet_of_transformers(tmp_path, pixels):
    network = for_transformers(tmp_path, "resnet", hidden_sizes=[8, 16, 24, 32], depths=[1] * 4)
    stages, (rgb, scaled) = after(network.encoder.stages[1:]), pixels(160)
    assert_gives(tmp_path, "embedding", rgb, network(scaled).pooler_output.flatten(1))
    assert_gives(tmp_path, "layers", rgb, torch.cat([one.mean((2, 3)) for one in stages], 1))


def test_a_resnet_of_timm(tmp_path, pixels):
    network = for_timm(folder := tmp_path / "resnet", "test_resnet")
    stages, (rgb, scaled) = after([network.layer2, network.layer3, network.layer4]), pixels(96)
    assert_gives(folder, "embedding", rgb, network(scaled))
    assert_gives(folder, "layers", rgb, torch.cat([one.mean((2, 3)) for one in stages], 1))


def test_virchow2_leaves_its_registers_out_of_the_mean(tmp_path, pixels):
    from timm.layers import SwiGLUPacked

    stated = {"embed_dim": 32, "depth": 4, "num_heads": 2, "reg_tokens": 4, "global_pool": ""}
    swiglu = {"mlp_layer": SwiGLUPacked, "act_layer": torch.nn.SiLU, "dynamic_img_size": True}
    network = for_timm(folder := tmp_path / "Virchow2", "vit_huge_patch14_224", stated, **swiglu)
    blocks = after(network.blocks[1:])
    for side in (112, 224, 448):
        rgb, scaled = pixels(side)
        assert_gives(folder, "embedding", rgb, class_and_mean([network(scaled)], 5))
        assert_gives(folder, "layers", rgb, class_and_mean(map(network.norm, blocks[-3:]), 5))


def test_uni_resizes_only_its_usual_tiles(tmp_path, tiles):
    small = {"embed_dim": 32, "depth": 2, "num_heads": 2}
    network = for_timm(folder := tmp_path / "UNI", "vit_large_patch16_224", small, init_values=1e-5)
    encoder, rgb = load_encoder(folder), tiles(1, 256)
    assert (encoder.card.name, encoder.card.tile_px, encoder.card.mpp) == ("uni_v1", 256, 0.5)
    resized = np.asarray(Image.fromarray(rgb[0]).resize((224, 224), Image.Resampling.BILINEAR))
    scaled = torch.tensor((resized / 255 - IMAGENET["mean"]) / IMAGENET["std"]).float()
    expected = network(scaled.permute(2, 0, 1)[None])
    np.testing.assert_allclose(encoder.open(256, 1).embed(rgb), expected, atol=2e-4)
    assert encoder.open(512, 1).card.network_px == 512
    with pytest.raises(InputError, match=r"cannot be converted.*ls1"):  # never another network
        load_encoder(folder.rename(tmp_path / "renamed"))


def test_uni2s_arguments_give_its_published_size():
    import timm

    swiglu = {"mlp_layer": timm.layers.SwiGLUPacked, "act_layer": torch.nn.SiLU}
    arguments = KNOWN["MahmoodLab/UNI2-h"].timm | swiglu | {"num_classes": 0}
    with torch.device("meta"):
        network = timm.create_model("vit_giant_patch14_224", **arguments)
    assert round(sum(one.numel() for one in network.parameters()) / 1e6) == 681


def test_a_network_of_one_size_has_its_tiles_resized(tmp_path):
    small = {"embed_dim": 8, "depths": [1, 1, 1], "num_heads": [1, 1, 1]}
    for_timm(folder := tmp_path / "swin", "swin_tiny_patch4_window7_224", small)
    assert load_encoder(folder).open(256, 1).card.network_px == 224


def test_weights_that_are_missing_are_never_made_up(tmp_path):
    for_transformers(tmp_path)
    edit_config(tmp_path, num_hidden_layers=5)
    with pytest.raises(InputError, match=r"its weights lack encoder\.layer\.4"):
        load_encoder(tmp_path)


def test_a_pickle_is_opened_only_on_request(tmp_path, pixels):
    network, (rgb, scaled) = for_timm(folder := tmp_path / "a", "test_resnet"), pixels()
    (folder / "model.safetensors").unlink()
    torch.save(network.state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="only as a pickle"):
        load_encoder(folder)
    assert_gives(folder, "embedding", rgb, network(scaled), trust=True)
    assert_gives(folder, "embedding", rgb, network(scaled))


def test_published_code_runs_only_on_request(tmp_path, lobule, monkeypatch):
    network = for_transformers(folder := tmp_path / "own")
    save_file(network.state_dict(), folder / "model.safetensors")
    edit_config(folder, auto_map={"AutoModel": "own.Own"})
    sign = tmp_path / "ran"
    code = f"from transformers import Dinov2Model\nopen({str(sign)!r}, 'w').close()\n"
    (folder / "own.py").write_text(code + "class Own(Dinov2Model): pass\n")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    Image.new("RGB", (224, 224)).save(picture := tmp_path / "a.png")
    words = "tiles", picture, "--mpp", 0.5, "--model", folder, "--out", tmp_path / "out"
    refused = lobule(*words)
    assert refused.code == 2 and "--trust" in refused.err and not sign.exists()
    assert lobule(*words, "--trust").code == 0 and sign.exists()


@pytest.mark.parametrize("name", ["a/b", "Owner/name.a1_in1k", "a/b@0123abc", "a/b@refs/pr/1"])
def test_hub_names(name):
    assert is_hub_name(name)


@pytest.mark.parametrize("name", ["a", "/a/b", "a/b/c", "../b", "a/b.onnx", "./a/b", "mine/typo"])
def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    assert not is_hub_name(name)


@pytest.fixture
def hub(tmp_path):
    """Runs Python against a hub on loopback, which has lab/open and lab/gated."""
    for_transformers(folder := tmp_path / "published")
    commit, requests = "c0ffee" + "0" * 34, []
    files = {file.name: file.read_bytes() for file in folder.iterdir()}

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["user-agent"]))
            path = self.path.partition("?")[0]
            status, headers, body = 200, {}, b""
            if "/lab/open" not in path and "/lab/gated" not in path:
                status, headers = 404, {"X-Error-Code": "RepoNotFound"}
            elif "/tree/" in path:
                listed = [
                    {"type": "file", "path": n, "size": len(files[n]), "oid": n} for n in files
                ]
                body = json.dumps(listed).encode()
            elif path.startswith("/api/"):
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps({"id": "lab/open", "sha": commit, "siblings": siblings}).encode()
            elif "/gated/" in path:
                status, headers = 401, {"X-Error-Code": "GatedRepo"}
            else:
                body = files[path.rpartition("/")[2]]
                headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest()}
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_POST = do_GET

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    settings = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "hf"), "NO_PROXY": "127.0.0.1"}

    def run(code):
        script = f"import sys\nfrom lobule.inference.encoder import load_encoder\n{code}"
        words = [sys.executable, "-c", script]
        return subprocess.run(words, env=os.environ | settings, capture_output=True, text=True)

    run.requests, run.commit, run.folder = requests, commit, folder
    yield run
    server.shutdown()


def test_a_name_is_fetched_once_and_then_needs_no_hub_and_no_pytorch(hub, tmp_path):
    show = "e = load_encoder({!r}); print(e.source, e.sha256, e.open(112, 1).width)"
    first = hub(show.format("lab/open"))
    weights = hashlib.sha256((hub.folder / "model.safetensors").read_bytes()).hexdigest()
    source = f"lab/open@{hub.commit}"
    assert first.stdout.split() == [source, weights, "32"], first.stderr
    assert first.stderr == "" and load_encoder(hub.folder).sha256 == weights
    assert all("/lab/open" in path and "torch" not in agent for path, agent in hub.requests)
    hub.requests.clear()
    shutil.rmtree(tmp_path / "hf")
    plain = "sys.modules.update(torch=None, transformers=None, timm=None, huggingface_hub=None)\n"
    for name in ("lab/open", source):
        assert hub(plain + show.format(name)).stdout == first.stdout
    assert "needs the 'encoders' extra" in hub(plain + show.format("lab/other")).stderr
    assert not hub.requests


@pytest.mark.parametrize(
    ("name", "words"), [("lab/gated", "accept its terms"), ("lab/typo", "no file or folder here")]
)
def test_what_the_hub_refuses_gets_the_steps(hub, name, words):
    last = hub(f"load_encoder({name!r})").stderr.splitlines()[-1]
    assert "InputError" in last and words in last and "hf auth login" in last


def test_the_real_dinov2_is_faithful_on_real_tissue(shared):
    from transformers import AutoModel

    try:
        encoder = load_encoder("facebook/dinov2-small")
    except InputError as error:
        if error.reason.code != "hub_unreachable":
            raise
        pytest.skip("the Hugging Face hub cannot be reached")
    rgb = [np.full((224, 224, 3), 255, np.uint8)]
    for path in sorted((shared / "images/sections").glob("*.jpg"))[:12]:
        with Image.open(path) as section:
            for x, y in ((0, 0), (section.width // 2, section.height // 2)):
                rgb.append(np.asarray(section.crop((x, y, x + 224, y + 224))))
    scaled = torch.tensor((np.array(rgb) / 255 - IMAGENET["mean"]) / IMAGENET["std"]).float()
    name, revision = encoder.source.split("@")
    with torch.no_grad():
        theirs = AutoModel.from_pretrained(name, revision=revision)(scaled.permute(0, 3, 1, 2))
    network = encoder.open(224, 1)
    assert network.runtime.precision == "int8"
    assert cosines(network.embed(np.array(rgb)), theirs.pooler_output.numpy()).min() > 0.99
    assert load_encoder(encoder.source, output="layers").open(112, 1).width == 2304
