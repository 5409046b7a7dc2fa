#include "compiler/backend/cpu/Transposing.h"

#include "compiler/backend/kernel/Functions.h"
#include "dialects/common/ElementTypes.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

/// The rows of a unit, which use whole cache lines of the source.
static constexpr int64_t kUnitRows = 2 * kSquareSide;

static SmallVector<int64_t> getRealAxes(Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  return llvm::filter_to_vector<6>(llvm::seq(type.getRank()),
                                   [&](int64_t axis) { return type.getDimSize(axis) != 1; });
}

namespace {
class AxisFinder {
public:
  using Axis = std::optional<int64_t>;

  Axis find(Value tensor) {
    if (!found.contains(tensor)) {
      Axis axis = search(tensor);
      found[tensor] = axis;
    }
    return found[tensor];
  }

private:
  Axis search(Value tensor) {
    SmallVector<int64_t> axes = getRealAxes(tensor);
    if (axes.empty())
      return std::nullopt;
    if (isInMemory(skipReshapes(tensor)))
      return axes.back();
    if (auto map = tensor.getDefiningOp<MapOp>())
      return findCommon(map);
    if (!isa<ReshapeOp, TransposeOp, SliceOp, PadOp, PackOp, BroadcastOp>(tensor.getDefiningOp()))
      return std::nullopt;
    Axis inner = find(tensor.getDefiningOp()->getOperand(0));
    return inner ? follow(tensor.getDefiningOp(), *inner, axes) : std::nullopt;
  }

  Axis findCommon(MapOp map) {
    SmallVector<Axis> axes;
    for (Value input : map.getInputs())
      if (!input.getDefiningOp<BroadcastOp>())
        axes.push_back(find(input));
    return !axes.empty() && llvm::all_equal(axes) ? axes.front() : std::nullopt;
  }

  static Axis follow(Operation *op, int64_t inner, ArrayRef<int64_t> realAxes) {
    SmallVector<int64_t> innerAxes = getRealAxes(op->getOperand(0));
    return llvm::TypeSwitch<Operation *, Axis>(op)
        .Case([&](TransposeOp transpose) {
          return llvm::find(transpose.getPermutation(), inner) - transpose.getPermutation().begin();
        })
        .Case<SliceOp, PadOp>([&](auto part) {
          return std::abs(part.getStrides()[inner]) == 1 && llvm::is_contained(realAxes, inner)
                     ? Axis(inner)
                     : std::nullopt;
        })
        .Case([&](BroadcastOp broadcast) { return broadcast.getAxes()[inner]; })
        .Case([&](PackOp pack) { return std::cmp_less(inner, pack.getAxis()) ? inner : inner + 1; })
        .Default([&](Operation *) -> Axis {
          if (isUnitReshape(op))
            return realAxes[llvm::find(innerAxes, inner) - innerAxes.begin()];
          return inner == innerAxes.back() ? Axis(realAxes.back()) : std::nullopt;
        });
  }

  DenseMap<Value, Axis> found;
};
} // namespace

std::optional<int64_t> findContiguousAxis(Value tensor) { return AxisFinder().find(tensor); }

/// Each round is one instruction for each vector: it interleaves elements, then pairs, then halves.
Values transposeSquare(Code &code, ValueRange lines) {
  struct Round {
    int64_t distance;
    int64_t low[kSquareSide];
    int64_t high[kSquareSide];
  };
  static constexpr Round kRounds[] = {{1, {0, 8, 1, 9, 4, 12, 5, 13}, {2, 10, 3, 11, 6, 14, 7, 15}},
                                      {2, {0, 1, 8, 9, 4, 5, 12, 13}, {2, 3, 10, 11, 6, 7, 14, 15}},
                                      {4, {0, 1, 2, 3, 8, 9, 10, 11}, {4, 5, 6, 7, 12, 13, 14, 15}}};
  Values square(lines);
  for (const Round &round : kRounds) {
    for (int64_t first = 0; first < kSquareSide; ++first) {
      if ((first & round.distance) != 0)
        continue;
      Value a = square[first];
      Value b = square[first + round.distance];
      square[first] = vector::ShuffleOp::create(code, a, b, round.low);
      square[first + round.distance] = vector::ShuffleOp::create(code, a, b, round.high);
    }
  }
  // The first two rounds have numbered their results in the opposite order.
  std::swap(square[1], square[2]);
  std::swap(square[5], square[6]);
  return square;
}

