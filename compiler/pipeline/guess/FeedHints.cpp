#include "compiler/pipeline/guess/FeedHints.h"

#include "dialects/graph/Nodes.h"
#include "dialects/prim/PrimOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace sluice {

using graph::NodeOp;

/// Before TensorFlow 1.2, a placeholder that had an open size kept its shape only in `_output_shapes`.
RankedTensorType getRecordedShape(OpResult tensor) {
  auto node = cast<NodeOp>(tensor.getOwner());
  if (ElementsAttr value = graph::getConstantValue(tensor))
    return dyn_cast<RankedTensorType>(value.getType());
  if (auto declared = dyn_cast_or_null<RankedTensorType>(graph::getShapeSetting(node, "shape"));
      declared && (graph::expectsFeed(node) || graph::isVariable(node)))
    return declared;
  for (StringRef name : {"output_shapes", "_output_shapes"})
    if (auto list = node.getSettings().getAs<ArrayAttr>(name); list && tensor.getResultNumber() < list.size())
      if (auto shape = dyn_cast<TypeAttr>(list[tensor.getResultNumber()]);
          shape && isa<RankedTensorType>(shape.getValue()))
        return cast<RankedTensorType>(shape.getValue());
  return nullptr;
}

void fillOpenSizes(MutableArrayRef<int64_t> sizes, ArrayRef<int64_t> known) {
  for (auto [size, other] : llvm::zip(sizes, known))
    if (ShapedType::isDynamic(size) && sizes.size() == known.size())
      size = other;
}

std::vector<SmallVector<int64_t>> findRequiredShapes(Operation *entry) {
  std::vector<SmallVector<int64_t>> shapes;
  for (const Port &port : getEntryInterface(entry).inputs)
    shapes.emplace_back(port.type.getShape());
  Block &body = cast<func::FuncOp>(entry).front();
  auto equate = [&](Value size, Value other) {
    auto dim = size.getDefiningOp<prim::DimOp>();
    auto input = dim ? dyn_cast<BlockArgument>(dim.getInput()) : nullptr;
    if (APInt number; input && matchPattern(other, m_ConstantInt(&number)))
      shapes[input.getArgNumber()][dim.getAxis()] = number.getSExtValue();
  };
  for (prim::CheckOp check : body.getOps<prim::CheckOp>()) {
    auto test = check.getCondition().getDefiningOp<arith::CmpIOp>();
    if (test && test.getPredicate() == arith::CmpIPredicate::eq) {
      equate(test.getLhs(), test.getRhs());
      equate(test.getRhs(), test.getLhs());
    }
  }
  return shapes;
}

static bool isOne(Value value) {
  auto constant =
      dyn_cast_or_null<DenseFPElementsAttr>(graph::getConstantValue(graph::skipIdentities(value)));
  return constant && constant.isSplat() && constant.getSplatValue<APFloat>().isExactlyValue(1);
}

/// `tf.random.uniform` may scale the op's numbers, and shift them.
static bool isUniform(Value value) {
  auto node = value.getDefiningOp<NodeOp>();
  if (node && graph::isAddition(node) && !node.getInputs().empty())
    node = node.getInputs().front().getDefiningOp<graph::NodeOp>();
  if (node && node.getOp() == "Mul" && !node.getInputs().empty())
    node = node.getInputs().front().getDefiningOp<NodeOp>();
  return node && llvm::is_contained({"RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2"},
                                    node.getOp());
}

/// Dropout keeps an element if `uniform >= rate`, or in older releases if `floor(keep_prob + uniform)` is 1.
static StringRef findValueWithoutDropout(Value setting) {
  // Whether each is 1 minus the setting, or the setting itself.
  llvm::MapVector<Value, bool> copies;
  copies.insert({setting, false});
  for (size_t next = 0; next < copies.size(); ++next) {
    auto [copy, isComplement] = copies.begin()[next];
    for (OpOperand &use : copy.getUses()) {
      auto node = dyn_cast<NodeOp>(use.getOwner());
      if (!node || node.getOutputs().empty())
        continue;
      bool isBinary = node.getInputs().size() == 2;
      Value other = isBinary ? node.getInputs()[1 - use.getOperandNumber()] : Value();
      if (isBinary && node.getOp() == "GreaterEqual" && isUniform(other))
        return isComplement ? "1" : "0";
      if (isBinary && graph::isAddition(node) && isUniform(other))
        return isComplement ? "0" : "1";
      if (isBinary && node.getOp() == "Sub" && use.getOperandNumber() == 1 && isOne(other))
        copies.insert({node.getResult(0), !isComplement});
      else if (graph::isView(node) || llvm::is_contained({"Cast", "Select", "SelectV2"}, node.getOp()))
        for (Value output : node.getOutputs().take_front(graph::isOp(node, "Switch") ? 2 : 1))
          copies.insert({output, isComplement});
    }
  }
  return "";
}

StringRef findInferenceValue(StringRef name, Value tensor) {
  if (isa<FloatType>(graph::getElement(tensor)))
    return findValueWithoutDropout(tensor);
  auto mentions = [&](std::initializer_list<StringRef> words) {
    return llvm::any_of(words, [&](StringRef word) { return name.contains_insensitive(word); });
  };
  if (!graph::getElement(tensor).isInteger(1))
    return "";
  if (mentions({"train", "phase"}))
    return "false";
  return mentions({"test", "infer"}) ? "true" : "";
}

} // namespace sluice
