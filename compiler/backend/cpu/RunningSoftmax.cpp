#include "compiler/backend/cpu/RunningSoftmax.h"

#include "compiler/backend/cpu/Blocks.h"
#include "dialects/prim/Softmax.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

/// A band's scores then take about half of the cache.
static int64_t countBlockKeys(const Target &target) { return target.secondLevelCacheBytes / 1024; }

bool RunningSoftmax::suits(const Kernel &weighting, Int keys) {
  return findLogits(weighting.getRoot()) && llvm::range_size(weighting.body->getOps<ReduceOp>()) == 2 &&
         !(keys <= countBlockKeys(weighting.target)).is(1);
}

RunningSoftmax::RowLayout::RowLayout(const Kernel &mixing)
    : keys(countBlockKeys(mixing.target)), columns(mixing.getAnchor<MatMulOp>().getType().getShape().back()),
      weighted(keys), largest(weighted + llvm::alignTo<kFloatPanelWidth>(columns)), total(largest + 1),
      factor(total + 1), stride(largest + kFloatPanelWidth) {}

int64_t RunningSoftmax::getScratchBytes(const Kernel &mixing, int64_t mostRows) {
  return mostRows * RowLayout(mixing).stride * int64_t{sizeof(float)};
}

RunningSoftmax::RunningSoftmax(Kernel &scoring, Value scores, Kernel &weighting, Kernel &mixing,
                               const Frame &outer, int64_t mostRows)
    : scoring(scoring), scores(scores), logits(findLogits(weighting.getRoot())), mixing(mixing),
      code(outer.code), real(code.getF32Type()), evaluator(outer.evaluator),
      frame{code, evaluator, outer.output, outer.getScratch(getScratchBytes(mixing, mostRows))},
      layout(mixing), scratch(outer.scratch) {}

Value RunningSoftmax::locate(Int row, Int place) {
  return code.advance(scratch, real, (row - bandStart) * layout.stride + place);
}

Value RunningSoftmax::apply(Function function, ValueRange operands) {
  return applyFunction(code, function, real, operands);
}

/// The largest logit starts finite, so that a block of only -Inf gets weights of 0 and not NaN.
void RunningSoftmax::startRow(Int row) {
  for (int64_t place = layout.weighted; place < layout.stride; place += kFloatPanelWidth)
    code.store(code.getZero(VectorType::get(kFloatPanelWidth, real)), locate(row, place));
  code.store(makeScalar(code, code.getF32FloatAttr(std::numeric_limits<float>::lowest())),
             locate(row, layout.largest));
}

/// `tensor` has an element for each score.
Value RunningSoftmax::evaluate(Value tensor, Int row, Int firstKey, const Lanes &inBlock, Vector vector) {
  Value product = scoring.getAnchor<MatMulOp>();
  Coordinates coordinates(batchIndex.begin(), batchIndex.end());
  coordinates.append({row, inBlock});
  coordinates.back().base = firstKey + inBlock.base;
  Point point = evaluator.reshapePoint(evaluator.makePoint(product, coordinates, vector), product, tensor);
  return LaneMath(code, vector).spread(evaluator.evaluate(tensor, point));
}

void RunningSoftmax::computeScores(Int batch, Int rows, Int firstKey, Int keys) {
  Gemm product = describeGemm(scoring, frame);
  product.firstRow = bandStart;
  product.rows = rows;
  product.columns = keys;
  product.skip(code, firstKey / product.factors.panelWidth, 0);
  product.finish = [&](Int, Int row, const Lanes &inBlock, Vector vector, Value sums) {
    evaluator.bind(scoring.getAnchor<MatMulOp>(), sums);
    LaneMath(code, vector)
        .store(evaluate(scoring.getRoot(), row, firstKey, inBlock, vector), locate(row, 0), inBlock);
  };
  Blocks(product, scoring.target).emitBatch(frame, batch);
}

