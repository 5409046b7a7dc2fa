#include "compiler/backend/Contractions.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

static constexpr int64_t kMostColumnsToSum = 2;

bool isNarrow(MatMulOp op) {
  int64_t columns = op.getType().getShape().back();
  return ShapedType::isStatic(columns) && columns <= kMostColumnsToSum;
}

Tensor multiplyBySumming(MatMulOp op, Emitter &emitter) {
  Tensor left = emitter.wrap(op.getLhs());
  Tensor right = emitter.wrap(op.getRhs());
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

Tensor takePadding(ConvOp conv, Tensor images) {
  Emitter &emitter = images.getEmitter();
  Tensor result = emitter.wrap(conv);
  Shape lows(images.rank(), 0);
  Shape padded = images.shape();
  for (auto [index, stride, dilation] : llvm::enumerate(conv.getStrides(), conv.getDilations())) {
    auto axis = static_cast<int64_t>(index) + 1;
    Size span = (emitter.wrap(conv.getFilter()).size(axis - 1) - 1) * dilation + 1;
    lows[axis] = conv.getLows().empty() ? 0 : emitter.sizes.wrap(conv.getLows()[index]);
    padded[axis] = maximum((result.size(axis) - 1) * stride + span, 0);
  }
  conv.getLowsMutable().clear();
  return images.pad(images.scalar(0.0), lows, padded);
}

} // namespace sluice
