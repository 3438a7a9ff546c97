"""Tiny embedding models with random weights, for what needs sentence-transformers but no sense of meaning."""

import json
import shutil
from pathlib import Path

import numpy as np

WORDS = ["billing", "delivery", "query", "topic", ":", "배송", "결제"]


def write_encoder(folder, seed=0, **settings):
    """A text's vector is the mean of those of its `WORDS`, and of one for each other word. `settings` are prompts."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(["?", *WORDS])}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    weights = np.random.default_rng(seed).normal(size=(len(WORDS) + 1, 16)).astype("f4")
    weights[0] /= 10
    model = SentenceTransformer(modules=[StaticEmbedding(tokenizer, weights)], **settings)
    model.save(str(folder), create_model_card=False)
    return folder


def write_bert(folder, pooling):
    """It reads up to 12 tokens."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
    from transformers import BertConfig, BertModel, BertTokenizer

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *"0123456789"]
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(vocabulary), initializer_range=0.3, **sizes)).save_pretrained(folder)
    BertTokenizer(vocab={word: at for at, word in enumerate(vocabulary)}).save_pretrained(folder)
    modules = [Transformer(str(folder), max_seq_length=12), Pooling(16, pooling)]
    SentenceTransformer(modules=modules).save(str(folder), create_model_card=False)
    return folder


def as_pulled(folder, repo, hub_cache):
    """Move it to where the hub's client keeps a repo, as that repo's latest commit."""
    home = Path(hub_cache) / f"models--{repo.replace('/', '--')}"
    commit = f"{len(list(home.glob('snapshots/*'))) + 1:040x}"
    shutil.move(folder, home / "snapshots" / commit)
    (home / "refs").mkdir(exist_ok=True)
    (home / "refs" / "main").write_text(commit)


def edit_json(path, change):
    content = json.loads(Path(path).read_bytes())
    change(content)
    Path(path).write_text(json.dumps(content))
