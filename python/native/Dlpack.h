// Tensors in a GPU's memory, which Python's libraries hand to each other as capsules of DLPack.
#pragma once

#include "python/native/Objects.h"

namespace sluice::python {

/// Points `tensor`, which has its dtype, at what the capsule describes. That lasts as long as the capsule.
bool readCapsule(PyObject *capsule, sluice_tensor &tensor);

/// A capsule for the memory of `tensor`, which keeps `owner` until its consumer lets go.
PyObject *makeCapsule(const sluice_tensor &tensor, PyObject *owner);

} // namespace sluice::python
