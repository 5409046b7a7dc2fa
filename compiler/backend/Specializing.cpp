#include "compiler/backend/Specializing.h"
#include "dialects/common/Processes.h"
#include "dialects/common/Weights.h"
#include "runtime/base/Half.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

static constexpr int64_t kMostColumnsToSum = 2;

bool isNarrow(MatMulOp op) {
  int64_t columns = op.getType().getShape().back();
  return ShapedType::isStatic(columns) && columns <= kMostColumnsToSum;
}

Tensor multiplyBySumming(MatMulOp op, Emitter &emitter) {
  Tensor left = emitter.wrap(op.getLhs()).to(op.getTypes().accumulator);
  Tensor right = emitter.wrap(op.getRhs()).to(op.getTypes().accumulator);
  int64_t rank = left.rank();
  auto isTransposed = [&](Tensor matrix) {
    auto transpose = matrix.getValue().getDefiningOp<TransposeOp>();
    return transpose && transpose.getPermutation()[rank - 2] == rank - 1;
  };
  if (isTransposed(left) && right.size(-1) == 1)
    return (left.moveAxis(rank - 1, rank - 2) * right).reduce(Function::Add, rank - 2).insertAxis(rank - 1);
  if (isNarrow(op) || isTransposed(right))
    return (left.insertAxis(rank - 1) * right.moveAxis(rank - 1, rank - 2).insertAxis(rank - 2))
        .reduce(Function::Add, rank);
  return (left.moveAxis(rank - 1, rank - 2) * right).reduce(Function::Add, rank - 2, /*keep=*/true);
}

static bool holdsExactly(Type half, ElementsAttr weights) {
  ConstantBytes content = getBytes(weights);
  for (size_t offset = 0; offset < content.bytes.size(); offset += sizeof(float)) {
    float weight = 0;
    std::memcpy(&weight, &content.bytes[offset], sizeof weight);
    float rounded = half.isF16() ? runtime::halfToFloat(runtime::floatToHalf(weight))
                                 : runtime::bfloat16ToFloat(runtime::floatToBFloat16(weight));
    if (rounded != weight)
      return false;
  }
  return true;
}

/// Whether the weights are made from numbers of the type `half`. It computes no lazy constant.
static bool descendsFrom(Type half, ElementsAttr weights) {
  ArrayRef<ElementsAttr> inputs = getRecipeInputs(weights);
  if (!weights.getElementType().isF32())
    return weights.getElementType() == half;
  if (inputs.empty())
    return holdsExactly(half, weights);
  return descendsFrom(half, *std::ranges::max_element(inputs, std::less(), [](ElementsAttr input) {
                        return input.getNumElements();
                      }));
}

bool isExactIn(Type half, ConstantOp weights) {
  ElementsAttr value = weights.getValue();
  return hasBytes(value) && (getRecipeInputs(value).empty() || descendsFrom(half, value)) &&
         holdsExactly(half, value);
}

void rewriteOnCpu(func::FuncOp function, llvm::function_ref<Tensor(Operation *, Emitter &)> rewrite) {
  bool hasGpu = getTarget(function).hasGpu();
  rewritePrimitives(function, [&](Operation *op, Emitter &emitter) {
    return !hasGpu || isKeptOnHost(op) ? rewrite(op, emitter) : Tensor();
  });
}

void rewriteOnGpu(func::FuncOp function, llvm::function_ref<Tensor(Operation *, Emitter &)> rewrite) {
  rewritePrimitives(function, [&](Operation *op, Emitter &emitter) {
    return isKeptOnHost(op) ? Tensor() : rewrite(op, emitter);
  });
}

Value repack(Tensor plain, int64_t axis, int64_t groups, int64_t panelWidth, int64_t interleaved) {
  Emitter &emitter = plain.getEmitter();
  Shape panels = plain.shape();
  Size columns = std::exchange(panels.back(), panelWidth);
  panels.insert(panels.begin() + axis, groups * ceilDiv(floorDiv(columns, groups), panelWidth));
  Tensor packed =
      emitter.create<prim::PackOp>(plain.element(), panels, plain.getValue(), axis, groups, interleaved);
  return emitter
      .create<prim::UnpackOp>(plain.element(), plain.shape(), packed.getValue(), axis, groups, interleaved)
      .getValue();
}

Value repeatPackedWeights(prim::UnpackOp unpack, OpBuilder &builder) {
  Value packed = builder.clone(*unpack.getInput().getDefiningOp())->getResult(0);
  Operation *copy = builder.clone(*unpack);
  copy->setOperand(0, packed);
  return copy->getResult(0);
}

Value SharedPackings::get(Tensor weights, int64_t variant, llvm::function_ref<Value()> make) {
  auto constant = weights.getValue().getDefiningOp<prim::ConstantOp>();
  if (!constant)
    return make();
  prim::UnpackOp &first = made[{constant.getValue(), variant}];
  if (!first) {
    Value panels = make();
    if (auto unpack = panels.getDefiningOp<prim::UnpackOp>();
        unpack && unpack.getInput().getDefiningOp<prim::ConstantOp>())
      first = unpack;
    return panels;
  }
  return repeatPackedWeights(first, weights.getEmitter().builder);
}

} // namespace sluice
