"""Records what JAX and TensorFlow Text export, with a signature for each function.

Run it with TensorFlow 2.19, TensorFlow Text 2.19, SentencePiece and JAX 0.5.
"""

import io
import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import sentencepiece
import tensorflow as tf
import tensorflow_text as text
from jax import lax
from jax.experimental import jax2tf
from tensorflow.core.config import flags

HERE = Path(__file__).parent
RANDOM = np.random.default_rng(0)
LINES = ["The café's doors OPENED, slowly!", "", "  two\tdoors \u00a0opening 大门", "\ufb01ve unknownish"]
WORDS = ["[UNK]", "the", "cafe", "door", "##s", "open", "##ed", "##ing", "slow", "##ly", "two", ",", "大"]


def convolve(x):
    weights = jnp.sin(jnp.arange(18.0)).reshape(3, 2, 3)
    y = lax.conv_general_dilated(x.reshape(-1, 3, 2), weights, [1], "SAME", None, None, ("NWC", "WIO", "NWC"))
    return lax.reduce_window(y, -jnp.inf, lax.max, (1, 2, 1), (1, 1, 1), "VALID")


def recur(x):
    def step(state, column):
        state = jnp.tanh(state / 2 + column)
        return state, state

    return lax.scan(step, x[:, 0], x.T)[1]


def halve(x):
    x = lax.while_loop(lambda x: jnp.abs(x).max() > 0.1, lambda x: x / 2, x)
    return lax.cond(x.sum() > 0, jnp.exp, jnp.negative, x)


FUNCTIONS = {
    "attend": lambda x: jax.nn.gelu(jax.nn.softmax(x @ x.T) @ x, approximate=False),
    "convolve": convolve,
    "recur": recur,
    "halve": halve,
    "order": lambda x: jnp.argsort(x, 1) + 10 * jnp.argmax(x, 1, keepdims=True),
    "best": lambda x: lax.top_k(x, 2)[1],
    "index": lambda x: x.at[:, jnp.array([1, 1, 4])].add(x[:, jnp.array([5, 0, 2])]),
    "accumulate": lambda x: jnp.pad(jnp.cumsum(x, 1), ((1, 0), (0, 2)))[:, ::-2],
}


def train_pieces():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES * 4),
        model_writer=model,
        vocab_size=40,
        hard_vocab_limit=False,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    return model.getvalue()


def make_tokenizers(module):
    ids = tf.lookup.KeyValueTensorInitializer(WORDS, np.arange(len(WORDS), dtype=np.int64))
    module.bert = text.BertTokenizer(tf.lookup.StaticVocabularyTable(ids, 1), lower_case=True)
    module.fast = text.FastWordpieceTokenizer(WORDS, support_detokenization=True)
    module.pieces = text.SentencepieceTokenizer(train_pieces())
    return {
        "bert": lambda x: module.bert.tokenize(x).to_tensor(-1),
        "fast": lambda x: tf.stack([part.to_tensor(-1) for part in module.fast.tokenize_with_offsets(x)]),
        "fast_and_back": lambda x: module.fast.detokenize(module.fast.tokenize(x)),
        "pieces": lambda x: module.pieces.tokenize(x).to_tensor(-1),
        "pieces_and_back": lambda x: module.pieces.detokenize(module.pieces.tokenize(x)),
        "normalize": lambda x: text.case_fold_utf8(text.normalize_utf8(x)),
    }


def to_list(tensor):
    values = np.asarray(tensor).tolist()
    return [value.decode() if isinstance(value, bytes) else value for value in values]


def record(name, module, functions, spec, examples):
    def wrap(function):
        return tf.function(lambda x: {"y": function(x)}, input_signature=[spec], autograph=False)

    signatures = {key: wrap(function) for key, function in functions.items()}
    shutil.rmtree(HERE / name, ignore_errors=True)
    tf.saved_model.save(module, str(HERE / name), signatures)
    calls = [
        {"entry": key, "x": to_list(x), "y": to_list(signature(tf.constant(x))["y"])}
        for key, signature in signatures.items()
        for x in examples
    ]
    lines = ",\n".join(json.dumps(call, ensure_ascii=False) for call in calls)
    (HERE / f"{name}.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    flags.config().saved_model_fingerprinting.reset(False)
    # Otherwise a module holds the paths of its sources.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    converted = {
        key: jax2tf.convert(function, polymorphic_shapes=["b, 6"], with_gradient=False)
        for key, function in FUNCTIONS.items()
    }
    arrays = [RANDOM.standard_normal((rows, 6), np.float32) for rows in (1, 3)]
    record("jax", tf.Module(), converted, tf.TensorSpec([None, 6], tf.float32, "x"), arrays)
    holder = tf.Module()
    record("tokenizers", holder, make_tokenizers(holder), tf.TensorSpec([None], tf.string, "x"), [LINES])
