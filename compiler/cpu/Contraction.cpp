// Register-tiled matrix products and direct convolutions.
//
// Both multiply rows of the left operand by panels of the right one. A tile of the result stays in registers
// for the whole depth: each step loads the tile's columns from the panels, and broadcasts one element of each
// row. The left operand is never copied, so it may be any strided view; for a convolution a row is the input
// under the window of one output pixel.
#include "compiler/cpu/Functions.h"
#include "compiler/cpu/Kernel.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

static constexpr int64_t kMostTileRows = 6;
static constexpr int64_t kUnroll = 4;

namespace {

/// A loop over the depth, and how far it moves in the left operand.
struct DepthLoop {
  Int trips;
  Int stride;
};

/// A product, in the terms of one function's values.
struct Problem {
  Value result;
  /// Independent products: the batch of a matrix product, or the groups of a convolution.
  Int batches;
  Int rows;
  Int columns;
  /// Outermost first.
  SmallVector<DepthLoop> depthLoops;
  /// The distinct elements of the left operand for each row. Windows overlap, so it may be less than the
  /// depth.
  Int rowFootprint;
  Value panels;
  std::function<Value(Int batch, Int row)> getRowAddress;
  std::function<Point(Int batch, Int row, const Lanes &column, Vector vector)> getResultPoint;

  Int getDepth() const {
    return product(llvm::map_to_vector(depthLoops, [](const DepthLoop &loop) { return loop.trips; }));
  }
};

using ProblemFactory = llvm::function_ref<Problem(Code &, Evaluator &)>;

/// How the result is cut up. A unit is one block of rows by one tile's columns.
struct Tiling {
  Tiling(const Problem &problem, const Target &target);

  int64_t lanes;
  int64_t tileRows;
  int64_t tileColumns;
  /// The tiles' possible heights and widths in vectors, descending. A tile takes the least that covers it.
  SmallVector<int64_t> heights;
  SmallVector<int64_t> widths;
  Int blockRows;
  Int rowBlocks;
  Int columnTiles;
  bool prefetches;
};

class TileEmitter {
public:
  TileEmitter(Kernel &kernel, Frame &frame, const Problem &problem)
      : kernel(kernel), frame(frame), code(frame.code), problem(problem), tiling(problem, kernel.target),
        real(code.getF32Type()), vectorType(VectorType::get(tiling.lanes, real)) {}

  void emitUnit(Int unit);

private:
  struct Operands {
    Values rows;
    Values panels;
    /// Where to prefetch from, at a quarter of the speed that the panels are read at.
    Value upcoming;
  };

  void choose(ArrayRef<int64_t> options, Int needed, llvm::function_ref<void(int64_t)> emit);
  void emitSums(int64_t height, int64_t width, Int firstRow, Int rowCount);
  Values emitDepthLoops(ArrayRef<DepthLoop> loops, const Operands &operands, Int leftOffset, Int step,
                        ValueRange sums);
  Values emitStep(const Operands &operands, Int leftOffset, Int step, ValueRange sums);
  void emitTileEpilogue(Int firstRow, Int rowCount);

  Kernel &kernel;
  Frame &frame;
  Code &code;
  const Problem &problem;
  Tiling tiling;
  Type real;
  VectorType vectorType;

  Int batch;
  Int blockStart;
  Int firstColumn;
  Int columnCount;
  /// The sums pass through this memory, so that one copy of the epilogue serves all shapes of tile.
  Value tile;
};

} // namespace

