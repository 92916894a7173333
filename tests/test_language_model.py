"""`LanguageModel` against the obvious way of running a Hugging Face model."""

import copy
import json
import logging
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import transformers
from joblib import Parallel, delayed
from sklearn.base import clone
from tiny_models import FAMILIES, tiny_folder, tiny_llm, tiny_model, tiny_tokenizer
from torch.testing import assert_close

from tsllm_nb.llm import loading
from tsllm_nb.llm.model import LanguageModel, as_language_model

every_family = pytest.mark.parametrize("family", FAMILIES)


def inputs(cases=4, tokens=5, prompt=3, width=32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    shapes = ((cases, tokens, width), (prompt, width))
    return [torch.randn(shape, generator=generator).requires_grad_() for shape in shapes]


def obvious(model, tokens, prompt, layer):
    """One case at a time, through the whole model."""
    runs = [
        model(inputs_embeds=torch.cat([prompt, case])[None], output_hidden_states=True) for case in tokens
    ]
    return torch.cat([run.hidden_states[layer][:, len(prompt) :] for run in runs])


def gradients(states, *of):
    return torch.autograd.grad(states.sin().sum(), of)


def exact(source, **options):
    return LanguageModel(source, **{"dtype": "float32", "device": "cpu", **options})


def relative_error(ours, theirs):
    return (ours - theirs).norm() / theirs.norm()


@every_family
@pytest.mark.parametrize("shape", [(4, 5, 3), (1, 5, 3), (4, 1, 1), (3, 4, 0)])
def test_states_and_gradients_equal_the_obvious_way(family, shape):
    model, (tokens, prompt) = tiny_model(family), inputs(*shape)
    ours = exact(model).states(tokens, prompt, layers=(2, 1))
    theirs = torch.stack([obvious(model, tokens, prompt, layer) for layer in (2, 1)], dim=1)
    assert_close(ours, theirs)
    assert_close(gradients(ours, tokens, prompt), gradients(theirs, tokens, prompt), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "causal", "config"),
    [
        ("roberta", False, {}),
        ("distilbert", False, {}),
        ("t5", False, {"d_kv": 8, "d_ff": 32}),
        ("bert", True, {"is_decoder": True}),
        ("mistral", True, {"num_key_value_heads": 2, "sliding_window": 2}),
        ("qwen2", True, {"num_key_value_heads": 2}),
        ("gemma2", True, {"num_key_value_heads": 2, "head_dim": 8}),
        ("glm4", True, {"num_key_value_heads": 2, "head_dim": 8}),
        ("gpt_neox", True, {}),
        ("bloom", True, {}),
    ],
)
def test_other_architectures_take_the_same_route(family, causal, config, tmp_path):
    model, (tokens, prompt) = tiny_model(family, **config), inputs()
    model.save_pretrained(tmp_path)
    theirs = obvious(model.get_encoder() if family == "t5" else model, tokens, prompt, 2)
    for llm in (exact(model), exact(tmp_path, layers=2)):
        assert (llm.causal, llm.depth) == (causal, 3)
        assert_close(llm.states(tokens, prompt)[:, 0], theirs, atol=1e-4, rtol=1e-4)
    assert llm.states(torch.ones(1, llm.positions, 32)).isfinite().all()
    low = exact(model, dtype="bfloat16").states(tokens, prompt)[:, 0]
    assert relative_error(low, theirs) < 0.05


@every_family
def test_masked_tokens_are_as_if_absent(family):
    llm, (tokens, prompt) = tiny_llm(family), inputs()
    mask = torch.tensor([[1, 1, 1, 0, 0], [0, 0, 1, 1, 1], [1, 0, 1, 0, 0], [0, 0, 0, 0, 0]]).bool()
    states = llm.states(tokens.where(mask[..., None], torch.nan), prompt, (1, 3), mask)
    for case in range(3):
        alone = llm.states(tokens[case, mask[case]][None], prompt, (1, 3))
        assert_close(states[case][:, mask[case]], alone[0])
    assert not states.transpose(1, 2)[~mask].any()
    assert all(gradient.isfinite().all() for gradient in gradients(states, tokens, prompt))


@every_family
def test_a_broken_case_does_not_reach_its_batch_mates(family):
    llm, (tokens, prompt) = tiny_llm(family), inputs()
    broken = torch.cat([torch.full_like(tokens[:1], torch.nan), tokens[1:]])
    assert_close(llm.states(broken, prompt)[1:], llm.states(tokens[1:], prompt))


