#include "compiler/backend/cpu/Gemm.h"

#include "compiler/backend/cpu/StoredImages.h"
#include "compiler/backend/cpu/Transposing.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

/// A step of this many elements reaches a new cache line, and soon a new page.
static constexpr int64_t kFarStride = 128;

static void packPanels(Kernel &kernel, Frame &frame, PackOp op, const PanelBlock &block, Value target,
                       Int panelStride) {
  Code &code = frame.code;
  Type element = getRegisterType(getElement(op));
  int64_t width = op.getType().getShape().back();
  Ints batchIndex = delinearize(block.batch, ArrayRef(frame.evaluator.getShape(op)).drop_back(3));
  auto read = [&](Int panel, Lanes step, const Lanes &lane, Vector vector) {
    step.base = block.firstStep + step.base;
    Coordinates coordinates(batchIndex.begin(), batchIndex.end());
    coordinates.append({block.firstPanel + panel, step, lane});
    Point point = frame.evaluator.makePoint(op, coordinates, vector);
    return LaneMath(code, vector).spread(frame.evaluator.evaluate(op, point));
  };
  auto write = [&](Value value, Int panel, Int step, Int lane) {
    code.store(value, code.advance(target, element, panel * panelStride + step * width + lane));
  };

  if (findContiguousAxis(op) != op.getType().getRank() - 2 || width < kSquareSide) {
    int64_t lanes = std::min(kernel.target.getLanes(getElementBytes(getElement(op))), width);
    code.forEach(0, block.steps, 1, [&](Int step) {
      code.forEach(0, block.panels, 1, [&](Int panel) {
        for (int64_t first = 0; first < width; first += lanes)
          write(read(panel, step, Lanes::getAligned(first), {lanes}), panel, step, first);
      });
    });
    return;
  }
  code.forEach(0, block.panels * width, kSquareSide, [&](Int column) {
    Int panel = column / width;
    Int firstLane = column % width;
    VectorLoop::masked(block.steps, kSquareSide)
        .run(code, 0, block.steps, [&](const Lanes &steps, Vector vector) {
          Values lines;
          for (int64_t lane = 0; lane < kSquareSide; ++lane)
            lines.push_back(read(panel, steps, firstLane + lane, vector));
          for (auto [step, line] : llvm::enumerate(transposeSquare(code, lines)))
            write(line, panel, steps.base + static_cast<int64_t>(step), firstLane);
        });
  });
}

void Gemm::skip(Code &code, Int skippedPanels, Int skippedSteps) {
  if (!pack) {
    panels = code.advance(panels, factors.getRight(),
                          skippedPanels * panelStride + skippedSteps * factors.panelWidth);
    return;
  }
  pack = [=, packWhole = pack](PanelBlock block, Value target, Int targetPanelStride) {
    block.firstPanel = block.firstPanel + skippedPanels;
    block.firstStep = block.firstStep + skippedSteps;
    packWhole(block, target, targetPanelStride);
  };
}

static void describeRight(Kernel &kernel, Frame &frame, Operation *op, Gemm &product) {
  Value panels = op->getOperand(1).getDefiningOp<UnpackOp>().getInput();
  if (auto pack = panels.getDefiningOp<PackOp>())
    product.pack = std::bind_front(packPanels, std::ref(kernel), std::ref(frame), pack);
  else
    product.panels = frame.evaluator.getPointer(panels);
  int64_t width = getTensorType(panels).getShape().back();
  product.factors = {cast<Contraction>(op).getTypes(), width};
  DepthLoop &innermost = product.depthLoops.back();
  innermost = {innermost.trips / product.factors.getStepLength(),
               innermost.stride * product.factors.getStepLength()};
  product.panelStride = product.getDepth() * width;
  product.batchStride = product.panelStride * ceilDiv(product.columns, width);
  product.finishCycles = kernel.estimateCycles();
  product.finishHasLongChains = kernel.hasLongChains();
}

static Gemm describeMatMul(Kernel &kernel, Frame &frame) {
  auto op = kernel.getAnchor<MatMulOp>();
  Evaluator &evaluator = frame.evaluator;
  Code &code = frame.code;
  Ints batchShape = evaluator.getShape(op);
  Int columns = batchShape.pop_back_val();
  Int rows = batchShape.pop_back_val();
  auto getPoint = [=, &evaluator](Value tensor, Int batch, Int row, const Lanes &column, Vector vector) {
    Ints batchIndex = delinearize(batch, batchShape);
    Coordinates coordinates(batchIndex.begin(), batchIndex.end());
    coordinates.append({row, column});
    return evaluator.makePoint(tensor, coordinates, vector);
  };
  auto locate = [=, &evaluator, left = op.getLhs()](Int batch, Int row, Int step) {
    return evaluator.locate(left, getPoint(left, batch, row, step, Vector()));
  };
  // Views are linear in each coordinate, so one step tells the stride.
  Int origin = locate(0, 0, 0).second.base;
  Int rowStride = locate(0, 1, 0).second.base - origin;
  Int depthStride = locate(0, 0, 1).second.base - origin;
  Int depth = evaluator.getShape(op.getLhs()).back();

  Gemm result{.batches = product(batchShape),
              .rows = rows,
              .columns = columns,
              .depthLoops = {{depth, depthStride}},
              .rowFootprint = depth,
              .isLeftTransposed = rowStride.is(1) && !(depthStride < kFarStride).is(1)};
  Type element = getRegisterType(getElement(op.getLhs()));
  result.locateRow = [=, &code](Int batch, Int row) -> Gemm::RowAddress {
    auto [pointer, offset] = locate(batch, row, 0);
    return [address = code.advance(pointer, element, offset.base)](Int) { return address; };
  };
  result.finish = [=, &kernel, &frame, tensor = op.getResult()](Int batch, Int row, const Lanes &column,
                                                                Vector vector, Value sums) {
    kernel.finish(frame, tensor, getPoint(tensor, batch, row, column, vector), sums);
  };
  describeRight(kernel, frame, op, result);
  return result;
}

