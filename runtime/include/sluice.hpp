// A C++17 wrapper of sluice.h: objects that free what they own, and exceptions in place of statuses.
#pragma once

#include "sluice.h"

#include <algorithm>
#include <complex>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace sluice {

class Error : public std::runtime_error {
public:
  Error(sluice_status status, const std::string &message) : std::runtime_error(message), status(status) {}

  sluice_status status;
};

/// C++17 has no type for 16-bit floats, so those go through a `sluice_tensor`.
template <typename T>
constexpr sluice_dtype getDType() {
  if constexpr (std::is_same_v<T, bool>) {
    return SLUICE_BOOL;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr sluice_dtype kIntegers[2][4] = {{SLUICE_UINT8, SLUICE_UINT16, SLUICE_UINT32, SLUICE_UINT64},
                                              {SLUICE_INT8, SLUICE_INT16, SLUICE_INT32, SLUICE_INT64}};
    return kIntegers[std::is_signed_v<T> ? 1 : 0][sizeof(T) == 8 ? 3 : sizeof(T) / 2];
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == sizeof(float) ? SLUICE_FLOAT32 : SLUICE_FLOAT64;
  } else if constexpr (std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>) {
    return sizeof(T) == sizeof(std::complex<float>) ? SLUICE_COMPLEX64 : SLUICE_COMPLEX128;
  } else {
    static_assert(std::is_same_v<T, sluice_string>, "a tensor cannot hold this type");
    return SLUICE_STRING;
  }
}

/// An input. It only points to its elements, which must outlive the call.
class View {
public:
  View(const sluice_tensor &tensor) : tensor(tensor) {}

  template <typename T>
  View(const T *elements, const std::vector<int64_t> &shape) {
    if (shape.size() > SLUICE_MAX_RANK)
      throw Error(SLUICE_INVALID_ARGUMENT, "INVALID_ARGUMENT: the tensor has too many axes");
    tensor.data = const_cast<T *>(elements);
    tensor.dtype = getDType<T>();
    tensor.rank = static_cast<int32_t>(shape.size());
    std::copy(shape.begin(), shape.end(), tensor.shape);
  }

  template <typename T>
  View(const std::vector<T> &elements, const std::vector<int64_t> &shape) : View(elements.data(), shape) {
    if (size() != elements.size())
      throw Error(SLUICE_INVALID_ARGUMENT, "INVALID_ARGUMENT: the shape does not fit the number of elements");
  }

  const sluice_tensor &get() const { return tensor; }
  std::vector<int64_t> shape() const { return {tensor.shape, tensor.shape + tensor.rank}; }

  size_t size() const {
    size_t count = 1;
    for (int32_t axis = 0; axis < tensor.rank; ++axis)
      count *= static_cast<size_t>(tensor.shape[axis]);
    return count;
  }

  template <typename T>
  const T *data() const {
    if (tensor.dtype != getDType<T>())
      throw Error(SLUICE_INVALID_ARGUMENT, "INVALID_ARGUMENT: the tensor has elements of another type");
    return static_cast<const T *>(tensor.data);
  }

protected:
  View() = default;

  sluice_tensor tensor = {};
};

/// An input with its name, as in `{"mask", {mask, {1, 128}}}`. The only input of an entry needs no name.
class Input {
public:
  Input(std::string_view name, const View &value) : name(name), value(value) {}

  Input(const View &value) : value(value) {}
  Input(const sluice_tensor &tensor) : value(tensor) {}
  template <typename T>
  Input(const T *elements, const std::vector<int64_t> &shape) : value(elements, shape) {}
  template <typename T>
  Input(const std::vector<T> &elements, const std::vector<int64_t> &shape) : value(elements, shape) {}

private:
  friend class Model;

  std::string name;
  View value;
};

namespace detail {

inline std::string listNames(const sluice_tensor_info *ports, int32_t count) {
  std::string names;
  for (int32_t index = 0; index < count; ++index)
    names += std::string(index == 0 ? "" : ", ") + ports[index].name;
  return count == 0 ? "none" : names;
}

/// The position of an input or an output. A final `:0` may be left out of its name.
inline size_t findPort(const sluice_tensor_info *ports, int32_t count, std::string_view name,
                       const char *kind) {
  for (const std::string &spelling : {std::string(name), std::string(name) + ":0"})
    for (int32_t index = 0; index < count; ++index)
      if (spelling == ports[index].name || spelling == std::string(ports[index].name) + ":0")
        return static_cast<size_t>(index);
  throw Error(SLUICE_INVALID_ARGUMENT, std::string("INVALID_ARGUMENT: there is no ") + kind + " '" +
                                           std::string(name) + "'; the entry has " + listNames(ports, count));
}

} // namespace detail

/// An output, which owns its elements. It may outlive its model's instance, but not the model's library.
class Tensor : public View {
public:
  Tensor() = default;
  Tensor(Tensor &&other) noexcept { swap(other); }
  Tensor &operator=(Tensor other) noexcept {
    swap(other);
    return *this;
  }
  ~Tensor() {
    if (api)
      api->release(&tensor);
  }

private:
  friend class Model;

  void swap(Tensor &other) noexcept {
    std::swap(tensor, other.tensor);
    std::swap(api, other.api);
  }

