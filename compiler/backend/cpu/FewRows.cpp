#include "compiler/backend/cpu/FewRows.h"

#include "compiler/backend/cpu/Transposing.h"
#include "compiler/backend/kernel/Functions.h"
#include "compiler/backend/kernel/LongSum.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

/// Each row reads the right operand again.
static constexpr int64_t kMostUnpackedRows = 3;
static constexpr int64_t kUnpackedBlockColumns = 256;

static constexpr int64_t kRowsAhead = 16;
static constexpr int64_t kDecodedRows = 4;
static constexpr int64_t kDecodedRowsAhead = 128;

static PackOp findOwnPack(const Kernel &kernel) {
  return kernel.getAnchor<MatMulOp>().getRhs().getDefiningOp<UnpackOp>().getInput().getDefiningOp<PackOp>();
}

Int FewRows::suits(const Kernel &kernel, Int rows) {
  return kernel.kind == KernelKind::Matmul && findOwnPack(kernel) ? rows <= kMostUnpackedRows : 0;
}

FewRows::FewRows(Kernel &kernel, Frame &frame) : kernel(kernel), frame(frame), code(frame.code) {
  auto op = kernel.getAnchor<MatMulOp>();
  left = op.getLhs();
  right = findOwnPack(kernel).getInput();
  result = op;
  types = op.getTypes();
  lanes = kernel.target.getLanes(getElementBytes(types.accumulator));
  batchShape = frame.evaluator.getShape(op);
  columns = batchShape.pop_back_val();
  rows = batchShape.pop_back_val();
  depth = frame.evaluator.getShape(left).back();
}

Int FewRows::countBlocks() const { return ceilDiv(columns, kUnpackedBlockColumns); }

Workload FewRows::getWorkload() const {
  return {.units = product(batchShape) * countBlocks(),
          .cyclesPerUnit =
              rows * ceilDiv(min(columns, kUnpackedBlockColumns), lanes) * (depth + kernel.estimateCycles())};
}

Point FewRows::getPoint(Value matrices, ArrayRef<Int> batch, const Lanes &row, const Lanes &column,
                        Vector vector) const {
  Coordinates coordinates(batch.begin(), batch.end());
  coordinates.append({row, column});
  return frame.evaluator.makePoint(matrices, coordinates, vector);
}

Value FewRows::read(Value matrices, ArrayRef<Int> batch, const Lanes &row, const Lanes &column,
                    Vector vector) const {
  Point point = getPoint(matrices, batch, row, column, vector);
  Value value = LaneMath(code, vector).spread(frame.evaluator.evaluate(matrices, point));
  return matrices == right ? widenRight(code, types, value) : value;
}

/// A cache of keys may hold all heads side by side. One head's rows then lie too far apart for the processor
/// to foresee, and so do the scales of quantised weights.
void FewRows::prefetch(ArrayRef<Int> batch, const Lanes &step, const Lanes &column, int64_t count) const {
  frame.evaluator.prefetch(right, getPoint(right, batch, step, column, {count}), kLineBytes);
}

/// The vectors run along the columns.
Value FewRows::sumScaledRows(ArrayRef<Int> batch, Int row, const Lanes &column, Vector vector) const {
  Values zero = {code.getZero(VectorType::get(vector.width, getRegisterType(types.accumulator)))};
  LongSum whole(code, Function::Add, zero, depth);
  // Two rows of 4-bit weights share their bytes, and a run of them its scales.
  bool isDecoded = llvm::any_of(kernel.body->getOps<MapOp>(),
                                [](MapOp map) { return map.getFunction() == Function::Nibble; });
  int64_t together = isDecoded && (depth % kDecodedRows).is(0) ? kDecodedRows : 1;
  auto addSteps = [&](Int begin, Int end, ValueRange before) {
    return code.forCarrying(begin / together, end / together, 1, before, [&](Int run, ValueRange carried) {
      prefetch(batch, run * together + (isDecoded ? kDecodedRowsAhead : kRowsAhead), column, vector.width);
      Value sum = carried.front();
      for (int64_t next = 0; next < together; ++next) {
        Int step = run * together + next;
        sum = multiplyAdd(code, types, read(left, batch, row, step, vector),
                          read(right, batch, step, column, vector), sum);
      }
      return Values{sum};
    });
  };
  return whole.finish(whole.add(depth, zero, addSteps)).front();
}

/// The vectors run along the depth, one for each column. Those past the last column repeat it.
Value FewRows::sumDotProducts(ArrayRef<Int> batch, Int row, Int firstColumn, Vector vector) const {
  Values zeros(vector.width, code.getZero(VectorType::get(lanes, getRegisterType(types.accumulator))));
  auto addVector = [&](const Lanes &steps, Vector along, ValueRange before) {
    Value factors = read(left, batch, row, steps, along);
    Values sums;
    for (int64_t lane = 0; lane < vector.width; ++lane) {
      Int column = vector.mask ? min(firstColumn + lane, columns - 1) : firstColumn + lane;
      prefetch(batch, steps, column + kRowsAhead, lanes);
      Value sum = multiplyAdd(code, types, factors, read(right, batch, steps, column, along), before[lane]);
      sums.push_back(along.mask ? arith::SelectOp::create(code, along.mask, sum, before[lane]) : sum);
    }
    return sums;
  };
  Int vectors = ceilDiv(depth, lanes);
  LongSum whole(code, Function::Add, zeros, vectors);
  Values sums = whole.finish(whole.add(vectors, zeros, [&](Int begin, Int end, ValueRange before) {
    return VectorLoop::masked(depth, lanes)
        .run(code, begin * lanes, min(end * lanes, depth), before, addVector);
  }));
  return addNeighbours(code, types.accumulator, sums, lanes);
}

void FewRows::emitBlock(Int batch, Int block, Int firstRow, Int count) const {
  Ints batchIndex = llvm::map_to_vector<4>(delinearize(batch, batchShape),
                                           [&](Int index) { return code.hideTerms(index); });
  bool isTransposed = findContiguousAxis(right) == std::ssize(batchShape);
  Int begin = code.hideTerms(block * kUnpackedBlockColumns);
  Int end = min(begin + kUnpackedBlockColumns, columns);
  VectorLoop loop = VectorLoop::masked(columns, isTransposed ? kSquareSide : kInterleaved * lanes);
  code.forEach(firstRow, firstRow + count, 1, [&](Int row) {
    loop.run(code, begin, end, [&](const Lanes &column, Vector vector) {
      Value sums = isTransposed ? sumDotProducts(batchIndex, row, column.base, vector)
                                : sumScaledRows(batchIndex, row, column, vector);
      kernel.finish(frame, result, getPoint(result, batchIndex, row, column, vector), sums);
    });
  });
}

void FewRows::emitUnit(Int unit) const { emitBlock(unit / countBlocks(), unit % countBlocks(), 0, rows); }

void FewRows::emitRows(Int batch, Int firstRow, Int count) const {
  code.forEach(0, countBlocks(), 1, [&](Int block) { emitBlock(batch, block, firstRow, count); });
}

} // namespace sluice::cpu
