#include "compiler/backend/cpu/DotProducts.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using sluice::codegen::Code;

namespace sluice::cpu {

static int64_t countBits(Value vector) {
  auto type = cast<VectorType>(vector.getType());
  return type.getNumElements() * type.getElementTypeBitWidth();
}

static Value viewAs(Code &code, Value vector, Type element) {
  return LLVM::BitcastOp::create(
      code, VectorType::get(countBits(vector) / element.getIntOrFloatBitWidth(), element), vector);
}

static Value apply(Code &code, const Target &target, const DotInstruction &instruction, Value a, Value b,
                   Value sum) {
  // Only the last operand can be one lane, and LLVM does not know that the order is free.
  if (target.multipliesByLane && instruction.left == instruction.right)
    std::swap(a, b);
  SmallVector<Value> operands = {a, b};
  if (instruction.form == DotInstruction::Accumulates)
    operands.insert(operands.begin(), sum);
  // The product of two codes fits in 16 bits.
  if (instruction.form == DotInstruction::AddsProducts)
    operands = {arith::MulIOp::create(code, a, b)};
  Value result =
      LLVM::CallIntrinsicOp::create(code, sum.getType(), code.getStringAttr(instruction.intrinsic), operands)
          .getResult(0);
  return instruction.form == DotInstruction::Accumulates ? result : arith::AddIOp::create(code, sum, result);
}

static const DotInstruction *findForWholeCodes(const Target &target, int64_t bits) {
  const DotInstruction *mixed = target.findInstruction(SLUICE_UINT8, SLUICE_INT8, bits);
  return mixed ? mixed : target.findInstruction(SLUICE_INT8, SLUICE_INT8, bits);
}

/// The even codes and the odd ones are each widened to 16 bits where they lie.
static Value addSplitCodes(Code &code, const Target &target, const DotInstruction &instruction, Value a,
                           Value b, Value sum) {
  a = viewAs(code, a, code.getI16Type());
  b = viewAs(code, b, code.getI16Type());
  auto repeat = [&](int16_t number) -> Value {
    return arith::ConstantOp::create(code, DenseElementsAttr::get(cast<VectorType>(a.getType()), number));
  };
  Value evenRight = arith::ShRSIOp::create(code, arith::ShLIOp::create(code, b, repeat(8)), repeat(8));
  sum = apply(code, target, instruction, arith::AndIOp::create(code, a, repeat(UINT8_MAX)), evenRight, sum);
  return apply(code, target, instruction, arith::ShRUIOp::create(code, a, repeat(8)),
               arith::ShRSIOp::create(code, b, repeat(8)), sum);
}

static Value addCodeProducts(Code &code, const Target &target, Value a, Value b, Value sum) {
  if (const DotInstruction *whole = findForWholeCodes(target, countBits(sum)))
    return apply(code, target, *whole, viewAs(code, a, code.getI8Type()), viewAs(code, b, code.getI8Type()),
                 sum);
  if (const DotInstruction *halves = target.findInstruction(SLUICE_INT16, SLUICE_INT16, countBits(sum)))
    return addSplitCodes(code, target, *halves, a, b, sum);
  // The tile is shaped for a processor with wider vectors.
  int64_t lanes = cast<VectorType>(sum.getType()).getNumElements();
  auto pick = [&](Value first, Value second, int64_t begin, int64_t end) -> Value {
    return vector::ShuffleOp::create(code, first, second, llvm::to_vector(llvm::seq(begin, end)));
  };
  auto addPart = [&](int64_t begin, int64_t end) {
    return addCodeProducts(code, target, pick(a, a, begin, end), pick(b, b, begin, end),
                           pick(sum, sum, begin, end));
  };
  Value low = addPart(0, lanes / 2);
  return pick(low, addPart(lanes / 2, lanes), 0, lanes);
}

Value addDotProducts(Code &code, const Target &target, const prim::ContractionTypes &types, Value a, Value b,
                     Value sum) {
  if (types.areCodes())
    return addCodeProducts(code, target, a, b, sum);
  const DotInstruction *pairs =
      types.arePairs() ? target.findInstruction(SLUICE_BFLOAT16, SLUICE_BFLOAT16, countBits(sum)) : nullptr;
  if (!pairs)
    return multiplyAdd(code, types, a, b, sum);
  return apply(code, target, *pairs, viewAs(code, a, code.getBF16Type()), viewAs(code, b, code.getBF16Type()),
               sum);
}

bool splitsCodes(const Target &target, const prim::ContractionTypes &types) {
  return types.areCodes() && !findForWholeCodes(target, 8 * target.vectorBytes);
}

bool centersCodes(const Target &target, const prim::ContractionTypes &types) {
  const DotInstruction *whole =
      types.areCodes() ? findForWholeCodes(target, 8 * target.vectorBytes) : nullptr;
  return whole && whole->left == SLUICE_INT8;
}

Value centerCodes(Code &code, Value words) {
  TypedAttr highBits = code.getI32IntegerAttr(static_cast<int32_t>(0x80808080));
  if (auto vector = dyn_cast<VectorType>(words.getType()))
    highBits = DenseElementsAttr::get(vector, highBits);
  return arith::XOrIOp::create(code, words, arith::ConstantOp::create(code, highBits));
}

} // namespace sluice::cpu
