// The rarer ops that rotate, fold or update the rows of a tensor, and those that permute a layout.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/RunTimeAxes.h"

using namespace mlir;

namespace sluice::lower {

static Results lowerRoll(Node &node) {
  Emitter &emit = node.emit;
  std::optional<Shape> shifts = node.sizes(1);
  std::optional<Shape> axes = shifts ? node.sizes(2, std::ssize(*shifts)) : std::nullopt;
  if (!shifts || !axes || !node.hasRankAtLeast(0, 1))
    return {};
  Tensor x = node.input(0);
  int64_t rank = x.rank();
  for (Size axis : *axes)
    emit.require(axis >= -rank && axis < rank, "there is no axis {} in a tensor of rank {}", {axis, rank});
  for (int64_t axis = 0; axis < rank; ++axis) {
    Size total = 0;
    for (auto [listed, shift] : llvm::zip_equal(*axes, *shifts))
      total = total + select(isEqual(listed, axis) || isEqual(listed, axis - rank), shift, 0);
    Size size = x.size(axis);
    Size moved = total == 0 ? total : floorMod(total, maximum(size, 1));
    x = concat({x.slice(axis, size - moved, moved), x.slice(axis, 0, size - moved)}, axis);
  }
  return x;
}

/// The first version has a bool for each axis.
static Results lowerReverseByFlags(Node &node) {
  std::optional<Shape> flags = node.sizes(1, node.input(0).rank());
  if (!flags)
    return {};
  if (node.input(0).rank() > 0)
    node.emit.require(node.input(0).size(0) > 0, "the first axis must not be empty");
  return reverseWhere(node.input(0),
                      llvm::map_to_vector(*flags, [](Size flag) { return isUnequal(flag, 0); }));
}

/// Each margin is folded back onto the elements that it mirrors.
static Results lowerMirrorPadGradient(Node &node) {
  Tensor dy = node.input(0);
  std::optional<Shape> margins = node.hasRank(1, 2) ? node.sizes(1, 2 * dy.rank()) : std::nullopt;
  int64_t skipped = node.text("mode") == "REFLECT" ? 1 : 0;
  for (int64_t axis = 0; margins && axis < dy.rank(); ++axis) {
    Size low = (*margins)[2 * axis];
    Size high = (*margins)[2 * axis + 1];
    Size size = dy.size(axis) - low - high;
    node.emit.require(minimum(low, high) >= 0 && maximum(low, high) <= size - skipped,
                      "margins of {} and {} cannot be taken from {} elements", {low, high, dy.size(axis)});
    Tensor inner = dy.slice(axis, low, size);
    auto fold = [&](Size start, Size length, Size target) {
      Shape lows(dy.rank(), 0);
      lows[axis] = target;
      return dy.slice(axis, start, length).reverse(axis).pad(dy.scalar(0.0), lows, inner.shape());
    };
    dy = inner + fold(0, low, skipped) + fold(low + size, high, size - skipped - high);
  }
  return dy;
}

/// The rows wrap around.
static Results lowerRowUpdate(Node &node) {
  Tensor x = node.input(0);
  if (!node.hasRankAtLeast(0, 1) || !node.hasRank(1, 1) || !node.hasRank(2, x.rank()))
    return {};
  Shape shape = x.shape();
  shape.front() = node.input(1).size(0);
  Tensor count = node.emit.integer(x.size(0));
  Tensor rows = map(Function::Rem, {map(Function::Rem, {node.input(1).toIndex(), count}) + count, count});
  std::optional<Function> function;
  if (node.getOp() != "InplaceUpdate")
    function = node.getOp() == "InplaceAdd" ? Function::Add : Function::Sub;
  return x.scatter(function, rows, node.input(2).withShape(shape, "the sizes of the updates and the rows"));
}

static Results lowerEmpty(Node &node) {
  std::optional<Shape> shape = node.hasRank(0, 1) ? node.shape(0) : std::nullopt;
  return shape ? node.emit.scalar(node.outputType(), 0).broadcastTo(*shape) : Results();
}

static Results lowerCopy(Node &node) { return node.input(0); }

static Results lowerParallelConcat(Node &node) {
  for (size_t input = 0; input < node.inputs().size(); ++input)
    if (!node.hasRankAtLeast(input, 1) || !node.hasRank(input, node.input(0).rank()))
      return {};
  return node.inputs().empty() ? Results(node.fail("it needs an input")) : concat(node.inputs(), 0);
}

/// Where each letter of `from` stands in `to`.
static Tensor findLetters(Node &node, StringRef from, StringRef to) {
  Shape places;
  for (char letter : from)
    places.push_back(static_cast<int64_t>(to.find(letter)));
  if (!std::ranges::is_permutation(from, to))
    (void)node.fail("the two formats must have the same letters");
  return node.emit.fromSizes(places, node.outputType(), std::ssize(places));
}

static Results lowerDimensionMap(Node &node) {
  Tensor places = findLetters(node, node.text("src_format"), node.text("dst_format"));
  Tensor count = places.scalar(places.count());
  return places.gather(map(Function::Rem, {node.input(0) + count, count}), 0);
}

/// A vector that is two shorter than the format has only its spatial axes.
static Results lowerVectorPermute(Node &node) {
  if (!node.hasRankAtLeast(0, 1))
    return {};
  Tensor x = node.input(0);
  std::string source = node.text("src_format").str();
  std::string target = node.text("dst_format").str();
  if (x.size(0) == std::ssize(source) - 2)
    for (std::string *format : {&source, &target})
      std::erase_if(*format, [](char letter) { return letter == 'N' || letter == 'C'; });
  return x.withSize(0, std::ssize(source), "the lengths of the input and the format")
      .gather(findLetters(node, target, source), 0);
}

ArrayRef<OpRecord> getRearrangingOps() {
  using enum Trait;
  static constexpr StringLiteral kInPlace = "The input must not be a variable, and must not be read again "
                                            "outside the branch or loop that holds the op";
  static constexpr OpRecord kOps[] = {
      {"DataFormatDimMap", lowerDimensionMap},
      {"DataFormatVecPermute",
       lowerVectorPermute,
       {},
       "A vector of only the spatial axes needs a fixed length"},
      {"DeepCopy", lowerCopy, NoOp},
      {"Empty", lowerEmpty},
      {"GuaranteeConst", lowerCopy, NoOp},
      {"InplaceAdd", lowerRowUpdate, OverwritesInput, kInPlace},
      {"InplaceSub", lowerRowUpdate, OverwritesInput, kInPlace},
      {"InplaceUpdate", lowerRowUpdate, OverwritesInput, kInPlace},
      {"MirrorPadGrad", lowerMirrorPadGradient, Widened},
      {"ParallelConcat", lowerParallelConcat},
      {"Reverse", lowerReverseByFlags},
      {"Roll", lowerRoll},
  };
  return kOps;
}

} // namespace sluice::lower