Tiling::Tiling(const Problem &problem, const Target &target) : lanes(target.getLanes(sizeof(float))) {
  std::optional<int64_t> rows = problem.rows.getKnown();
  std::optional<int64_t> columns = problem.columns.getKnown();
  // Beside the sums, the registers hold one vector for each of the tile's columns and one or two of the rows.
  auto getWidthFor = [&](int64_t height) {
    int64_t vectors = std::min<int64_t>((target.vectorRegisters - 2) / (height + 1), 8);
    return std::max(vectors * lanes / kPanelWidth, int64_t{1}) * kPanelWidth;
  };
  int64_t mostRows = std::min(kMostTileRows, (target.vectorRegisters - 4) * lanes / kPanelWidth);
  tileRows = std::clamp<int64_t>(rows.value_or(mostRows), 1, mostRows);
  tileColumns = getWidthFor(tileRows);
  if (columns)
    tileColumns = std::clamp<int64_t>(llvm::alignTo(*columns, kPanelWidth), kPanelWidth, tileColumns);

  heights = {tileRows};
  if (!rows)
    llvm::append_range(heights, llvm::make_filter_range(ArrayRef<int64_t>{4, 2, 1},
                                                        [&](int64_t height) { return height < tileRows; }));
  else if (*rows % tileRows != 0)
    heights.push_back(*rows % tileRows);
  widths = {tileColumns / lanes};
  int64_t lastWidth = columns ? llvm::divideCeilSigned(*columns % tileColumns, lanes) : 0;
  if (lastWidth > 0 && lastWidth < widths.front())
    widths.push_back(lastWidth);
  if (columns && *columns < tileColumns)
    widths = {widths.back()};

  // A block of rows is read again for each tile of columns, and the weights again for each block. Weights
  // that stay in the cache allow small blocks, which keep the result's rows together; others are read as few
  // times as the cache allows.
  Int weightBytes = problem.getDepth() * problem.columns * int64_t{sizeof(float)};
  Int weightsStay = weightBytes <= target.secondLevelCacheBytes / 2;
  Int blockBytes = select(weightsStay, 16 << 10, 2 * target.secondLevelCacheBytes);
  Int fittingTiles = max(blockBytes / (problem.rowFootprint * (tileRows * int64_t{sizeof(float)})), 4);
  Int tiles = ceilDiv(problem.rows, tileRows);
  rowBlocks = ceilDiv(tiles, select(weightsStay, min(fittingTiles, 8), fittingTiles));
  blockRows = ceilDiv(tiles, rowBlocks) * tileRows;
  rowBlocks = ceilDiv(problem.rows, blockRows);
  columnTiles = ceilDiv(problem.columns, tileColumns);
  prefetches = weightsStay.is(0) && tileRows > 1;
}

void TileEmitter::choose(ArrayRef<int64_t> options, Int needed, llvm::function_ref<void(int64_t)> emit) {
  if (options.size() == 1) {
    emit(options.front());
    return;
  }
  auto takeFirst = [&] {
    emit(options.front());
    return Values();
  };
  auto takeLater = [&] {
    choose(options.drop_front(), needed, emit);
    return Values();
  };
  code.ifElse(options[1] < needed, takeFirst, takeLater);
}

Values TileEmitter::emitStep(const Operands &operands, Int leftOffset, Int step, ValueRange sums) {
  int64_t width = std::ssize(sums) / std::ssize(operands.rows);
  Values columns;
  for (int64_t column = 0; column < width * tiling.lanes; column += tiling.lanes) {
    Value panelRow = code.advance(operands.panels[column / kPanelWidth], real, step * kPanelWidth);
    columns.push_back(code.load(vectorType, code.advance(panelRow, real, column % kPanelWidth)));
  }
  Values updated;
  for (Value row : operands.rows) {
    Value element =
        LaneMath(code, {tiling.lanes}).spread(code.load(real, code.advance(row, real, leftOffset)));
    for (Value column : columns)
      updated.push_back(multiplyAdd(code, element, column, sums[updated.size()]));
  }
  return updated;
}

/// `step` counts the iterations of the loops outside `loops`.
Values TileEmitter::emitDepthLoops(ArrayRef<DepthLoop> loops, const Operands &operands, Int leftOffset,
                                   Int step, ValueRange sums) {
  auto [trips, stride] = loops.front();
  Int firstStep = step * trips;
  if (loops.size() > 1)
    return code.forCarrying(0, trips, 1, sums, [&](Int index, ValueRange carried) {
      return emitDepthLoops(loops.drop_front(), operands, leftOffset + index * stride, firstStep + index,
                            carried);
    });

  auto emitSteps = [&](Int first, int64_t count, ValueRange carried) {
    Values updated(carried);
    for (int64_t next = 0; next < count; ++next)
      updated = emitStep(operands, leftOffset + (first + next) * stride, firstStep + first + next, updated);
    return updated;
  };
  Int unrolledEnd = trips - trips % kUnroll;
  Values updated = code.forCarrying(0, unrolledEnd, kUnroll, sums, [&](Int index, ValueRange carried) {
    int64_t panels = std::ssize(operands.panels);
    for (int64_t line = 0; operands.upcoming && line < panels; ++line) {
      Int offset = (firstStep + index) * (panels * kPanelWidth / kUnroll) + line * kPanelWidth;
      LLVM::Prefetch::create(code, code.advance(operands.upcoming, real, offset), /*rw=*/0, /*hint=*/2,
                             /*cache=*/1);
    }
    return emitSteps(index, kUnroll, carried);
  });
  if (std::optional<int64_t> known = trips.getKnown())
    return emitSteps(unrolledEnd, *known % kUnroll, updated);
  return code.forCarrying(unrolledEnd, trips, 1, updated,
                          [&](Int index, ValueRange carried) { return emitSteps(index, 1, carried); });
}

