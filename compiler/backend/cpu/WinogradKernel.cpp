// Winograd's convolution. The image is cut into patches, which are the rows of one product for each point.
// A unit is a block of patches by one tile's columns, and what it transforms never leaves the cache.
// A patch whose inputs differ too much in magnitude gets direct sums.
#include "compiler/backend/cpu/Blocks.h"
#include "compiler/backend/cpu/PatchRange.h"
#include "compiler/backend/cpu/Scratch.h"
#include "compiler/backend/cpu/StoredImages.h"
#include "compiler/backend/kernel/Functions.h"
#include "dialects/prim/Winograd.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

namespace {

/// Applies the matrices of one axis to vectors. A point and its negative share their even and odd terms.
class Transforms {
public:
  Transforms(const Winograd &matrices, Code &code) : matrices(matrices), code(code) {}

  Values toPoints(ValueRange inputs) {
    Values points = {combine(matrices.input.front(), inputs)};
    for (int64_t point = 1; point + 1 < matrices.points; point += 2) {
      Winograd::Row even = matrices.input[point];
      Winograd::Row odd(even.size(), 0);
      double leading = even[even.size() - 3];
      for (size_t power = 1; power < even.size(); power += 2)
        odd[power] = std::exchange(even[power], 0) / leading;
      Values parts = {combine(even, inputs), combine(odd, inputs)};
      points.append({combine({1, leading}, parts), combine({1, -leading}, parts)});
    }
    points.push_back(combine(matrices.input.back(), inputs));
    return points;
  }

  Values toOutputs(ValueRange points) {
    Values byParity[2] = {points, points};
    for (int64_t point = 1; point + 1 < matrices.points; point += 2) {
      byParity[0][point] = combine({1, 1}, points.slice(point, 2));
      byParity[1][point] = combine({1, -1}, points.slice(point, 2));
    }
    Values outputs;
    for (Winograd::Row row : matrices.output) {
      for (int64_t point = 2; point + 1 < matrices.points; point += 2)
        row[point] = 0;
      outputs.push_back(combine(row, byParity[outputs.size() % 2]));
    }
    return outputs;
  }

private:
  /// It starts from a term that needs no multiplication, if there is one.
  Value combine(ArrayRef<double> factors, ValueRange terms) {
    size_t plain = llvm::find(factors, 1) - factors.begin();
    Value sum = plain < factors.size() ? terms[plain] : Value();
    for (auto [index, factor, term] : llvm::enumerate(factors, terms)) {
      if (factor == 0 || index == plain)
        continue;
      Value number = makeScalar(code, code.getF32FloatAttr(static_cast<float>(factor)));
      sum = sum ? multiplyAdd(code, term, number, sum)
                : applyFunction(code, Function::Mul, code.getF32Type(), {term, number});
    }
    return sum;
  }

  const Winograd &matrices;
  Code &code;
};

class WinogradEmitter {
public:
  WinogradEmitter(Kernel &kernel, Frame &frame);

  Workload getWorkload() const;
  void emitUnit(Int unit);

private:
  Gemm describe();
  Value getTransformed(Int point, Int patch) const;
  Value getProducts(Int point, Int patch) const;
  /// The image, and the row and the column of the first output.
  Ints locatePatch(Int patch) const;
  /// Counted from the input of a patch's first output. A pixel in the padding is zeros from elsewhere.
  Value locatePixel(ArrayRef<Int> corner, Int row, Int column);
  Value getPanels(Value filter) const;
  Value locateEvenness(Int patch) const;
  Int isEven(Int patch) const { return code.toInt(code.load(code.getI64Type(), locateEvenness(patch))); }
  void transformInput(Int patch);
  void convolveDirectly(Int patch, Int firstColumn);
  void transformOutput(Int patch, Int firstColumn);

  Kernel &kernel;
  Frame &frame;
  Code &code;
  Type real;
  WinogradOp op;
  int64_t taps;
  Winograd matrices;
  int64_t side;
  int64_t depth;
  int64_t columns;
  Ints resultShape;
  Ints patchShape;
  Gemm products;
  Blocks blocks;

  ScratchLayout scratch;
  Int pointStride;
  Int transformedOffset;
  Int productsOffset;
  Int evennessOffset;
  Int blocksOffset;
  Int firstPatch;
};

} // namespace

