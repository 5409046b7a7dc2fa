// The types Instance and Container.
#include "python/native/Dlpack.h"
#include "python/native/Interpreter.h"
#include "python/native/Tensors.h"

#include <dlfcn.h>

namespace sluice::python {

namespace {
/// The first instance that enters it makes it.
struct Container {
  PyObject base;
  sluice_container *handle;
  const sluice_api *api;
  /// A list. The container may point to the code of any instance that it has had.
  PyObject *libraries;
};

struct Instance {
  PyObject base;
  sluice_instance *handle;
  const sluice_api *api;
  /// Null for a compiled model.
  const SluiceInterpreterApi *interpreter;
  /// A capsule, which closes it.
  PyObject *library;
  PyObject *container;
  bool usesGpu;
  int32_t gpu;

  const sluice_entry_info *getEntry(int32_t index) const {
    return interpreter ? interpreter->entry(handle, index) : api->entry(index);
  }
};

/// The tensors of a call's outputs. It frees those that Python has not taken.
class Outputs {
public:
  Outputs(const Instance &instance, int32_t count) : instance(instance), tensors(count) {}
  ~Outputs() {
    for (sluice_tensor &tensor : tensors)
      instance.api->release(&tensor);
  }

  sluice_tensor *at(int32_t index) { return &tensors[index]; }
  PyObject *adopt(Py_ssize_t index) { return adoptOutput(tensors[index], *instance.api, instance.library); }

  /// `place` is a capsule with the memory for an output, or else whether that is to be on the GPU.
  bool prepare(int32_t index, int32_t dtype, PyObject *place) {
    sluice_tensor &tensor = tensors[index];
    tensor.dtype = dtype;
    if (PyCapsule_CheckExact(place))
      return readCapsule(place, tensor);
    if (place == Py_True) {
      tensor.device_type = SLUICE_DEVICE_CUDA;
      tensor.device_id = instance.gpu;
    }
    return true;
  }

private:
  const Instance &instance;
  std::vector<sluice_tensor> tensors;
};
} // namespace

static PyObject *containerType = nullptr;

static Instance &asInstance(PyObject *object) { return *reinterpret_cast<Instance *>(object); }

static bool check(const sluice_api &api, sluice_status status) {
  if (status == SLUICE_OK)
    return true;
  Reference message(decode(api.error()));
  Reference errors(message ? PyImport_ImportModule("sluice.errors") : nullptr);
  Reference error(errors ? PyObject_CallMethod(errors.get(), "from_status", "iO", status, message.get())
                         : nullptr);
  if (error)
    PyErr_SetObject(reinterpret_cast<PyObject *>(Py_TYPE(error.get())), error.get());
  return false;
}

template <typename Work>
static bool run(const Instance &instance, Work work) {
  return check(*instance.api, withoutLock(work));
}

static PyObject *noneIf(bool succeeded) { return succeeded ? Py_NewRef(Py_None) : nullptr; }

static void freeContainer(PyObject *self) {
  auto *container = reinterpret_cast<Container *>(self);
  if (container->handle)
    container->api->release_container(container->handle);
  Py_XDECREF(container->libraries);
  freeObject(self);
}

PyObject *makeContainerType() {
  static PyType_Slot slots[] = {makeSlot(Py_tp_dealloc, freeContainer), {}};
  static PyType_Spec spec = {"sluice._native.Container", sizeof(Container), 0, Py_TPFLAGS_DEFAULT, slots};
  return containerType = PyType_FromSpec(&spec);
}

static bool enter(Instance &instance, PyObject *object, sluice_options &options) {
  if (!PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject *>(containerType)))
    return PyErr_Format(PyExc_TypeError, "the container must be a Container");
  instance.container = Py_NewRef(object);
  auto &container = *reinterpret_cast<Container *>(object);
  if (!container.libraries)
    container.libraries = PyList_New(0);
  bool staysLoaded = instance.interpreter != nullptr;
  if (!container.libraries || (!staysLoaded && PyList_Append(container.libraries, instance.library) != 0))
    return false;
  if (!container.handle) {
    container.api = instance.api;
    if (!check(*instance.api, instance.api->create_container(nullptr, &container.handle)))
      return false;
  }
  options.container = container.handle;
  options.shares_all = 1;
  return true;
}

