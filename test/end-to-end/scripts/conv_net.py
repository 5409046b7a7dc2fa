"""A convolutional network trains, is saved, and goes on in another session."""

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
tf.set_random_seed(7)
images = tf.placeholder(tf.float32, [None, 8, 8, 1])
labels = tf.placeholder(tf.int64, [None])
kernel = tf.Variable(tf.truncated_normal([3, 3, 1, 4], stddev=0.3), name="kernel")
weights = tf.get_variable("weights", [64, 2])
features = tf.nn.max_pool(tf.nn.relu(tf.nn.conv2d(images, kernel, 1, "SAME")), 2, 2, "SAME")
logits = tf.matmul(tf.reshape(features, [-1, 64]), weights)
loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32))
global_step = tf.train.get_or_create_global_step()
train = tf.train.AdamOptimizer(0.02).minimize(loss, global_step)
saver = tf.train.Saver()

random = np.random.default_rng(0)
kinds = random.integers(0, 2, 32)
bar = np.outer(np.arange(8) == 3, np.ones(8))
data = {images: (np.stack([bar, bar.T])[kinds] + random.normal(size=(32, 8, 8)))[..., None], labels: kinds}


def go_on(session):
    for _ in range(3):
        for _ in range(3):
            train.run(data)
        print(
            "step {}: loss {:.3f}, accuracy {:.2f}".format(*session.run([global_step, loss, accuracy], data))
        )


with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    go_on(session)
    print(saver.save(session, "run/model", global_step))

with tf.Session() as session:
    saver.restore(session, tf.train.latest_checkpoint("run"))
    go_on(session)
print(tf.train.list_variables("run"))
