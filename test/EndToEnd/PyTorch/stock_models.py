"""Hugging Face's models, unmodified, with small random weights."""

# RUN: %wheel python %s

from unittest import mock

import torch
import transformers
from both_routes import all_ours, close, jit, run, same_gradients

import ck_mlir.torch


def language_model(kind, **more):
    sizes = {"vocab_size": 160, "hidden_size": 64, "intermediate_size": 96}
    heads = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.AutoConfig.for_model(kind, **sizes, **heads, **more)
    return transformers.AutoModelForCausalLM.from_config(config)


def generation_compiles_a_few_times():
    model, prompts = language_model("llama").eval(), torch.randint(160, (2, 5))
    options = {"min_new_tokens": 10, "max_new_tokens": 10, "do_sample": False}
    options["attention_mask"] = torch.tensor([[0, 0, 1, 1, 1], [1] * 5])
    expected = model.generate(prompts, **options)
    model.forward = jit(model.forward)
    with all_ours() as report:
        close(model.generate(prompts, **options), expected)
    assert report.compilations <= 3


def experts():
    model, tokens = language_model("mixtral", num_local_experts=4), torch.randint(160, (2, 12))
    model = model.bfloat16().eval()
    with torch.no_grad(), all_ours():
        close(*(each(tokens, use_cache=False).logits for each in (jit(model), model)), 3e-2)


def a_static_cache_is_updated_in_place():
    model, prompts = language_model("llama").eval(), torch.randint(160, (1, 5))
    options = {"min_new_tokens": 4, "max_new_tokens": 4, "do_sample": False}
    expected = model.generate(prompts, **options)
    cache = transformers.StaticCache(model.config, max_cache_len=2048)
    model.forward = jit(model.forward)
    with all_ours(), mock.patch("ck_mlir.compile", wraps=ck_mlir.compile) as compiler:
        close(model.generate(prompts, past_key_values=cache, **options), expected)
    step = ck_mlir.compile(compiler.call_args.args[0], target="gfx942")[""].plan
    assert sum(each["written"] and 2048 in each["shape"] for each in step["arguments"]) == 2
    large = [each for each in step["launches"] if each["bytes"] >= cache.layers[0].keys.nbytes]
    assert len(large) == 1, "attention alone goes through the whole cache"


def of_real_size(config, batch, length):
    """Gives the plan."""
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config).bfloat16().eval()
        tokens = torch.zeros(batch, length, dtype=torch.long)
    with all_ours():
        return ck_mlir.torch.compile(model, (tokens,), {"use_cache": False}).program[""].plan


def experts_are_read_where_they_lie():
    config = transformers.MixtralConfig(num_hidden_layers=1)
    one_matrix = 2 * config.hidden_size * config.intermediate_size
    assert of_real_size(config, 1, 4)["workspace_bytes"] < one_matrix


def more_layers_need_no_more_kernels():
    """A residual that no product takes in is summed again by each later norm."""
    plans = [of_real_size(transformers.LlamaConfig(num_hidden_layers=n), 1, 512) for n in (3, 5)]
    assert len({len({each["kernel"] for each in plan["launches"]}) for plan in plans}) == 1


def training_under_autocast():
    tokens = torch.randint(160, (2, 24))

    def loss(model):
        with torch.autocast("cpu"):
            return model(tokens, labels=tokens, use_cache=False).loss

    same_gradients(language_model("llama"), loss, 3e-2)


run(
    generation_compiles_a_few_times,
    experts,
    a_static_cache_is_updated_in_place,
    experts_are_read_where_they_lie,
    more_layers_need_no_more_kernels,
    training_under_autocast,
)
