#include "compiler/prim/distribute/Exchanges.h"

#include "compiler/prim/distribute/Costs.h"
#include "dialects/prim/Messages.h"
#include "runtime/mpi/Messages.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

/// Enough to make a message's latency small beside its time.
static constexpr double kBucketBytes = 1 << 20;

static runtime::mpi::Combination getCombination(Function combiner) {
  using enum runtime::mpi::Combination;
  if (combiner == Function::Add || combiner == Function::Mul)
    return combiner == Function::Add ? Sum : Product;
  return combiner == Function::Max ? Largest : Least;
}

/// A scalar, such as the loss, keeps its precision.
Type Exchanges::getWireType(Tensor part, Function combiner) const {
  if (!part.isReal())
    return emit.builder.getI64Type();
  if (part.element().isF64())
    return part.element();
  return compresses && combiner == Function::Add && part.rank() > 0 ? emit.builder.getBF16Type()
                                                                    : emit.builder.getF32Type();
}

Tensor Exchanges::makeHeader(int64_t detail) {
  return emit.wrap(
      ConstantOp::create(emit.builder, emit.location, emit.builder.getI64TensorAttr({count++, detail})));
}

void Exchanges::add(Value key, Tensor part, Function combiner) {
  Kind kind(getWireType(part, combiner), combiner);
  // A large one goes by itself, and so needs no copy.
  if (estimateBytes(part.getValue()) >= kBucketBytes)
    return start(kind, {.parts = {{key, part}}});
  Bucket &bucket = filling[kind];
  bucket.parts.emplace_back(key, part);
  bucket.bytes += estimateBytes(part.getValue());
  if (bucket.bytes >= kBucketBytes)
    start(kind, std::exchange(bucket, {}));
}

void Exchanges::start(Kind kind, Bucket bucket) {
  SmallVector<Tensor> vectors;
  for (Tensor part : llvm::make_second_range(bucket.parts))
    vectors.push_back(part.to(kind.first).reshape(part.count()));
  bucket.terms = concat(vectors, 0);
  bucket.header = makeHeader(static_cast<int64_t>(getCombination(kind.second)));
  emit.call(kStartReduction, {bucket.header, bucket.terms}, {}, {.owned = {1}});
  travelling.push_back(std::move(bucket));
}

void Exchanges::finish(DenseMap<Value, Value> &results) {
  for (auto &[kind, bucket] : filling.takeVector())
    if (!bucket.parts.empty())
      start(kind, std::move(bucket));
  for (const Bucket &bucket : std::exchange(travelling, {})) {
    Value given = emit.callAllocating(kFinishReduction, bucket.header, bucket.terms.getType()).front();
    Tensor combined = emit.wrap(given).reshape(bucket.terms.shape());
    Size offset = 0;
    for (auto [key, part] : bucket.parts) {
      results[key] = combined.slice(0, offset, part.count())
                         .reshape(part.shape())
                         .to(part.element())
                         .castTo(part.getType());
      offset = offset + part.count();
    }
  }
}

Tensor Exchanges::gather(Tensor own, Size rows) {
  return emit.call(kGatherRows, {makeHeader(0), own}, {{own.element(), {rows, own.size(1)}}}).front();
}

} // namespace sluice
