"""A regression whose learning rate decays with the global step."""

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
x = tf.placeholder(tf.float32, [None, 3])
y = tf.placeholder(tf.float32, [None])
weights = tf.Variable(tf.random_normal([3], seed=1))
bias = tf.get_variable("bias", [], initializer=tf.zeros_initializer(), use_resource=True)
loss = tf.reduce_mean(tf.square(tf.tensordot(x, weights, 1) + bias - y))
global_step = tf.train.get_or_create_global_step()
rate = tf.train.exponential_decay(0.1, global_step, 10, 0.5, staircase=True)
train = tf.train.MomentumOptimizer(rate, 0.5).minimize(loss, global_step)

random = np.random.default_rng(0)
with tf.Session() as session:
    tf.global_variables_initializer().run()
    for step in range(40):
        batch = random.normal(size=(16, 3))
        _, value = session.run([train, loss], {x: batch, y: batch @ [1, -2, 3] + 4})
        if step % 8 == 0:
            print(f"step {global_step.eval()}: rate {rate.eval():.4f}, loss {value:.3f}")
    fitted = session.run({"weights": weights, "bias": bias})
    print(np.round(fitted["weights"], 3), f"{fitted['bias']:.3f}")
