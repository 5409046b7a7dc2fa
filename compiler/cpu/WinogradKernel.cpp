// Winograd's convolution. The image is cut into patches, which are the rows of one product for each point.
// A unit is a block of patches by one tile's columns, and what it transforms never leaves the cache.
#include "compiler/codegen/Functions.h"
#include "compiler/cpu/Blocks.h"
#include "compiler/cpu/Scratch.h"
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

  Work getWork() const;
  void emitUnit(Int unit);

private:
  Product describe();
  Value getTransformed(Int point, Int patch) const;
  Value getProducts(Int point, Int patch) const;
  /// The image, and the row and the column of the first output.
  Ints locatePatch(Int patch) const;
  void transformInput(Int patch);
  Int areFinite(ValueRange vectors);
  Values convolveDirectly(ArrayRef<Int> firstOutput, Int column, VectorType type);
  void transformOutput(Int patch, Int firstColumn);

  Kernel &kernel;
  Frame &frame;
  Code &code;
  Type real;
  WinogradOp op;
  Winograd matrices;
  int64_t side;
  int64_t depth;
  int64_t columns;
  Ints resultShape;
  Ints patchShape;
  Product products;
  Blocks blocks;

  ScratchLayout scratch;
  Int pointStride;
  Int transformedOffset;
  Int productsOffset;
  Int blocksOffset;
  Int firstPatch;
};

} // namespace

WinogradEmitter::WinogradEmitter(Kernel &kernel, Frame &frame)
    : kernel(kernel), frame(frame), code(frame.code), real(code.getF32Type()),
      op(kernel.getAnchor<WinogradOp>()),
      matrices(op.getFilter().getType().getDimSize(0), op.getTapsAttr().getInt()), side(matrices.points),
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
  pointStride = (ceilDiv(patches * depth, 2 * kPanelWidth) * 2 + 1) * kPanelWidth;
  scratch.addTag();
  transformedOffset = scratch.addFloats(side * side * pointStride);
  productsOffset = scratch.addFloats(patches * side * side * blocks.shape.columns);
  blocksOffset = scratch.addBytes(blocks.getWork().scratchBytes);
}

Product WinogradEmitter::describe() {
  Product result{.batches = side * side,
                 .rows = product(patchShape),
                 .columns = columns,
                 .depthLoops = {{depth, 1}},
                 .rowFootprint = depth,
                 .panels = frame.evaluator.getPointer(op.getFilter().getDefiningOp<UnpackOp>().getInput()),
                 .panelStride = side * side * depth * kPanelWidth,
                 .batchStride = depth * kPanelWidth,
                 .batchesComeFirst = true};
  result.locateRow = [this](Int point, Int patch) -> Product::RowAddress {
    return [address = getTransformed(point, patch)](Int) { return address; };
  };
  result.finish = [this](Int point, Int patch, const Lanes &column, Vector, Value sums) {
    code.store(sums, code.advance(getProducts(point, patch), real, column.base % blocks.shape.columns));
  };
  return result;
}

