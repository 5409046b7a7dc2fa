#include "compiler/backend/kernel/Code.h"

#include "dialects/common/Interface.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace sluice::codegen {

Int::Int(Code &code, Value value) {
  if (APInt known; matchPattern(value, m_ConstantInt(&known))) {
    constant = known.getSExtValue();
    return;
  }
  this->code = &code;
  this->value = value;
}

template <typename Op>
Int Int::emit(Int a, Int b, int zeros) {
  Code &code = a.code ? *a.code : *b.code;
  Int result(code, Op::create(code, code.toValue(a), code.toValue(b)));
  result.zeros = zeros;
  return result;
}

Int operator+(Int a, Int b) {
  if (a.is(0) || b.is(0))
    return a.is(0) ? b : a;
  return a.value || b.value ? Int::emit<arith::AddIOp>(a, b, Int::countCommonZeros(a, b))
                            : a.constant + b.constant;
}

Int operator-(Int a, Int b) {
  if (b.is(0))
    return a;
  return a.value || b.value ? Int::emit<arith::SubIOp>(a, b, Int::countCommonZeros(a, b))
                            : a.constant - b.constant;
}

Int operator*(Int a, Int b) {
  if (a.is(0) || b.is(1))
    return a;
  if (b.is(0) || a.is(1))
    return b;
  return a.value || b.value ? Int::emit<arith::MulIOp>(a, b, a.countZeros() + b.countZeros())
                            : a.constant * b.constant;
}

Int operator/(Int a, Int b) {
  if (a.is(0) || b.is(0) || b.is(1))
    return a;
  return a.value || b.value ? Int::emit<arith::DivUIOp>(a, max(b, 1)) : a.constant / b.constant;
}

Int operator%(Int a, Int b) {
  if (a.is(0) || b.is(0) || b.is(1))
    return 0;
  return a.value || b.value ? Int::emit<arith::RemUIOp>(a, max(b, 1), Int::countCommonZeros(a, b))
                            : a.constant % b.constant;
}

Int min(Int a, Int b) {
  return a.value || b.value ? Int::emit<arith::MinSIOp>(a, b, Int::countCommonZeros(a, b))
                            : std::min(a.constant, b.constant);
}

Int max(Int a, Int b) {
  return a.value || b.value ? Int::emit<arith::MaxSIOp>(a, b, Int::countCommonZeros(a, b))
                            : std::max(a.constant, b.constant);
}

Int compare(arith::CmpIPredicate predicate, Int a, Int b) {
  if (!a.value && !b.value)
    return arith::applyCmpPredicate(predicate, APInt(64, a.constant, true), APInt(64, b.constant, true)) ? 1
                                                                                                         : 0;
  Code &code = a.code ? *a.code : *b.code;
  Value truth = arith::CmpIOp::create(code, predicate, code.toValue(a), code.toValue(b));
  return {code, arith::ExtUIOp::create(code, code.getI64Type(), truth)};
}

Int select(Int condition, Int a, Int b) {
  if (!condition.value)
    return condition.constant != 0 ? a : b;
  Code &code = *condition.code;
  return {code, arith::SelectOp::create(code, code.toCondition(condition), code.toValue(a), code.toValue(b))};
}

Int product(ArrayRef<Int> factors) { return llvm::accumulate(factors, Int(1), std::multiplies()); }

Int hasElements(ArrayRef<Int> shape) {
  return llvm::accumulate(shape, Int(1), [](Int all, Int size) { return all * (0 < size); });
}

Ints delinearize(Int position, ArrayRef<Int> sizes) {
  Ints coordinates(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 0;) {
    coordinates[axis] = axis == 0 && !sizes[0].is(1) ? position : position % sizes[axis];
    if (axis > 0)
      position = position / sizes[axis];
  }
  return coordinates;
}

static LLVM::LLVMFunctionType getFunctionType(MLIRContext *context, Type result, ArrayRef<Type> arguments) {
  return LLVM::LLVMFunctionType::get(result ? result : LLVM::LLVMVoidType::get(context), arguments);
}

LLVM::LLVMFuncOp Symbols::define(Location location, const Twine &name, Type result,
                                 ArrayRef<Type> arguments) {
  OpBuilder builder(location.getContext());
  auto function = LLVM::LLVMFuncOp::create(
      builder, location, name.str() + (version ? "." + version->label : ""),
      getFunctionType(builder.getContext(), result, arguments), LLVM::Linkage::Internal);
  function.addEntryBlock(builder);
  if (version) {
    function.setTargetCpu(version->processor);
    function.setTargetFeaturesAttr(LLVM::TargetFeaturesAttr::get(builder.getContext(), version->features));
  }
  function.setNoUnwind(true);
  table.insert(function);
  return function;
}

LLVM::LLVMFuncOp Symbols::declare(StringRef name, Type result, TypeRange arguments) {
  if (auto declared = table.lookup<LLVM::LLVMFuncOp>(name))
    return declared;
  OpBuilder builder(table.getOp()->getContext());
  auto function =
      LLVM::LLVMFuncOp::create(builder, builder.getUnknownLoc(), name,
                               getFunctionType(builder.getContext(), result, llvm::to_vector(arguments)));
  function.setNoUnwind(true);
  table.insert(function);
  return function;
}

LLVM::GlobalOp Symbols::getString(StringRef text) {
  LLVM::GlobalOp &global = strings[text];
  if (global)
    return global;
  OpBuilder builder(table.getOp()->getContext());
  Type type = LLVM::LLVMArrayType::get(builder.getI8Type(), text.size() + 1);
  global = LLVM::GlobalOp::create(builder, builder.getUnknownLoc(), type, /*isConstant=*/true,
                                  LLVM::Linkage::Private, "bytes." + std::to_string(strings.size()),
                                  builder.getStringAttr(text.str() + '\0'), /*alignment=*/sizeof(int64_t));
  table.insert(global);
  return global;
}

