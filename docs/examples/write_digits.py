"""Writes the handwritten digits that scikit-learn ships as .npy files, with a fifth of them held out.

They are the UCI "Optical Recognition of Handwritten Digits" data of E. Alpaydin and C. Kaynak.
"""

import numpy as np
from sklearn.datasets import load_digits

digits = load_digits()
images = (digits.images / 16).astype(np.float32)[..., np.newaxis]
is_held_out = np.arange(len(images)) % 5 == 0
for name, rows in [("train", ~is_held_out), ("test", is_held_out)]:
    np.save(f"{name}_images.npy", images[rows])
    np.save(f"{name}_labels.npy", digits.target[rows].astype(np.int64))
