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
/// So many results before the reduced axes are enough to share.
static constexpr int64_t kEnoughOuterResults = 8;

/// How many places along the axis `first` make a chunk. Nothing if the sizes do not tell.
static std::optional<int64_t> chooseChunkLength(ReduceOp op, int64_t first) {
  ArrayRef<int64_t> shape = op.getInput().getType().getShape();
  ArrayRef<int64_t> outer = shape.take_front(first);
  ArrayRef<int64_t> inner = shape.drop_front(first + 1);
  if (ShapedType::isDynamicShape(outer) || ShapedType::isDynamicShape(inner) ||
      llvm::is_contained(shape, 0) || llvm::product_of(outer) >= kEnoughOuterResults)
    return std::nullopt;
  int64_t elements = llvm::product_of(inner);
  int64_t terms = elements * llvm::product_of(outer) / op.getType().getNumElements();
  int64_t length = std::max(kChunkElements / elements, llvm::divideCeilSigned(kLeastChunkTerms, terms));
  // An axis of unknown size may be short, and padding it would then multiply the work.
  if (ShapedType::isDynamic(shape[first]))
    return length == 1 ? std::optional(length) : std::nullopt;
  if (shape[first] / length < kLeastChunks)
    return std::nullopt;
  // A divisor needs no padding.
  for (int64_t shorter = length; 2 * shorter > length; --shorter)
    if (shape[first] % shorter == 0 && (elements > 1 || shorter % kFloatPanelWidth == 0))
      return shorter;
  return length;
}

static Tensor splitReduction(ReduceOp op, Emitter &emitter) {
  Tensor x = emitter.wrap(op.getInput());
  const int64_t *first = llvm::find_if(op.getAxes(), [&](int64_t axis) { return x.size(axis) != 1; });
  if (first == op.getAxes().end() || isHalf(x.element()))
    return {};
  std::optional<int64_t> length = chooseChunkLength(op, *first);
  if (!length)
    return {};
  Size chunks = ceilDiv(x.size(*first), *length);
  Shape shape = x.shape();
  shape[*first] = chunks * *length;
  x = x.pad(emitter.scalar(getIdentity(op.getFunction(), x.element())), Shape(x.rank(), 0), shape);
  shape[*first] = *length;
  shape.insert(shape.begin() + *first, chunks);
  auto withinChunk =
      llvm::map_to_vector(llvm::make_range(first, op.getAxes().end()), [](int64_t axis) { return axis + 1; });
  return x.reshape(shape)
      .reduce(op.getFunction(), withinChunk)
      .reduce(op.getFunction(), *first)
      .reshape(emitter.wrap(op).shape());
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
