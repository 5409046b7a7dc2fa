// Kernels that compute their result a vector at a time, in order.
#include "compiler/backend/cpu/Kernel.h"
#include "compiler/backend/cpu/Transposing.h"
#include "compiler/backend/kernel/Functions.h"
#include "dialects/prim/Functions.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

/// The most elements of a row that one unit takes.
static constexpr int64_t kBlock = 2048;
static constexpr int64_t kMostShortRowCycles = 48;
static constexpr int64_t kRowsInRun = 256;

namespace {
/// A loop over all elements of a tensor, with vectors along its last axis.
struct Sweep {
  Value tensor;
  /// All axes count as one. The points then have positions but no meaningful coordinates.
  bool isFlat = false;
  int64_t width;
  Int cyclesPerVector;

  Ints getShape(const Evaluator &evaluator) const {
    Ints shape = evaluator.getRealShape(tensor);
    return isFlat || shape.empty() ? Ints{product(shape)} : shape;
  }

  using Visitor = llvm::function_ref<void(Frame &, Point &)>;
  void launch(Kernel &kernel, Visitor visit) const;
  void launchShortRows(Kernel &kernel, Visitor visit) const;
  /// `row` is the number of the row that `outer` names.
  void visitRow(Frame &frame, Int row, ArrayRef<Int> outer, Int begin, Int end, Visitor visit) const;
};
} // namespace

void Sweep::visitRow(Frame &frame, Int row, ArrayRef<Int> outer, Int begin, Int end, Visitor visit) const {
  Int length = getShape(frame.evaluator).back();
  VectorLoop::over(length, width).run(frame.code, begin, end, [&](const Lanes &column, Vector vector) {
    Point point{.vector = vector, .position = Lanes(row * length + column.base, 1)};
    point.coordinates.assign(outer.begin(), outer.end());
    point.coordinates.push_back(column);
    point.coordinates.resize(frame.evaluator.getRealShape(tensor).size());
    visit(frame, point);
  });
}

/// Finding a short row takes longer than computing it. So a unit takes a run of them, along the axis before
/// theirs.
void Sweep::launchShortRows(Kernel &kernel, Visitor visit) const {
  Ints sizes = getShape(kernel.getSizes());
  Int vectors = ceilDiv(sizes.pop_back_val(), width);
  Workload work{.units = product(ArrayRef(sizes).drop_back()) * ceilDiv(sizes.back(), kRowsInRun),
                .cyclesPerUnit = min(sizes.back(), kRowsInRun) * vectors * cyclesPerVector};
  kernel.launch(work, [&](Frame &frame, Int unit) {
    Ints shape = getShape(frame.evaluator);
    Int length = shape.pop_back_val();
    Int rows = shape.pop_back_val();
    Int runs = ceilDiv(rows, kRowsInRun);
    Int line = frame.code.hideTerms(unit / runs);
    Int first = unit % runs * kRowsInRun;
    Ints outer = delinearize(line, shape);
    frame.code.forEach(first, runs.is(1) ? rows : min(first + kRowsInRun, rows), 1, [&](Int row) {
      Ints index = outer;
      index.push_back(row);
      visitRow(frame, line * rows + row, index, 0, length, visit);
    });
  });
}

void Sweep::launch(Kernel &kernel, Visitor visit) const {
  Ints sizes = getShape(kernel.getSizes());
  if (sizes.size() > 2 && (ceilDiv(sizes.back(), width) * cyclesPerVector <= kMostShortRowCycles).is(1))
    return launchShortRows(kernel, visit);
  Workload work{.units = product(ArrayRef(sizes).drop_back()) * ceilDiv(sizes.back(), kBlock),
                .cyclesPerUnit = ceilDiv(min(sizes.back(), kBlock), width) * cyclesPerVector};
  kernel.launch(work, [&](Frame &frame, Int unit) {
    Ints shape = getShape(frame.evaluator);
    Int length = shape.pop_back_val();
    Int blocks = ceilDiv(length, kBlock);
    Int row = unit / blocks;
    Int begin = unit % blocks * kBlock;
    Int end = blocks.is(1) ? length : min(begin + kBlock, length);
    visitRow(frame, row, delinearize(row, shape), begin, end, visit);
  });
}

/// The iterations of the loop that the evaluator makes for each vector, if there is one.
static std::optional<Int> countInnerTrips(Kernel &kernel) {
  Evaluator &sizes = kernel.getSizes();
  for (Primitive op : kernel.body->getOps<Primitive>())
    if (prim::Work work = op.getWork(); work.hasTerms())
      return work.countTerms<Int>([&](Value tensor) { return sizes.getShape(tensor); });
  return std::nullopt;
}

void emitLoopKernel(Kernel &kernel) {
  if (tryToLaunchTransposing(kernel))
    return;
  std::optional<Int> trips = countInnerTrips(kernel);
  // An inner loop, too, would wait for each addition.
  int64_t vectors = trips || kernel.hasLongChains() ? kInterleaved : 1;
  Sweep sweep{.tensor = kernel.getRoot(),
              .isFlat = !kernel.placement.concat && isPurelyElementwise(*kernel.body),
              .width = kernel.getVectorWidth() * vectors,
              .cyclesPerVector = trips.value_or(1) * kernel.estimateCycles() * vectors};
  sweep.launch(kernel, [&](Frame &frame, Point &point) { kernel.store(frame, point); });
}