static void emitTransposingUnit(Kernel &kernel, Frame &frame, int64_t rowAxis, int64_t columnAxis,
                                ArrayRef<Int> unitIndex) {
  Code &code = frame.code;
  Value root = kernel.getRoot();
  Ints shape = frame.evaluator.getShape(root);
  auto getPoint = [&](const Lanes &row, const Lanes &column, Vector vector) {
    Coordinates coordinates(unitIndex.begin(), unitIndex.end());
    coordinates[rowAxis] = row;
    coordinates[columnAxis] = column;
    return frame.evaluator.makePoint(root, coordinates, vector);
  };
  auto emitSquare = [&](Int firstRow, const Lanes &columns, Vector vector) {
    Values lines;
    for (int64_t column = 0; column < kSquareSide; ++column) {
      Point point = getPoint(Lanes::getAligned(firstRow), columns.base + column, vector);
      lines.push_back(LaneMath(code, vector).spread(frame.evaluator.evaluate(root, point)));
    }
    for (auto [row, line] : llvm::enumerate(transposeSquare(code, lines))) {
      Point point = getPoint(firstRow + static_cast<int64_t>(row), columns, vector);
      point.known[root] = line;
      kernel.store(frame, point);
    }
  };
  Int begin = unitIndex[rowAxis] * kUnitRows;
  Int end = min(begin + kUnitRows, shape[rowAxis]);
  Int squaresEnd = (shape[rowAxis] % kSquareSide).is(0) ? end : end - end % kSquareSide;
  VectorLoop::over(shape[columnAxis], kSquareSide)
      .run(code, 0, shape[columnAxis], [&](const Lanes &columns, Vector vector) {
        bool isWhole = vector.width == kSquareSide && !vector.mask;
        if (isWhole)
          code.forEach(begin, squaresEnd, kSquareSide, [&](Int row) { emitSquare(row, columns, vector); });
        code.forEach(isWhole ? squaresEnd : begin, end, 1, [&](Int row) {
          Point point = getPoint(row, columns, vector);
          kernel.store(frame, point);
        });
      });
}

bool tryToLaunchTransposing(Kernel &kernel) {
  // The kernel's ops are written out for each line of a square.
  constexpr int64_t kMostCycles = 16;
  Value root = kernel.getRoot();
  std::optional<int64_t> rowAxis = findContiguousAxis(root);
  if (!rowAxis || kernel.estimateCycles() > kMostCycles ||
      !llvm::is_contained({4, 8}, getElementBytes(getElement(root))))
    return false;
  int64_t columnAxis = getRealAxes(root).back();
  Ints sizes = kernel.getSizes().getShape(root);
  if (*rowAxis == columnAxis || (sizes[*rowAxis] < kSquareSide).is(1) ||
      (sizes[columnAxis] < kSquareSide).is(1))
    return false;

  auto getUnitShape = [&](const Evaluator &evaluator) {
    Ints shape = evaluator.getShape(root);
    shape[*rowAxis] = ceilDiv(shape[*rowAxis], kUnitRows);
    shape[columnAxis] = 1;
    return shape;
  };
  Workload work{.units = product(getUnitShape(kernel.getSizes())),
                .cyclesPerUnit =
                    ceilDiv(sizes[columnAxis], kSquareSide) * kUnitRows * (kernel.estimateCycles() + 2)};
  kernel.launch(work, [&](Frame &frame, Int unit) {
    emitTransposingUnit(kernel, frame, *rowAxis, columnAxis,
                        delinearize(unit, getUnitShape(frame.evaluator)));
  });
  return true;
}

} // namespace sluice::cpu
