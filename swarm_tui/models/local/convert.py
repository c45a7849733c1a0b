"""SmolLM2's safetensors weights as an 8-bit GGUF file, without PyTorch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from swarm_tui.errors import SwarmError
from swarm_tui.models.local.process import Progress

Json = dict[str, Any]
Weights = NDArray[np.float32]
SMOLLM_VOCABULARY = 49152


def check_convertible(config: Json, chat: Json) -> None:
    # Another family would convert without complaint, and then be tokenised wrongly.
    family = (config.get("model_type"), config.get("vocab_size"), config.get("rope_scaling"))
    if family != ("llama", SMOLLM_VOCABULARY, None) or "chat_template" not in chat:
        raise SwarmError(
            "only SmolLM2 instruct models are converted from safetensors. For others, name a "
            "GGUF repository or a .gguf file."
        )


def convert(
    weights: Path, config: Json, tokenizer: Json, template: str, target: Path, progress: Progress
) -> None:
    writer = gguf.GGUFWriter(target, "llama")
    _describe_network(writer, config)
    _describe_tokenizer(writer, config, tokenizer)
    writer.add_chat_template(template)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {
        "q_proj": config["num_attention_heads"],
        "k_proj": config["num_key_value_heads"],
    }
    for name, tensor, fraction in _tensors(weights):
        progress("Converting the model", fraction)
        if heads := rotary_heads.get(name.split(".")[-2]):
            tensor = _interleave_halves(tensor, heads)
        kind = gguf.GGMLQuantizationType["F32" if tensor.ndim == 1 else "Q8_0"]
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        assert gguf_name, f"unexpected tensor {name}"
        writer.add_tensor(gguf_name, gguf.quants.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_network(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: gguf.GGUFWriter, config: Json, tokenizer: Json) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    controls = {added["content"] for added in tokenizer["added_tokens"] if added["special"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType["CONTROL" if t in controls else "NORMAL"] for t in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(path: Path) -> Iterator[tuple[str, Weights, float]]:
    """Each tensor with the share of the file read so far. NumPy has no bfloat16 of its own."""
    file = np.memmap(path, np.uint8, "r")
    body_start = 8 + int(file[:8].view("<u8")[0])
    index = json.loads(file[8:body_start].tobytes())
    index.pop("__metadata__", None)
    done = 0
    for name, entry in index.items():
        if entry["dtype"] != "BF16":
            raise SwarmError(f"its weights are {entry['dtype']}; only BF16 is converted.")
        start, end = (body_start + offset for offset in entry["data_offsets"])
        upper_halves = np.asarray(file[start:end]).view("<u2").astype(np.uint32)
        done += end - start
        yield name, (upper_halves << 16).view(np.float32).reshape(entry["shape"]), done / len(file)


def _interleave_halves(tensor: Weights, heads: int) -> Weights:
    """Transformers rotates the two halves of a head against each other; ggml, neighbouring rows."""
    by_half = tensor.reshape(heads, 2, -1, tensor.shape[-1])
    return by_half.transpose(0, 2, 1, 3).reshape(tensor.shape)
