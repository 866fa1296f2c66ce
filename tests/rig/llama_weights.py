"""Turn a Llama-shaped model from Hugging Face into the GGUF file that llama.cpp loads, without torch."""

import json
import os
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download


def convert(model, target):
    def fetch(name):
        return Path(hf_hub_download(model, name, token=False)).read_bytes()

    config = json.loads(fetch("config.json"))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_suffix(f".{os.getpid()}")
    writer = gguf.GGUFWriter(draft, "llama")
    _describe(writer, config)
    _add_tokenizer(writer, json.loads(fetch("tokenizer.json")), config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in _tensors(fetch("model.safetensors")):
        if heads := rotated.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows, where the original rotates a head's two halves.
            tensor = tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(target)


def _describe(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer, tokenizer, config):
    vocabulary, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(safetensors):
    """They are bfloat16, which is the upper half of a float32."""
    start = 8 + int.from_bytes(safetensors[:8], "little")
    for name, entry in json.loads(safetensors[8:start]).items():
        if name != "__metadata__":
            begin, end = entry["data_offsets"]
            halves = np.frombuffer(safetensors, "<u2", (end - begin) // 2, start + begin)
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])