LLVM::GlobalOp Symbols::getWeights() {
  if (auto declared = table.lookup<LLVM::GlobalOp>(kWeightsSymbol))
    return declared;
  OpBuilder builder(table.getOp()->getContext());
  auto global = LLVM::GlobalOp::create(
      builder, builder.getUnknownLoc(), LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
      /*isConstant=*/true, LLVM::Linkage::External, kWeightsSymbol, Attribute());
  global.setVisibility_(LLVM::Visibility::Hidden);
  table.insert(global);
  return global;
}

Code::Code(LLVM::LLVMFuncOp function, Symbols &symbols)
    : ImplicitLocOpBuilder(atBlockEnd(function.getLoc(), &function.front())), symbols(symbols),
      function(function) {}

Value Code::toValue(Int number) {
  return number.value ? number.value : arith::ConstantOp::create(*this, getI64IntegerAttr(number.constant));
}

Value Code::toCondition(Int number) {
  if (auto widened = number.value ? number.value.getDefiningOp<arith::ExtUIOp>() : nullptr)
    if (widened.getIn().getType().isInteger(1))
      return widened.getIn();
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, toValue(number), toValue(0));
}

Value Code::getZero(Type type) { return arith::ConstantOp::create(*this, getZeroAttr(type)); }

Values Code::forCarrying(Int begin, Int end, int64_t step, ValueRange initial, LoopBody body) {
  if (!begin.value && !end.value && end.constant - begin.constant <= step)
    return end.constant <= begin.constant ? Values(initial) : body(begin, initial);
  auto loop = scf::ForOp::create(*this, toValue(begin), toValue(end), toValue(step), initial,
                                 [&](OpBuilder &, Location, Value index, ValueRange carried) {
                                   Int counter = toInt(index);
                                   counter.zeros = Int::countCommonZeros(begin, step);
                                   // MLIR has moved this very builder into the loop.
                                   scf::YieldOp::create(*this, body(counter, carried));
                                 });
  return Values(loop.getResults());
}

void Code::forEach(Int begin, Int end, int64_t step, llvm::function_ref<void(Int)> body) {
  forCarrying(begin, end, step, {}, [&](Int index, ValueRange) {
    body(index);
    return Values();
  });
}

Values Code::ifElse(Int condition, llvm::function_ref<Values()> whenTrue,
                    llvm::function_ref<Values()> whenFalse) {
  if (!condition.value)
    return condition.constant != 0 ? whenTrue() : whenFalse();
  auto branch = scf::IfOp::create(
      *this, toCondition(condition), [&](OpBuilder &, Location) { scf::YieldOp::create(*this, whenTrue()); },
      [&](OpBuilder &, Location) { scf::YieldOp::create(*this, whenFalse()); });
  return Values(branch.getResults());
}

void Code::ifThen(Int condition, llvm::function_ref<void()> body) {
  auto whenTrue = [&] {
    body();
    return Values();
  };
  ifElse(condition, whenTrue, [] { return Values(); });
}

Value Code::advance(Value pointer, Type element, Int index) {
  return index.is(0) ? pointer
                     : LLVM::GEPOp::create(*this, getPointerType(), element, pointer, toValue(index));
}

static unsigned getAlignment(Type type, int64_t elements) {
  Type element = getElementTypeOrSelf(type);
  unsigned bytes = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() / 8 : 8;
  return elements == 1 ? std::min(bytes, 8U) : std::min(bytes * elements, kGpuVectorBytes);
}

Value Code::load(Type type, Value address, Value mask, int64_t aligned) {
  if (mask)
    return LLVM::MaskedLoadOp::create(*this, type, address, mask, getZero(type), getAlignment(type, aligned));
  return LLVM::LoadOp::create(*this, type, address, getAlignment(type, aligned));
}

void Code::store(Value value, Value address, Value mask, int64_t aligned) {
  if (mask)
    LLVM::MaskedStoreOp::create(*this, value, address, mask, getAlignment(value.getType(), aligned));
  else
    LLVM::StoreOp::create(*this, value, address, getAlignment(value.getType(), aligned));
}

void Code::prefetch(Value address) {
  LLVM::Prefetch::create(*this, address, /*rw=*/0, /*hint=*/2, /*cache=*/1);
}

Value Code::hide(Value value) {
  return LLVM::InlineAsmOp::create(*this, value.getType(), value, "", "=r,0", /*has_side_effects=*/false,
                                   /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr)
      .getResult(0);
}

Value Code::getZeros(int64_t bytes) {
  return LLVM::AddressOfOp::create(*this,
                                   symbols.getString(std::string(std::bit_ceil<uint64_t>(bytes), '\0')));
}

Value Code::reserve(Type element, int64_t count, unsigned alignment) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(&function.front());
  return LLVM::AllocaOp::create(*this, getPointerType(), element, toValue(count), alignment);
}

Value Code::makeArray(ValueRange values) {
  Value array = reserve(getI64Type(), std::ssize(values));
  for (int64_t index = 0; index < std::ssize(values); ++index)
    store(values[index], advance(array, getI64Type(), index));
  return array;
}

Value Code::call(StringRef name, Type result, ValueRange arguments) {
  auto op = LLVM::CallOp::create(*this, symbols.declare(name, result, arguments.getTypes()), arguments);
  return result ? op.getResult() : Value();
}

} // namespace sluice::codegen
