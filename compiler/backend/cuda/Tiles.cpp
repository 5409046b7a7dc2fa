// The generated product and convolution. A block keeps a tile of sums in its threads' registers. While they
// multiply one step of both operands from shared memory, they load the next.
#include "compiler/backend/cuda/Tiling.h"
#include "compiler/backend/kernel/Functions.h"
#include "dialects/common/ElementTypes.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

/// A thread has runs of so many neighbouring rows and columns, each of which is one load.
static constexpr int64_t kRun = 4;
/// What an unknown size is taken to be, for a small and for a large problem.
static constexpr int64_t kSmallGuess = 128;
static constexpr int64_t kLargeGuess = 4096;

namespace {

/// The rows or the columns of a block, and its copy of the operand that has them.
struct Side {
  using Loader = Value (Operands::*)(Frame &, Int, const Lanes &, const Lanes &, Vector) const;

  /// What lies past the edge repeats the last whole vector, and so gives the same results again.
  Int locate(Int offset) const {
    Int index = origin + offset;
    Int inVector = index.getAlignment() >= vectorWidth ? 0 : index % vectorWidth;
    return assumeBelow((size % extent).is(0) ? index : min(index - inVector, size - vectorWidth) + inVector,
                       size);
  }
  Int isInside(Int offset) const { return (size % extent).is(0) ? 1 : origin + offset < size; }
  /// Runs of one thread are far apart, so that those of a warp are neighbours.
  Int getOffset(int64_t run) const { return thread * kRun + run * (extent / runs); }
  /// The extra run spreads a column over the banks.
  int64_t getStride() const { return extent + kRun; }

  Loader loader;
  Reading reading;
  int64_t vectorWidth;
  int64_t extent;
  int64_t runs;
  Int size;
  Int origin;
  Int thread;
  /// Two buffers of [depth, stride].
  Value shared;
};

class TileEmitter {
public:
  TileEmitter(Frame &frame, const Operands &operands, const Tiling &tiling, Int batch, Int tileRow,
              Int tileColumn);

  /// For each row of the thread, a vector for each run of columns.
  Values multiply(Int firstStep, Int endStep);
  void forEachResult(ValueRange sums, llvm::function_ref<void(const Point &, Value, Int isOwn)> visit);

private:
  /// The places in the tile of the vectors that this thread loads: along the side, and along the depth.
  SmallVector<std::pair<Int, Int>> getShare(const Side &side) const;
  Values load(const Side &side, Int step);
  void put(const Side &side, ValueRange vectors, Int buffer);
  Values read(const Side &side, Int buffer, int64_t depth);
  Values multiplyStep(Int buffer, Values sums);

  Frame &frame;
  Code &code;
  const Operands &operands;
  const Tiling &tiling;
  ProductSizes sizes;
  Int batch;
  Type element;
  Side rows;
  Side columns;
};

} // namespace

TileEmitter::TileEmitter(Frame &frame, const Operands &operands, const Tiling &tiling, Int batch, Int tileRow,
                         Int tileColumn)
    : frame(frame), code(frame.code), operands(operands), tiling(tiling),
      sizes(operands.getSizes(frame.evaluator)), batch(batch),
      element(getRegisterType(getElement(operands.contraction->getResult(0)))) {
  // A warp is 4 by 8 threads. Neighbouring lanes share a row or a column, which halves the cycles of a load.
  Ints lane = delinearize(frame.thread, {tiling.rows / tiling.threadRows / 4,
                                         tiling.columns / tiling.threadColumns / 8, 2, 8, 2});
  rows = {&Operands::loadLeft,
          operands.left,
          operands.left.isAlongDepth ? 1 : operands.left.width,
          tiling.rows,
          tiling.threadRows / kRun,
          sizes.rows,
          tileRow * tiling.rows,
          lane[0] * 4 + lane[2] * 2 + lane[4]};
  columns = {&Operands::loadRight,        operands.right, operands.resultWidth,        tiling.columns,
             tiling.threadColumns / kRun, sizes.columns,  tileColumn * tiling.columns, lane[1] * 8 + lane[3]};
  for (Side *side : {&rows, &columns})
    side->shared = frame.makeShared(element, 2 * tiling.depth * side->getStride());
}