@every_family
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_low_precision_agrees_even_for_tiny_gradients(family, dtype):
    tokens, prompt = inputs()
    ours, theirs = (tiny_llm(family, dtype=name).states(tokens, prompt) for name in (dtype, "float32"))
    assert ours.dtype == torch.float32
    assert relative_error(ours, theirs) < 0.02
    low, full = (torch.autograd.grad(1e-10 * out.sin().sum(), (tokens, prompt)) for out in (ours, theirs))
    assert all(relative_error(*pair) < 0.05 for pair in zip(low, full, strict=True))


@pytest.mark.parametrize(("native", "auto"), [(True, torch.bfloat16), (False, torch.float32)])
def test_precision_follows_the_cpu(native, auto, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native}, raising=False)
    assert LanguageModel(tiny_model(), device="cpu").dtype == auto
    suitable = [loading.suitable_dtype(dtype, torch.device("cpu")) for dtype in loading.DTYPES]
    assert suitable == [torch.float32, auto, auto]


@pytest.mark.parametrize(("major", "bfloat16"), [(7, torch.float32), (8, torch.bfloat16)])
def test_precision_follows_the_card(major, bfloat16, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (major, 0))
    suitable = [loading.suitable_dtype(dtype, torch.device("cuda:0")) for dtype in loading.DTYPES]
    assert suitable == [torch.float32, bfloat16, torch.float16]


def test_it_works_without_the_names_that_may_go_away(monkeypatch, tmp_path):
    folder, (tokens, prompt) = tiny_folder(tmp_path), inputs()
    expected = exact(folder).states(tokens, prompt)
    for name in ("get_capabilities", "_is_avx512_bf16_supported"):
        monkeypatch.delattr(torch.cpu, name, raising=False)
    monkeypatch.delattr(transformers.logging, "set_tqdm_hook", raising=False)
    monkeypatch.setattr("tsllm_nb.llm.model._attention_of", lambda config: None)
    llm = LanguageModel(folder, device="cpu")
    assert (llm.dtype, llm.causal, llm.shares_prompt) == (torch.float32, True, False)
    assert_close(llm.states(tokens, prompt), expected)


@pytest.mark.parametrize(("kept", "read"), [(1, 1), (3, 2)])
def test_states_works_under_its_own_defaults(kept, read):
    llm, (tokens, _) = exact(tiny_model(), layers=kept), inputs()
    assert torch.equal(llm.states(tokens), llm.states(tokens, layers=(read,)))


@pytest.mark.parametrize("tied", [False, True])
def test_the_output_table_is_the_heads_matrix(tied, tmp_path):
    model = tiny_model("llama", head=True, tie_word_embeddings=tied)
    model.save_pretrained(tmp_path)
    expected, ways = model.lm_head.weight.clone(), [exact(model), exact(tmp_path, layers=1)]
    model.lm_head.weight.data.zero_()
    for llm in pickle.loads(pickle.dumps(ways)):
        assert torch.equal(llm.output_table, expected)
        assert llm.randomised().output_table.shape == expected.shape
        assert not torch.equal(llm.randomised().output_table, expected)
    assert (exact(model.base_model).output_table is None) != tied
    assert tiny_llm("bert").output_table is None


def test_the_callers_autocast_and_inference_mode_change_nothing():
    tokens, prompt = inputs()
    with torch.inference_mode():
        llm = tiny_llm("bert")
    with torch.autocast("cpu"):
        states = llm.states(tokens, prompt)
    assert torch.equal(states, tiny_llm("bert").states(tokens, prompt))
    assert gradients(states, prompt)[0].any()


def test_only_the_blocks_read_are_run_and_the_prompt_once():
    llm, seen = tiny_llm(), []
    for block in llm.network.h:
        block.register_forward_pre_hook(lambda _, args: seen.append(args[0].shape[:2].numel()))
    llm.states(*inputs(cases=4, tokens=5, prompt=3), layers=(2,))
    assert seen == [3 + 4 * 5] * 2


@every_family
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_checkpointing_stores_less_and_gives_the_same_gradients(family, dtype):
    (tokens, prompt), found, stored = inputs(), [], []

    def count(tensor):
        stored[-1] += tensor.numel()
        return tensor

    for checkpointing in (False, True):
        llm = exact(tiny_model(family), dtype=dtype, gradient_checkpointing=checkpointing)
        llm = pickle.loads(pickle.dumps(llm))
        stored.append(0)
        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            states = llm.states(tokens, prompt, (1, 3))
        found.append(gradients(states, tokens, prompt))
    assert_close(*found)
    assert stored[1] < stored[0] / 4