/// A tile that is larger than what is left repeats the last row or panel. The epilogue ignores those sums.
void TileEmitter::emitSums(int64_t height, int64_t width, Int firstRow, Int rowCount) {
  Int panelSize = problem.getDepth() * kPanelWidth;
  Int panelCount = ceilDiv(problem.columns, kPanelWidth);
  Value batchPanels = code.advance(problem.panels, real, batch * panelCount * panelSize);
  Operands operands;
  for (int64_t row = 0; row < height; ++row)
    operands.rows.push_back(
        problem.getRowAddress(batch, firstRow + (problem.rows.getKnown() ? row : min(row, rowCount - 1))));
  for (int64_t column = 0; column < width * tiling.lanes; column += kPanelWidth) {
    Int panel = firstColumn / kPanelWidth + column / kPanelWidth;
    operands.panels.push_back(code.advance(
        batchPanels, real, (problem.columns.getKnown() ? panel : min(panel, panelCount - 1)) * panelSize));
  }
  if (tiling.prefetches) {
    // The first tiles of a block each fetch a part of the next unit's panels.
    Int tileSize = panelSize * (tiling.tileColumns / kPanelWidth);
    Int part = min((firstRow - blockStart) / tiling.tileRows, kUnroll - 1);
    operands.upcoming = code.advance(operands.panels.front(), real, tileSize + part * (tileSize / kUnroll));
  }

  Values sums =
      emitDepthLoops(problem.depthLoops, operands, 0, 0, Values(height * width, code.getZero(vectorType)));
  for (int64_t index = 0; index < height * width; ++index)
    code.store(sums[index],
               code.advance(tile, real, index / width * tiling.tileColumns + index % width * tiling.lanes));
}

void TileEmitter::emitTileEpilogue(Int firstRow, Int rowCount) {
  code.forEach(0, rowCount, 1, [&](Int row) {
    VectorLoop::over(problem.columns, kPanelWidth)
        .run(code, 0, columnCount, [&](const Lanes &inTile, Vector vector) {
          Value sums = code.load(VectorType::get(vector.width, real),
                                 code.advance(tile, real, row * tiling.tileColumns + inTile.base));
          Lanes column = inTile;
          column.base = firstColumn + inTile.base;
          emitEpilogue(kernel, frame, problem.result,
                       problem.getResultPoint(batch, firstRow + row, column, vector), sums);
        });
  });
}

void TileEmitter::emitUnit(Int unit) {
  Ints index = delinearize(unit, {problem.batches, tiling.rowBlocks, tiling.columnTiles});
  batch = index[0];
  blockStart = index[1] * tiling.blockRows;
  firstColumn = index[2] * tiling.tileColumns;
  auto getRemaining = [](Int size, Int start, int64_t most) {
    return (size % most).is(0) ? Int(most) : min(size - start, most);
  };
  columnCount = getRemaining(problem.columns, firstColumn, tiling.tileColumns);
  tile = code.reserve(real, tiling.tileRows * tiling.tileColumns, /*alignment=*/64);

  code.forEach(blockStart, min(blockStart + tiling.blockRows, problem.rows), tiling.tileRows,
               [&](Int firstRow) {
                 Int rowCount = getRemaining(problem.rows, firstRow, tiling.tileRows);
                 choose(tiling.widths, ceilDiv(columnCount, tiling.lanes), [&](int64_t width) {
                   choose(tiling.heights, rowCount,
                          [&](int64_t height) { emitSums(height, width, firstRow, rowCount); });
                 });
                 emitTileEpilogue(firstRow, rowCount);
               });
}

static void emitContraction(Kernel &kernel, ProblemFactory describe) {
  Problem sizes = describe(kernel.getLauncherCode(), kernel.getSizes());
  Tiling tiling(sizes, kernel.target);
  // Two multiply-adds start in each cycle.
  Int vectors = min(tiling.blockRows, sizes.rows) * (tiling.tileColumns / tiling.lanes);
  Work work{.units = sizes.batches * tiling.rowBlocks * tiling.columnTiles,
            .cyclesPerUnit = vectors * (sizes.getDepth() / 2 + kernel.estimateCycles())};
  kernel.launch(work, [&](Frame &frame, Int unit) {
    Problem problem = describe(frame.code, frame.evaluator);
    TileEmitter(kernel, frame, problem).emitUnit(unit);
  });
}

static Value getPanels(Value unpacked, const Evaluator &evaluator) {
  return evaluator.getPointer(unpacked.getDefiningOp<UnpackOp>().getInput());
}

