// Kernels with reductions over the last axes, such as softmax and layer norm. Each row stays in the cache
// while one pass after another runs over it.
#include "compiler/backend/cpu/Kernel.h"
#include "compiler/backend/kernel/Functions.h"
#include "compiler/backend/kernel/LongSum.h"
#include "dialects/prim/Functions.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

namespace {

/// One trip along a row: for a reduction, or for the kernel's result.
struct Pass {
  Value tensor;
  /// Null for the last pass.
  ReduceOp reduce;
  /// Tensors that this pass keeps in scratch memory, and those that it finds there.
  llvm::SetVector<Value> saves;
  llvm::SetVector<Value> loads;
};

class RowKernel {
public:
  explicit RowKernel(Kernel &kernel) : kernel(kernel) {
    for (ReduceOp reduce : kernel.body->getOps<ReduceOp>())
      passes.push_back({reduce.getInput(), reduce});
    rowRank = withoutUnits(getExtents(passes.front().reduce)).size();
    fullTensor = passes.front().tensor;
    hasFullResult = withoutUnits(getExtents(kernel.getRoot())).size() > rowRank;
    if (hasFullResult)
      passes.push_back({kernel.getRoot()});
    for (size_t pass = 0; pass < passes.size(); ++pass)
      planPass(pass, passes[pass].tensor);
  }

  Workload plan(const Evaluator &sizes) const;
  void emitRow(Frame &frame, Int row);

private:
  bool planPass(size_t pass, Value tensor);
  Int getScratchStride(Int length) const;
  Values sweep(Frame &frame, Int row, const Pass &pass, VectorLoop loop, ValueRange initial, LongSum *sum,
               llvm::function_ref<Values(Point &, ValueRange)> visit);
  void emitReduction(Frame &frame, Int row, const Pass &pass);

  Kernel &kernel;
  SmallVector<Pass> passes;
  size_t rowRank;
  Value fullTensor;
  bool hasFullResult;

  struct FirstUse {
    size_t pass;
    bool isExpensive;
  };
  DenseMap<Value, FirstUse> firstUses;
  /// The place in scratch memory of each tensor that is kept there.
  llvm::MapVector<Value, int64_t> kept;
};

} // namespace

/// Follows the ops that work on whole rows, and keeps an expensive one that a later pass would compute again.
/// Returns whether `tensor` is expensive.
bool RowKernel::planPass(size_t pass, Value tensor) {
  Operation *op = tensor.getDefiningOp();
  auto map = dyn_cast_or_null<MapOp>(op);
  if (!map && !isUnitReshape(op))
    return false;
  if (auto seen = firstUses.find(tensor); seen != firstUses.end()) {
    auto [first, isExpensive] = seen->second;
    if (isExpensive && first != pass) {
      kept.try_emplace(tensor, kept.size());
      passes[first].saves.insert(tensor);
      passes[pass].loads.insert(tensor);
    }
    return isExpensive;
  }
  bool expensive = map && isExpensive(map.getFunction());
  for (Value operand : getTensorOperands(op))
    expensive |= planPass(pass, operand);
  firstUses[tensor] = {pass, expensive};
  return expensive;
}

/// In elements of eight bytes. The slack lets the last vector of a row be kept whole.
Int RowKernel::getScratchStride(Int length) const {
  return ceilDiv(length, 8) * 8 + kInterleaved * kernel.getVectorWidth();
}

/// Runs `visit` on each vector of a row. If it carries a `sum`, each vector is one term.
Values RowKernel::sweep(Frame &frame, Int row, const Pass &pass, VectorLoop loop, ValueRange initial,
                        LongSum *sum, llvm::function_ref<Values(Point &, ValueRange)> visit) {
  Code &code = frame.code;
  Ints shape = frame.evaluator.getRealShape(fullTensor);
  ArrayRef<Int> columns = ArrayRef(shape).drop_front(rowRank);
  Int length = product(columns);
  Ints rowIndex = delinearize(row, ArrayRef(shape).take_front(rowRank));
  Int lines = columns.size() == 1 ? 1 : product(columns.drop_back()) * (0 < columns.back());
  return code.forCarrying(0, lines, 1, initial, [&](Int line, ValueRange beforeLine) {
    Ints lineIndex = delinearize(line, columns.drop_back());
    auto visitVector = [&](const Lanes &column, Vector vector, ValueRange carried) {
      Int offset = line * columns.back() + column.base;
      Point point{.vector = vector, .position = Lanes(row * length + offset, 1)};
      llvm::append_range(point.coordinates, llvm::concat<Int>(rowIndex, lineIndex));
      point.coordinates.push_back(column);

      LaneMath unmasked(code, {vector.width});
      auto getPlace = [&](Value tensor) {
        return code.advance(frame.scratch, code.getI64Type(), getScratchStride(length) * kept.lookup(tensor));
      };
      for (Value tensor : pass.loads) {
        Value stored = unmasked.load(getMemoryType(getElement(tensor)), getPlace(tensor), {offset, 1});
        point.known[tensor] = fromMemory(code, stored, getElement(tensor));
      }
      for (Value tensor : pass.saves)
        unmasked.store(toMemory(code, frame.evaluator.evaluate(tensor, point), getElement(tensor)),
                       getPlace(tensor), {offset, 1});
      return visit(point, carried);
    };
    auto visitVectors = [&](Int begin, Int end, ValueRange before) {
      return loop.run(code, begin * loop.width, min(end * loop.width, columns.back()), before, visitVector);
    };
    Int vectors = ceilDiv(columns.back(), loop.width);
    return sum ? sum->add(vectors, beforeLine, visitVectors) : visitVectors(0, vectors, beforeLine);
  });
}