@pytest.mark.parametrize("family", ["gpt2", "llama", "glm"])
def test_the_users_model_is_left_as_it_was(family):
    model, ids = tiny_model(family, head=True), torch.tensor([[5, 6, 7]])
    text = model.generate(ids, max_new_tokens=5)
    model.train()
    weights, config, modules = copy.deepcopy(model.state_dict()), model.config.to_dict(), str(model)
    llm = LanguageModel(model, layers=2, dtype="bfloat16", gradient_checkpointing=True)
    llm.states(*inputs()).sum().backward()
    llm.randomised()
    assert_close(model.state_dict(), weights, atol=0, rtol=0)
    assert (model.config.to_dict(), str(model)) == (config, modules)
    assert all(module.training for module in model.modules())
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())
    assert torch.equal(model.eval().generate(ids, max_new_tokens=5), text)


def test_later_changes_to_the_users_model_reach_only_new_copies():
    model, (tokens, prompt) = tiny_model(), inputs()
    llm = exact(model)
    before = llm.states(tokens, prompt)
    with torch.no_grad():
        model.h[1].mlp.c_fc.weight.mul_(2)
    changed = as_language_model(model, "cpu")
    assert torch.equal(llm.states(tokens, prompt), before)
    assert changed.block_fingerprints[0] == llm.block_fingerprints[0]
    assert changed.block_fingerprints[1] != llm.block_fingerprints[1]


@every_family
@pytest.mark.parametrize("random_weights", [False, True])
def test_the_fingerprint_names_the_weights_alone(family, random_weights, tmp_path):
    folder = tiny_folder(tmp_path, family)
    ways = [
        exact(source, random_weights=random_weights, **options)
        for source in (folder, tiny_model(family), tiny_model(family).bfloat16())
        for options in ({}, {"dtype": "bfloat16", "layers": 1}, {"dtype": "float16", "layers": 2})
    ]
    assert {(llm.fingerprint, llm.depth) for llm in ways} == {(ways[0].fingerprint, 3)}
    assert ways[0].fingerprint != tiny_llm(family, seed=1).fingerprint


def test_random_weights_follow_their_seed(tmp_path):
    llm, (tokens, prompt) = tiny_llm(), inputs()
    first, again, other = llm.randomised(1), llm.randomised(1), llm.randomised(2)
    by_name = exact(tiny_folder(tmp_path), random_weights=True, seed=1, layers=2)
    assert torch.equal(first.states(tokens, prompt), again.states(tokens, prompt))
    assert torch.equal(first.states(tokens, prompt), by_name.states(tokens, prompt))
    assert len({llm.fingerprint, first.fingerprint, other.fingerprint}) == 3
    assert torch.equal(llm.states(tokens, prompt), tiny_llm().states(tokens, prompt))


def test_loading_is_silent_and_leaves_global_state(tmp_path, capfd, caplog, recwarn):
    tiny_model("bert", head=True).save_pretrained(tmp_path)  # has a head to drop, and lacks the pooler
    log = logging.getLogger("transformers")
    capfd.readouterr(), caplog.clear()
    state, level = torch.get_rng_state(), log.level
    log.addHandler(caplog.handler)
    try:
        for options in ({}, {"random_weights": True}):
            exact(tmp_path, layers=1, **options).states(*inputs(), layers=(1,))
    finally:
        log.removeHandler(caplog.handler)
    assert (capfd.readouterr(), caplog.records, list(recwarn)) == (("", ""), [], [])
    assert torch.equal(torch.get_rng_state(), state)
    assert log.level == level


def test_a_folder_gives_its_tokenizer_and_an_absolute_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    llm = exact(tiny_folder("words"))
    assert llm.name == str(tmp_path.resolve() / "words")
    assert torch.equal(llm.embed_text(" value"), llm.word_embeddings[tiny_tokenizer().encode(" value")])
    assert len(llm.embed_text("<end>")) > 1  # a label that looks like a special token stays text
    with pytest.raises(ValueError, match="no tokenizer"):
        exact(tiny_folder("bare", tokenizer=False)).embed_text("value")


def test_copies_share_and_workers_agree():
    model, (tokens, prompt) = tiny_model(), (part.detach() for part in inputs())
    model(inputs_embeds=tokens, output_hidden_states=True)  # leaves hooks that cannot be pickled
    llm = exact(model, tokenizer=tiny_tokenizer())
    assert copy.deepcopy(llm) is clone(llm, safe=False) is as_language_model(llm, "cpu", layers=2) is llm
    expected = [llm.states(tokens, prompt, (1 + job % 3,)) for job in range(30)]
    with ThreadPoolExecutor(3) as threads:
        assert_close(
            list(threads.map(lambda job: llm.states(tokens, prompt, (1 + job % 3,)), range(30))), expected
        )
    assert_close(Parallel(n_jobs=2)([delayed(llm.states)(tokens, prompt, (1,))]), expected[:1])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("table", ["cpu", "disk"])
