#include "compiler/backend/cpu/Blocks.h"

#include "compiler/backend/cpu/DotProducts.h"
#include "compiler/backend/cpu/FewRows.h"
#include "compiler/backend/cpu/Transposing.h"

#include <numeric>

using namespace mlir;

namespace sluice::cpu {

/// The largest block that goes through scratch memory. Its parts together about fill the cache.
static constexpr int64_t kMostBlockRows = 192;
static constexpr int64_t kMostBlockRowBytes = 1024;
static constexpr int64_t kMostCopiedSteps = 256;
static constexpr int64_t kMostCopiedTiles = 16;
/// A copy of the left operand has each tile's rows side by side, step after step.
static constexpr int64_t kCopiedRows = 8;
/// It reads short pieces of many rows, which the processor does not foresee, and so prefetches.
static constexpr int64_t kStepsAhead = 4;
/// Strides are odd numbers of cache lines, so that they spread over the cache's sets.
static constexpr int64_t kKeptRowBytes = kMostBlockRowBytes + kLineBytes;
static constexpr int64_t getCopiedTileBytes(int64_t elementBytes) {
  return kMostCopiedSteps * kCopiedRows * elementBytes + kLineBytes;
}
/// Scratch memory holds the sums, their settled totals, the panels and the left operand.
static constexpr int64_t kTotalsOffset = kMostBlockRows * kKeptRowBytes;
static constexpr int64_t kPanelsOffset = 2 * kTotalsOffset;
static constexpr int64_t kLeftOffset = kPanelsOffset + (kMostCopiedSteps + 1) * kMostBlockRowBytes;
/// The kept sums are settled, as a `LongSum` is, after so many blocks of the depth.
static constexpr int64_t kDepthBlocksInRun = 32;
/// The sums of so few rows are kept on the stack, so that a small kernel needs no runtime.
static constexpr int64_t kMostStackRows = 16;
/// Blocks shrink until there are about this many to share among threads.
static constexpr int64_t kWantedUnits = 16;
/// Up to this, the epilogue is written out for each sum. A longer one is a loop, and sums reach it through
/// memory.
static constexpr int64_t kMostUnrolledCycles = 12;

Blocks::Blocks(const Gemm &product, const Target &target)
    : product(product), target(target),
      shape(TileShape::choose(product.rows, product.columns, product.factors, target)),
      rowTiles(product.firstRow, product.rows, shape.rows), blockTrips(product.depthLoops.front().trips),
      mostBlockSteps(product.getDepth()),
      copiesLeft(product.isLeftTransposed && !(product.columns <= 2 * shape.columns).is(1)) {
  Int tilePanelBytes = product.getDepth() * shape.columns * product.factors.getRightBytes();
  if (product.pack || copiesLeft || !(tilePanelBytes <= target.secondLevelCacheBytes / 4).is(1))
    blockDepth();
  else
    blockWholeDepth();
  if (product.finishHasLongChains)
    widenForEpilogue();
}

/// The processor looks ahead far enough only for a loop that does little but load, a line at a time.
bool Blocks::needsPrefetches() const {
  return shape.rows > 1 || product.factors.getRightBytes() < product.factors.getSumBytes();
}

void Blocks::widenForEpilogue() {
  int64_t step = std::lcm(shape.columns, kInterleaved * shape.lanes);
  if (step > getMostBlockColumns())
    return;
  keepsSums = true;
  keptWidth = kInterleaved * shape.lanes;
  blockColumns = min(ceilDiv(blockColumns, step), getMostBlockColumns() / step) * step;
  tilesPerBlock = balance(rowTiles.getCount(), min(tilesPerBlock, kMostBlockRows / shape.rows));
}

/// Weights that stay in the cache are read again for each tile of rows, so that the result is written in
/// order. Others are read as few times as the cache allows, and the rows again for each tile of columns.
void Blocks::blockWholeDepth() {
  Int weightsStay = product.getDepth() * product.columns * product.factors.getRightBytes() <=
                    target.secondLevelCacheBytes / 2;
  Int columnTiles = ceilDiv(product.columns, shape.columns);
  // The tiles of a column share what centring takes from their sums.
  Int goesByRows = centersCodes(target, product.factors.types)
                       ? 0
                       : weightsStay * (kWantedUnits / 2 <= product.batches * rowTiles.getCount());
  Int fittingTiles =
      2 * target.secondLevelCacheBytes / (product.rowFootprint * shape.rows * product.factors.getLeftBytes());
  tilesPerBlock = select(goesByRows, 1, balance(rowTiles.getCount(), max(fittingTiles, kMostPrefetchParts)));
  blockColumns = select(goesByRows, max(columnTiles, 1), 1) * shape.columns;
  prefetches = !goesByRows.is(1) && needsPrefetches();
}

void Blocks::blockDepth() {
  bool copies = product.pack || copiesLeft;
  int64_t steps = copies
                      ? kMostCopiedSteps
                      : target.secondLevelCacheBytes / 8 / (shape.columns * product.factors.getRightBytes());
  Int trips = product.depthLoops.front().trips;
  if (product.depthLoops.size() == 1)
    blockTrips =
        (trips <= steps).is(1) ? max(trips, 1) : ceilDiv(balance(trips, steps), kSquareSide) * kSquareSide;
  else
    blockTrips = balance(trips, max(steps / product.getStepsPerTrip(), 1));
  depthBlocks = max(ceilDiv(trips, blockTrips), 1);
  mostBlockSteps = max(product.getStepsPerTrip(), steps);

  tilesPerBlock = balance(rowTiles.getCount(), copiesLeft ? kMostCopiedTiles : kMostBlockRows / shape.rows);
  Int columnTiles = ceilDiv(product.columns, shape.columns);
  // Copying is worth it only for a block of some width.
  Int tiles = max(product.batches * countRowBlocks() * columnTiles / kWantedUnits,
                  copies ? llvm::divideCeilSigned(64, shape.columns) : 1);
  blockColumns = balance(columnTiles, min(tiles, getMostBlockColumns() / shape.columns)) * shape.columns;
  prefetches = !product.pack && needsPrefetches();
  keepsSums = !depthBlocks.is(1);
  keptWidth = shape.lanes;
}

int64_t Blocks::getMostScratchBytes() {
  return kLeftOffset + kMostCopiedTiles * getCopiedTileBytes(sizeof(double));
}

int64_t Blocks::getMostBlockColumns() const { return kMostBlockRowBytes / product.factors.getSumBytes(); }

int64_t Blocks::getKeptRowStride() const { return kKeptRowBytes / product.factors.getSumBytes(); }

int64_t Blocks::getCopiedTileStride() const {
  return getCopiedTileBytes(product.factors.getSumBytes()) / product.factors.getSumBytes();
}

/// The steps must be neighbours in the left operand. A block of the depth has a multiple of any such number.
int64_t Blocks::countStepsAtOnce() const {
  const DepthLoop &innermost = product.depthLoops.back();
  if (copiesLeft || !innermost.stride.is(product.factors.getStepLength()))
    return 1;
  return std::gcd(target.getLanes(product.factors.getSumBytes()) / shape.lanes,
                  innermost.trips.getKnown().value_or(1));
}

std::optional<int64_t> Blocks::getStackRows() const {
  std::optional<int64_t> rows = (tilesPerBlock * shape.rows).getKnown();
  return rows && *rows <= kMostStackRows ? rows : std::nullopt;
}

bool Blocks::settlesKeptSums() const {
  return isa<FloatType>(product.factors.getSum()) && !(depthBlocks <= kDepthBlocksInRun).is(1);
}

Workload Blocks::getWorkload() const {
  // Two multiply-adds start in each cycle, but a tile of few rows waits for its loads.
  Int rows = max(min(tilesPerBlock * shape.rows, product.rows), 4);
  return {.units = product.batches * countRowBlocks() * countColumnBlocks(),
          .cyclesPerUnit =
              rows * (blockColumns / shape.lanes) * (product.getDepth() / 2 + product.finishCycles),
          .scratchBytes =
              (keepsSums && !getStackRows()) || copiesLeft || product.pack ? getMostScratchBytes() : 0};
}

class BlockEmitter {
public:
  BlockEmitter(const Blocks &blocks, Frame &frame, Int batch, Int rowBlock, Int columnBlock)
      : blocks(blocks), product(blocks.product), shape(blocks.shape), frame(frame), code(frame.code),
        leftType(product.factors.getLeft()), rightType(product.factors.getRight()),
        sumType(product.factors.getSum()), vectorType(VectorType::get(shape.lanes, sumType)),
        panelWidth(product.factors.panelWidth), batch(code.hideTerms(batch)),
        firstTile(rowBlock * blocks.tilesPerBlock),
        tileCount(getRemaining(blocks.rowTiles.getCount(), firstTile, blocks.tilesPerBlock)),
        blockStart(code.hideTerms(blocks.rowTiles.getStart(firstTile))),
        blockColumn(code.hideTerms(columnBlock * blocks.blockColumns)),
        blockColumnCount(getRemaining(product.columns, blockColumn, blocks.blockColumns)) {}