WinogradEmitter::WinogradEmitter(Kernel &kernel, Frame &frame)
    : kernel(kernel), frame(frame), code(frame.code), real(code.getF32Type()),
      op(kernel.getAnchor<WinogradOp>()), taps(op.getFilter().getType().getDimSize(0)),
      matrices(op.getTransformed().getType().getDimSize(0), taps), side(matrices.points),
      depth(op.getFilter().getType().getDimSize(2)), columns(op.getFilter().getType().getDimSize(3)),
      resultShape(frame.evaluator.getShape(op)),
      patchShape{resultShape[0], ceilDiv(resultShape[1], matrices.outputs),
                 ceilDiv(resultShape[2], matrices.outputs)},
      products(describe()), blocks(products, kernel.target) {
  // The weights are read again for each block, so even a block that outgrows the cache needs a few tiles.
  int64_t tileBytes = side * side * blocks.shape.rows * std::max<int64_t>(depth, 1) * int64_t{sizeof(float)};
  int64_t mostTiles = std::clamp<int64_t>(kernel.target.secondLevelCacheBytes / 2 / tileBytes, 5, 8);
  blocks.tilesPerBlock = balance(blocks.rowTiles.getCount(), mostTiles);
  blocks.blockColumns = blocks.shape.columns;
  blocks.prefetches = true;

  Int patches = blocks.tilesPerBlock * blocks.shape.rows;
  // An odd number of cache lines, so that the points of a patch spread over the cache's sets.
  pointStride = (ceilDiv(patches * depth, 2 * kFloatPanelWidth) * 2 + 1) * kFloatPanelWidth;
  scratch.addTag();
  transformedOffset = scratch.addFloats(side * side * pointStride);
  productsOffset = scratch.addFloats(patches * side * side * blocks.shape.columns);
  evennessOffset = scratch.addBytes(patches * int64_t{sizeof(int64_t)});
  blocksOffset = scratch.addBytes(blocks.getWorkload().scratchBytes);
}

Gemm WinogradEmitter::describe() {
  Gemm result{.batches = side * side,
              .rows = product(patchShape),
              .columns = columns,
              .depthLoops = {{depth, 1}},
              .factors = {op.getTypes(), kFloatPanelWidth},
              .rowFootprint = depth,
              .panels = getPanels(op.getTransformed()),
              .panelStride = side * side * depth * kFloatPanelWidth,
              .batchStride = depth * kFloatPanelWidth,
              .batchesComeFirst = true};
  result.locateRow = [this](Int point, Int patch) -> Gemm::RowAddress {
    return [address = getTransformed(point, patch)](Int) { return address; };
  };
  result.finish = [this](Int point, Int patch, const Lanes &column, Vector, Value sums) {
    code.store(sums, code.advance(getProducts(point, patch), real, column.base % blocks.shape.columns));
  };
  return result;
}

Workload WinogradEmitter::getWorkload() const {
  Workload work = blocks.getWorkload();
  return {blocks.countRowBlocks() * blocks.countColumnBlocks(), work.cyclesPerUnit * side * side,
          scratch.getBytes()};
}

Value WinogradEmitter::getTransformed(Int point, Int patch) const {
  return code.advance(frame.getScratch(transformedOffset), real,
                      point * pointStride + (patch - firstPatch) * depth);
}

Value WinogradEmitter::getProducts(Int point, Int patch) const {
  return code.advance(frame.getScratch(productsOffset), real,
                      ((patch - firstPatch) * side * side + point) * blocks.shape.columns);
}

Ints WinogradEmitter::locatePatch(Int patch) const {
  Ints index = delinearize(patch, patchShape);
  return {code.hideTerms(index[0]), code.hideTerms(index[1] * matrices.outputs),
          code.hideTerms(index[2] * matrices.outputs)};
}

Value WinogradEmitter::locatePixel(ArrayRef<Int> corner, Int row, Int column) {
  Evaluator &evaluator = frame.evaluator;
  Ints shape = evaluator.getShape(op.getInput());
  Int y = corner[1] - evaluator.getScalar(op.getLows()[0]) + row;
  Int x = corner[2] - evaluator.getScalar(op.getLows()[1]) + column;
  StoredImages stored(op.getInput(), evaluator);
  Value inside = code.advance(stored.pointer, real, stored.locate(stored.linearize(corner[0], {y, x})));
  return LLVM::SelectOp::create(code, code.toCondition(isInside(y, shape[1]) * isInside(x, shape[2])), inside,
                                code.getZeros(depth * int64_t{sizeof(float)}));
}