SmallVector<std::pair<Int, Int>> TileEmitter::getShare(const Side &side) const {
  auto [isAlongDepth, width] = side.reading;
  int64_t vectorsInLine = (isAlongDepth ? tiling.depth : side.extent) / width;
  int64_t threads = tiling.countThreads();
  assert(side.extent * tiling.depth / width % threads == 0 && "every thread loads as many vectors");
  SmallVector<std::pair<Int, Int>> share;
  for (int64_t first = 0; first < side.extent * tiling.depth / width; first += threads) {
    Int line = frame.thread / vectorsInLine + first / vectorsInLine;
    Int inLine = (frame.thread % vectorsInLine + first % vectorsInLine) * width;
    share.push_back(isAlongDepth ? std::pair(line, inLine) : std::pair(inLine, line));
  }
  return share;
}

Values TileEmitter::load(const Side &side, Int step) {
  auto [isAlongDepth, width] = side.reading;
  int64_t depthWidth = isAlongDepth ? width : 1;
  bool isWhole = (sizes.depth % tiling.depth).is(0);
  Values vectors;
  for (auto [offset, inStep] : getShare(side)) {
    Int depth = step * tiling.depth + inStep;
    Int loaded = assumeBelow(isWhole ? depth : min(depth, sizes.depth - depthWidth), sizes.depth);
    Value value = (operands.*side.loader)(frame, batch, getLanes(side.locate(offset), width / depthWidth),
                                          getLanes(loaded, depthWidth), {width});
    value = toWidth(code, value, width);
    if (!isWhole)
      value = arith::SelectOp::create(code, code.toCondition(depth < sizes.depth), value,
                                      code.getZero(value.getType()));
    vectors.push_back(value);
  }
  return vectors;
}

void TileEmitter::put(const Side &side, ValueRange vectors, Int buffer) {
  auto [isAlongDepth, width] = side.reading;
  for (auto [place, value] : llvm::zip_equal(getShare(side), vectors)) {
    Int position = (buffer * tiling.depth + place.second) * side.getStride() + place.first;
    if (!isAlongDepth || width == 1) {
      code.store(value, code.advance(side.shared, element, position), {}, width);
      continue;
    }
    for (int64_t lane = 0; lane < width; ++lane)
      code.store(vector::ExtractOp::create(code, value, lane),
                 code.advance(side.shared, element, position + lane * side.getStride()));
  }
}

Values TileEmitter::read(const Side &side, Int buffer, int64_t depth) {
  Value start =
      code.advance(side.shared, element, buffer * (tiling.depth * side.getStride()) + side.getOffset(0));
  Values runs;
  for (int64_t run = 0; run < side.runs; ++run)
    runs.push_back(code.load(
        VectorType::get(kRun, element),
        code.advance(start, element, depth * side.getStride() + run * (side.extent / side.runs)), {}, kRun));
  return runs;
}

Values TileEmitter::multiplyStep(Int buffer, Values sums) {
  for (int64_t depth = 0; depth < tiling.depth; ++depth) {
    Values left = read(rows, buffer, depth);
    Values right = read(columns, buffer, depth);
    for (int64_t row = 0; row < tiling.threadRows; ++row) {
      Value factor = vector::ExtractOp::create(code, left[row / kRun], row % kRun);
      for (int64_t run = 0; run < columns.runs; ++run) {
        Value &sum = sums[row * columns.runs + run];
        sum = frame.evaluator.addProduct(operands.contraction, factor, right[run], sum);
      }
    }
  }
  return sums;
}

Values TileEmitter::multiply(Int firstStep, Int endStep) {
  Values zeros(tiling.threadRows * columns.runs, code.getZero(VectorType::get(kRun, element)));
  auto fill = [&](Int step, Int buffer, llvm::function_ref<void()> meanwhile) {
    Values left = load(rows, step);
    Values right = load(columns, step);
    meanwhile();
    put(rows, left, buffer);
    put(columns, right, buffer);
    frame.barrier();
  };
  auto run = [&] {
    fill(firstStep, firstStep % 2, [] {});
    return code.forCarrying(firstStep, endStep, 1, zeros, [&](Int step, ValueRange carried) {
      Values sums(carried);
      // The last step loads itself again, from the cache, which is cheaper than a branch.
      fill(min(step + 1, endStep - 1), (step + 1) % 2, [&] { sums = multiplyStep(step % 2, sums); });
      return sums;
    });
  };
  return code.ifElse(0 < sizes.depth, run, [&] { return zeros; });
}

