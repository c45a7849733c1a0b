"""A publisher's safetensors weights as a quantised GGUF file, without PyTorch."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from swarm_tui.errors import SwarmError
from swarm_tui.models.local.families import Family
from swarm_tui.models.local.process import Progress

Json = dict[str, Any]
Weights = NDArray[np.float32]


def convert(
    family: Family,
    shards: Sequence[Path],
    descriptions: Sequence[Json],
    target: Path,
    progress: Progress,
) -> None:
    """`descriptions` are the model's config, its tokenizer and the tokenizer's config."""
    config, tokenizer, tokenizer_config = descriptions
    writer = gguf.GGUFWriter(target, family.architecture)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{family.quantisation}"])
    _describe_network(writer, config)
    writer.add_tokenizer_pre(family.pre_tokenizer)
    _describe_tokenizer(writer, config, tokenizer)
    writer.add_chat_template(family.chat_template or tokenizer_config["chat_template"])
    architecture = gguf.MODEL_ARCH[family.architecture.upper()]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    rotary_heads = {
        "q_proj": config["num_attention_heads"],
        "k_proj": config["num_key_value_heads"],
    }
    total_bytes, done_bytes = sum(shard.stat().st_size for shard in shards), 0
    for shard in shards:
        for name, tensor in _tensors(shard):
            done_bytes += tensor.size * 2
            progress("Converting the model", done_bytes / total_bytes)
            if heads := rotary_heads.get(name.split(".")[-2]):
                tensor = _interleave_halves(tensor, heads)
            gguf_name = names.get_name(name, try_suffixes=(".weight",))
            assert gguf_name, f"unexpected tensor {name}"
            kind = _kind_for(family, name, tensor)
            writer.add_tensor(gguf_name, gguf.quants.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _kind_for(family: Family, name: str, tensor: Weights) -> gguf.GGMLQuantizationType:
    if tensor.ndim == 1:
        return gguf.GGMLQuantizationType.F32
    # The embeddings also choose each next token, which suffers most from rounding.
    return gguf.GGMLQuantizationType["Q8_0" if "embed" in name else family.quantisation]


def _describe_network(writer: gguf.GGUFWriter, config: Json) -> None:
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
    added = tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    kinds = {token["content"]: "CONTROL" if token["special"] else "USER_DEFINED" for token in added}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType[kinds.get(token, "NORMAL")] for token in tokens])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """Yields each tensor by name. NumPy has no bfloat16 of its own."""
    file = np.memmap(path, np.uint8, "r")
    body_start = 8 + int(file[:8].view("<u8")[0])
    index = json.loads(file[8:body_start].tobytes())
    index.pop("__metadata__", None)
    for name, entry in index.items():
        if entry["dtype"] != "BF16":
            raise SwarmError(f"its weights are {entry['dtype']}; only BF16 is converted.")
        start, end = (body_start + offset for offset in entry["data_offsets"])
        upper_halves = np.asarray(file[start:end]).view("<u2").astype(np.uint32)
        yield name, (upper_halves << 16).view(np.float32).reshape(entry["shape"])


def _interleave_halves(tensor: Weights, heads: int) -> Weights:
    """Transformers rotates the two halves of a head against each other; ggml, neighbouring rows."""
    by_half = tensor.reshape(heads, 2, -1, tensor.shape[-1])
    return by_half.transpose(0, 2, 1, 3).reshape(tensor.shape)
