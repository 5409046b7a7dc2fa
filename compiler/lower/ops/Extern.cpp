// Custom ops, which call a C function of the user.
#include "compiler/lower/OpRecord.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Printable.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

/// Null for what a function cannot be given.
static Attribute toElement(Attribute item) {
  auto type = dyn_cast<TypeAttr>(item);
  if (std::optional<sluice_dtype> dtype = type ? getDType(getLoweredElement(type.getValue())) : std::nullopt)
    return Builder(item.getContext()).getI32IntegerAttr(*dtype);
  return isa<IntegerAttr, FloatAttr, StringAttr>(item) ? item : nullptr;
}

/// Null for an attribute that has no form as a tensor, such as a function or a list of shapes.
static Tensor toTensor(Node &node, Attribute setting) {
  if (auto tensor = dyn_cast<ElementsAttr>(setting))
    return getDType(getLoweredElement(tensor.getElementType())) ? node.program.makeConstant(node.emit, tensor)
                                                                : Tensor();
  auto type = dyn_cast<TypeAttr>(setting);
  if (auto shape = type ? dyn_cast<RankedTensorType>(type.getValue()) : nullptr)
    setting = node.emit.builder.getI64ArrayAttr(llvm::map_to_vector(
        shape.getShape(), [](int64_t size) { return ShapedType::isDynamic(size) ? SLUICE_DYNAMIC : size; }));

  auto list = dyn_cast<ArrayAttr>(setting);
  auto items = llvm::map_to_vector(list ? list.getValue() : ArrayRef(setting), toElement);
  Axes shape(list ? 1 : 0, std::ssize(items));
  if (items.empty())
    return node.emit.constant(HostTensor(node.emit.builder.getI64Type(), shape));
  auto getType = [](Attribute item) { return item ? cast<TypedAttr>(item).getType() : Type(); };
  if (!items.front() || !llvm::all_equal(llvm::map_range(items, getType)))
    return {};
  if (!isa<StringAttr>(items.front()))
    return node.emit.constant(DenseElementsAttr::get(RankedTensorType::get(shape, getType(items[0])), items));
  auto texts = llvm::map_to_vector(items, [](Attribute item) { return cast<StringAttr>(item).getValue(); });
  return node.program.makeStrings(node.emit, texts, shape);
}

static bool isHandle(Value value) {
  return isa<graph::ResourceType, graph::VariantType>(graph::getElement(value));
}

/// A handle that a C function has made is the int64 that it gave. Of a variable, it gets the value.
static Tensor passHandle(Node &node, size_t input) {
  const LoweredValue &handle = node.lowered(input);
  if (handle.list || (!handle.objects.empty() && !handle.objects.front()->isVariable()))
    (void)node.fail(
        "its input {0} is a list, a table or a queue of Sluice's own, which a C function cannot use", input);
  Tensor value = node.emit.hasFailed() ? Tensor() : node.state.read(handle);
  return value ? value : node.emit.integer(0);
}

/// In the order that runtime/ops/Extern.cpp expects.
static SmallVector<Tensor> listArguments(Node &node) {
  SmallVector<StringRef> names;
  SmallVector<Tensor> values;
  if (auto settings = dyn_cast_or_null<DictionaryAttr>(node.get("settings"))) {
    for (NamedAttribute setting : settings) {
      if (Tensor value = toTensor(node, setting.getValue())) {
        names.push_back(setting.getName());
        values.push_back(value);
      }
    }
  }
  Shape isUsed;
  for (Value output : graph::NodeOp(node.op).getOutputs())
    isUsed.push_back(output.use_empty() ? 0 : 1);
  SmallVector<Tensor> arguments = {
      node.program.makeStrings(node.emit, names, std::ssize(names)),
      node.emit.fromSizes(isUsed, node.emit.builder.getI64Type(), std::ssize(isUsed))};
  llvm::append_range(arguments, values);
  for (auto [index, input] : llvm::enumerate(node.inputs()))
    arguments.push_back(input ? input : passHandle(node, index));
  return arguments;
}

static Results lowerExtern(Node &node) {
  Emitter &emit = node.emit;
  emit.setSubject(emit.location,
                  llvm::formatv("node '{0}' ({1})", escapeUnprintable(graph::NodeOp(node.op).getName()),
                                escapeUnprintable(node.text("op"))));
  auto shapes = cast<ArrayAttr>(node.get("output_shapes"));
  if (shapes.size() != node.outputs.size())
    return node.fail("it must have a shape for each output");
  const Tensor *first = llvm::find_if(node.inputs(), [](Tensor input) { return static_cast<bool>(input); });
  SmallVector<Type> types;
  for (auto [index, declared] : llvm::enumerate(shapes.getAsValueRange<TypeAttr>())) {
    if (isHandle(node.op->getResult(index))) {
      types.push_back(RankedTensorType::get({}, emit.builder.getI64Type()));
      continue;
    }
    auto shape = dyn_cast<RankedTensorType>(declared);
    if (!shape && first == node.inputs().end())
      return node.fail("nothing tells the rank of output {0}; give it, as in --extern '{1}={2}:{3}[?,?]'",
                       index, node.text("op"), node.text("symbol"), describeElement(node.outputType(index)));
    Axes sizes = shape ? Axes(shape.getShape()) : Axes(first->rank(), ShapedType::kDynamic);
    types.push_back(RankedTensorType::get(sizes, node.outputType(index)));
  }
  Results results;
  for (Value output : emit.callAllocating("extern." + node.text("symbol").str(), listArguments(node), types))
    results.push_back(emit.wrap(output));
  for (auto [index, result] : llvm::enumerate(results))
    if (isHandle(node.op->getResult(index)))
      node.outputs[index] = std::exchange(result, {});
  return results;
}

ArrayRef<OpRecord> getExternOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {{"_Extern", lowerExtern, Handles | OnlyReads | Internal}};
  return kOps;
}

} // namespace sluice::lower
