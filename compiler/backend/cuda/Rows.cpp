// Kernels with reductions over the last axes, such as softmax and layer norm. A group of threads takes a row,
// and holds it in registers if it can. A few long rows are cut into pieces, with a launch for each reduction.
#include "compiler/backend/cuda/Sweep.h"
#include "compiler/backend/kernel/Functions.h"
#include "dialects/prim/Functions.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

static constexpr int64_t kLeastBlockThreads = 128;
static constexpr int64_t kLoopThreads = 256;
static constexpr int64_t kMostRowThreads = 512;
static constexpr int64_t kMostHeldVectors = 8;
/// With more rows than this, fewer threads for each save on shuffles and barriers.
static constexpr int64_t kFewRows = 1024;
static constexpr int64_t kLeastVectorsInPiece = 2048;
static constexpr int64_t kLeastPieces = 3;

namespace {
class RowKernel {
public:
  explicit RowKernel(Kernel &kernel)
      : kernel(kernel), reductions(kernel.body.getOps<ReduceOp>()), full(reductions.front().getInput()),
        rowRank(withoutUnits(getExtents(reductions.front())).size()),
        hasFullResult(withoutUnits(getExtents(kernel.root)).size() > rowRank),
        width(Vectors(kernel, full).width) {}

  void emit();

private:
  /// The part of a row that a thread works on.
  struct Stretch {
    Int row;
    /// Numbers of vectors.
    Int begin;
    Int end;
    int64_t step;
  };

  Int countRows(const Evaluator &sizes) const {
    return product(ArrayRef(sizes.getRealShape(full)).take_front(rowRank));
  }
  Int countVectors(const Evaluator &sizes) const {
    return product(ArrayRef(sizes.getRealShape(full)).drop_front(rowRank)) / width;
  }
  Point getRowPoint(Frame &frame, Int row) const;
  Point getPoint(Frame &frame, Int row, Int vector) const;
  Value combine(Frame &frame, ReduceOp reduce, Value totals, int64_t threads) const;
  Value reduceStretch(Frame &frame, ReduceOp reduce, const Stretch &stretch) const;
  void storeStretch(Frame &frame, const Stretch &stretch) const;
  void holdRow(Frame &frame, const Stretch &stretch, int64_t items, Int isOwn) const;
  void launchWhole(int64_t rowThreads, int64_t heldVectors);
  void launchPieces(Int pieces);

  Kernel &kernel;
  SmallVector<ReduceOp> reductions;
  Value full;
  size_t rowRank;
  bool hasFullResult;
  int64_t width;
};
} // namespace

Point RowKernel::getRowPoint(Frame &frame, Int row) const {
  Ints coordinates = delinearize(row, ArrayRef(frame.evaluator.getRealShape(full)).take_front(rowRank));
  return {.coordinates = Coordinates(coordinates.begin(), coordinates.end()), .position = Lanes(row)};
}

Point RowKernel::getPoint(Frame &frame, Int row, Int vector) const {
  Int vectors = countVectors(frame.evaluator);
  Point point = getRowPoint(frame, row);
  point.vector = {width};
  point.position = getLanes((row * vectors + vector) * width, width);
  Ints columns(ArrayRef(frame.evaluator.getRealShape(full)).drop_front(rowRank));
  columns.back() = columns.back() / width;
  Ints inRow = delinearize(assumeBelow(vector, vectors), columns);
  llvm::append_range(point.coordinates, ArrayRef(inRow).drop_back());
  point.coordinates.push_back(getLanes(inRow.back() * width, width));
  return point;
}

Value RowKernel::combine(Frame &frame, ReduceOp reduce, Value totals, int64_t threads) const {
  if (isa<VectorType>(totals.getType()))
    totals = combineLanes(frame.code, reduce.getFunction(), getElement(reduce), totals);
  return frame.combine(reduce.getFunction(), getElement(reduce), totals, 1, threads);
}

Value RowKernel::reduceStretch(Frame &frame, ReduceOp reduce, const Stretch &stretch) const {
  Value totals = frame.fold(reduce.getFunction(), getElement(reduce), width, stretch.begin, stretch.end,
                            stretch.step, [&](Int vector) {
                              Point point = getPoint(frame, stretch.row, vector);
                              return frame.evaluator.evaluate(reduce.getInput(), point);
                            });
  return combine(frame, reduce, totals, stretch.step);
}

/// A result with one element for each row is written by the thread that starts the row.
void RowKernel::storeStretch(Frame &frame, const Stretch &stretch) const {
  auto store = [&](Point point) { kernel.store(frame, point); };
  if (hasFullResult)
    frame.code.forEach(stretch.begin, stretch.end, stretch.step,
                       [&](Int vector) { store(getPoint(frame, stretch.row, vector)); });
  else
    frame.code.ifThen(isEqual(stretch.begin, 0), [&] { store(getRowPoint(frame, stretch.row)); });
}

