// XLA's products and convolutions, whose axes may stand in any order.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Algebra.h"
#include "compiler/lower/formulas/Windows.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "compiler/lower/ops/xla/Computation.h"
#include "dialects/common/ElementTypes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace sluice::lower {

/// The type in which the terms are added: the widest of the factors' and the result's.
static Type getSumType(Node &node) {
  Type widest = node.outputType();
  for (Type type : {node.input(0).element(), node.input(1).element()})
    if (isa<FloatType, ComplexType>(type) &&
        (isa<IntegerType>(widest) || getElementBytes(type) > getElementBytes(widest)))
      widest = type;
  if (isa<IntegerType>(widest) && getElementBytes(widest) < 4)
    return node.emit.builder.getI32Type();
  return isHalf(widest) ? node.emit.builder.getF32Type() : widest;
}

static Results lowerDot(Node &node) {
  constexpr int64_t kLetters = 26;
  Tensor lhs = node.input(0).to(getSumType(node));
  Tensor rhs = node.input(1).to(getSumType(node));
  Axes lhsShared = node.integers("lhs_batching_dimensions");
  Axes rhsShared = node.integers("rhs_batching_dimensions");
  size_t batchRank = lhsShared.size();
  bool batchesAgree = rhsShared.size() == batchRank;
  lhsShared.append(node.integers("lhs_contracting_dimensions"));
  rhsShared.append(node.integers("rhs_contracting_dimensions"));
  if (!areDistinctAxes(node, lhsShared, lhs.rank()) || !areDistinctAxes(node, rhsShared, rhs.rank()) ||
      !batchesAgree || lhsShared.size() != rhsShared.size() || std::max(lhs.rank(), rhs.rank()) > kLetters)
    return node.fail("its lists of axes do not fit one another");

  std::string left(lhs.rank(), ' ');
  std::string right(rhs.rank(), ' ');
  std::iota(left.begin(), left.end(), 'a');
  std::iota(right.begin(), right.end(), 'A');
  for (auto [own, other] : llvm::zip_equal(lhsShared, rhsShared))
    right[other] = left[own];
  std::string result;
  for (int64_t axis : ArrayRef(lhsShared).take_front(batchRank))
    result += left[axis];
  for (int64_t axis : getOtherAxes(lhs.rank(), lhsShared))
    result += left[axis];
  for (int64_t axis : getOtherAxes(rhs.rank(), rhsShared))
    result += right[axis];
  Tensor sums = einsum(node.emit, left + "," + right + "->" + result, {lhs, rhs});
  return sums ? sums.to(node.outputType()) : Results();
}

static Results lowerXlaEinsum(Node &node) { return einsum(node.emit, node.text("equation"), node.inputs()); }

/// The axes of a tensor, in the order in which Sluice keeps them. Empty after an error.
static Axes readLayout(Node &node, ArrayRef<StringRef> before, StringRef spatial, ArrayRef<StringRef> after) {
  auto read = [&](StringRef name) { return node.integer(name); };
  Axes order = llvm::map_to_vector<6>(before, read);
  order.append(node.integers(spatial));
  llvm::append_range(order, llvm::map_range(after, read));
  if (std::ssize(order) != node.input(0).rank())
    (void)node.fail("its lists of axes do not fit its input");
  return areDistinctAxes(node, order, node.input(0).rank()) && !node.emit.hasFailed() ? order : Axes();
}

/// Makes each group of the batch a group of channels.
static Tensor moveGroupsToChannels(Tensor x, int64_t groups) {
  Size batch = floorDiv(x.size(0), groups);
  Shape rest = getRowShape(x);
  x = x.withSize(0, batch * groups, "the batch and a multiple of its groups")
          .reshape(join({groups, batch}, rest));
  rest.back() = rest.back() * groups;
  return x.moveAxis(0, x.rank() - 2).reshape(join(batch, rest));
}

static Results lowerXlaConv(Node &node) {
  if (!node.hasRankAtLeast(0, 2) || !node.hasRank(1, node.input(0).rank()))
    return {};
  int64_t spatial = node.input(0).rank() - 2;
  Axes inputOrder =
      readLayout(node, {"input_batch_dimension"}, "input_spatial_dimensions", {"input_feature_dimension"});
  Axes filterOrder = readLayout(node, {}, "kernel_spatial_dimensions",
                                {"kernel_input_feature_dimension", "kernel_output_feature_dimension"});
  Axes outputOrder =
      readLayout(node, {"output_batch_dimension"}, "output_spatial_dimensions", {"output_feature_dimension"});
  Axes strides = node.constants(2, spatial).value_or(Axes());
  Shape margins = node.sizes(3, 2 * spatial).value_or(Shape());
  Axes spreads = node.constants(4, spatial).value_or(Axes());
  Axes dilations = node.constants(5, spatial).value_or(Axes());
  int64_t groups = node.constants(6, 1).value_or(Axes{1}).front();
  int64_t batchGroups = node.has("batch_group_count") ? node.integer("batch_group_count") : 1;
  Axes counts = {groups, batchGroups};
  if (llvm::any_of(llvm::concat<int64_t>(strides, spreads, dilations, counts),
                   [](int64_t step) { return step < 1 || step > INT32_MAX; }) ||
      std::min(groups, batchGroups) > 1)
    (void)node.fail("its strides, dilations and groups must be positive, and it may have one kind of groups");
  if (node.emit.hasFailed())
    return {};

  Tensor x = moveGroupsToChannels(node.input(0).to(getSumType(node)).transpose(inputOrder), batchGroups);
  Tensor filter = node.input(1).to(getSumType(node)).transpose(filterOrder);
  auto withEnds = [](Axes steps) {
    steps.insert(steps.begin(), 1);
    steps.push_back(1);
    return steps;
  };
  Window window{.strides = withEnds(strides),
                .dilations = withEnds(dilations),
                .lows = Shape(x.rank(), 0),
                .outputs = x.shape()};
  Shape padded = x.shape();
  bool onlyAdds = true;
  for (int64_t axis = 0; axis < spatial; ++axis) {
    Size low = window.lows[axis + 1] = margins[2 * axis];
    Size high = margins[2 * axis + 1];
    Size &size = padded[axis + 1];
    size = low + (spreads[axis] == 1 ? size : maximum((size - 1) * spreads[axis] + 1, 0)) + high;
    Size span = (filter.size(axis) - 1) * dilations[axis] + 1;
    window.outputs[axis + 1] = floorDiv(maximum(size - span + strides[axis], 0), strides[axis]);
    window.isPadded |= low != 0 || high != 0;
    onlyAdds &= spreads[axis] == 1 && (low >= 0 && high >= 0).getKnown() == true;
  }
  if (!onlyAdds) {
    x = x.pad(x.scalar(0.0), std::exchange(window.lows, Shape(x.rank(), 0)), padded, withEnds(spreads));
    window.isPadded = false;
  }
  Tensor y = convolveInGroups(x, filter, window, groups * batchGroups);
  return y ? y.transpose(invertPermutationVector(outputOrder)).to(node.outputType()) : Results();
}

ArrayRef<OpRecord> getXlaContractionOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"XlaConv", lowerXlaConv, KeepsRank | Heavy},
      {"XlaConvV2", lowerXlaConv, KeepsRank | Heavy},
      {"XlaDot", lowerDot, Heavy},
      {"XlaDotV2", lowerDot, Heavy},
      {"XlaEinsum", lowerXlaEinsum, Widened | Heavy},
  };
  return kOps;
}

} // namespace sluice::lower
