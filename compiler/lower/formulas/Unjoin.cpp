#include "compiler/lower/formulas/Unjoin.h"

using namespace mlir;

namespace sluice::lower {

/// Of a slice without gaps.
static std::optional<Shape> getSliceStarts(Tensor x) {
  auto slice = x.getValue().getDefiningOp<prim::SliceOp>();
  if (!slice || llvm::any_of(slice.getStrides(), [](int64_t stride) { return stride != 1; }))
    return std::nullopt;
  return llvm::map_to_vector<4>(slice.getStarts(),
                                [&](Value start) { return x.getEmitter().sizes.wrap(start); });
}

static Tensor getSource(Tensor x) { return x.getEmitter().wrap(x.getValue().getDefiningOp()->getOperand(0)); }

/// As `concat`, but all the slices of one tensor, in order, give that.
static Tensor rejoin(ArrayRef<Tensor> parts, int64_t axis) {
  Shape reached(parts.front().rank(), 0);
  for (Tensor part : parts) {
    if (getSliceStarts(part) != reached || getSource(part).getValue() != getSource(parts.front()).getValue())
      return concat(parts, axis);
    reached[axis] = reached[axis] + part.size(axis);
  }
  Shape whole = parts.front().shape();
  whole[axis] = reached[axis];
  return whole == getSource(parts.front()).shape() ? getSource(parts.front()) : concat(parts, axis);
}

/// The block of `x` at `starts`, or null unless that is made of whole inputs of concatenations.
static Tensor findBlock(Tensor x, Shape starts, Shape shape, int depth = 0) {
  constexpr int kDeepest = 4;
  if (shape == x.shape())
    return x;
  if (depth == kDeepest)
    return {};
  if (x.getValue().getDefiningOp<prim::ReshapeOp>() && x.size(0) == 1 && shape.front() == 1 &&
      ArrayRef(x.shape()).drop_front() == ArrayRef(getSource(x).shape())) {
    Tensor block =
        findBlock(getSource(x), Shape(llvm::drop_begin(starts)), Shape(llvm::drop_begin(shape)), depth + 1);
    return block ? block.reshape(shape) : block;
  }
  auto joined = x.getValue().getDefiningOp<prim::ConcatOp>();
  if (!joined)
    return {};
  auto axis = static_cast<int64_t>(joined.getAxis());
  Size start = std::exchange(starts[axis], 0);
  Size length = shape[axis];
  Size offset = 0;
  Tensors blocks;
  for (Value input : joined.getInputs()) {
    Tensor part = x.getEmitter().wrap(input);
    shape[axis] = part.size(axis);
    if (length == x.size(axis) || (start == offset && length == shape[axis] && blocks.empty()))
      blocks.push_back(findBlock(part, starts, shape, depth + 1));
    offset = offset + shape[axis];
  }
  if (blocks.empty() || llvm::any_of(blocks, [](Tensor block) { return !block; }))
    return {};
  return blocks.size() == 1 ? blocks.front() : rejoin(blocks, axis);
}

Tensor unjoin(Tensor x) {
  std::optional<Shape> starts = getSliceStarts(x);
  Tensor block = starts ? findBlock(getSource(x), *starts, x.shape()) : Tensor();
  return block ? block : x;
}

} // namespace sluice::lower
