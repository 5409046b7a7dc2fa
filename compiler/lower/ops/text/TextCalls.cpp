#include "compiler/lower/ops/text/TextCalls.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

Tensor makeText(Node &node, StringRef text) { return node.program.makeStrings(node.emit, text, {}); }

Tensor passAttribute(Node &node, StringRef name) {
  Attribute value = node.get(name);
  if (auto list = dyn_cast<ArrayAttr>(value))
    return node.program.makeStrings(node.emit, llvm::to_vector(list.getAsValueRange<StringAttr>()),
                                    static_cast<int64_t>(list.size()));
  if (isa<StringAttr>(value))
    return makeText(node, node.text(name));
  return node.emit.integer(isa<BoolAttr>(value) ? static_cast<int64_t>(node.flag(name)) : node.integer(name));
}

std::optional<int64_t> choose(Node &node, StringRef name, ArrayRef<StringRef> choices) {
  if (const StringRef *found = llvm::find(choices, node.text(name)); found != choices.end())
    return found - choices.begin();
  (void)node.fail("{0} is '{1}', but must be '{2}'", name, node.text(name), llvm::join(choices, "' or '"));
  return std::nullopt;
}

bool isBetween(Node &node, StringRef name, int64_t least, int64_t most) {
  int64_t value = node.integer(name);
  return (least <= value && value <= most) ||
         succeeded(node.fail("{0} is {1}, but must be from {2} to {3}", name, value, least, most));
}

bool isOneOf(Node &node, Type element, ArrayRef<sluice_dtype> allowed) {
  return llvm::is_contained(allowed, getDType(element)) ||
         succeeded(node.fail("it is not defined on {0}", describeElement(element)));
}

Tensor getSingle(Node &node, size_t index) {
  Tensor input = node.input(index);
  node.emit.require(isEqual(input.count(), 1), "input " + Twine(index) + " must have one element, but has {}",
                    input.count());
  return input.reshape({});
}

TensorType findRecordedShape(Node &node, size_t output) {
  SmallVector<TensorType> candidates;
  if (auto shapes = dyn_cast_or_null<ArrayAttr>(node.get("_output_shapes")); shapes && output < shapes.size())
    if (auto shape = dyn_cast<TypeAttr>(shapes[output]))
      candidates.push_back(dyn_cast<TensorType>(shape.getValue()));
  for (Operation *user : node.op->getResult(output).getUsers())
    if (auto check = dyn_cast<graph::NodeOp>(user); check && graph::isOp(check, "EnsureShape"))
      candidates.push_back(graph::getShapeSetting(check, "shape"));
  auto *found = llvm::find_if(candidates, [](TensorType shape) { return shape && shape.hasRank(); });
  return found == candidates.end() ? nullptr : *found;
}

std::optional<int64_t> chooseParsedRank(Node &node, Tensor serialized, int64_t lowest) {
  return node.state.choose(&node.state, {lowest, kHighestOpenRank}, "the rank of the serialized tensor", [&] {
    return maximum(readSize(callFor(node.emit.builder.getI64Type(), {}, "parsed_rank", serialized)), lowest);
  });
}

Tensor callFor(Type element, ArrayRef<Size> shape, StringRef callee, ArrayRef<Tensor> inputs,
               const CallOptions &options) {
  return inputs.front().getEmitter().call(callee, inputs, {{element, Shape(shape)}}, options).front();
}

RaggedRows callRagged(Type element, Size rows, StringRef callee, ArrayRef<Tensor> inputs) {
  Emitter &emit = inputs.front().getEmitter();
  ValueRange outputs =
      emit.callAllocating(callee, inputs,
                          {RankedTensorType::get(ShapedType::kDynamic, element),
                           RankedTensorType::get((rows + 1).getStatic(), emit.builder.getI64Type())});
  return {emit.wrap(outputs[0]), emit.wrap(outputs[1]).reshape(rows + 1)};
}

Results toSparse(Tensor values, ArrayRef<Tensor> splits) {
  Type i64 = splits.front().element();
  int64_t rank = std::ssize(splits) + 1;
  SmallVector<Tensor> outputs =
      values.getEmitter().call("splits_to_indices", splits, {{i64, {values.count(), rank}}, {i64, {rank}}});
  return {outputs[0], values, outputs[1]};
}

Tensor formatIntegers(Tensor x) {
  Emitter &emit = x.getEmitter();
  return callEach(getStringType(emit.builder.getContext()), "as_string",
                  {x, emit.integer(0), emit.integer(-1), emit.integer(-1), emit.integer('f')});
}

Tensor joinStrings(Node &node, StringRef separator, ArrayRef<Tensor> parts) {
  Shape shape;
  for (Tensor part : parts)
    shape = broadcastShapes(node.emit, shape, part.shape());
  SmallVector<Tensor> inputs = {makeText(node, separator)};
  for (Tensor part : parts)
    inputs.push_back(part.broadcastTo(shape));
  return callFor(inputs.front().element(), shape, "string_join", inputs);
}

} // namespace sluice::lower
