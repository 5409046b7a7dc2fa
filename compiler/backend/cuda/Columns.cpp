// Reductions over outer axes. Neighbouring threads take neighbouring results, and if those are too few to
// fill the GPU, other threads of the block and then other blocks share the terms.
#include "compiler/backend/cuda/Sweep.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

static constexpr int64_t kThreads = 256;
/// Four sectors of 32 bytes, if the vectors are whole.
static constexpr int64_t kLeastColumns = 8;
static constexpr int64_t kTermsForAThread = 4;
/// A second launch takes about as long as this many terms in each thread.
static constexpr int64_t kTermsWorthALaunch = 24;

using GetTerm = llvm::function_ref<Value(Frame &, const Point &, Int term)>;

namespace {
/// The threads of a block: for so many vectors of the result, so many each.
struct BlockShape {
  int64_t columns;
  int64_t sharers;
};
} // namespace

static BlockShape chooseBlock(Int vectors, Int terms, int64_t width) {
  auto roundUp = [](Int count, int64_t most) {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(count.getKnown().value_or(most), most)));
  };
  int64_t known = vectors.getKnown().value_or(kBlocksToFill * kWarpThreads);
  if (known >= kBlocksToFill * kThreads / 2)
    return {kThreads, 1};
  int64_t columns = roundUp(vectors, known * width < kBlocksToFill * kWarpThreads
                                         ? std::max(kLeastColumns, kWarpThreads / width)
                                         : kWarpThreads);
  int64_t sharers = roundUp(ceilDiv(terms, kTermsForAThread), kThreads / columns);
  return {std::max(columns, roundUp(vectors, Sweep::kThreads / std::min(sharers, Sweep::kThreads))), sharers};
}

static void launchColumns(Kernel &kernel, Value tensor, Function combiner, Int terms, bool maySplit,
                          GetTerm getTerm) {
  Vectors vectors(kernel, tensor);
  Int count = vectors.count(kernel.sizes);
  auto [columns, sharers] = chooseBlock(count, terms, vectors.width);
  columns = std::max(columns, kWarpThreads / sharers);
  Int blocks = ceilDiv(count, columns);
  Int parts = maySplit ? max(min(kBlocksToFill / blocks, terms / (sharers * kTermsWorthALaunch / 2)), 1) : 1;
  Value partials = reservePartials(kernel, tensor, parts);

  kernel.launch({blocks * parts, columns * sharers}, [&](Frame &frame) {
    Ints place = delinearize(frame.block, {frame.receive(parts), frame.receive(blocks)});
    Int column = place[1] * columns + frame.thread % columns;
    Int sharer = sharers == 1 ? 0 : frame.thread / columns;
    Point point = vectors.getPoint(frame, min(column, frame.receive(count) - 1));
    Int allTerms = frame.receive(terms);
    Int share = frame.receive(ceilDiv(terms, parts));
    Int begin = place[0] * share;
    Value total =
        frame.fold(combiner, getElement(tensor), vectors.width, begin + sharer, min(begin + share, allTerms),
                   sharers, [&](Int term) { return getTerm(frame, point, assumeBelow(term, allTerms)); });
    total = frame.combine(combiner, getElement(tensor), total, columns, sharers);
    frame.code.ifThen(isEqual(sharer, 0) * (column < frame.receive(count)), [&] {
      Int isSplit = 1 < frame.receive(parts);
      frame.code.ifThen(isSplit, [&] { storePartial(frame, partials, place[0], tensor, point, total); });
      frame.code.ifThen(1 - isSplit, [&] { kernel.finish(frame, tensor, point, total); });
    });
  });
  combinePartials(kernel, tensor, combiner, partials, parts);
}

Value reservePartials(Kernel &kernel, Value tensor, Int count) {
  if (count.is(1))
    return {};
  return kernel.getScratch(select(1 < count, count, 0) * product(kernel.sizes.getShape(tensor)) *
                           getElementBytes(getElement(tensor)));
}

static Lanes locatePartial(Frame &frame, Int part, Value tensor, const Point &point) {
  return LaneMath(frame.code, point.vector)
      .add(frame.evaluator.getPosition(tensor, point), part * product(frame.evaluator.getShape(tensor)));
}

void storePartial(Frame &frame, Value partials, Int part, Value tensor, const Point &point, Value value) {
  storeElements(frame, value, frame.receive(partials), tensor, locatePartial(frame, part, tensor, point),
                point.vector);
}

void combinePartials(Kernel &kernel, Value tensor, Function combiner, Value partials, Int count) {
  kernel.code.ifThen(1 < count, [&] {
    launchColumns(kernel, tensor, combiner, count, /*maySplit=*/false,
                  [&](Frame &frame, const Point &point, Int part) {
                    return loadElements(frame, frame.receive(partials), tensor,
                                        locatePartial(frame, part, tensor, point), point.vector);
                  });
  });
}

void emitColumnKernel(Kernel &kernel, ReduceOp reduce) {
  auto getTrips = [&](const Evaluator &evaluator) {
    Ints shape = evaluator.getShape(reduce.getInput());
    return llvm::map_to_vector<4>(reduce.getAxes(), [&](int64_t axis) { return shape[axis]; });
  };
  auto getTerm = [&](Frame &frame, const Point &point, Int term) {
    Coordinates coordinates = frame.evaluator.getCoordinates(reduce, point);
    for (auto [axis, index] : llvm::zip_equal(reduce.getAxes(), delinearize(term, getTrips(frame.evaluator))))
      coordinates.insert(coordinates.begin() + axis, index);
    Point inner = frame.evaluator.makePoint(reduce.getInput(), coordinates, point.vector);
    return frame.evaluator.evaluate(reduce.getInput(), inner);
  };
  launchColumns(kernel, reduce, reduce.getFunction(), product(getTrips(kernel.sizes)), /*maySplit=*/true,
                getTerm);
}

} // namespace sluice::cuda