static void launchCopy(Kernel &kernel, Value tensor, Placement placement) {
  Sweep sweep{.tensor = tensor, .width = kernel.getVectorWidth(), .cyclesPerVector = kernel.estimateCycles()};
  sweep.launch(kernel, [&](Frame &frame, Point &point) {
    Value stored = toMemory(frame.code, frame.evaluator.evaluate(tensor, point), getElement(tensor));
    LaneMath(frame.code, point.vector).store(stored, frame.output, placement.locate(frame, tensor, point));
  });
}

/// The tensor that `part` is, or is a slice of.
static Value findSliced(Value part) {
  auto slice = skipReshapes(part).getDefiningOp<SliceOp>();
  return skipReshapes(slice ? slice.getInput() : part);
}

void emitConcatKernel(Kernel &kernel) {
  auto concat = kernel.getAnchor<ConcatOp>();
  for (auto [index, input] : llvm::enumerate(concat.getInputs())) {
    Placement placement = {concat, index, &kernel.placement};
    auto member = skipReshapes(input).getDefiningOp<FusionOp>();
    if (member && member->getBlock() == kernel.body)
      kernel.getMember(member, placement).emit();
    else if (!llvm::is_contained(concat.getSpare(), index) && findSliced(input) != kernel.overwritten)
      launchCopy(kernel, input, placement);
  }
}

/// Each unit walks the scanned axis for one vector of the axes after it.
void emitScanKernel(Kernel &kernel) {
  auto scan = kernel.getAnchor<ScanOp>();
  size_t axis = scan.getAxis();
  bool hasColumns = axis + 1 < scan.getType().getShape().size();
  auto getOuterShape = [&](const Evaluator &evaluator) {
    Ints shape = evaluator.getShape(scan);
    shape[axis] = 1;
    shape.back() = 1;
    return shape;
  };
  Ints sizes = kernel.getSizes().getShape(scan);
  Int cycles = sizes[axis] * kernel.estimateCycles() *
               (hasColumns ? ceilDiv(sizes.back(), kernel.getVectorWidth()) : 1);
  kernel.launch({product(getOuterShape(kernel.getSizes())), cycles}, [&](Frame &frame, Int unit) {
    Code &code = frame.code;
    Ints shape = frame.evaluator.getShape(scan);
    Ints outer = delinearize(unit, getOuterShape(frame.evaluator));
    Type element = getElement(scan);
    auto walk = [&](const Lanes &column, Vector vector) {
      LaneMath math(code, vector);
      Value identity = math.spread(makeScalar(code, getIdentity(scan.getFunction(), element)));
      code.forCarrying(0, shape[axis], 1, identity, [&](Int index, ValueRange carried) {
        Coordinates coordinates(outer.begin(), outer.end());
        coordinates.back() = column;
        coordinates[axis] = index;
        Point point = frame.evaluator.makePoint(scan, coordinates, vector);
        Value total = applyFunction(code, scan.getFunction(), element,
                                    {carried.front(), frame.evaluator.evaluate(scan.getInput(), point)});
        math.store(toMemory(code, total, element), frame.output, frame.evaluator.getPosition(scan, point));
        return Values{total};
      });
    };
    if (hasColumns)
      VectorLoop::over(shape.back(), kernel.getVectorWidth()).run(code, 0, shape.back(), walk);
    else
      walk(Lanes(), Vector());
  });
}

/// Updates of one row must keep their order. So each thread owns some rows, and goes through all the indices
/// for those. That pays only if an update takes longer than looking at its index.
void emitScatterKernel(Kernel &kernel) {
  auto scatter = kernel.getAnchor<ScatterOp>();
  int64_t width = kernel.getVectorWidth();
  if (!kernel.overwritten)
    launchCopy(kernel, scatter.getInput(), {});
  Ints sizes = kernel.getSizes().getShape(scatter.getUpdates());
  Int cycles = sizes[0] * (sizes[1] / width) * kernel.estimateCycles();
  kernel.launch({kernel.countThreadsFor(cycles), cycles}, [&](Frame &frame, Int unit) {
    Code &code = frame.code;
    Evaluator &evaluator = frame.evaluator;
    Ints shape = evaluator.getShape(scatter);
    Type element = getElement(scatter);
    auto update = [&](Int source, Int row, const Lanes &column, Vector vector) {
      LaneMath math(code, vector);
      Point point = evaluator.makePoint(scatter.getUpdates(), {source, column}, vector);
      Value value = evaluator.evaluate(scatter.getUpdates(), point);
      Lanes target = math.add(column, row * shape[1]);
      if (std::optional<Function> function = scatter.getFunction()) {
        Value old = fromMemory(code, math.load(getMemoryType(element), frame.output, target), element);
        value = applyFunction(code, *function, element, {old, value});
      }
      math.store(toMemory(code, value, element), frame.output, target);
    };
    Int share = ceilDiv(shape[0], frame.units);
    Int firstRow = code.hideTerms(min(unit * share, shape[0]));
    Int ownRows = code.hideTerms(min(share, shape[0] - firstRow));
    code.forEach(0, evaluator.getShape(scatter.getIndices()).front(), 1, [&](Int source) {
      Point point = evaluator.makePoint(scatter.getIndices(), Lanes(source), Vector());
      Value index = applyFunction(code, Function::Convert, getElement(scatter.getIndices()),
                                  evaluator.evaluate(scatter.getIndices(), point), code.getI64Type());
      Int row = code.toInt(getFirstLane(code, index));
      code.ifThen(isInside(row - firstRow, ownRows), [&] {
        VectorLoop::over(shape[1], width).run(code, 0, shape[1], [&](const Lanes &column, Vector vector) {
          update(source, row, column, vector);
        });
      });
    });
  });
}

} // namespace sluice::cpu