void RowKernel::emitReduction(Frame &frame, Int row, const Pass &pass) {
  Code &code = frame.code;
  ReduceOp reduce = pass.reduce;
  Function function = reduce.getFunction();
  Type element = getElement(reduce);
  // Several totals, so that the loop does not wait for each addition.
  int64_t width = kernel.getVectorWidth() * kInterleaved;
  Ints columns(ArrayRef(frame.evaluator.getRealShape(fullTensor)).drop_front(rowRank));
  std::optional<int64_t> length = columns.back().getKnown();
  while (length && width >= 2 * *length && width > 1)
    width /= 2;
  // A partial vector is masked, since it must be as wide as the running totals.
  VectorLoop loop{width, length && *length % width == 0 ? std::optional(0) : std::nullopt};
  Value identity = LaneMath(code, {width}).spread(makeScalar(code, getIdentity(function, element)));
  LongSum sum(code, function, identity,
              product(ArrayRef(columns).drop_back()) * ceilDiv(columns.back(), width));
  Values totals = sweep(frame, row, pass, loop, identity, &sum, [&](Point &point, ValueRange carried) {
    Value value = frame.evaluator.evaluate(pass.tensor, point);
    if (point.vector.mask)
      value = applyFunction(code, Function::Select, element, {point.vector.mask, value, identity});
    return Values{applyFunction(code, function, element, {carried.front(), value})};
  });
  frame.evaluator.bind(reduce, combineLanes(code, function, element, sum.finish(totals).front()));
}

Workload RowKernel::plan(const Evaluator &sizes) const {
  Ints shape = sizes.getRealShape(fullTensor);
  Int length = product(ArrayRef(shape).drop_front(rowRank));
  return {.units = product(ArrayRef(shape).take_front(rowRank)),
          .cyclesPerUnit = (ceilDiv(length, kernel.getVectorWidth()) + 2) * kernel.estimateCycles(),
          .scratchBytes = getScratchStride(length) * int64_t{sizeof(int64_t)} * std::ssize(kept)};
}

void RowKernel::emitRow(Frame &frame, Int row) {
  Ints shape = frame.evaluator.getRealShape(fullTensor);
  bool hasChains = kernel.hasLongChains() && kept.empty();
  int64_t width = kernel.getVectorWidth() * (hasChains ? kInterleaved : 1);
  auto storeResult = [&](Point &point, ValueRange) {
    kernel.store(frame, point);
    return Values();
  };
  for (const Pass &pass : passes) {
    if (pass.reduce)
      emitReduction(frame, row, pass);
    else
      sweep(frame, row, pass, VectorLoop::over(shape.back(), width), {}, /*sum=*/nullptr, storeResult);
  }
  if (hasFullResult)
    return;
  Ints rowIndex = delinearize(row, ArrayRef(shape).take_front(rowRank));
  Point point{.coordinates = Coordinates(rowIndex.begin(), rowIndex.end()), .position = Lanes(row)};
  storeResult(point, {});
}

Workload planRows(Kernel &kernel, const Evaluator &sizes) { return RowKernel(kernel).plan(sizes); }

void emitRow(Kernel &kernel, Frame &frame, Int row) { RowKernel(kernel).emitRow(frame, row); }

void emitRowKernel(Kernel &kernel) {
  kernel.launch(planRows(kernel, kernel.getSizes()),
                [&](Frame &frame, Int row) { emitRow(kernel, frame, row); });
}

} // namespace sluice::cpu
