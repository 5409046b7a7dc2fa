"""A loop follows the Collatz sequence, and keeps its statistics in variables."""

import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
start = tf.placeholder(tf.int32, [])
steps = tf.Variable(0)
highest = tf.Variable(0, use_resource=True)


def advance(number):
    following = tf.cond(tf.equal(number % 2, 0), lambda: number // 2, lambda: 3 * number + 1)
    updates = [tf.assign_add(steps, 1), tf.assign(highest, tf.maximum(highest, following))]
    with tf.control_dependencies(updates):
        return tf.identity(following)


last = tf.while_loop(lambda number: number > 1, advance, [start], parallel_iterations=1)
with tf.Session() as session:
    try:
        steps.eval()
    except tf.errors.FailedPreconditionError:
        print("not initialized:", sorted(session.run(tf.report_uninitialized_variables())))
    session.run(tf.global_variables_initializer())
    for first in [1, 6, 27, 97]:
        print(first, last.eval({start: first}), session.run((steps, highest)))
    steps.load(5)
    print(session.run(steps * 2))