/// Turns a block's scores into weights, and leaves the factor for the sums so far.
void RunningSoftmax::weighRow(Int row, Int firstKey, Int keys) {
  int64_t width = kInterleaved * scoring.target.getLanes(sizeof(float));
  Value line = locate(row, 0);
  // Replaces each vector of the row by its terms, and combines those.
  auto combine = [&](Function function, Value identity, auto getTerms) {
    Value start = LaneMath(code, {width}).spread(identity);
    auto visit = [&](const Lanes &key, Vector vector, ValueRange totals) {
      Value address = code.advance(line, real, key.base);
      Value stored = code.load(start.getType(), address);
      Value terms = getTerms(stored, key, vector);
      if (terms != stored)
        code.store(terms, address);
      Value counted = vector.mask ? apply(Function::Select, {vector.mask, terms, start}) : terms;
      return Values{apply(function, {totals.front(), counted})};
    };
    return combineLanes(code, function, real,
                        VectorLoop::masked(keys, width).run(code, 0, keys, start, visit).front());
  };
  Value before = code.load(real, locate(row, layout.largest));
  Value largest = combine(Function::Max, before, [&](Value stored, const Lanes &key, Vector vector) {
    evaluator.bind(scores, stored);
    return evaluate(logits, row, firstKey, key, vector);
  });
  Value total = combine(Function::Add, code.getZero(real), [&](Value stored, const Lanes &, Vector) {
    return apply(Function::Exp, apply(Function::Sub, {stored, largest}));
  });
  Value factor = apply(Function::Exp, apply(Function::Sub, {before, largest}));
  code.store(largest, locate(row, layout.largest));
  code.store(factor, locate(row, layout.factor));
  code.store(multiplyAdd(code, code.load(real, locate(row, layout.total)), factor, total),
             locate(row, layout.total));
}

void RunningSoftmax::addValues(Int batch, Int rows, Int firstKey, Int keys) {
  Gemm product = describeGemm(mixing, frame);
  product.firstRow = bandStart;
  product.rows = rows;
  product.depthLoops = {{keys, 1}};
  product.rowFootprint = keys;
  product.isLeftTransposed = false;
  product.skip(code, 0, firstKey);
  product.locateRow = [&](Int, Int row) -> Gemm::RowAddress {
    return [address = locate(row, 0)](Int) { return address; };
  };
  product.finish = [&](Int, Int row, const Lanes &column, Vector vector, Value sums) {
    LaneMath math(code, vector);
    Value weighted = locate(row, layout.weighted);
    Value factor = code.load(real, locate(row, layout.factor));
    math.store(multiplyAdd(code, math.load(real, weighted, column), factor, sums), weighted, column);
  };
  product.finishCycles = 3;
  product.finishHasLongChains = false;
  Blocks(product, mixing.target).emitBatch(frame, batch);
}

void RunningSoftmax::finishRow(const Gemm &mixed, Int batch, Int row) {
  Value one = makeScalar(code, code.getF32FloatAttr(1));
  Value total = code.load(real, locate(row, layout.total));
  // Without any keys, the result is an empty sum.
  Value scale = apply(Function::Select,
                      {code.toCondition(0 < mixed.getDepth()), apply(Function::Div, {one, total}), one});
  VectorLoop::over(layout.columns, mixing.target.getLanes(sizeof(float)))
      .run(code, 0, layout.columns, [&](const Lanes &column, Vector vector) {
        Value weighted = LaneMath(code, vector).load(real, locate(row, layout.weighted), column);
        mixed.finish(batch, row, column, vector, apply(Function::Mul, {weighted, scale}));
      });
}

void RunningSoftmax::emitBand(Int batch, Int firstRow, Int rows) {
  bandStart = code.hideTerms(firstRow);
  for (Int index :
       delinearize(batch, ArrayRef(evaluator.getShape(scoring.getAnchor<MatMulOp>())).drop_back(2)))
    batchIndex.push_back(code.hideTerms(index));
  auto forEachRow = [&](llvm::function_ref<void(Int)> visit) {
    code.forEach(bandStart, bandStart + rows, 1, visit);
  };
  Gemm mixed = describeGemm(mixing, frame);
  forEachRow([&](Int row) { startRow(row); });
  code.forEach(0, mixed.getDepth(), layout.keys, [&](Int firstKey) {
    Int keys = getRemaining(mixed.getDepth(), firstKey, layout.keys);
    computeScores(batch, rows, firstKey, keys);
    forEachRow([&](Int row) { weighRow(row, firstKey, keys); });
    addValues(batch, rows, firstKey, keys);
  });
  forEachRow([&](Int row) { finishRow(mixed, batch, row); });
}

} // namespace sluice::cpu
