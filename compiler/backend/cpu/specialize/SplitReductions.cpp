#include "compiler/backend/Specializing.h"
#include "compiler/backend/cpu/Passes.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Functions.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_SPLITREDUCTIONSPASS
#include "compiler/backend/cpu/Passes.h.inc"

/// A chunk is about this large, which is worth a thread and stays in the cache.
static constexpr int64_t kChunkElements = 1 << 15;
/// With fewer terms for each partial result, writing those would take too much of the time.
static constexpr int64_t kLeastChunkTerms = 64;
static constexpr int64_t kLeastChunks = 4;
static constexpr int kMostCopiedDepth = 6;
/// So many results before the reduced axes are enough to share.
static constexpr int64_t kEnoughOuterResults = 8;

/// How many places along the axis `first` make a chunk. Nothing if the sizes do not tell.
static std::optional<int64_t> chooseChunkLength(ReduceOp op, int64_t first) {
  ArrayRef<int64_t> shape = op.getInput().getType().getShape();
  ArrayRef<int64_t> outer = shape.take_front(first);
  ArrayRef<int64_t> inner = shape.drop_front(first + 1);
  if (ShapedType::isDynamicShape(outer) || llvm::is_contained(shape, 0) ||
      llvm::product_of(outer) >= kEnoughOuterResults)
    return std::nullopt;
  // Items of an unknown size are taken to be large.
  if (ShapedType::isDynamicShape(inner))
    return op.getType().hasStaticShape() && shape[first] != 1 ? std::optional(1) : std::nullopt;
  int64_t elements = llvm::product_of(inner);
  int64_t terms = elements * llvm::product_of(outer) / op.getType().getNumElements();
  int64_t length = std::max(kChunkElements / elements, llvm::divideCeilSigned(kLeastChunkTerms, terms));
  // A reduction whose input has other readers may be part of a kernel that passes over each row several
  // times.
  if (ShapedType::isDynamic(shape[first]))
    return length == 1 || op.getInput().hasOneUse() || !skipReshapes(op.getInput()).getDefiningOp<Primitive>()
               ? std::optional(length)
               : std::nullopt;
  if (shape[first] / length < kLeastChunks)
    return std::nullopt;
  // A divisor needs no padding.
  for (int64_t shorter = length; 2 * shorter > length; --shorter)
    if (shape[first] % shorter == 0 && (elements > 1 || shorter % kFloatPanelWidth == 0))
      return shorter;
  return length;
}

/// A slice gets its own copy of the element-wise ops that only `user` needs, so that they still fuse with its
/// reduction.
static Tensor sliceInputs(Tensor x, Operation *user, int64_t axis, Size start, Size length, int depth = 0) {
  auto op = x.getValue().getDefiningOp<MapOp>();
  if (!op || depth == kMostCopiedDepth || op->getBlock() != user->getBlock() ||
      !llvm::all_of(op->getUsers(), [&](Operation *other) { return other == user; }))
    return x.slice(axis, start, length);
  auto slices = llvm::map_to_vector(op.getInputs(), [&](Value input) -> Operand {
    return sliceInputs(x.getEmitter().wrap(input), op, axis, start, length, depth + 1);
  });
  return map(op.getFunction(), slices, x.element());
}

/// The first of `axes` has a whole number of chunks.
static Tensor reduceByChunks(Tensor x, Function function, ArrayRef<int64_t> axes, int64_t length) {
  Shape shape = x.shape();
  Size chunks = floorDiv(std::exchange(shape[axes.front()], length), length);
  // Items of an unknown size may be empty, and then any number of them must take no memory.
  if (ShapedType::isDynamicShape(x.getType().getShape().drop_front(axes.front() + 1)))
    chunks = minimum(chunks, x.count());
  shape.insert(shape.begin() + axes.front(), chunks);
  auto withinChunk = llvm::map_to_vector(axes, [](int64_t axis) { return axis + 1; });
  return x.reshape(shape).reduce(function, withinChunk).reduce(function, axes.front());
}

static Tensor splitReduction(ReduceOp op, Emitter &emitter) {
  Tensor x = emitter.wrap(op.getInput());
  ArrayRef<int64_t> axes = op.getAxes().drop_while([&](int64_t axis) { return x.size(axis) == 1; });
  std::optional<int64_t> length = axes.empty() ? std::nullopt : chooseChunkLength(op, axes.front());
  if (!length || isHalf(x.element()))
    return {};
  Function function = op.getFunction();
  int64_t axis = axes.front();
  Shape result = emitter.wrap(op).shape();
  if (x.size(axis).getKnown() || length == 1) {
    Shape padded = x.shape();
    padded[axis] = ceilDiv(x.size(axis), *length) * *length;
    x = x.pad(emitter.scalar(getIdentity(function, x.element())), Shape(x.rank(), 0), padded);
    return reduceByChunks(x, function, axes, *length).reshape(result);
  }
  // An axis of unknown size may be short, and padding it would then multiply the work.
  Size inChunks = floorDiv(x.size(axis), *length) * *length;
  Tensor chunks = sliceInputs(x, op, axis, 0, inChunks);
  Tensor rest = sliceInputs(x, op, axis, inChunks, x.size(axis) - inChunks);
  return map(function, {reduceByChunks(chunks, function, axes, *length).reshape(result),
                        rest.reduce(function, axes).reshape(result)});
}

namespace {
struct SplitReductionsPass : impl::SplitReductionsPassBase<SplitReductionsPass> {
  void runOnOperation() override {
    rewriteOnCpu(getOperation(), [](Operation *op, Emitter &emitter) {
      auto reduce = dyn_cast<ReduceOp>(op);
      return reduce ? splitReduction(reduce, emitter) : Tensor();
    });
  }
};
} // namespace

} // namespace sluice
