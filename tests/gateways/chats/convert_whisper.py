"""`convert_whisper.py FOLDER` saves openai/whisper-tiny in faster-whisper's format.

CTranslate2's own converter does the work. It expects a PyTorch model, which would be gigabytes to
install, so the weights are shown to it as a tree of NumPy arrays.
"""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

from ctranslate2.converters.transformers import WhisperLoader
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer


class Module(SimpleNamespace):
    bias = None

    def __iter__(self):
        return (layer for _, layer in sorted(vars(self).items()))


class Loader(WhisperLoader):
    def set_linear(self, spec, module, *more, **options):
        spec.weight = module.weight
        if module.bias is not None:
            spec.bias = module.bias


def main(target):
    source = Path(
        snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "*.safetensors"])
    )
    model = Module(config=Module(**json.loads((source / "config.json").read_text())))
    model.config.normalize_before = True
    model.generation_config = Module(**json.loads((source / "generation_config.json").read_text()))
    for name, weights in load_file(source / "model.safetensors").items():
        *path, last = name.split(".")
        module = model
        for step in path:
            module = vars(module).setdefault(step, Module())
        setattr(module, last, weights)
    model.proj_out = model.model.decoder.embed_tokens
    spec, vocabulary = (
        Loader().get_model_spec(model),
        Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab(),
    )
    Loader().set_config(spec.config, model, None)
    tokens = sorted(vocabulary, key=vocabulary.get)
    times = [f"<|{step * 0.02:.2f}|>" for step in range(model.config.vocab_size - len(tokens))]
    spec.register_vocabulary(tokens + times)
    spec.validate()
    spec.optimize("int8")
    target.mkdir(parents=True, exist_ok=True)
    spec.save(str(target))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