/// The points remember what has been computed at them, so each element is loaded once.
void RowKernel::holdRow(Frame &frame, const Stretch &stretch, int64_t items, Int isOwn) const {
  Code &code = frame.code;
  SmallVector<Point, kMostHeldVectors> points;
  Ints exists;
  for (int64_t item = 0; item < items; ++item) {
    Int vector = stretch.begin + item * stretch.step;
    bool isWhole = ((item + 1) * stretch.step <= stretch.end).is(1);
    points.push_back(getPoint(frame, stretch.row, isWhole ? vector : min(vector, stretch.end - 1)));
    exists.push_back(isWhole ? 1 : vector < stretch.end);
  }
  for (ReduceOp reduce : reductions) {
    Value identity =
        toWidth(code, makeScalar(code, getIdentity(reduce.getFunction(), getElement(reduce))), width);
    Value totals = identity;
    for (auto [point, counts] : llvm::zip_equal(points, exists)) {
      Value term = toWidth(code, frame.evaluator.evaluate(reduce.getInput(), point), width);
      term = arith::SelectOp::create(code, code.toCondition(counts), term, identity);
      totals = applyFunction(code, reduce.getFunction(), getElement(reduce), {totals, term});
    }
    frame.evaluator.bind(reduce, combine(frame, reduce, totals, stretch.step));
  }
  if (!hasFullResult)
    return code.ifThen(isOwn, [&] { storeStretch(frame, stretch); });
  for (auto [point, counts] : llvm::zip_equal(points, exists))
    kernel.store(frame, point, isOwn * counts);
}

/// With no `heldVectors`, each reduction is a loop that computes its terms again.
void RowKernel::launchWhole(int64_t rowThreads, int64_t heldVectors) {
  int64_t threads = std::max(rowThreads, kLeastBlockThreads);
  int64_t rowsInBlock = threads / rowThreads;
  kernel.launch({ceilDiv(countRows(kernel.sizes), rowsInBlock), threads}, [&](Frame &frame) {
    Int rows = countRows(frame.evaluator);
    Int row = frame.block * rowsInBlock + (rowsInBlock == 1 ? 0 : frame.thread / rowThreads);
    Int isOwn = (rows % rowsInBlock).is(0) ? 1 : row < rows;
    Stretch stretch{isOwn.is(1) ? row : min(row, rows - 1), frame.thread % rowThreads,
                    countVectors(frame.evaluator), rowThreads};
    if (heldVectors > 0)
      return holdRow(frame, stretch, heldVectors, isOwn);
    for (ReduceOp reduce : reductions)
      frame.evaluator.bind(reduce, reduceStretch(frame, reduce, stretch));
    frame.code.ifThen(isOwn, [&] { storeStretch(frame, stretch); });
  });
}

void RowKernel::launchPieces(Int pieces) {
  Int blocks = countRows(kernel.sizes) * pieces;
  Int bytesForEach = blocks * kGpuVectorBytes;
  Value partials = kernel.getScratch(bytesForEach * std::ssize(reductions));
  for (int64_t pass = 0; pass <= std::ssize(reductions); ++pass) {
    bool isLast = pass == std::ssize(reductions);
    Int blocksInRow = isLast && !hasFullResult ? 1 : pieces;
    kernel.launch({countRows(kernel.sizes) * blocksInRow, kLoopThreads}, [&](Frame &frame) {
      Ints place = delinearize(frame.block, {countRows(frame.evaluator), frame.receive(blocksInRow)});
      Int count = frame.receive(pieces);
      auto getPartials = [&](int64_t number) {
        return frame.code.advance(frame.receive(partials), frame.code.getI8Type(),
                                  frame.receive(bytesForEach) * number);
      };
      for (auto [number, earlier] : llvm::enumerate(MutableArrayRef(reductions).take_front(pass))) {
        Value total = frame.fold(
            earlier.getFunction(), getElement(earlier), 1, frame.thread, count, kLoopThreads, [&](Int piece) {
              return loadElements(frame, getPartials(number), earlier, place[0] * count + piece, {});
            });
        frame.evaluator.bind(earlier, combine(frame, earlier, total, kLoopThreads));
      }
      Int vectors = countVectors(frame.evaluator);
      Int share = ceilDiv(ceilDiv(vectors, count), kLoopThreads) * kLoopThreads;
      Stretch stretch{place[0], place[1] * share + frame.thread, min((place[1] + 1) * share, vectors),
                      kLoopThreads};
      if (isLast)
        return storeStretch(frame, stretch);
      Value total = reduceStretch(frame, reductions[pass], stretch);
      frame.code.ifThen(isEqual(frame.thread, 0), [&] {
        storeElements(frame, total, getPartials(pass), reductions[pass], frame.block, {});
      });
    });
  }
}

void RowKernel::emit() {
  Code &code = kernel.code;
  Int rows = countRows(kernel.sizes);
  Int vectors = countVectors(kernel.sizes);
  if (int64_t known = vectors.getKnown().value_or(0);
      known > 0 && known <= kMostRowThreads * kMostHeldVectors) {
    int64_t wantedItems = (rows < kFewRows).is(1) ? 1 : 4;
    int64_t threads =
        std::min<int64_t>(std::bit_ceil<uint64_t>(llvm::divideCeil(known, wantedItems)), kMostRowThreads);
    return launchWhole(threads, llvm::divideCeilSigned(known, threads));
  }
  Int pieces = min(kBlocksToFill / rows, vectors / kLeastVectorsInPiece);
  Int isCut = (kLeastPieces <= kBlocksToFill / rows) * (kLeastPieces <= vectors / kLeastVectorsInPiece);
  Int isShort = vectors <= kWarpThreads * kMostHeldVectors;
  code.ifThen(isCut, [&] { launchPieces(pieces); });
  code.ifThen(isShort, [&] { launchWhole(kWarpThreads, 0); });
  code.ifThen((1 - isCut) * (1 - isShort), [&] { launchWhole(kLoopThreads, 0); });
}

void emitRowKernel(Kernel &kernel) { RowKernel(kernel).emit(); }

} // namespace sluice::cuda
