#include "compiler/backend/cpu/PatchRange.h"

#include "compiler/backend/kernel/Functions.h"

using namespace mlir;
using sluice::prim::Function;

namespace sluice::cpu {

static constexpr float kLeastSumOverLargest = 2;
/// A larger input might overflow in a transform.
static constexpr float kLargestInput = 0x1p40F;

PatchRange::PatchRange(Code &code, const prim::Winograd &matrices, int64_t lanes)
    : code(code), side(matrices.points), cores(matrices.outputs / 2),
      coreSide(matrices.points - matrices.outputs), type(VectorType::get(lanes, code.getF32Type())),
      byRow(code.reserve(type, side * (1 + cores), /*alignment=*/64)) {}

/// Magnitudes have the order of their bits, in which a NaN is the largest. That takes one instruction.
Value PatchRange::getLarger(Value a, Value b) {
  Type bits = type.clone(code.getI32Type());
  Value larger = arith::MaxUIOp::create(code, arith::BitcastOp::create(code, bits, a),
                                        arith::BitcastOp::create(code, bits, b));
  return arith::BitcastOp::create(code, type, larger);
}

Value PatchRange::add(Value a, Value b) { return arith::AddFOp::create(code, a, b); }

Value PatchRange::locate(Int row, int64_t index) {
  return code.advance(byRow, type, row * (1 + cores) + index);
}

Values PatchRange::startRow() { return Values(1 + cores, code.getZero(type)); }

Values PatchRange::addChannels(ValueRange carried, ValueRange pixels, Value scales) {
  Values magnitudes;
  for (Value pixel : pixels)
    magnitudes.push_back(applyFunction(code, Function::Abs, code.getF32Type(), pixel));
  Value largest = magnitudes.front();
  for (Value magnitude : llvm::drop_begin(magnitudes))
    largest = getLarger(largest, magnitude);

  Values updated = {getLarger(carried.front(), arith::MulFOp::create(code, largest, scales))};
  for (int64_t core = 0; core < cores; ++core) {
    Value sum = magnitudes[2 * core + 1];
    for (int64_t pixel = 1; pixel < coreSide; ++pixel)
      sum = add(sum, magnitudes[2 * core + 1 + pixel]);
    updated.push_back(multiplyAdd(code, sum, scales, carried[1 + core]));
  }
  return updated;
}

void PatchRange::endRow(Int row, ValueRange carried) {
  for (auto [index, value] : llvm::enumerate(carried))
    code.store(value, locate(row, static_cast<int64_t>(index)));
}

Int PatchRange::isEven(Int rows, Int columns) {
  Type real = code.getF32Type();
  auto isAtMost = [&](Value a, Value b) {
    Value truth = arith::CmpFOp::create(code, arith::CmpFPredicate::OLE, a, b);
    return code.toInt(arith::ExtUIOp::create(code, code.getI64Type(), truth));
  };
  Value largest = code.load(type, locate(0, 0));
  for (int64_t row = 1; row < side; ++row)
    largest = getLarger(largest, code.load(type, locate(row, 0)));
  largest = combineLanes(code, Function::Max, real, largest);
  Value leastSum =
      arith::MulFOp::create(code, largest, makeScalar(code, code.getF32FloatAttr(kLeastSumOverLargest)));

  Int even = isAtMost(largest, makeScalar(code, code.getF32FloatAttr(kLargestInput)));
  for (int64_t y = 0; y < cores; ++y) {
    for (int64_t x = 0; x < cores; ++x) {
      Value sums = code.load(type, locate(2 * y + 1, 1 + x));
      for (int64_t row = 1; row < coreSide; ++row)
        sums = add(sums, code.load(type, locate(2 * y + 1 + row, 1 + x)));
      Int exists = (2 * y < rows) * (2 * x < columns);
      even = even * max(1 - exists, isAtMost(leastSum, combineLanes(code, Function::Add, real, sums)));
    }
  }
  return even;
}

} // namespace sluice::cpu
