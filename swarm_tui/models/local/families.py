"""The families of models that are converted from their publisher's weights, and how each is run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from swarm_tui.errors import SwarmError


@dataclass(frozen=True)
class Family:
    architecture: str
    """llama.cpp's name for the network, which is also the `model_type` of its config."""
    vocabulary: int
    pre_tokenizer: str
    quantisation: str
    is_sharded: bool = False
    chat_template: str | None = None
    """It is used in place of the publisher's."""


SMOLLM2 = Family("llama", 49152, "smollm", "Q8_0")
# Its own template has it think at length before each reply, which takes minutes on a CPU.
# This one gives it the system header and the empty thought that switch thinking off.
_WITHOUT_THINKING = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message.role + '\\n' }}"
    "{% if message.role == 'system' %}"
    "{{ '## Metadata\\n\\nReasoning Mode: /no_think\\n\\n## Custom Instructions\\n\\n' }}"
    "{% elif message.role == 'assistant' %}{{ '<think>\\n\\n</think>\\n' }}{% endif %}"
    "{{ message.content + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}"
    "{{ '<|im_start|>assistant\\n<think>\\n\\n</think>\\n' }}"
    "{% endif %}"
)
SMOLLM3 = Family(
    "smollm3", 128256, "smaug-bpe", "Q4_0", is_sharded=True, chat_template=_WITHOUT_THINKING
)


def family_of(config: Mapping[str, Any], tokenizer_config: Mapping[str, Any]) -> Family:
    # Another family would convert without complaint, and then be tokenised wrongly.
    shape = (config.get("model_type"), config.get("vocab_size"), config.get("rope_scaling"))
    for family in (SMOLLM2, SMOLLM3):
        has_template = family.chat_template or "chat_template" in tokenizer_config
        if shape == (family.architecture, family.vocabulary, None) and has_template:
            return family
    raise SwarmError(
        "only SmolLM2 instruct models and SmolLM3 are converted from safetensors. For others, "
        "name a GGUF repository or a .gguf file."
    )
