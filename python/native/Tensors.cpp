#include "python/native/Tensors.h"

#include "python/native/Dlpack.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace sluice::python {

namespace {
/// The memory of an output.
struct Buffer {
  PyObject base;
  sluice_tensor tensor;
  const sluice_api *api;
  PyObject *library;
};
} // namespace

static PyObject *bufferType = nullptr;

static int lendBuffer(PyObject *self, Py_buffer *view, int flags) {
  const sluice_tensor &tensor = reinterpret_cast<Buffer *>(self)->tensor;
  if (tensor.device_type == SLUICE_DEVICE_CUDA) {
    PyErr_SetString(PyExc_BufferError, "it is in the GPU's memory");
    return -1;
  }
  return PyBuffer_FillInfo(view, self, tensor.data, static_cast<Py_ssize_t>(tensor.capacity), 0, flags);
}

static void freeBuffer(PyObject *self) {
  auto *buffer = reinterpret_cast<Buffer *>(self);
  buffer->api->release(&buffer->tensor);
  Py_DECREF(buffer->library);
  freeObject(self);
}

static PyObject *lendCapsule(PyObject *self, PyObject *) {
  return makeCapsule(reinterpret_cast<Buffer *>(self)->tensor, self);
}

static PyObject *getDevice(PyObject *self, PyObject *) {
  const sluice_tensor &tensor = reinterpret_cast<Buffer *>(self)->tensor;
  return Py_BuildValue("ii", tensor.device_type, tensor.device_id);
}

PyObject *makeBufferType() {
  static PyMethodDef methods[] = {
      {"capsule", lendCapsule, METH_NOARGS}, {"device", getDevice, METH_NOARGS}, {}};
  static PyType_Slot slots[] = {makeSlot(Py_bf_getbuffer, lendBuffer),
                                makeSlot(Py_tp_dealloc, freeBuffer),
                                {Py_tp_methods, methods},
                                {}};
  static PyType_Spec spec = {"sluice._native.Buffer", sizeof(Buffer), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             slots};
  return bufferType = PyType_FromSpec(&spec);
}

static int64_t countElements(const sluice_tensor &tensor) {
  return std::accumulate(tensor.shape, tensor.shape + tensor.rank, int64_t{1}, std::multiplies());
}

bool Input::setRank(Py_ssize_t rank) {
  tensor.rank = static_cast<int32_t>(rank);
  return rank <= SLUICE_MAX_RANK ||
         PyErr_Format(PyExc_ValueError, "an array can have at most %d axes", SLUICE_MAX_RANK);
}

bool Input::borrowStrings(PyObject *value) {
  PyObject *items = nullptr;
  PyObject *sizes = nullptr;
  if (!PyArg_ParseTuple(value, "O!O!", &PyTuple_Type, &items, &PyTuple_Type, &sizes) ||
      !setRank(PyTuple_Size(sizes)))
    return false;
  for (int32_t axis = 0; axis < tensor.rank; ++axis)
    tensor.shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(sizes, axis));
  for (int64_t index = 0, count = countElements(tensor); index < count; ++index) {
    PyObject *item = PyTuple_GetItem(items, index);
    char *data = nullptr;
    Py_ssize_t length = 0;
    if (!item || PyBytes_AsStringAndSize(item, &data, &length) != 0)
      return false;
    strings.push_back({data, static_cast<size_t>(length)});
  }
  tensor.data = strings.data();
  return !PyErr_Occurred();
}

bool Input::borrow(PyObject *value, int32_t dtype) {
  tensor.dtype = dtype;
  if (dtype == SLUICE_STRING)
    return borrowStrings(value);
  if (PyCapsule_CheckExact(value))
    return readCapsule(value, tensor);
  if (PyObject_GetBuffer(value, &buffer, PyBUF_C_CONTIGUOUS) != 0 || !setRank(buffer.ndim))
    return false;
  tensor.data = buffer.buf;
  std::copy_n(buffer.shape, buffer.ndim, tensor.shape);
  return true;
}

static PyObject *listSizes(const int64_t *shape, int32_t rank) {
  return makeList(rank, [&](Py_ssize_t axis) { return PyLong_FromLongLong(shape[axis]); });
}

static PyObject *takeData(sluice_tensor &tensor, const sluice_api &api, PyObject *library) {
  if (tensor.dtype == SLUICE_STRING)
    return makeList(countElements(tensor), [&](Py_ssize_t index) {
      auto [data, length] = static_cast<const sluice_string *>(tensor.data)[index];
      return PyBytes_FromStringAndSize(data, static_cast<Py_ssize_t>(length));
    });
  auto *buffer = PyObject_New(Buffer, reinterpret_cast<PyTypeObject *>(bufferType));
  if (!buffer)
    return nullptr;
  buffer->tensor = tensor;
  buffer->api = &api;
  buffer->library = Py_NewRef(library);
  tensor.owner = nullptr;
  return &buffer->base;
}

PyObject *adoptOutput(sluice_tensor &tensor, const sluice_api &api, PyObject *library) {
  Reference sizes(listSizes(tensor.shape, tensor.rank));
  Reference data(sizes ? takeData(tensor, api, library) : nullptr);
  return data ? PyTuple_Pack(2, data.get(), sizes.get()) : nullptr;
}

PyObject *decode(const char *text) {
  return PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "backslashreplace");
}

PyObject *describeTensor(const sluice_tensor_info &info) {
  return Py_BuildValue("NiN", decode(info.name), info.dtype, listSizes(info.shape, info.rank));
}

} // namespace sluice::python