  void emit();

private:
  /// One tile of the block, or all of it.
  struct Place {
    Int tile;
    Int firstRow;
    Int rowCount;
    Int firstColumn;
    Int columnCount;
    /// Its sums, when they are in memory.
    Value sums;
  };

  void choose(ArrayRef<int64_t> options, Int needed, llvm::function_ref<void(int64_t)> emit);
  Int getPackedStride() const {
    return (ceilDiv(blocks.blockTrips, kSquareSide) * kSquareSide + 1) * panelWidth;
  }
  Value getSum(const Place &place, Int row, Int column);
  void copyLeft();
  Values locatePanels(const Place &place, int64_t width);
  void addPrefetches(Tile &tile, const Place &place, int64_t height);
  Values locateAlongLines(const Place &place, int64_t height, Int offset);
  Values addProducts(const Place &place, int64_t height, int64_t width, bool isOfZeros = false);
  Values makeUpForCentring(const Place &place, int64_t width, Values sums);
  void emitSums(const Place &place, int64_t height, int64_t width, bool finishes);
  void finishFromMemory(const Place &place, int64_t width);
  void emitTile(Int column, Int tile);
  void forEachKeptVector(llvm::function_ref<void(Value sums, Value totals)> visit);
  void settleKeptSums();

  const Blocks &blocks;
  const Gemm &product;
  const TileShape &shape;
  Frame &frame;
  Code &code;
  Type leftType;
  Type rightType;
  Type sumType;
  VectorType vectorType;
  int64_t panelWidth;