  /// For a call to fill. Another model's memory is not handed on.
  sluice_tensor *lendTo(const sluice_api *borrower) {
    if (api != borrower)
      *this = Tensor();
    api = borrower;
    return &tensor;
  }

  const sluice_api *api = nullptr;
};

/// The outputs of a call, by name or in the order of the model's header.
class Outputs : public std::vector<Tensor> {
public:
  using std::vector<Tensor>::operator[];
  Tensor &operator[](std::string_view name) { return (*this)[find(name)]; }
  const Tensor &operator[](std::string_view name) const { return (*this)[find(name)]; }

private:
  friend class Model;

  size_t find(std::string_view name) const {
    return detail::findPort(ports, static_cast<int32_t>(std::min(size(), count)), name, "output");
  }

  const sluice_tensor_info *ports = nullptr;
  size_t count = 0;
};

/// The inputs of a call, in any order.
class Inputs : public std::vector<Input> {
public:
  Inputs() = default;
  Inputs(std::initializer_list<Input> inputs) : std::vector<Input>(inputs) {}
  Inputs(const std::vector<View> &inputs) : std::vector<Input>(inputs.begin(), inputs.end()) {}
};

/// An instance. It takes calls from several threads.
class Model {
public:
  /// `getApi` is the model's `NAME_api`.
  explicit Model(sluice_api_function *getApi, const sluice_options &options = SLUICE_DEFAULT_OPTIONS)
      : api(getApi(SLUICE_API_VERSION)), instance(nullptr, nullptr) {
    if (!api)
      throw Error(SLUICE_FAILED_PRECONDITION, "FAILED_PRECONDITION: the model is older than this header");
    sluice_instance *created = nullptr;
    check(api->create(&options, &created));
    instance = {created, api->destroy};
  }

  Outputs call(std::string_view entry, const Inputs &inputs) {
    Outputs outputs;
    call(entry, inputs, outputs);
    return outputs;
  }

  /// These reuse the memory of an earlier call's outputs.
  void call(std::string_view entry, const Inputs &inputs, Outputs &outputs) {
    const sluice_entry_info &info = *api->entry(findEntry(entry));
    call(entry, inputs, static_cast<std::vector<Tensor> &>(outputs));
    outputs.ports = info.outputs;
    outputs.count = outputs.size();
  }
  void call(std::string_view entry, const Inputs &inputs, std::vector<Tensor> &outputs) {
    int32_t index = findEntry(entry);
    const sluice_entry_info &info = *api->entry(index);
    std::vector<const sluice_tensor *> sources = arrange(info, inputs);
    outputs.resize(static_cast<size_t>(info.output_count));
    std::vector<sluice_tensor *> targets;
    for (Tensor &output : outputs)
      targets.push_back(output.lendTo(api));
    check(api->call(instance.get(), index, sources.data(), targets.data()));
  }

  Tensor get(const std::string &variable) {
    Tensor value;
    check(api->get(instance.get(), variable.c_str(), value.lendTo(api)));
    return value;
  }
  void set(const std::string &variable, const View &value) {
    check(api->set(instance.get(), variable.c_str(), &value.get()));
  }
  void save(const std::string &prefix) { check(api->save(instance.get(), prefix.c_str())); }
  void restore(const std::string &path) { check(api->restore(instance.get(), path.c_str())); }
  void reset() { check(api->reset(instance.get())); }
  void cancel() { check(api->cancel(instance.get())); }

private:
  void check(sluice_status status) const {
    if (status != SLUICE_OK)
      throw Error(status, api->error());
  }

  /// Several inputs are never taken by position, since a signature's are in the order of the alphabet.
  static std::vector<const sluice_tensor *> arrange(const sluice_entry_info &info, const Inputs &inputs) {
    auto refuse = [&](const std::string &problem) {
      return Error(SLUICE_INVALID_ARGUMENT, "INVALID_ARGUMENT: the entry '" + std::string(info.name) + "' " +
                                                problem + ": " +
                                                detail::listNames(info.inputs, info.input_count));
    };
    std::vector<const sluice_tensor *> sources(static_cast<size_t>(info.input_count));
    if (inputs.size() != sources.size())
      throw refuse("takes " + std::to_string(info.input_count) + " inputs");
    for (const Input &input : inputs) {
      if (input.name.empty() && sources.size() > 1)
        throw refuse("has several inputs, so give each as {\"name\", value}");
      size_t position =
          input.name.empty() ? 0 : detail::findPort(info.inputs, info.input_count, input.name, "input");
      if (std::exchange(sources[position], &input.value.get()))
        throw refuse("is given '" + input.name + "' twice, and needs each of these once");
    }
    return sources;
  }

  int32_t findEntry(std::string_view name) const {
    std::string known;
    for (int32_t index = 0; api->entry(index); ++index)
      if (name == api->entry(index)->name)
        return index;
    for (int32_t index = 0; api->entry(index); ++index)
      known += std::string(index == 0 ? "" : ", ") + api->entry(index)->name;
    throw Error(SLUICE_NOT_FOUND,
                "NOT_FOUND: there is no entry '" + std::string(name) + "'; the model has " + known);
  }

  const sluice_api *api;
  std::unique_ptr<sluice_instance, void (*)(sluice_instance *)> instance;
};

} // namespace sluice
