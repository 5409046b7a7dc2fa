#include "compiler/pipeline/Bindings.h"

#include "compiler/graph/InnerNodes.h"
#include "compiler/graph/TensorLookup.h"
#include "compiler/support/Errors.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/Nodes.h"
#include "runtime/formats/Names.h"
#include "runtime/formats/arrays/Elements.h"
#include "runtime/formats/arrays/Inputs.h"

#include "llvm/Support/FileSystem.h"

using namespace mlir;

namespace sluice {

static llvm::Expected<ElementsAttr> readValue(const NamedValue &given, Type element) {
  std::optional<sluice_dtype> dtype = isa<graph::StringType>(element) ? SLUICE_STRING : getDType(element);
  if (!dtype)
    return makeError("a tensor of type {0} cannot be bound", describeElement(element));
  runtime::Result<runtime::Array> read =
      runtime::readInput({&given.value, 1}, {.name = given.name.c_str(), .rank = -1, .dtype = *dtype});
  if (!read)
    return makeError("{0}", read.getProblem().message);
  read = runtime::convertDefaultType(std::move(*read), *dtype);
  if (!read)
    return makeError("the value {0}", read.getProblem().message);
  auto array = std::make_shared<runtime::Array>(std::move(*read));
  if (array->dtype != *dtype)
    return makeError(
        "the tensor is {0}, but the value is {1}", describeElement(element),
        runtime::describeType(array->dtype, array->shape.data(), static_cast<int32_t>(array->shape.size())));
  auto type = RankedTensorType::get(array->shape, element);
  if (*dtype == SLUICE_STRING)
    return cast<ElementsAttr>(DenseElementsAttr::get(type, llvm::to_vector_of<StringRef>(array->strings)));
  return makeConstant(type, array->bytes, array, given.name);
}

std::string findBoundTensor(const ImportedModel &model, StringRef name) {
  for (const ModelSignature &signature : model.signatures)
    for (const SignaturePort &input : signature.inputs)
      if (input.key == name)
        return input.tensor;
  return name.str();
}

llvm::Expected<std::vector<Binding>> readBindings(ImportedModel &model, ArrayRef<NamedValue> given) {
  std::vector<Binding> bindings;
  if (given.empty() && model.assets.empty())
    return bindings;
  graph::TensorLookup lookup(
      cast<graph::FuncOp>(SymbolTable::lookupSymbolIn(*model.module, graph::kMainGraph)));
  auto isBound = [&](StringRef tensor) {
    return llvm::any_of(bindings,
                        [&](const Binding &other) { return runtime::isSameTensor(other.tensor, tensor); });
  };
  for (const NamedValue &binding : given) {
    std::string name = findBoundTensor(model, binding.name);
    Value tensor = lookup.lookup(graph::parseTensorName(name).node)
                       ? nullptr
                       : graph::findInnerTensor(*model.module, name);
    if (!tensor)
      tensor = lookup.findTensor(name, model.module->getLoc());
    if (!tensor || isBound(name))
      return makeError("--bind {0} names {1}", binding.name, tensor ? "a tensor twice" : "no tensor");
    llvm::Expected<ElementsAttr> value = readValue(binding, graph::getElement(tensor));
    if (!value)
      return makeError("--bind {0}: {1}", binding.name, toString(value.takeError()));
    bindings.push_back({name, *value});
    if (std::string file = runtime::getSourcePath(binding.value); llvm::sys::fs::is_regular_file(file))
      model.filesRead.push_back(file);
  }
  auto text = RankedTensorType::get({}, graph::StringType::get(model.module->getContext()));
  for (const auto &[tensor, path] : model.assets)
    if (lookup.lookup(graph::parseTensorName(tensor).node) && !isBound(tensor))
      bindings.push_back({tensor, cast<ElementsAttr>(DenseElementsAttr::get(text, StringRef(path)))});
  return bindings;
}

} // namespace sluice
