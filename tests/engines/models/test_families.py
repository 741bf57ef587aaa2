"""How tempoctl reads a config.json, against the models that transformers builds from it."""

import importlib
import json
import re
import subprocess
from pathlib import Path

import pytest
import torch

import tempod

transformers = pytest.importorskip("transformers")
from transformers.models.auto import configuration_auto  # noqa: E402

_REFUSED = {
    "doge": "single neurons",
    "nllb-moe": "encoder",
    "switch_transformers": "encoder",
    "vitpose_backbone": "dense model",
}
# Experts of a vision tower or a speech decoder, which are not the language model's.
_NOT_TEXT = re.compile("vision|talker")
_SIZES = {"moe_intermediate_size": 96, "num_experts": 16, "top_k_experts": 2}
# For the families whose defaults have no experts, or cannot be built.
_SETTINGS = {
    "dbrx": {
        "attn_config": {"rope_theta": 1e4},
        "ffn_config": {"moe_top_k": 2, "moe_num_experts": 16, "ffn_hidden_size": 96},
    },
    "deepseek_ocr2_text": {"num_experts_per_tok": 6, "mlp_layer_types": ["dense", "sparse"] * 16},
    "deepseek_v2": {"num_experts_per_tok": 6, "first_k_dense_replace": 1},
    "diffusion_gemma_text": _SIZES,
    "dots1": {"n_routed_experts": 16, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "gemma4_text": {"enable_moe_block": True, **_SIZES},
    "hunyuan_v1_moe": {"head_dim": 128, "num_experts": 16, "moe_topk": 2},
    "lfm2_moe": {"layer_types": ["full_attention"] * 32},
    "qwen4_exp_text": {"layer_types": ["linear_attention"] * 40},
}
_VARIANTS = [
    ("ernie4_5_moe", {"moe_layer_interval": 3, "moe_layer_end_index": 20}),
    ("jamba", {"expert_layer_period": 4, "expert_layer_offset": 2}),
    ("llama4_text", {"interleave_moe_layer_step": 2}),
    ("nemotron_h", {"moe_latent_size": 1024}),
    ("qwen3_moe", {"decoder_sparse_step": 2, "mlp_only_layers": [3]}),
]
_EXPERT_COUNT = re.compile(r"^    (n_routed|num|num_local|moe_num)_experts\b", re.MULTILINE)
_EXPERT_MATRIX = re.compile(
    r"\.(experts\.((gate_)?up_proj|down_proj|mlp\.[wv]\d)|mlp\.(in|out)put_linear\.weight)$"
)
# Published configs often leave these to the family's defaults.
_LAYER_KEYS = ("mlp_layer_types", "first_k_dense_replace", "num_dense_layers", "num_dense_blocks")


def _families():
    """Each type of config that counts experts, itself or in the config of its feed-forward part."""
    root = Path(transformers.__file__).parent / "models"
    files = root.glob("*/configuration_*.py")
    folders = {file.parent.name for file in files if _EXPERT_COUNT.search(file.read_text())}
    for name in configuration_auto.CONFIG_MAPPING_NAMES:
        if configuration_auto.model_type_to_module_name(name) in folders:
            fields = " ".join(dir(transformers.CONFIG_MAPPING[name]))
            if re.search(r"_experts\b|\bffn_config\b", fields) and not _NOT_TEXT.search(name):
                yield name


_FAMILIES = sorted(_families())


def _profile(folder, config):
    (folder / "config.json").write_text(json.dumps(config))
    program = Path(tempod.__file__).parent / "bin/tempoctl"
    flags = ["--model", folder, "--gpu=H200", "--dtype=bf16", "--json"]
    return subprocess.run([program, "profile", *flags], capture_output=True, text=True, check=False)


def _build(config):
    if type(config) in transformers.MODEL_MAPPING:
        model_class = transformers.MODEL_MAPPING[type(config)]
    else:
        module = importlib.import_module(
            type(config).__module__.replace("configuration", "modeling")
        )
        model_class = next(
            item
            for name, item in vars(module).items()
            if getattr(item, "config_class", None) is type(config) and "PreTrained" not in name
        )
    with torch.device("meta"):
        return model_class(config)


def _check(folder, saved, config):
    finished = _profile(folder, saved)
    assert finished.returncode == 0, finished.stderr
    read = json.loads(finished.stdout)["model"]

    model = _build(config)
    weights = {}  # by layer
    for name, parameter in model.named_parameters():
        if _EXPERT_MATRIX.search(name) and "vision" not in name:
            layer = int(re.search(r"\d+", name)[0])
            used = parameter
            # Older releases give LongCat's zero-compute experts weights, and never read them.
            if len(parameter) == read["experts"] + getattr(config, "zero_expert_num", 0):
                used = parameter[: read["experts"]]
            weights[layer] = weights.get(layer, 0) + used.numel()
            assert used.ndim == 2 or len(used) == read["experts"]
            assert read["hidden"] in parameter.shape
    layers = range(read["moe_layers"] + len(read["dense_layers"]))
    in_a_layer = read["experts"] * read["matrices"] * read["hidden"] * read["ffn"]
    assert weights == {layer: in_a_layer for layer in layers if layer not in read["dense_layers"]}
    keys = ("top_k", "moe_top_k", "top_k_experts")
    picks = (getattr(part, key, 0) for part in [config, *model.modules()] for key in keys)
    assert {k for k in picks if isinstance(k, int) and k > 0} == {read["top_k"]}


def test_the_families_are_found():
    assert len(_FAMILIES) > 60
    assert {"dbrx", "deepseek_v3", "ernie4_5_moe", "gpt_oss", "llama4_text"} < set(_FAMILIES)


@pytest.mark.parametrize(
    ("family", "settings"),
    [(name, _SETTINGS.get(name, {})) for name in _FAMILIES if name not in _REFUSED] + _VARIANTS,
)
def test_a_family_has_the_expert_weights_that_tempoctl_counts(folder, family, settings):
    config = transformers.CONFIG_MAPPING[family](**settings)
    saved = json.loads(config.to_json_string())
    _check(folder, saved, config)
    bare = {key: value for key, value in saved.items() if key not in _LAYER_KEYS or key in settings}
    if bare != saved:
        _check(folder, bare, type(config).from_dict(dict(bare)))


@pytest.mark.parametrize("family", _REFUSED)
def test_a_family_that_no_engine_dispatches_is_refused(folder, family):
    finished = _profile(folder, transformers.CONFIG_MAPPING[family]().to_dict())
    assert finished.returncode == 1
    assert _REFUSED[family] in finished.stderr


@pytest.mark.parametrize("family", ["glm4v_moe", "llama4", "qwen3_5_moe", "qwen3_omni_moe"])
def test_a_multimodal_model_is_read_as_its_language_model(folder, family):
    config = transformers.CONFIG_MAPPING[family]()
    text = getattr(config, "thinker_config", config).text_config
    _check(folder, json.loads(config.to_json_string()), text)