static bool openLibrary(Instance &instance, const char *path, bool isInterpreter) {
  // TensorFlow offers its own RE2, giflib and zlib to the whole process. Our libraries must keep to theirs.
  void *library = dlopen(path, RTLD_NOW | RTLD_DEEPBIND | (isInterpreter ? RTLD_NODELETE : 0));
  if (!library)
    return PyErr_Format(PyExc_OSError, "%s", dlerror());
  instance.library = PyCapsule_New(
      library, nullptr, [](PyObject *capsule) { dlclose(PyCapsule_GetPointer(capsule, nullptr)); });
  if (!instance.library)
    return false;
  instance.usesGpu = dlsym(library, "sluice_model_uses_gpu") != nullptr;
  void *symbol = dlsym(library, isInterpreter ? "sluice_interpreter" : "sluice_model_api");
  if (symbol && isInterpreter) {
    instance.interpreter = static_cast<const SluiceInterpreterApi *>(symbol);
    instance.api = &instance.interpreter->rest;
  } else if (symbol) {
    instance.api = reinterpret_cast<sluice_api_function *>(symbol)(SLUICE_API_VERSION);
  }
  return instance.api || PyErr_Format(PyExc_OSError, "it is not a model that Sluice has compiled");
}

static PyObject *createInstance(PyTypeObject *type, PyObject *arguments, PyObject *) {
  const char *path = nullptr;
  const char *dump = nullptr;
  Py_ssize_t length = 0;
  PyObject *container = nullptr;
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  if (!PyArg_ParseTuple(arguments, "yz#iillO|l", &path, &dump, &length, &options.threads, &options.gpu,
                        &options.timeout_ms, &options.seed, &container, &options.allows_capture))
    return nullptr;
  Reference self(PyType_GenericAlloc(type, 0));
  if (!self)
    return nullptr;
  Instance &instance = asInstance(self.get());
  instance.gpu = options.gpu;
  if (!openLibrary(instance, path, dump != nullptr) ||
      (container != Py_None && !enter(instance, container, options)))
    return nullptr;
  bool exists = run(instance, [&] {
    return dump
               ? instance.interpreter->create({dump, static_cast<size_t>(length)}, &options, &instance.handle)
               : instance.api->create(&options, &instance.handle);
  });
  return exists ? self.release() : nullptr;
}

static void freeInstance(PyObject *self) {
  Instance &instance = asInstance(self);
  if (instance.handle)
    withoutLock([&] { instance.api->destroy(instance.handle); });
  Py_XDECREF(instance.container);
  Py_XDECREF(instance.library);
  freeObject(self);
}

static PyObject *describeEntry(PyObject *self, PyObject *arguments) {
  int32_t index = 0;
  if (!PyArg_ParseTuple(arguments, "i", &index))
    return nullptr;
  const sluice_entry_info *entry = asInstance(self).getEntry(index);
  if (!entry)
    Py_RETURN_NONE;
  auto describeAll = [](const sluice_tensor_info *ports, int32_t count) {
    return makeList(count, [&](Py_ssize_t port) { return describeTensor(ports[port]); });
  };
  return Py_BuildValue("NNN", decode(entry->name), describeAll(entry->inputs, entry->input_count),
                       describeAll(entry->outputs, entry->output_count));
}

static PyObject *describeVariable(PyObject *self, PyObject *arguments) {
  int32_t index = 0;
  if (!PyArg_ParseTuple(arguments, "i", &index))
    return nullptr;
  const sluice_tensor_info *variable = asInstance(self).api->variable(index);
  return variable ? describeTensor(*variable) : Py_NewRef(Py_None);
}

