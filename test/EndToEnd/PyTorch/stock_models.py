"""Hugging Face's models, unmodified, with small random weights."""

# RUN: %wheel python %s

import torch
import transformers
from both_routes import all_ours, close, jit, run, same_gradients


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


def training_under_autocast():
    tokens = torch.randint(160, (2, 24))

    def loss(model):
        with torch.autocast("cpu"):
            return model(tokens, labels=tokens, use_cache=False).loss

    same_gradients(language_model("llama"), loss, 3e-2)


run(generation_compiles_a_few_times, experts, training_under_autocast)