Work WinogradEmitter::getWork() const {
  Work work = blocks.getWork();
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

/// Along the rows, and then in place along the columns.
void WinogradEmitter::transformInput(Int patch) {
  Evaluator &evaluator = frame.evaluator;
  Ints shape = evaluator.getShape(op.getInput());
  Ints corner = locatePatch(patch);
  Value start = code.hide(getTransformed(0, patch));
  auto transformLine = [&](ValueRange sources, Int firstPoint, int64_t pointStep) {
    VectorLoop::over(depth, blocks.shape.lanes).run(code, 0, depth, [&](const Lanes &channel, Vector vector) {
      LaneMath math(code, vector);
      Values line =
          llvm::map_to_vector<6>(sources, [&](Value source) { return math.load(real, source, channel); });
      Values points = Transforms(matrices, code).toPoints(line);
      for (int64_t index = 0; index < side; ++index)
        math.store(points[index], code.advance(start, real, (firstPoint + index * pointStep) * pointStride),
                   channel);
    });
  };
  code.forEach(0, side, 1, [&](Int row) {
    Int y = corner[1] - evaluator.getScalar(op.getLows()[0]) + row;
    Values pixels;
    for (int64_t column = 0; column < side; ++column) {
      Int x = corner[2] - evaluator.getScalar(op.getLows()[1]) + column;
      Value inside = code.advance(evaluator.getPointer(op.getInput()), real,
                                  ((corner[0] * shape[1] + y) * shape[2] + x) * depth);
      pixels.push_back(LLVM::SelectOp::create(code,
                                              code.toCondition(isInside(y, shape[1]) * isInside(x, shape[2])),
                                              inside, code.getZeros(depth * int64_t{sizeof(float)})));
    }
    transformLine(pixels, row * side, 1);
  });
  code.forEach(0, side, 1, [&](Int column) {
    Values halfway;
    for (int64_t row = 0; row < side; ++row)
      halfway.push_back(code.advance(start, real, (column + row * side) * pointStride));
    transformLine(halfway, column, side);
  });
}

/// A false alarm, from a sum that overflows, only costs time.
Int WinogradEmitter::areFinite(ValueRange vectors) {
  Value sum = vectors.front();
  for (Value vector : vectors.drop_front())
    sum = applyFunction(code, Function::Add, real, {sum, vector});
  Value zeroOrNan = applyFunction(code, Function::Sub, real, {sum, sum});
  Value flags = applyFunction(code, Function::Ne, real, {zeroOrNan, zeroOrNan});
  Type mask = code.getIntegerType(cast<VectorType>(sum.getType()).getNumElements());
  return isEqual(
      code.toInt(LLVM::ZExtOp::create(code, code.getI64Type(), LLVM::BitcastOp::create(code, mask, flags))),
      0);
}

Values WinogradEmitter::convolveDirectly(ArrayRef<Int> firstOutput, Int column, VectorType type) {
  static_assert(kPanelWidth == SLUICE_PANEL_WIDTH && sizeof(sluice_winograd) == 8 * sizeof(int64_t));
  Evaluator &evaluator = frame.evaluator;
  Ints shape = evaluator.getShape(op.getInput());
  SmallVector<float> recovery;
  for (const Winograd::Row &row : matrices.recovery)
    llvm::append_range(recovery, row);
  StringRef bytes(reinterpret_cast<const char *>(recovery.data()), recovery.size_in_bytes());
  Value conv = code.makeArray(
      {code.advance(evaluator.getPointer(op.getInput()), real, firstOutput[0] * shape[1] * shape[2] * depth),
       code.advance(products.panels, real, column / kPanelWidth * products.panelStride),
       LLVM::AddressOfOp::create(code, code.symbols.getString(bytes)), code.toValue(shape[1]),
       code.toValue(shape[2]), code.toValue(depth), code.toValue(side),
       code.toValue(op.getTapsAttr().getInt())});
  Value results = code.reserve(real, matrices.outputs * kPanelWidth);
  // The usual way then keeps its registers.
  code.symbols
      .declare("sluice_rt_convolve_directly", nullptr,
               {conv.getType(), code.getI64Type(), code.getI64Type(), conv.getType()})
      .setPassthroughAttr(code.getStrArrayAttr({"cold"}));
  code.call("sluice_rt_convolve_directly", nullptr,
            {conv, code.toValue(firstOutput[1] - evaluator.getScalar(op.getLows()[0])),
             code.toValue(firstOutput[2] - evaluator.getScalar(op.getLows()[1])), results});
  Values outputs;
  for (int64_t x = 0; x < matrices.outputs; ++x)
    outputs.push_back(code.load(type, code.advance(results, real, x * kPanelWidth + column % kPanelWidth)));
  return outputs;
}

void WinogradEmitter::transformOutput(Int patch, Int firstColumn) {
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
    code.forEach(0, side, 1, [&](Int x) {
      Values points;
      for (int64_t y = 0; y < side; ++y)
        points.push_back(code.load(type, code.advance(start, real, (y * side + x) * blocks.shape.columns)));
      for (auto [y, value] : llvm::enumerate(transforms.toOutputs(points)))
        code.store(value, getHalfway(static_cast<int64_t>(y), x));
    });
    Lanes channel = inTile;
    channel.base = code.hideTerms(firstColumn + inTile.base);
    code.forEach(0, min(resultShape[1] - corner[1], matrices.outputs), 1, [&](Int y) {
      Values points;
      for (int64_t x = 0; x < side; ++x)
        points.push_back(code.load(type, getHalfway(y, x)));
      Values fast = transforms.toOutputs(points);
      Values outputs = code.ifElse(
          areFinite(fast), [&] { return fast; },
          [&] { return convolveDirectly({corner[0], corner[1] + y, corner[2]}, channel.base, type); });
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
  code.forEach(0, side * side, 1, [&](Int point) { blocks.emitBlock(inner, point, rowBlock, columnBlock); });
  code.forEach(firstPatch, endPatch, 1,
               [&](Int patch) { transformOutput(patch, columnBlock * blocks.shape.columns); });
}

void emitWinogradKernel(Kernel &kernel) {
  kernel.launch(WinogradEmitter(kernel, kernel.getLauncherFrame()).getWork(),
                [&](Frame &frame, Int unit) { WinogradEmitter(kernel, frame).emitUnit(unit); });
}

} // namespace sluice::cpu
