#include "compiler/pipeline/Externs.h"

#include "compiler/backend/link/CNames.h"
#include "compiler/frontend/Frontend.h"
#include "compiler/support/Errors.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Nodes.h"
#include "runtime/base/Tensors.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace sluice {

static std::optional<sluice_dtype> parseDType(StringRef name) {
  for (int32_t number = SLUICE_FLOAT32; number <= SLUICE_UINT64; ++number)
    if (runtime::getDTypeBytes(number) > 0 && name == runtime::getDTypeName(number))
      return static_cast<sluice_dtype>(number);
  return std::nullopt;
}

static std::optional<ExternOption::Output> parseOutput(StringRef text) {
  auto [name, sizes] = text.split('[');
  std::optional<sluice_dtype> dtype = parseDType(name);
  if (!dtype || (name != text && !sizes.consume_back("]")))
    return std::nullopt;
  ExternOption::Output output{*dtype};
  if (name == text)
    return output;
  SmallVector<int64_t> &shape = output.shape.emplace();
  if (sizes.empty())
    return output;
  for (StringRef item : llvm::split(sizes, ',')) {
    int64_t &size = shape.emplace_back(ShapedType::kDynamic);
    if (item.trim() != "?" && (item.trim().getAsInteger(10, size) || size < 0))
      return std::nullopt;
  }
  return output;
}

Expected<ExternOption> parseExtern(StringRef text) {
  auto [target, rest] = text.split('=');
  auto [symbol, outputs] = rest.split(':');
  if (target.empty() || !isValidModelName(symbol))
    return makeError(
        "--extern takes OP=SYMBOL, where SYMBOL is a C identifier that does not start with sluice");
  ExternOption option{target.str(), symbol.str()};
  if (symbol == rest)
    return option;
  for (StringRef item : llvm::split(outputs, ':')) {
    std::optional<ExternOption::Output> output = parseOutput(item);
    if (!output)
      return makeError("'{0}' does not describe an output; write one as float32[?,3], int64[] or string",
                       item);
    option.outputs.push_back(*output);
  }
  return option;
}

static bool isKnown(Type element) { return element && !isa<graph::UnknownType>(element); }

/// What the signature of a node that takes the value asks for.
static Type inferFromConsumers(Value value, graph::SignatureTable &signatures) {
  for (OpOperand &use : value.getUses()) {
    auto user = dyn_cast<graph::NodeOp>(use.getOwner());
    const graph::Signature *signature = user ? signatures.find(user.getOp()) : nullptr;
    auto types = signature ? graph::expandPorts(signature->inputs, user.getSettings()) : std::nullopt;
    if (types && use.getOperandNumber() < types->size() && isKnown((*types)[use.getOperandNumber()]))
      return (*types)[use.getOperandNumber()];
  }
  return nullptr;
}

/// Null if nothing tells.
static Type inferElement(graph::NodeOp node, size_t port, graph::SignatureTable &signatures) {
  if (port < node.getOutputs().size()) {
    Value output = node.getOutputs()[port];
    if (isKnown(graph::getElement(output)))
      return graph::getElement(output);
    if (Type wanted = inferFromConsumers(output, signatures))
      return wanted;
  }
  if (auto type = node.getSettings().getAs<TypeAttr>("T"); type && !isa<TensorType>(type.getValue()))
    return type.getValue();
  return node.getInputs().empty() ? nullptr : graph::getElement(node.getInputs().front());
}

static Type getRecordedShape(graph::NodeOp node, size_t port) {
  auto shapes = node.getSettings().getAs<ArrayAttr>("_output_shapes");
  auto shape = shapes && port < shapes.size() ? dyn_cast<TypeAttr>(shapes[port]) : nullptr;
  return shape ? shape.getValue() : graph::getShapeType(node.getContext(), std::nullopt);
}