static PyObject *call(PyObject *self, PyObject *arguments) {
  const Instance &instance = asInstance(self);
  int32_t index = 0;
  PyObject *values = nullptr;
  PyObject *places = nullptr;
  if (!PyArg_ParseTuple(arguments, "iO!|O!", &index, &PyTuple_Type, &values, &PyTuple_Type, &places))
    return nullptr;
  const sluice_entry_info *entry = instance.getEntry(index);
  if (!entry || PyTuple_Size(values) != entry->input_count ||
      (places && PyTuple_Size(places) != entry->output_count))
    return PyErr_Format(PyExc_TypeError,
                        "there is no such entry, or it has another number of inputs or outputs");
  std::vector<Input> inputs(entry->input_count);
  Outputs outputs(instance, entry->output_count);
  std::vector<sluice_tensor *> tensors;
  tensors.reserve(entry->input_count + entry->output_count);
  for (int32_t input = 0; input < entry->input_count; ++input) {
    if (!inputs[input].borrow(PyTuple_GetItem(values, input), entry->inputs[input].dtype))
      return nullptr;
    tensors.push_back(&inputs[input].tensor);
  }
  for (int32_t output = 0; output < entry->output_count; ++output) {
    if (places && !outputs.prepare(output, entry->outputs[output].dtype, PyTuple_GetItem(places, output)))
      return nullptr;
    tensors.push_back(outputs.at(output));
  }
  if (!run(instance, [&] {
        return instance.api->call(instance.handle, index, tensors.data(), tensors.data() + inputs.size());
      }))
    return nullptr;
  return makeList(entry->output_count, [&](Py_ssize_t output) { return outputs.adopt(output); });
}

static PyObject *usesGpu(PyObject *self, PyObject *) {
  return PyBool_FromLong(asInstance(self).usesGpu ? 1 : 0);
}

static PyObject *getVariable(PyObject *self, PyObject *arguments) {
  const Instance &instance = asInstance(self);
  const char *name = nullptr;
  Outputs value(instance, 1);
  if (!PyArg_ParseTuple(arguments, "s", &name) ||
      !run(instance, [&] { return instance.api->get(instance.handle, name, value.at(0)); }))
    return nullptr;
  return value.adopt(0);
}

static PyObject *setVariable(PyObject *self, PyObject *arguments) {
  const Instance &instance = asInstance(self);
  const char *name = nullptr;
  int32_t dtype = 0;
  PyObject *value = nullptr;
  Input input;
  return noneIf(PyArg_ParseTuple(arguments, "siO", &name, &dtype, &value) && input.borrow(value, dtype) &&
                run(instance, [&] { return instance.api->set(instance.handle, name, &input.tensor); }));
}

static PyObject *saveState(PyObject *self, PyObject *arguments) {
  const Instance &instance = asInstance(self);
  const char *prefix = nullptr;
  return noneIf(PyArg_ParseTuple(arguments, "y", &prefix) &&
                run(instance, [&] { return instance.api->save(instance.handle, prefix); }));
}

static PyObject *restoreState(PyObject *self, PyObject *arguments) {
  const Instance &instance = asInstance(self);
  const char *path = nullptr;
  if (!PyArg_ParseTuple(arguments, "y", &path) ||
      !run(instance, [&] { return instance.api->restore(instance.handle, path); }))
    return nullptr;
  const char *missing = instance.api->error();
  return noneIf(!*missing || PyErr_WarnFormat(PyExc_UserWarning, /*stack_level=*/2, "%s", missing) == 0);
}

template <auto function>
static PyObject *apply(PyObject *self, PyObject *) {
  const Instance &instance = asInstance(self);
  return noneIf(run(instance, [&] { return (instance.api->*function)(instance.handle); }));
}

PyObject *makeInstanceType() {
  static PyMethodDef methods[] = {{"entry", describeEntry, METH_VARARGS},
                                  {"variable", describeVariable, METH_VARARGS},
                                  {"call", call, METH_VARARGS},
                                  {"uses_gpu", usesGpu, METH_NOARGS},
                                  {"get", getVariable, METH_VARARGS},
                                  {"set", setVariable, METH_VARARGS},
                                  {"save", saveState, METH_VARARGS},
                                  {"restore", restoreState, METH_VARARGS},
                                  {"reset", apply<&sluice_api::reset>, METH_NOARGS},
                                  {"cancel", apply<&sluice_api::cancel>, METH_NOARGS},
                                  {}};
  static PyType_Slot slots[] = {makeSlot(Py_tp_new, createInstance),
                                makeSlot(Py_tp_dealloc, freeInstance),
                                {Py_tp_methods, methods},
                                {}};
  static PyType_Spec spec = {"sluice._native.Instance", sizeof(Instance), 0, Py_TPFLAGS_DEFAULT, slots};
  return PyType_FromSpec(&spec);
}

} // namespace sluice::python
