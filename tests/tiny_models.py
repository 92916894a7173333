"""Tiny seeded language models of each family, built from configs without a network."""

import string

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, PreTrainedTokenizerFast

from tsllm_nb.llm.model import LanguageModel

FAMILIES = ("gpt2", "bert", "llama", "glm")
VOCABULARY = 400

_TEXT = (
    "Classify the given sequence as either one or the other. Forecast the next value of this series with "
    "average and variance. value shape frequency up down rise fall high low steady sharp slow fast wave peak"
)


def tiny_tokenizer():
    """A byte-level tokenizer that can spell any text, and knows a few dozen whole words."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<end>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([_TEXT, " ".join(string.ascii_lowercase)], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>")


def tiny_model(family="gpt2", *, width=32, depth=3, positions=128, seed=0, head=False, **config):
    """A bare Hugging Face model; with `head`, one that can write text."""
    if family != "gpt2":
        config = {"intermediate_size": 2 * width, **config}
    if family in ("llama", "glm"):
        config = {"num_key_value_heads": 2, "head_dim": width // 4, **config}
    config = AutoConfig.for_model(
        family,
        vocab_size=VOCABULARY,
        hidden_size=width,
        num_hidden_layers=depth,
        num_attention_heads=4,
        max_position_embeddings=positions,
        initializer_range=0.1,  # large enough for attention to matter at this width
        bos_token_id=0,
        eos_token_id=0,
        pad_token_id=0,
        **config,
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return (AutoModelForCausalLM if head else AutoModel).from_config(config).eval()


def tiny_llm(family="gpt2", *, tokenizer=True, dtype="float32", **sizes):
    """A `LanguageModel` round `tiny_model`, on the CPU."""
    words = tiny_tokenizer() if tokenizer else None
    return LanguageModel(tiny_model(family, **sizes), tokenizer=words, dtype=dtype, device="cpu")


def tiny_folder(folder, family="gpt2", *, tokenizer=True, **sizes):
    """Save `tiny_model` in `folder`, and return the path to pass as `llm=`."""
    tiny_model(family, **sizes).save_pretrained(folder)
    if tokenizer:
        tiny_tokenizer().save_pretrained(folder)
    return str(folder)