  Int batch;
  Int firstTile;
  Int tileCount;
  Int blockStart;
  Int blockColumn;
  Int blockColumnCount;
  Value keptSums;
  Value keptTotals;
  /// For the present column of tiles, if the codes are centred.
  Value centringErrors;
  /// The present block of the depth, and its part of the outermost loop.
  Int depthBlock;
  Int firstTrip;
  Int trips;
};

void BlockEmitter::choose(ArrayRef<int64_t> options, Int needed, llvm::function_ref<void(int64_t)> emit) {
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

Value BlockEmitter::getSum(const Place &place, Int row, Int column) {
  return code.advance(place.sums, sumType,
                      row * (blocks.keepsSums ? blocks.getKeptRowStride() : shape.columns) + column);
}

void BlockEmitter::copyLeft() {
  Value source = product.locateRow(batch, blockStart)(0);
  Int stride = product.depthLoops.front().stride;
  code.forEach(0, trips, 1, [&](Int step) {
    Value from = code.advance(source, leftType, (firstTrip + step) * stride);
    code.forEach(0, tileCount, 1, [&](Int tile) {
      Vector rows{kCopiedRows, makeMask(code, kCopiedRows, blocks.rowTiles.getHeight(firstTile + tile))};
      Int row = blocks.rowTiles.getStart(firstTile + tile) - blockStart;
      code.prefetch(code.advance(from, leftType, row + kStepsAhead * stride));
      Value line = LaneMath(code, rows).load(leftType, from, {row, 1});
      code.store(line, code.advance(frame.getScratch(kLeftOffset), leftType,
                                    tile * blocks.getCopiedTileStride() + step * kCopiedRows));
    });
  });
}

/// A tile that is wider than what is left repeats the last panel.
Values BlockEmitter::locatePanels(const Place &place, int64_t width) {
  Int firstStep = firstTrip * product.getStepsPerTrip();
  Value first =
      product.pack
          ? code.advance(frame.getScratch(kPanelsOffset), rightType,
                         (place.firstColumn - blockColumn) / panelWidth * getPackedStride())
          : code.advance(product.panels, rightType,
                         batch * product.batchStride + place.firstColumn / panelWidth * product.panelStride +
                             firstStep * panelWidth);
  Values panels;
  for (int64_t panel = 0; panel * panelWidth < width * shape.lanes; ++panel) {
    Int existing = product.columns.getKnown() ? panel : min(panel, (place.columnCount - 1) / panelWidth);
    panels.push_back(
        code.advance(first, rightType, existing * (product.pack ? getPackedStride() : product.panelStride)));
  }
  return panels;
}

/// The first tiles of a column each fetch a part of the panels that come next.
void BlockEmitter::addPrefetches(Tile &tile, const Place &place, int64_t height) {
  Int length = trips * product.getStepsPerTrip() * panelWidth;
  Int distance =
      product.batchesComeFirst ? product.batchStride : product.panelStride * (shape.columns / panelWidth);
  if (!blocks.depthBlocks.is(1)) {
    Int column = place.firstColumn - blockColumn;
    Int goesDeeper = (blockColumnCount <= column + shape.columns) * (depthBlock + 1 < blocks.depthBlocks);
    Int backToTop =
        (blockColumnCount <= column + shape.columns) * firstTrip * product.getStepsPerTrip() * panelWidth;
    distance = select(goesDeeper, length - column / panelWidth * product.panelStride, distance - backToTop);
  }
  int64_t tiles = std::min(blocks.tilesPerBlock.getKnown().value_or(kMostPrefetchParts), kMostPrefetchParts);
  // Rows are spread evenly, so a tile that is this short is the only one.
  tile.prefetchParts = 2 * height < shape.rows ? 1 : static_cast<int64_t>(std::bit_floor<uint64_t>(tiles));
  Int part = min(place.tile, tile.prefetchParts - 1);
  Int ahead = code.hideTerms(distance + part * (length / tile.prefetchParts));
  for (Value panel : tile.panels)
    tile.upcoming.push_back(code.advance(panel, rightType, ahead));
}

/// A tile's rows lie in at most two lines, so its first and last row tell where the others are.
Values BlockEmitter::locateAlongLines(const Place &place, int64_t height, Int offset) {
  auto locate = [&](Int row) { return code.advance(product.locateRow(batch, row)(0), leftType, offset); };
  bool isInOneLine = (product.lineLength % height).is(0) && blocks.rowTiles.getHeights().size() == 1;
  Value first = locate(place.firstRow);
  Value last = isInOneLine ? nullptr : locate(place.firstRow + height - 1);
  Int rowsInFirstLine = product.lineLength - place.firstRow % product.lineLength;
  Values rows;
  for (int64_t index = 0; index < height; ++index) {
    Value row = code.advance(first, leftType, product.strideInLine * index);
    if (last && index > 0)
      row = LLVM::SelectOp::create(code, code.toCondition(index < rowsInFirstLine), row,
                                   code.advance(last, leftType, product.strideInLine * (index + 1 - height)));
    rows.push_back(row);
  }
  return rows;
}

/// A tile that is taller than what is left repeats the last row. The epilogue ignores those sums.
Values BlockEmitter::addProducts(const Place &place, int64_t height, int64_t width, bool isOfZeros) {
  Tile tile{.code = code,
            .target = blocks.target,
            .factors = product.factors,
            .stepsAtOnce = blocks.countStepsAtOnce(),
            .panels = locatePanels(place, width)};
  if (blocks.prefetches && !isOfZeros)
    addPrefetches(tile, place, height);
  SmallVector<DepthLoop> loops = product.depthLoops;
  loops.front().trips = trips;
  SmallVector<Gemm::RowAddress> addresses;
  if (isOfZeros)
    tile.rows.resize(height);
  else if (blocks.rowTiles.areKnown() && (height <= product.lineLength).is(1))
    tile.rows = locateAlongLines(place, height, firstTrip * loops.front().stride);
  for (int64_t index = std::ssize(tile.rows); index < height; ++index) {
    Int row = place.firstRow + (blocks.rowTiles.areKnown() ? index : min(index, place.rowCount - 1));
    if (blocks.copiesLeft)
      tile.rows.push_back(code.advance(frame.getScratch(kLeftOffset), leftType,
                                       place.tile * blocks.getCopiedTileStride() + index));
    else if (product.hasTaps)
      addresses.push_back(product.locateRow(batch, row));
    else
      tile.rows.push_back(
          code.advance(product.locateRow(batch, row)(0), leftType, firstTrip * loops.front().stride));
  }
  if (blocks.copiesLeft)
    loops.front().stride = kCopiedRows;
  Values zeros(height * width, code.getZero(VectorType::get(shape.lanes * tile.stepsAtOnce, sumType)));
  LongSum whole(code, prim::Function::Add, zeros, blocks.mostBlockSteps, kMostStepsInRun);
  auto finish = [&](ValueRange running) {
    return llvm::map_to_vector<6>(whole.finish(running), [&](Value sums) {
      return addNeighbours(code, product.factors.types.accumulator, sums, tile.stepsAtOnce);
    });
  };
  if (!product.hasTaps)
    return finish(tile.addProducts(loops, whole, zeros));

  Values sums = code.forCarrying(0, trips, 1, zeros, [&](Int tap, ValueRange carried) {
    Tile forTap = tile;
    for (const Gemm::RowAddress &address : addresses)
      forTap.rows.push_back(address(firstTrip + tap));
    Int offset = tap * product.getStepsPerTrip() * panelWidth;
    for (Value &panel : forTap.panels)
      panel = code.advance(panel, rightType, offset);
    for (Value &upcoming : forTap.upcoming)
      upcoming = code.advance(upcoming, rightType, offset / tile.prefetchParts);
    return forTap.addProducts(ArrayRef(loops).drop_front(), whole, carried);
  });
  return finish(sums);
}

/// A row of zeros, which should give 0, shows by how much each sum is off. The first tile of a column finds
/// that.
Values BlockEmitter::makeUpForCentring(const Place &place, int64_t width, Values sums) {
  auto locate = [&](int64_t vector) { return code.advance(centringErrors, sumType, vector * shape.lanes); };
  code.ifThen(isEqual(place.tile, 0), [&] {
    for (auto [vector, error] : llvm::enumerate(addProducts(place, 1, width, /*isOfZeros=*/true)))
      code.store(error, locate(vector));
  });
  for (auto [index, sum] : llvm::enumerate(sums))
    sum = arith::SubIOp::create(code, sum, code.load(vectorType, locate(index % width)));
  return sums;
}

void BlockEmitter::emitSums(const Place &place, int64_t height, int64_t width, bool finishes) {
  Values ofBlock = addProducts(place, height, width);
  if (centringErrors)
    ofBlock = makeUpForCentring(place, width, ofBlock);
  // The kept rows after a tile's own are the next tile's. So surplus rows go to its last one, which is stored
  // last.
  auto locateSum = [&](int64_t index) {
    bool mayBeSurplus = blocks.keepsSums && !blocks.rowTiles.areKnown();
    Int row = mayBeSurplus ? min(index / width, place.rowCount - 1) : index / width;
    return getSum(place, row, index % width * shape.lanes);
  };
  auto addKept = [&] {
    Values sums;
    for (int64_t index = 0; index < height * width; ++index) {
      Value kept = code.load(vectorType, locateSum(index));
      sums.push_back(applyFunction(code, prim::Function::Add, product.factors.types.accumulator,
                                   {kept, ofBlock[index]}));
    }
    return sums;
  };
  Values sums = code.ifElse(0 < depthBlock, addKept, [&] { return ofBlock; });
  if (!finishes) {
    for (int64_t index = height * width - 1; index >= 0; --index)
      code.store(sums[index], locateSum(index));
    return;
  }
  for (int64_t index = 0; index < height * width; ++index)
    product.finish(batch, place.firstRow + index / width,
                   Lanes::getAligned(place.firstColumn + index % width * shape.lanes), {shape.lanes},
                   sums[index]);
}

void BlockEmitter::finishFromMemory(const Place &place, int64_t width) {
  code.forEach(0, place.rowCount, 1, [&](Int row) {
    VectorLoop::over(product.columns, width)
        .run(code, 0, place.columnCount, [&](const Lanes &inTile, Vector vector) {
          Value sums = LaneMath(code, vector).load(sumType, getSum(place, row, 0), inTile);
          Lanes column = inTile;
          column.base = place.firstColumn + inTile.base;
          product.finish(batch, place.firstRow + row, column, vector, sums);
        });
  });
}

/// `column` and `tile` count from the block's corner.
void BlockEmitter::emitTile(Int column, Int tile) {
  Place place{.tile = tile,
              .firstRow = code.hideTerms(blocks.rowTiles.getStart(firstTile + tile)),
              .rowCount = blocks.rowTiles.getHeight(firstTile + tile),
              .firstColumn = code.hideTerms(blockColumn + column),
              .columnCount = getRemaining(product.columns, blockColumn + column, shape.columns)};
  place.sums = blocks.keepsSums
                   ? code.advance(keptSums, sumType,
                                  (place.firstRow - blockStart) * blocks.getKeptRowStride() + column)
                   : code.reserve(sumType, shape.rows * shape.columns, /*alignment=*/64);
  bool finishesInRegisters = !blocks.keepsSums && product.finishCycles <= kMostUnrolledCycles &&
                             blocks.rowTiles.areKnown() && (product.columns % shape.lanes).is(0);
  choose(shape.widths, ceilDiv(place.columnCount, shape.lanes), [&](int64_t width) {
    choose(blocks.rowTiles.getHeights(), place.rowCount,
           [&](int64_t height) { emitSums(place, height, width, finishesInRegisters); });
  });
  if (!finishesInRegisters && !blocks.keepsSums)
    finishFromMemory(place, shape.columns % panelWidth == 0 ? panelWidth : shape.lanes);
}

void BlockEmitter::forEachKeptVector(llvm::function_ref<void(Value sums, Value totals)> visit) {
  code.forEach(0, blocks.rowTiles.getStart(firstTile + tileCount) - blockStart, 1, [&](Int row) {
    code.forEach(0, blockColumnCount, shape.lanes, [&](Int column) {
      Int offset = row * blocks.getKeptRowStride() + column;
      visit(code.advance(keptSums, sumType, offset), code.advance(keptTotals, sumType, offset));
    });
  });
}

/// At the end of each run of blocks. The last one leaves the whole sums in place of the running ones.
void BlockEmitter::settleKeptSums() {
  Int done = depthBlock + 1;
  Int isLast = isEqual(done, blocks.depthBlocks);
  Int hasTotals = kDepthBlocksInRun < done;
  code.ifThen(select(isLast, hasTotals, isEqual(done % kDepthBlocksInRun, 0)), [&] {
    forEachKeptVector([&](Value sums, Value totals) {
      Value before = arith::SelectOp::create(code, code.toCondition(hasTotals), code.load(vectorType, totals),
                                             code.getZero(vectorType));
      auto [total, remainder] = settle(code, before, code.load(vectorType, sums));
      code.store(total, totals);
      code.store(arith::SelectOp::create(code, code.toCondition(isLast), total, remainder), sums);
    });
  });
}

void BlockEmitter::emit() {
  if (centersCodes(blocks.target, product.factors.types))
    centringErrors = code.reserve(sumType, shape.columns, /*alignment=*/16);
  std::optional<int64_t> stackRows = blocks.keepsSums ? blocks.getStackRows() : std::nullopt;
  auto locateKept = [&](int64_t scratchOffset) {
    return stackRows ? code.reserve(sumType, *stackRows * blocks.getKeptRowStride(), /*alignment=*/64)
                     : frame.getScratch(scratchOffset);
  };
  keptSums = locateKept(0);
  if (blocks.settlesKeptSums())
    keptTotals = locateKept(kTotalsOffset);
  code.forEach(0, blocks.depthBlocks, 1, [&](Int index) {
    Int allTrips = product.depthLoops.front().trips;
    depthBlock = index;
    firstTrip = index * blocks.blockTrips;
    trips = blocks.depthBlocks.is(1) ? allTrips : getRemaining(allTrips, firstTrip, blocks.blockTrips);
    if (product.pack)
      product.pack({batch, blockColumn / panelWidth, ceilDiv(blockColumnCount, panelWidth), firstTrip, trips},
                   frame.getScratch(kPanelsOffset), getPackedStride());
    if (blocks.copiesLeft)
      copyLeft();
    code.forEach(0, blockColumnCount, shape.columns, [&](Int column) {
      code.forEach(0, tileCount, 1, [&](Int tile) { emitTile(column, tile); });
    });
    if (keptTotals)
      settleKeptSums();
  });
  if (!blocks.keepsSums)
    return;
  Place whole{.firstRow = blockStart,
              .rowCount = blocks.rowTiles.getStart(firstTile + tileCount) - blockStart,
              .firstColumn = blockColumn,
              .columnCount = blockColumnCount,
              .sums = keptSums};
  finishFromMemory(whole, blocks.keptWidth);
}

void Blocks::emitBlock(Frame &frame, Int batch, Int rowBlock, Int columnBlock) const {
  BlockEmitter(*this, frame, batch, rowBlock, columnBlock).emit();
}

void Blocks::emitUnit(Frame &frame, Int unit) const {
  Ints index = delinearize(unit, {product.batches, countRowBlocks(), countColumnBlocks()});
  emitBlock(frame, index[0], index[1], index[2]);
}

void Blocks::emitBatch(Frame &frame, Int batch) const {
  frame.code.forEach(0, countRowBlocks(), 1, [&](Int rowBlock) {
    frame.code.forEach(0, countColumnBlocks(), 1,
                       [&](Int columnBlock) { emitBlock(frame, batch, rowBlock, columnBlock); });
  });
}

void emitContractionKernel(Kernel &kernel) {
  Gemm sizes = describeGemm(kernel, kernel.getLauncherFrame());
  Int areFew = FewRows::suits(kernel, sizes.rows);
  if (!areFew.is(0)) {
    Workload work = FewRows(kernel, kernel.getLauncherFrame()).getWorkload();
    work.units = work.units * areFew;
    kernel.launch(work, [&](Frame &frame, Int unit) { FewRows(kernel, frame).emitUnit(unit); });
  }
  Workload work = Blocks(sizes, kernel.target).getWorkload();
  work.units = work.units * (1 - areFew);
  kernel.launch(work, [&](Frame &frame, Int unit) {
    Gemm product = describeGemm(kernel, frame);
    Blocks(product, kernel.target).emitUnit(frame, unit);
  });
}

} // namespace sluice::cpu