Value WinogradEmitter::getPanels(Value filter) const {
  return frame.evaluator.getPointer(filter.getDefiningOp<UnpackOp>().getInput());
}

Value WinogradEmitter::locateEvenness(Int patch) const {
  return code.advance(frame.getScratch(evennessOffset), code.getI64Type(), patch - firstPatch);
}

/// Along the rows, and then in place along the columns.
void WinogradEmitter::transformInput(Int patch) {
  Ints corner = locatePatch(patch);
  Value start = code.hide(getTransformed(0, patch));
  int64_t lanes = blocks.shape.lanes;
  // Returns the line's inputs.
  auto transformLine = [&](ValueRange sources, Int firstPoint, int64_t pointStep, const Lanes &channel,
                           Vector vector) {
    LaneMath math(code, vector);
    Values line =
        llvm::map_to_vector<6>(sources, [&](Value source) { return math.load(real, source, channel); });
    Values points = Transforms(matrices, code).toPoints(line);
    for (int64_t index = 0; index < side; ++index)
      math.store(points[index], code.advance(start, real, (firstPoint + index * pointStep) * pointStride),
                 channel);
    return line;
  };

  Int toNextPatch = StoredImages(op.getInput(), frame.evaluator).shape.back() * matrices.outputs;
  PatchRange range(code, matrices, lanes);
  code.forEach(0, side, 1, [&](Int row) {
    Values pixels;
    for (int64_t column = 0; column < side; ++column)
      pixels.push_back(locatePixel(corner, row, column));
    auto visit = [&](const Lanes &channel, Vector vector, ValueRange carried) {
      // A patch reads short pieces of several rows, which the processor does not foresee.
      for (Value pixel : ValueRange(pixels).take_back(matrices.outputs))
        code.prefetch(code.advance(pixel, real, channel.base + toNextPatch));
      Value scales = LaneMath(code, vector).load(real, frame.evaluator.getPointer(op.getScales()), channel);
      return range.addChannels(carried, transformLine(pixels, row * side, 1, channel, vector), scales);
    };
    range.endRow(row, VectorLoop::masked(depth, lanes).run(code, 0, depth, range.startRow(), visit));
  });
  Int even = range.isEven(resultShape[1] - corner[1], resultShape[2] - corner[2]);
  code.store(code.toValue(even), locateEvenness(patch));

  code.forEach(0, side, 1, [&](Int column) {
    Values halfway;
    for (int64_t row = 0; row < side; ++row)
      halfway.push_back(code.advance(start, real, (column + row * side) * pointStride));
    VectorLoop::over(depth, lanes).run(code, 0, depth, [&](const Lanes &channel, Vector vector) {
      transformLine(halfway, column, side, channel, vector);
    });
  });
}

/// Each row of the patch's outputs is a tile. An output takes the place of the products of the point with its
/// coordinates.
void WinogradEmitter::convolveDirectly(Int patch, Int firstColumn) {
  Ints corner = locatePatch(patch);
  int64_t lanes = blocks.shape.lanes;
  int64_t width = blocks.shape.columns / lanes;
  int64_t tapStride = depth * kFloatPanelWidth;
  code.forEach(0, min(resultShape[1] - corner[1], matrices.outputs), 1, [&](Int y) {
    Values zeros(matrices.outputs * width, code.getZero(VectorType::get(lanes, real)));
    LongSum whole(code, Function::Add, zeros, taps * taps * depth, kMostStepsInRun);
    Values running = code.forCarrying(0, taps * taps, 1, zeros, [&](Int tap, ValueRange carried) {
      Tile tile{.code = code, .target = kernel.target, .factors = products.factors, .stepsAtOnce = 1};
      for (int64_t x = 0; x < matrices.outputs; ++x)
        tile.rows.push_back(locatePixel(corner, y + tap / taps, x + tap % taps));
      // A tile that is wider than what is left repeats the last panel.
      for (int64_t column = 0; column < blocks.shape.columns; column += kFloatPanelWidth) {
        Int panel = min(firstColumn + column, columns - 1) / kFloatPanelWidth;
        tile.panels.push_back(
            code.advance(getPanels(op.getFilter()), real, (panel * taps * taps + tap) * tapStride));
      }
      return tile.addProducts(DepthLoop{depth, 1}, whole, carried);
    });
    Values sums = whole.finish(running);
    for (int64_t index = 0; index < std::ssize(sums); ++index)
      code.store(sums[index],
                 code.advance(getProducts(y * side + index / width, patch), real, index % width * lanes));
  });
}