void emitMatMulKernel(Kernel &kernel) {
  auto op = kernel.getAnchor<MatMulOp>();
  emitContraction(kernel, [op](Code &code, Evaluator &evaluator) mutable {
    Ints batchShape = evaluator.getShape(op);
    Int columns = batchShape.pop_back_val();
    Int rows = batchShape.pop_back_val();
    auto getPoint = [=, &evaluator](Value tensor, Int batch, Int row, const Lanes &column, Vector vector) {
      Ints batchIndex = delinearize(batch, batchShape);
      Coordinates coordinates(batchIndex.begin(), batchIndex.end());
      coordinates.append({row, column});
      return evaluator.makePoint(tensor, coordinates, vector);
    };
    auto locate = [=, &evaluator](Int batch, Int row, Int depth) mutable {
      return evaluator.locate(op.getLhs(), getPoint(op.getLhs(), batch, row, depth, Vector()));
    };
    // Views are linear in each coordinate, so one step tells the stride.
    Int depthStride = locate(0, 0, 1).second.base - locate(0, 0, 0).second.base;
    Int depth = evaluator.getShape(op.getLhs()).back();
    return Problem{.result = op,
                   .batches = product(batchShape),
                   .rows = rows,
                   .columns = columns,
                   .depthLoops = {{depth, depthStride}},
                   .rowFootprint = depth,
                   .panels = getPanels(op.getRhs(), evaluator),
                   .getRowAddress =
                       [=, &code](Int batch, Int row) mutable {
                         auto [pointer, offset] = locate(batch, row, 0);
                         return code.advance(pointer, code.getF32Type(), offset.base);
                       },
                   .getResultPoint = std::bind_front(getPoint, Value(op))};
  });
}

/// One loop for each axis of the filter but the last. Neighbours that read consecutive memory become one.
static SmallVector<DepthLoop> getWindowLoops(ConvOp op, ArrayRef<Int> inputShape, ArrayRef<Int> filter) {
  SmallVector<DepthLoop> loops = {{filter[filter.size() - 2], 1}};
  for (size_t axis = filter.size() - 2; axis-- > 0;) {
    DepthLoop loop{filter[axis], product(inputShape.drop_front(axis + 2)) * op.getDilations()[axis]};
    if (loop.stride.isSame(loops.front().trips * loops.front().stride))
      loops.front().trips = loops.front().trips * loop.trips;
    else if (!loop.trips.is(1))
      loops.insert(loops.begin(), loop);
  }
  return loops;
}

void emitConvKernel(Kernel &kernel) {
  auto op = kernel.getAnchor<ConvOp>();
  emitContraction(kernel, [op](Code &code, Evaluator &evaluator) mutable {
    int64_t groups = op.getGroupsAttr().getInt();
    Ints inputShape = evaluator.getShape(op.getInput());
    Ints pixels = evaluator.getShape(op);
    Int channels = pixels.pop_back_val();
    Int columns = channels / groups;
    bool isPointwise = llvm::equal(pixels, ArrayRef(inputShape).drop_back(), std::mem_fn(&Int::isSame)) &&
                       llvm::product_of(op.getStrides()) == 1;
    auto getRowAddress = [=, &code, &evaluator](Int group, Int row) mutable {
      Int pixel = row;
      if (!isPointwise) {
        Ints index = delinearize(row, pixels);
        pixel = index.front();
        for (auto [axis, stride] : llvm::enumerate(op.getStrides()))
          pixel = pixel * inputShape[axis + 1] + index[axis + 1] * stride;
      }
      return code.advance(evaluator.getPointer(op.getInput()), code.getF32Type(),
                          pixel * inputShape.back() + group * (inputShape.back() / groups));
    };
    auto getResultPoint = [=, &code, &evaluator](Int group, Int row, const Lanes &column, Vector vector) {
      Ints index = delinearize(row, pixels);
      Coordinates coordinates(index.begin(), index.end());
      coordinates.push_back(LaneMath(code, vector).add(column, group * columns));
      Point point = evaluator.makePoint(ConvOp(op), coordinates, vector);
      point.position = Lanes(row * channels + coordinates.back().base, 1);
      return point;
    };
    return Problem{.result = op,
                   .batches = groups,
                   .rows = product(pixels),
                   .columns = columns,
                   .depthLoops = getWindowLoops(op, inputShape, evaluator.getShape(op.getFilter())),
                   .rowFootprint = inputShape.back() * llvm::product_of(op.getStrides()),
                   .panels = getPanels(op.getFilter(), evaluator),
                   .getRowAddress = getRowAddress,
                   .getResultPoint = getResultPoint};
  });
}

} // namespace sluice::cpu
