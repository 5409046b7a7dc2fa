// What the parts of the extension share. A function that gives null or false has raised an exception.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "sluice.h"

#include <memory>

namespace sluice::python {

struct DropReference {
  void operator()(PyObject *object) const { Py_DECREF(object); }
};

/// One reference to an object, or null.
using Reference = std::unique_ptr<PyObject, DropReference>;

template <typename Function>
PyType_Slot makeSlot(int number, Function *function) {
  return {number, reinterpret_cast<void *>(function)};
}

/// The last step of freeing an object whose type was made from a spec.
inline void freeObject(PyObject *object) {
  Reference type(reinterpret_cast<PyObject *>(Py_TYPE(object)));
  PyObject_Free(object);
}

/// Other threads run Python while `work` runs.
template <typename Work>
auto withoutLock(Work work) {
  std::unique_ptr<PyThreadState, void (*)(PyThreadState *)> state(PyEval_SaveThread(), PyEval_RestoreThread);
  return work();
}

/// These make a type, once.
PyObject *makeBufferType();
PyObject *makeContainerType();
PyObject *makeInstanceType();

} // namespace sluice::python
