// Kernels with a transpose that changes the last axis. A block reads a square along the operand's last axis
// into shared memory, and goes on from there along the result's.
#include "compiler/backend/cuda/Kernel.h"
#include "compiler/backend/kernel/Functions.h"
#include "dialects/common/ElementTypes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

static constexpr int64_t kTransposingThreads = 256;
/// The cache serves a shorter axis as well.
static constexpr int64_t kLeastLength = 16;
static constexpr size_t kMostTransposes = 2;

/// The axis of the result that is last in the operand. Those of size 1 do not count.
static size_t findSourceAxis(TransposeOp transpose) {
  auto moved = llvm::filter_to_vector(transpose.getPermutation(), [&](int64_t axis) {
    return transpose.getInput().getType().getDimSize(axis) != 1;
  });
  return llvm::max_element(moved) - moved.begin();
}

/// Those that are read at the position which is being written, and whose operands have the same last axis.
static SmallVector<TransposeOp> findTransposes(Kernel &kernel) {
  Ints shape = kernel.sizes.getRealShape(kernel.root);
  auto isLong = [&](size_t axis) { return shape[axis].getKnown().value_or(kLeastLength) >= kLeastLength; };
  if (shape.size() < 2 || !isLong(shape.size() - 1))
    return {};
  SmallVector<TransposeOp> found;
  llvm::SetVector<Value> inStep;
  inStep.insert(kernel.root);
  for (size_t next = 0; next < inStep.size() && found.size() < kMostTransposes; ++next) {
    Operation *op = inStep[next].getDefiningOp();
    if (isa_and_nonnull<MapOp>(op) || isUnitReshape(op))
      inStep.insert_range(getTensorOperands(op));
    auto transpose = dyn_cast_or_null<TransposeOp>(op);
    // What a library leaves in planes is in the order of its transpose already.
    auto conv = transpose ? transpose.getInput().getDefiningOp<ConvOp>() : nullptr;
    if (!transpose || (conv && conv.getAlgorithm() == Algorithm::LibraryPlanarConv))
      continue;
    size_t axis = findSourceAxis(transpose);
    if (axis + 1 < shape.size() && isLong(axis) && (found.empty() || axis == findSourceAxis(found.front())))
      found.push_back(transpose);
  }
  return found;
}

bool tryToLaunchTransposing(Kernel &kernel) {
  SmallVector<TransposeOp> transposes = findTransposes(kernel);
  if (transposes.empty())
    return false;
  size_t axis = findSourceAxis(transposes.front());
  Ints sizes = kernel.sizes.getRealShape(kernel.root);
  // Larger squares keep more loads under way.
  bool isLarge =
      (product(sizes) < (1 << 21)).is(0) && (min(sizes[axis], sizes.back()) < 128).is(0) &&
      llvm::all_of(transposes, [](Value tensor) { return getElementBytes(getElement(tensor)) <= 4; });
  int64_t side = isLarge ? 2 * kWarpThreads : kWarpThreads;
  auto countSquares = [&](Ints shape) {
    shape[axis] = ceilDiv(shape[axis], side);
    shape.back() = ceilDiv(shape.back(), side);
    return shape;
  };

  kernel.launch({product(countSquares(sizes)), kTransposingThreads}, [&](Frame &frame) {
    Ints shape = frame.evaluator.getRealShape(kernel.root);
    Ints square = delinearize(frame.block, countSquares(shape));
    auto forEachElement = [&](bool alongResult,
                              llvm::function_ref<void(Point &, Int place, Int isOwn)> visit) {
      for (int64_t line = 0; line < side; line += kTransposingThreads / side) {
        Int row = frame.thread / side + line;
        Int column = frame.thread % side;
        if (!alongResult)
          std::swap(row, column);
        Point point{.coordinates = Coordinates(square.begin(), square.end())};
        Int isOwn = 1;
        for (auto [index, offset] : {std::pair(axis, row), std::pair(shape.size() - 1, column)}) {
          Int coordinate = square[index] * side + offset;
          bool isWhole = (shape[index] % side).is(0);
          point.coordinates[index] = isWhole ? coordinate : min(coordinate, shape[index] - 1);
          isOwn = isOwn * (isWhole ? 1 : coordinate < shape[index]);
        }
        // The extra column puts the elements of a column in different banks.
        visit(point, row * (side + 1) + column, isOwn);
      }
    };
    Values squares;
    for (Value transpose : transposes) {
      squares.push_back(frame.makeShared(getMemoryType(getElement(transpose)), side * (side + 1)));
      forEachElement(/*alongResult=*/false, [&](Point &point, Int place, Int) {
        storeElements(frame, frame.evaluator.evaluate(transpose, point), squares.back(), transpose, place,
                      {});
      });
    }
    frame.barrier();
    forEachElement(/*alongResult=*/true, [&](Point &point, Int place, Int isOwn) {
      for (auto [transpose, shared] : llvm::zip_equal(transposes, squares))
        point.known[transpose] = loadElements(frame, shared, transpose, place, {});
      kernel.store(frame, point, isOwn);
    });
  });
  return true;
}

} // namespace sluice::cuda
