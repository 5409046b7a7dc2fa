#include "python/native/Dlpack.h"

#include <dlpack/dlpack.h>

#include <algorithm>

namespace sluice::python {

/// A consumer that takes the tensor over renames the capsule.
static constexpr const char *kCapsuleName = "dltensor";
/// `kDLBool`, which is newer than Debian's header.
static constexpr uint8_t kBoolCode = 6;

static DLDataType describeDType(int32_t dtype) {
  static constexpr std::pair<int32_t, DLDataType> kTypes[] = {
      {SLUICE_BOOL, {kBoolCode, 8, 1}},          {SLUICE_BFLOAT16, {kDLBfloat, 16, 1}},
      {SLUICE_FLOAT16, {kDLFloat, 16, 1}},       {SLUICE_FLOAT32, {kDLFloat, 32, 1}},
      {SLUICE_FLOAT64, {kDLFloat, 64, 1}},       {SLUICE_INT8, {kDLInt, 8, 1}},
      {SLUICE_INT16, {kDLInt, 16, 1}},           {SLUICE_INT32, {kDLInt, 32, 1}},
      {SLUICE_INT64, {kDLInt, 64, 1}},           {SLUICE_UINT8, {kDLUInt, 8, 1}},
      {SLUICE_UINT16, {kDLUInt, 16, 1}},         {SLUICE_UINT32, {kDLUInt, 32, 1}},
      {SLUICE_UINT64, {kDLUInt, 64, 1}},         {SLUICE_COMPLEX64, {kDLComplex, 64, 1}},
      {SLUICE_COMPLEX128, {kDLComplex, 128, 1}},
  };
  for (auto [own, theirs] : kTypes)
    if (own == dtype)
      return theirs;
  return {};
}

static bool isDense(const DLTensor &given) {
  int64_t stride = 1;
  for (int axis = given.ndim; given.strides && axis-- > 0; stride *= given.shape[axis])
    if (given.shape[axis] != 1 && given.strides[axis] != stride)
      return std::count(given.shape, given.shape + given.ndim, 0) > 0;
  return true;
}

bool readCapsule(PyObject *capsule, sluice_tensor &tensor) {
  auto *managed = static_cast<DLManagedTensor *>(PyCapsule_GetPointer(capsule, kCapsuleName));
  if (!managed)
    return false;
  const DLTensor &given = managed->dl_tensor;
  DLDataType wanted = describeDType(tensor.dtype);
  if (given.dtype.code != wanted.code || given.dtype.bits != wanted.bits || given.dtype.lanes != 1)
    return PyErr_Format(PyExc_BufferError, "must have exactly the model's dtype");
  if (given.ndim > SLUICE_MAX_RANK || !isDense(given))
    return PyErr_Format(PyExc_BufferError, "must be contiguous, with at most %d axes", SLUICE_MAX_RANK);
  tensor.data = static_cast<char *>(given.data) + given.byte_offset;
  tensor.rank = given.ndim;
  tensor.capacity = wanted.bits / 8;
  for (int axis = 0; axis < given.ndim; ++axis)
    tensor.capacity *= tensor.shape[axis] = given.shape[axis];
  tensor.device_type = given.device.device_type;
  tensor.device_id = given.device.device_id;
  return true;
}

namespace {
struct Loan {
  DLManagedTensor managed;
  int64_t shape[SLUICE_MAX_RANK];
  PyObject *owner;
};
} // namespace

/// Any thread may call it, even while Python shuts down.
static void endLoan(DLManagedTensor *managed) {
  std::unique_ptr<Loan> loan(static_cast<Loan *>(managed->manager_ctx));
  if (!Py_IsInitialized())
    return;
  PyGILState_STATE state = PyGILState_Ensure();
  Py_DECREF(loan->owner);
  PyGILState_Release(state);
}

static void freeCapsule(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, kCapsuleName))
    endLoan(static_cast<DLManagedTensor *>(PyCapsule_GetPointer(capsule, kCapsuleName)));
}

PyObject *makeCapsule(const sluice_tensor &tensor, PyObject *owner) {
  DLTensor described = {.data = tensor.data,
                        .device = {kDLCUDA, tensor.device_id},
                        .ndim = tensor.rank,
                        .dtype = describeDType(tensor.dtype)};
  auto *loan = new Loan{.managed = {described, nullptr, endLoan}, .owner = Py_NewRef(owner)};
  std::copy_n(tensor.shape, tensor.rank, loan->shape);
  loan->managed.dl_tensor.shape = loan->shape;
  loan->managed.manager_ctx = loan;
  PyObject *capsule = PyCapsule_New(&loan->managed, kCapsuleName, freeCapsule);
  if (!capsule)
    endLoan(&loan->managed);
  return capsule;
}

} // namespace sluice::python
