// Tensors on their way between Python and a model.
#pragma once

#include "python/native/Objects.h"

#include <vector>

namespace sluice::python {

/// Lends the memory of Python's objects to a call.
class Input {
public:
  Input() = default;
  Input(const Input &) = delete;
  Input &operator=(const Input &) = delete;
  ~Input() { PyBuffer_Release(&buffer); }

  /// Numbers are a dense buffer, or a capsule of DLPack. Strings are a tuple of bytes with a tuple of sizes.
  /// `value` must outlive this.
  bool borrow(PyObject *value, int32_t dtype);

  sluice_tensor tensor = {};

private:
  bool borrowStrings(PyObject *value);
  bool setRank(Py_ssize_t rank);

  Py_buffer buffer = {};
  std::vector<sluice_string> strings;
};

/// Gives a buffer, or a list of bytes, with a list of sizes. It takes over the tensor's memory unless it
/// fails, and keeps `library` for as long as that lasts.
PyObject *adoptOutput(sluice_tensor &tensor, const sluice_api &api, PyObject *library);

/// Gives the name, the dtype and the sizes.
PyObject *describeTensor(const sluice_tensor_info &info);

/// Text from a model need not be UTF-8.
PyObject *decode(const char *text);

/// A list of `make(0)`, `make(1)` and so on.
template <typename Make>
PyObject *makeList(Py_ssize_t count, Make make) {
  Reference list(PyList_New(count));
  for (Py_ssize_t index = 0; list && index < count; ++index) {
    PyObject *item = make(index);
    if (!item)
      return nullptr;
    PyList_SetItem(list.get(), index, item);
  }
  return list.release();
}

} // namespace sluice::python
