"""Hugging Face's Llama at the sizes of Llama-3-8B, without its weights."""

# mypy: disable-error-code="no-untyped-call"

import torch
import transformers

LAYERS, WIDTH, HIDDEN, HEADS, KEY_HEADS, VOCABULARY = 32, 4096, 14336, 32, 8, 128256


class Llama(torch.nn.Module):
    """Gives the logits alone."""

    def __init__(self, layers: int = LAYERS) -> None:
        super().__init__()
        config = transformers.LlamaConfig(
            vocab_size=VOCABULARY,
            hidden_size=WIDTH,
            intermediate_size=HIDDEN,
            num_hidden_layers=layers,
            num_attention_heads=HEADS,
            num_key_value_heads=KEY_HEADS,
        )
        with torch.device("meta"):
            self.model = transformers.LlamaForCausalLM(config).bfloat16().eval()

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        logits: torch.Tensor = self.model(tokens, attention_mask=mask, use_cache=False).logits
        return logits