void WinogradEmitter::transformOutput(Int patch, Int firstColumn) {
  Int even = isEven(patch);
  code.ifThen(1 - even, [&] { convolveDirectly(patch, firstColumn); });

  Transforms transforms(matrices, code);
  Ints corner = locatePatch(patch);
  int64_t lanes = blocks.shape.lanes;
  Value halfway = code.reserve(real, matrices.outputs * side * lanes, /*alignment=*/64);
  auto getHalfway = [&](Int y, Int x) { return code.advance(halfway, real, (y * side + x) * lanes); };
  Int count = columns % blocks.shape.columns == 0 ? blocks.shape.columns
                                                  : min(columns - firstColumn, blocks.shape.columns);
  VectorLoop::over(columns, lanes).run(code, 0, count, [&](const Lanes &inTile, Vector vector) {
    auto type = VectorType::get(vector.width, real);
    Value start = code.hide(code.advance(getProducts(0, patch), real, inTile.base));
    auto loadPoint = [&](Int y, Int x) {
      return code.load(type, code.advance(start, real, (y * side + x) * blocks.shape.columns));
    };
    code.forEach(0, side, 1, [&](Int x) {
      Values points;
      for (int64_t y = 0; y < side; ++y)
        points.push_back(loadPoint(y, x));
      for (auto [y, value] : llvm::enumerate(transforms.toOutputs(points)))
        code.store(value, getHalfway(static_cast<int64_t>(y), x));
    });
    Lanes channel = inTile;
    channel.base = code.hideTerms(firstColumn + inTile.base);
    code.forEach(0, min(resultShape[1] - corner[1], matrices.outputs), 1, [&](Int y) {
      auto transformRow = [&] {
        Values points;
        for (int64_t x = 0; x < side; ++x)
          points.push_back(code.load(type, getHalfway(y, x)));
        return transforms.toOutputs(points);
      };
      auto loadDirectSums = [&] {
        Values sums;
        for (int64_t x = 0; x < matrices.outputs; ++x)
          sums.push_back(loadPoint(y, x));
        return sums;
      };
      Values outputs = code.ifElse(even, transformRow, loadDirectSums);
      for (int64_t x = 0; x < matrices.outputs; ++x) {
        bool isCertain = x == 0 || (resultShape[2] % matrices.outputs).is(0);
        code.ifThen(isCertain ? 1 : corner[2] + x < resultShape[2], [&] {
          Point point =
              frame.evaluator.makePoint(op, {corner[0], corner[1] + y, corner[2] + x, channel}, vector);
          kernel.finish(frame, op, point, outputs[x]);
        });
      }
    });
  });
}

void WinogradEmitter::emitUnit(Int unit) {
  Int rowBlock = unit / blocks.countColumnBlocks();
  Int columnBlock = unit % blocks.countColumnBlocks();
  firstPatch = code.hideTerms(blocks.rowTiles.getStart(rowBlock * blocks.tilesPerBlock));
  Int endPatch =
      blocks.rowTiles.getStart(min((rowBlock + 1) * blocks.tilesPerBlock, blocks.rowTiles.getCount()));
  code.ifThen(1 - isEqual(exchangeTag(frame, rowBlock), rowBlock),
              [&] { code.forEach(firstPatch, endPatch, 1, [&](Int patch) { transformInput(patch); }); });
  Frame inner{code, frame.evaluator, nullptr, frame.getScratch(blocksOffset)};
  Values evenPatches =
      code.forCarrying(firstPatch, endPatch, 1, code.toValue(0), [&](Int patch, ValueRange count) {
        return Values{code.toValue(code.toInt(count.front()) + isEven(patch))};
      });
  code.ifThen(0 < code.toInt(evenPatches.front()), [&] {
    code.forEach(0, side * side, 1,
                 [&](Int point) { blocks.emitBlock(inner, point, rowBlock, columnBlock); });
  });
  code.forEach(firstPatch, endPatch, 1,
               [&](Int patch) { transformOutput(patch, columnBlock * blocks.shape.columns); });
}

void emitWinogradKernel(Kernel &kernel) {
  kernel.launch(WinogradEmitter(kernel, kernel.getLauncherFrame()).getWorkload(),
                [&](Frame &frame, Int unit) { WinogradEmitter(kernel, frame).emitUnit(unit); });
}

} // namespace sluice::cpu
