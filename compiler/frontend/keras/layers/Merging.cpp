// Layers that make one tensor of several.
#include "compiler/frontend/keras/Call.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

/// A tensor of a lower rank than the others gets axes after its batch.
static Tensors alignRanks(Call &call) {
  Tensors inputs = {call.input()};
  Tensor rank = emit("Rank", {inputs.front()});
  for (size_t index = 1; index < call.inputs.size(); ++index)
    rank = emit("Maximum", {rank, emit("Rank", {inputs.emplace_back(call.input(index))})});
  for (Tensor &input : inputs) {
    Tensor ones = emit("Fill", {expand(rank - emit("Rank", {input}), 0), 1});
    input = reshape(input, joinSizes({getLeadingSizes(input, 1), ones, getTrailingSizes(input, 1)}));
  }
  return inputs;
}

/// Keras used to keep the steps that all the masks keep. Now it keeps those of any, and all if one is
/// missing.
static Tensor mergeMasks(const Call &call) {
  bool isUnion = call.network.isAtLeast(3, 4);
  Tensor merged;
  for (const Masked &input : call.inputs) {
    if (!input.mask && isUnion)
      return {};
    if (input.mask)
      merged = merged ? emit(isUnion ? "LogicalOr" : "LogicalAnd", {merged, input.mask}) : input.mask;
  }
  return merged;
}

static Tensor merge(Call &call, StringRef op) {
  Tensors inputs = alignRanks(call);
  Tensor merged = inputs.front();
  for (Tensor input : llvm::drop_begin(inputs))
    merged = emit(op, {merged, input});
  call.outputMask = mergeMasks(call);
  return merged;
}

static Tensors applyAdd(Call &call) { return {merge(call, "AddV2")}; }
static Tensors applySubtract(Call &call) { return {merge(call, "Sub")}; }

static Tensors applyAverage(Call &call) {
  return {merge(call, "AddV2") / static_cast<double>(call.inputs.size())};
}

/// Since Keras 3.4 a masked factor counts as one, unless all are masked.
static Tensors applyMultiply(Call &call) {
  if (!call.network.isAtLeast(3, 4))
    return {merge(call, "Mul")};
  for (Masked &input : call.inputs)
    if (input.mask)
      input.tensor = emit("SelectV2", {expand(input.mask, -1), input.tensor, 1.0});
  Tensor product = merge(call, "Mul");
  return {call.outputMask ? emit("SelectV2", {expand(call.outputMask, -1), product, 0.0}) : product};
}

/// Since Keras 3.4 a masked value takes no part, unless all are masked.
static Tensor findExtreme(Call &call, StringRef op, double neutral) {
  if (!call.network.isAtLeast(3, 4))
    return merge(call, op);
  Tensor first = call.input();
  for (Masked &input : call.inputs)
    if (input.mask)
      input.tensor = emit("SelectV2", {expand(input.mask, -1), input.tensor, neutral});
  Tensor extreme = merge(call, op);
  return call.outputMask ? emit("SelectV2", {expand(call.outputMask, -1), extreme, first}) : extreme;
}

static Tensors applyMaximum(Call &call) { return {findExtreme(call, "Maximum", -INFINITY)}; }
static Tensors applyMinimum(Call &call) { return {findExtreme(call, "Minimum", INFINITY)}; }

static Tensors applyConcatenate(Call &call) {
  int64_t axis = call.config["axis"].integer(-1);
  bool hasFloats =
      llvm::any_of(call.inputs, [](const Masked &input) { return input.tensor.element().isFloat(); });
  Tensors parts;
  Tensors masks;
  for (size_t index = 0; index < std::max<size_t>(call.inputs.size(), 1); ++index)
    parts.push_back(hasFloats ? convert(call.input(index), call.element) : call.input(index));
  if (llvm::any_of(call.inputs, [](const Masked &input) { return input.mask.value; })) {
    for (auto [index, part] : llvm::enumerate(parts)) {
      Tensor mask = call.mask(index) ? expand(call.mask(index), -1)
                                     : call.writer.addScalar(call.writer.builder.getI1Type(), 1);
      masks.push_back(emit("BroadcastTo", {mask, emit("Shape", {part})}));
    }
    call.outputMask = reduce(call.network.isAtLeast(3, 4) ? "Any" : "All", concatenate(masks, axis), -1);
  }
  return {concatenate(parts, axis)};
}

/// Each tensor is seen as batch, other axes, and the axis of the sum.
static Tensors applyDot(Call &call) {
  static constexpr double kLeastSquare = 1e-12;
  Integers axes = call.config["axes"].integers(2, -1);
  Tensors matrices;
  SmallVector<Operand> sizes = {getLeadingSizes(call.input(), 1)};
  for (auto [index, axis] : llvm::enumerate(axes)) {
    Tensor x = call.input(index);
    if (call.config["normalize"].flag())
      x = x *
          emit("Rsqrt", {emit("Maximum", {reduce("Sum", x * x, axis, /*keepsAxes=*/true), kLeastSquare})});
    Tensor rank = emit("Rank", {x});
    Tensor summed = emit("FloorMod", {axis, rank});
    x = transpose(x, joinSizes({emit("Range", {0, summed, 1}), emit("Range", {summed + 1.0, rank, 1}),
                                expand(summed, 0)}));
    Tensor others = emit("StridedSlice", {emit("Shape", {x}), Integers{1}, Integers{-1}, Integers{1}});
    matrices.push_back(reshape(x, listSizes({getSize(x, 0), reduce("Prod", others, 0), getSize(x, -1)})));
    sizes.emplace_back(others);
  }
  // The product of two batches of vectors keeps an axis of size 1.
  Tensor shape = joinSizes(sizes);
  Tensor missing = emit("Maximum", {2.0 - emit("Size", {shape}), 0.0});
  Tensor products = reshape(project(matrices[0], matrices[1], /*isTransposed=*/true),
                            joinSizes({shape, emit("Fill", {expand(missing, 0), 1})}));
  // So did the cosine of Keras 1.
  return {call.config["inserts_axis"].flag() ? expand(products, 1) : products};
}

ArrayRef<LayerRecord> getMergeLayers() {
  static const LayerRecord kRecords[] = {
      {"Add", applyAdd, TakesFloats},           {"Average", applyAverage, TakesFloats},
      {"Concatenate", applyConcatenate},        {"Dot", applyDot, TakesFloats},
      {"Maximum", applyMaximum, TakesFloats},   {"Minimum", applyMinimum, TakesFloats},
      {"Multiply", applyMultiply, TakesFloats}, {"Subtract", applySubtract, TakesFloats},
  };
  return kRecords;
}

} // namespace sluice::keras