namespace {
/// Where the windows of a convolution lie in its input.
struct Windows {
  Windows(ConvOp op, Frame &frame)
      : code(frame.code), evaluator(frame.evaluator), input(op.getInput()), strides(op.getStrides()),
        dilations(op.getDilations()), inputShape(evaluator.getShape(input)), stored(input, evaluator),
        pixels(evaluator.getShape(op)), taps(evaluator.getShape(op.getFilter())) {
    pixels.pop_back();
    taps.pop_back();
    depth = taps.pop_back_val();
    for (Value low : op.getLows())
      lows.push_back(evaluator.getScalar(low));
  }

  /// One loop for each axis of the filter but the last. Neighbours that read consecutive memory become one.
  SmallVector<DepthLoop> getLoops() const {
    if (!lows.empty())
      return {{product(taps), 0}, {depth, 1}};
    SmallVector<DepthLoop> loops = {{depth, 1}};
    for (size_t axis = taps.size(); axis-- > 0;) {
      DepthLoop loop{taps[axis], product(ArrayRef(stored.shape).drop_front(axis + 2)) * dilations[axis]};
      if (loop.stride.isSame(loops.front().trips * loops.front().stride))
        loops.front().trips = loops.front().trips * loop.trips;
      else if (!loop.trips.is(1))
        loops.insert(loops.begin(), loop);
    }
    return loops;
  }

  Value getAddress(Int group, Int pixel) const {
    return code.advance(stored.pointer, getRegisterType(getElement(input)),
                        stored.locate(pixel) + group * depth);
  }

  bool isPointwise() const {
    return lows.empty() && llvm::product_of(strides) == 1 &&
           llvm::equal(pixels, ArrayRef(stored.shape).drop_back(), std::mem_fn(&Int::isSame));
  }

  Gemm::RowAddress operator()(Int group, Int row) const {
    Ints index = delinearize(row, pixels);
    Ints corner;
    for (auto [axis, stride] : llvm::enumerate(strides))
      corner.push_back(index[axis + 1] * stride - (lows.empty() ? 0 : lows[axis]));
    Value start = getAddress(group, isPointwise() ? row : stored.linearize(index.front(), corner));
    if (lows.empty())
      return [start](Int) { return start; };
    return [this, start, corner](Int tap) { return locateTap(start, corner, tap); };
  }

  /// A tap in the padding reads zeros from elsewhere.
  Value locateTap(Value start, ArrayRef<Int> corner, Int tap) const {
    Ints offsets = delinearize(tap, taps);
    Int exists = 1;
    for (auto [axis, offset] : llvm::enumerate(offsets)) {
      offset = offset * dilations[axis];
      exists = exists * isInside(corner[axis] + offset, inputShape[axis + 1]);
    }
    Value inside = code.advance(start, getRegisterType(getElement(input)),
                                stored.linearize(0, offsets) * stored.shape.back());
    return LLVM::SelectOp::create(code, code.toCondition(exists), inside,
                                  code.getZeros(*depth.getKnown() * getElementBytes(getElement(input))));
  }

  Code &code;
  Evaluator &evaluator;
  Value input;
  ArrayRef<int64_t> strides;
  ArrayRef<int64_t> dilations;
  Ints inputShape;
  StoredImages stored;
  /// The result's shape without the channels.
  Ints pixels;
  Ints taps;
  /// The input channels of one group.
  Int depth;
  Ints lows;
};
} // namespace

static Gemm describeConv(Kernel &kernel, Frame &frame) {
  auto op = kernel.getAnchor<ConvOp>();
  Windows windows(op, frame);
  int64_t groups = op.getGroupsAttr().getInt();
  int64_t channels = op.getType().getShape().back();
  int64_t columns = channels / groups;
  Gemm result{.batches = groups,
              .rows = product(windows.pixels),
              .columns = columns,
              .depthLoops = windows.getLoops(),
              .hasTaps = !windows.lows.empty(),
              .locateRow = windows,
              .rowFootprint = windows.inputShape.back() * llvm::product_of(op.getStrides())};
  if (windows.lows.empty() && !windows.strides.empty() && !windows.isPointwise()) {
    result.lineLength = windows.pixels.back();
    result.strideInLine = windows.stored.shape.back() * windows.strides.back();
  }
  result.finish = [=, &kernel, &frame, pixels = windows.pixels, tensor = op.getResult()](
                      Int group, Int row, const Lanes &column, Vector vector, Value sums) {
    Ints index = delinearize(row, pixels);
    Coordinates coordinates(index.begin(), index.end());
    coordinates.push_back(LaneMath(frame.code, vector).add(column, group * columns));
    Point point = frame.evaluator.makePoint(tensor, coordinates, vector);
    point.position = Lanes(row * channels + coordinates.back().base, 1);
    kernel.finish(frame, tensor, point, sums);
  };
  describeRight(kernel, frame, op, result);
  return result;
}

Gemm describeGemm(Kernel &kernel, Frame &frame) {
  return kernel.kind == KernelKind::Matmul ? describeMatMul(kernel, frame) : describeConv(kernel, frame);
}

} // namespace sluice::cpu