/// Of an op that the file does not define, only the first output and the used ones have been imported.
static Expected<size_t> countOutputs(graph::NodeOp node, const ExternOption &option) {
  size_t imported = node.getOutputs().size();
  size_t given = option.outputs.size();
  if (given != 0 && given < imported)
    return makeError("it has {0} outputs, but --extern describes {1}", imported, given);
  if (auto names = node.getSettings().getAs<IntegerAttr>(kGuessedPortsSetting);
      names && (names.getInt() > 1 || given > imported))
    return makeError(
        "it is in a function, and the file does not say in which order its outputs come; compile "
        "the SavedModel or the MetaGraph, which does");
  return std::max(imported, given);
}

static Error bind(graph::NodeOp node, const ExternOption &option, graph::SignatureTable &signatures) {
  OpBuilder builder(node);
  Expected<size_t> count = countOutputs(node, option);
  if (!count)
    return count.takeError();
  SmallVector<Type> elements;
  SmallVector<Type> shapes;
  for (size_t port = 0; port < *count; ++port) {
    const ExternOption::Output *given = option.outputs.empty() ? nullptr : &option.outputs[port];
    elements.push_back(given ? graph::getElementType(node.getContext(), given->dtype)
                             : inferElement(node, port, signatures));
    if (!isKnown(elements.back()))
      return makeError("nothing tells the type of output {0}; give it, as in --extern '{1}={2}:float32[?,?]'",
                       port, option.target, option.symbol);
    shapes.push_back(given && given->shape ? graph::getShapeType(node.getContext(), *given->shape)
                                           : getRecordedShape(node, port));
  }
  auto types = llvm::map_to_vector(elements, [](Type type) -> Type { return UnrankedTensorType::get(type); });
  graph::NodeOp bound = graph::createNode(builder, node.getLoc(), "_Extern", node.getName(), node.getInputs(),
                                          node.getAfter(), types,
                                          {{"op", node.getOpAttr()},
                                           {"symbol", builder.getStringAttr(option.symbol)},
                                           {"settings", node.getSettings()},
                                           {"Tout", builder.getTypeArrayAttr(elements)},
                                           {"output_shapes", builder.getTypeArrayAttr(shapes)}});
  for (auto [old, output] : llvm::zip_first(node.getOutputs(), bound.getOutputs()))
    old.replaceAllUsesWith(output);
  node.getDone().replaceAllUsesWith(bound.getDone());
  node.erase();
  return Error::success();
}

/// This comes last, since one such node may feed another.
static void recordInputTypes(graph::NodeOp node) {
  Builder builder(node.getContext());
  NamedAttrList settings(node.getSettings());
  settings.set("Tin", builder.getTypeArrayAttr(llvm::map_to_vector(node.getInputs(), graph::getElement)));
  node.setSettingsAttr(settings.getDictionary(node.getContext()));
}

Error bindExterns(ModuleOp module, ArrayRef<ExternOption> externs) {
  if (externs.empty())
    return Error::success();
  graph::SignatureTable signatures(module.getContext());
  DenseSet<const ExternOption *> used;
  SmallVector<graph::NodeOp> nodes;
  module.walk([&](graph::NodeOp node) { nodes.push_back(node); });
  for (graph::NodeOp node : nodes) {
    const ExternOption *ofOp = std::ranges::find(externs, node.getOp(), &ExternOption::target);
    const ExternOption *ofNode = std::ranges::find(externs, node.getName(), &ExternOption::target);
    // A node is often named after its op.
    const ExternOption *option = ofNode == externs.end() ? ofOp : ofNode;
    used.insert(ofOp);
    used.insert(ofNode);
    if (option == externs.end())
      continue;
    if (Error error = bind(node, *option, signatures))
      return makeError("{0}: {1}", graph::describeNode(node), toString(std::move(error)));
  }
  for (const ExternOption &option : externs)
    if (!used.contains(&option))
      return makeError("--extern names '{0}', but the file has no such op or node, or it is named twice",
                       option.target);
  module.walk([](graph::NodeOp node) {
    if (node.getOp() == "_Extern")
      recordInputTypes(node);
  });
  return Error::success();
}

} // namespace sluice
