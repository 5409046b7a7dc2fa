"""Exports t5-small with its tokenizer, as a SavedModel that translates English sentences into German."""

import sys
from pathlib import Path

import tensorflow as tf
import tensorflow_text as text
from huggingface_hub import hf_hub_download
from transformers import TFT5ForConditionalGeneration

NAME = "google-t5/t5-small"


class Translator(tf.Module):
    def __init__(self) -> None:
        self.model = TFT5ForConditionalGeneration.from_pretrained(NAME)
        pieces = Path(hf_hub_download(NAME, "spiece.model")).read_bytes()
        self.tokenizer = text.SentencepieceTokenizer(pieces, add_eos=True)

    @tf.function(input_signature=[tf.TensorSpec([], tf.string, "english")])
    def translate(self, english: tf.Tensor) -> dict[str, tf.Tensor]:
        ids = self.tokenizer.tokenize("translate English to German: " + english)[tf.newaxis]
        tokens = self.model.generate(ids, attention_mask=tf.ones_like(ids), max_new_tokens=64)
        return {"german": self.tokenizer.detokenize(tokens[0])}


translator = Translator()
tf.saved_model.save(translator, sys.argv[1], translator.translate)