def test_a_device_map_may_offload_blocks(dtype, table, tmp_path):
    folder, (tokens, prompt) = tiny_folder(tmp_path, "llama"), inputs()
    places = {
        "embed_tokens": table,
        "layers.0": "cpu",
        "layers.1": "disk",
        "norm": "cpu",
        "rotary_emb": "cpu",
    }
    mapped = LanguageModel(folder, layers=2, dtype=dtype, device_map=places, gradient_checkpointing=True)
    whole = exact(folder, layers=2, dtype=dtype)
    assert mapped.network.layers[1].mlp.up_proj.weight.is_meta
    assert (mapped.fingerprint, mapped.block_fingerprints) == (whole.fingerprint, whole.block_fingerprints)
    assert torch.equal(mapped.word_embeddings, whole.word_embeddings)
    ours, theirs = mapped.states(tokens, prompt), whole.states(tokens, prompt)
    assert_close((ours, gradients(ours, prompt)), (theirs, gradients(theirs, prompt)))
    with pytest.raises(ValueError, match=r"offloaded.*layers="):
        mapped.randomised()


def test_no_compiled_code_is_fetched(tmp_path):
    assert not exact(tiny_folder(tmp_path, "llama")).network.use_kernels


def test_a_device_map_leaves_out_apples_gpu(monkeypatch, tmp_path):
    def memory(given=None):
        return given or {"mps": 2**34}

    monkeypatch.setattr("accelerate.utils.get_max_memory", memory)
    monkeypatch.setattr("transformers.integrations.accelerate.get_max_memory", memory)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    llm = LanguageModel(tiny_folder(tmp_path), device_map="auto")
    assert all(weight.is_cpu for weight in llm.network.parameters())


def test_random_weights_are_never_all_in_float32(monkeypatch):
    network, draw, held = loading.first_blocks(tiny_model().bfloat16(), 3), loading.random_weight, []

    def watched(*arguments):
        matrices = [weight for weight in network.h.parameters() if weight.ndim == 2]
        held.append(sum(weight.dtype == torch.float32 for weight in matrices))
        return draw(*arguments)

    monkeypatch.setattr(loading, "random_weight", watched)
    loading.freeze(network, torch.bfloat16, torch.device("cpu"), seed=0)
    assert max(held) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: exact(tiny_model(), layers=32), "layer 32 of GPT2Model, which has 3"),
        (lambda: as_language_model(tiny_llm(), layers=32), "which has 3"),
        (lambda: tiny_llm().states(*inputs(), layers=(0,)), "from 1 to 3"),
        (lambda: tiny_llm().states(*inputs(), layers=2), "must list"),
        (lambda: exact(tiny_model(), layers=1).states(*inputs(), layers=(2,)), "Load it with layers=2"),
        (lambda: tiny_llm().states(*inputs(tokens=126)), "129 tokens.*at most 128"),
        (lambda: tiny_llm().states(*inputs(width=16)), r"\(cases, tokens, 32\)"),
        (lambda: tiny_llm().states(*inputs(), mask=torch.ones(4, 4)), "mask must be"),
        (lambda: tiny_llm(dtype="int8"), "dtype='int8'"),
        (lambda: exact(tiny_model(), device="gpu"), "device='gpu'"),
        (lambda: exact(tiny_model(), device_map="auto"), "name or a folder"),
        (lambda: exact(torch.nn.Linear(2, 2)), "not Linear"),
        (lambda: tiny_llm("albert"), "no list of 3 blocks"),
        (lambda: tiny_llm("opt", word_embed_proj_dim=16), "not shaped like its input"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_misspelt_name_is_an_error(monkeypatch):
    def not_found(name, **options):
        raise OSError(f"{name} is not a valid model identifier")

    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", not_found)
    with pytest.raises(ValueError, match=r"'openai-community/gtp2'.*spelling"):
        LanguageModel("openai-community/gtp2")


def change_config(folder, **changes):
    path = Path(folder) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_missing_or_damaged_weights_are_never_made_up(tmp_path):
    change_config(tiny_folder(tmp_path), n_layer=4)
    with pytest.raises(ValueError, match=r"lack 12 of its weights, such as h\.3"):
        exact(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ValueError, match="Cannot read the weights"):
        exact(tmp_path)


def test_a_models_own_code_needs_consent(tmp_path):
    change_config(tiny_folder(tmp_path), model_type="custom", auto_map={"AutoConfig": "custom.Config"})
    (tmp_path / "custom.py").write_text("raise SystemExit('the code ran')")
    with pytest.raises(ValueError, match="trust_remote_code"):
        exact(tmp_path)