void TileEmitter::forEachResult(ValueRange sums, llvm::function_ref<void(const Point &, Value, Int)> visit) {
  int64_t width = operands.resultWidth;
  for (int64_t row = 0; row < tiling.threadRows; ++row) {
    Int rowOffset = rows.getOffset(row / kRun) + row % kRun;
    for (int64_t column = 0; column < tiling.threadColumns; column += width) {
      Int columnOffset = columns.getOffset(column / kRun) + column % kRun;
      Value run = sums[row * columns.runs + column / kRun];
      Value lanes = vector::ShuffleOp::create(
          code, run, run, llvm::to_vector(llvm::seq(column % kRun, column % kRun + width)));
      Point point = operands.locateResult(frame, batch, rows.locate(rowOffset),
                                          getLanes(columns.locate(columnOffset), width), {width});
      visit(point, toWidth(code, lanes, width), rows.isInside(rowOffset) * columns.isInside(columnOffset));
    }
  }
}

static void launchTiles(Kernel &kernel, const Operands &operands, const Tiling &tiling) {
  Value result = operands.contraction->getResult(0);
  ProductSizes sizes = operands.getSizes(kernel.sizes);
  Int stepsInBlock = tiling.countStepsInBlock(sizes);
  Int parts = max(ceilDiv(tiling.countSteps(sizes), stepsInBlock), 1);
  Value partials = reservePartials(kernel, result, parts);
  kernel.launch(
      {tiling.countTiles(sizes) * parts, tiling.countThreads(), tiling.residentBlocks}, [&](Frame &frame) {
        ProductSizes own = operands.getSizes(frame.evaluator);
        Ints place =
            delinearize(frame.block, {frame.receive(parts), own.batches, ceilDiv(own.rows, tiling.rows),
                                      ceilDiv(own.columns, tiling.columns)});
        TileEmitter tile(frame, operands, tiling, place[1], place[2], place[3]);
        Int steps = frame.receive(stepsInBlock);
        Values sums = tile.multiply(place[0] * steps, min((place[0] + 1) * steps, tiling.countSteps(own)));
        Int isSplit = 1 < frame.receive(parts);
        frame.code.ifThen(isSplit, [&] {
          tile.forEachResult(sums, [&](const Point &point, Value sum, Int) {
            storePartial(frame, partials, place[0], result, point, sum);
          });
        });
        frame.code.ifThen(1 - isSplit, [&] {
          tile.forEachResult(sums, [&](const Point &point, Value sum, Int isOwn) {
            kernel.finish(frame, result, point, sum, isOwn);
          });
        });
      });
  combinePartials(kernel, result, Function::Add, partials, parts);
}

void emitTiledKernel(Kernel &kernel, Operation *contraction) {
  kernel.runBeforeTranspose();
  Operands operands(kernel, contraction);
  ProductSizes sizes = operands.getSizes(kernel.sizes);
  auto chooseFor = [&](int64_t unknown) {
    auto guess = [&](Int size) { return size.getKnown().value_or(unknown); };
    return chooseTiling({sizes.batches.getKnown().value_or(unknown / 16), guess(sizes.rows),
                         guess(sizes.columns), guess(sizes.depth)},
                        getElementBytes(getElement(contraction->getResult(0))));
  };
  Tiling small = chooseFor(kSmallGuess);
  Tiling large = chooseFor(kLargeGuess);
  Int isLarge = small.rows == large.rows && small.columns == large.columns
                    ? 0
                    : large.wantedBlocks / 2 <= large.countTiles(sizes);
  kernel.code.ifThen(isLarge, [&] { launchTiles(kernel, operands, large); });
  kernel.code.ifThen(1 - isLarge, [&] { launchTiles(kernel, operands, small); });
}

} // namespace sluice::cuda
