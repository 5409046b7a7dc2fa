#include "compiler/backend/cuda/Frame.h"

#include "compiler/backend/kernel/Functions.h"
#include "compiler/backend/kernel/LongSum.h"
#include "dialects/prim/Functions.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using sluice::prim::Function;

namespace sluice::cuda {

static constexpr unsigned kSharedAddressSpace = 3;
static constexpr int64_t kTermsInFlight = 4;

Value toWidth(Code &code, Value value, int64_t width) {
  return width == 1 ? getFirstLane(code, value) : LaneMath(code, {width}).spread(value);
}

Int assumeBelow(Int index, Int bound) {
  constexpr int64_t kLimit = int64_t{1} << 31;
  return bound.getKnown().value_or(INT64_MAX) <= kLimit ? index % kLimit : index;
}

template <typename Op>
static Int getIndex(Code &code, Int count) {
  if (count.is(1))
    return 0;
  int64_t bound = std::min<int64_t>(count.getKnown().value_or(INT32_MAX), INT32_MAX);
  Value index = Op::create(code, gpu::Dimension::x, code.getIndexAttr(bound));
  return code.toInt(arith::IndexCastOp::create(code, code.getI64Type(), index));
}

Frame::Frame(Location location, StringRef name, Symbols &symbols, Code &host, const Grid &grid)
    : function(symbols.define(location, name, nullptr, {})), host(host), threads(grid.threads),
      code(function, symbols), evaluator(code), block(getIndex<gpu::BlockIdOp>(code, grid.blocks)),
      thread(getIndex<gpu::ThreadIdOp>(code, grid.threads)) {
  function.setLinkage(LLVM::Linkage::External);
  function->setAttr("nvvm.kernel", code.getUnitAttr());
  function->setAttr("nvvm.reqntid", code.getDenseI32ArrayAttr(static_cast<int32_t>(threads)));
  if (grid.residentBlocks > 0)
    function->setAttr("nvvm.minctasm", code.getI32IntegerAttr(static_cast<int32_t>(grid.residentBlocks)));
}

Value Frame::receive(Value onHost) {
  Value &parameter = parameters[onHost];
  if (!parameter)
    parameter = function.front().addArgument(onHost.getType(), onHost.getLoc());
  return parameter;
}

Int Frame::receive(Int onHost) {
  return onHost.getKnown() ? onHost : code.toInt(receive(host.toValue(onHost)));
}

Values Frame::finish() {
  LLVM::ReturnOp::create(code, ValueRange());
  function.setFunctionType(LLVM::LLVMFunctionType::get(function.getFunctionType().getReturnType(),
                                                       llvm::to_vector(function.front().getArgumentTypes())));
  for (BlockArgument parameter : function.getArguments()) {
    if (!isa<LLVM::LLVMPointerType>(parameter.getType()))
      continue;
    function.setArgAttr(parameter.getArgNumber(), LLVM::LLVMDialect::getNoAliasAttrName(),
                        code.getUnitAttr());
    function.setArgAttr(parameter.getArgNumber(), LLVM::LLVMDialect::getAlignAttrName(),
                        code.getI64IntegerAttr(kGpuVectorBytes));
  }
  return Values(llvm::make_first_range(parameters));
}

Value Frame::makeShared(Type element, int64_t count) {
  OpBuilder detached(code.getContext());
  auto global =
      LLVM::GlobalOp::create(detached, code.getLoc(), LLVM::LLVMArrayType::get(element, count),
                             /*isConstant=*/false, LLVM::Linkage::Internal, (getName() + "_shared").str(),
                             Attribute(), kGpuVectorBytes, kSharedAddressSpace);
  code.symbols.insert(global);
  return LLVM::AddrSpaceCastOp::create(code, code.getPointerType(), LLVM::AddressOfOp::create(code, global));
}

void Frame::barrier() { gpu::BarrierOp::create(code); }

Value Frame::fold(Function combiner, Type element, int64_t width, Int begin, Int end, int64_t step,
                  llvm::function_ref<Value(Int)> getTerm) {
  Value identity = toWidth(code, makeScalar(code, prim::getIdentity(combiner, element)), width);
  int64_t terms =
      std::clamp<int64_t>(ceilDiv(end, step).getKnown().value_or(kTermsInFlight), 1, kTermsInFlight);
  auto addTerms = [&](Int first, ValueRange carried) {
    Value total = carried.front();
    for (int64_t term = 0; term < terms; ++term) {
      Int index = first + term * step;
      Value value = toWidth(code, getTerm(term == 0 ? index : min(index, end - 1)), width);
      if (term > 0)
        value = arith::SelectOp::create(code, code.toCondition(index < end), value, identity);
      total = applyFunction(code, combiner, element, {total, value});
    }
    return Values{total};
  };
  int64_t stride = terms * step;
  LongSum sum(code, combiner, identity, ceilDiv(end, stride), kTermsInBlock / terms);
  Values running =
      sum.add(ceilDiv(max(end - begin, 0), stride), identity, [&](Int first, Int last, ValueRange before) {
        return code.forCarrying(first, last, 1, before, [&](Int trip, ValueRange carried) {
          return addTerms(begin + trip * stride, carried);
        });
      });
  return sum.finish(running).front();
}

/// The value of the thread whose lane differs in the bits of `laneMask`. The instruction moves 32 bits.
Value Frame::shuffle(Value value, int64_t laneMask) {
  Type type = value.getType();
  if (auto vector = dyn_cast<VectorType>(type)) {
    Values lanes;
    for (int64_t lane = 0; lane < vector.getNumElements(); ++lane)
      lanes.push_back(shuffle(vector::ExtractOp::create(code, value, lane), laneMask));
    return vector::FromElementsOp::create(code, vector, lanes);
  }
  unsigned bits = type.getIntOrFloatBitWidth();
  if (bits < 32)
    return arith::TruncIOp::create(code, type,
                                   shuffle(arith::ExtUIOp::create(code, code.getI32Type(), value), laneMask));
  if (bits > 32)
    return LLVM::BitcastOp::create(
        code, type,
        shuffle(LLVM::BitcastOp::create(code, VectorType::get(2, code.getI32Type()), value), laneMask));
  return gpu::ShuffleOp::create(code, value, static_cast<int32_t>(laneMask), kWarpThreads,
                                gpu::ShuffleMode::XOR)
      .getShuffleResult();
}

Value Frame::combine(Function combiner, Type element, Value value, int64_t stride, int64_t count) {
  int64_t span = stride * count;
  for (int64_t distance = stride; distance < std::min(span, kWarpThreads); distance *= 2)
    value = applyFunction(code, combiner, element, {value, shuffle(value, distance)});
  if (count == 1 || span <= kWarpThreads)
    return value;

  // Each warp leaves one result for each of its groups.
  int64_t sharers = std::max(stride, kWarpThreads);
  Value stored = toMemory(code, value, element);
  Type type = stored.getType();
  int64_t lanes = isa<VectorType>(type) ? cast<VectorType>(type).getNumElements() : 1;
  Value results = makeShared(type, threads / sharers * stride);
  auto getPlace = [&](Int part) { return code.advance(results, type, part * stride + thread % stride); };
  code.ifThen(thread % sharers < stride, [&] { code.store(stored, getPlace(thread / sharers), {}, lanes); });
  barrier();
  Int first = span == threads ? 0 : thread / span * (span / sharers);
  for (int64_t part = 0; part < span / sharers; ++part) {
    Value term = fromMemory(code, code.load(type, getPlace(first + part), {}, lanes), element);
    value = part == 0 ? term : applyFunction(code, combiner, element, {value, term});
  }
  return value;
}

} // namespace sluice::cuda
