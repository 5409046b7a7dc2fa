// The module `sluice._native`, which `_native.pyi` describes.
#include "python/native/Objects.h"

using namespace sluice::python;

PyMODINIT_FUNC PyInit__native() { // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)
  static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT, .m_name = "sluice._native", .m_size = -1};
  Reference module(PyModule_Create(&definition));
  if (!module)
    return nullptr;
  for (auto makeType : {makeBufferType, makeContainerType, makeInstanceType}) {
    auto *type = reinterpret_cast<PyTypeObject *>(makeType());
    if (!type || PyModule_AddType(module.get(), type) != 0)
      return nullptr;
  }
  return module.release();
}
