#include "compiler/cpu/Kernel.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Functions.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

/// Handing work to another thread, and getting the results into this one's cache, costs about this much.
static constexpr int64_t kCyclesWorthAThread = 12'000;
static constexpr int64_t kExpensiveCycles = 10;

/// The kernel's own arguments, then the output.
static SmallVector<Type> getArgumentTypes(exec::KernelOp op) {
  Type pointer = LLVM::LLVMPointerType::get(op.getContext());
  SmallVector<Type> types;
  for (Value argument : op.getBody()->getArguments())
    types.push_back(isTensor(argument) ? pointer : argument.getType());
  types.push_back(pointer);
  return types;
}

static LLVM::LLVMFuncOp defineLauncher(exec::KernelOp op, Symbols &symbols) {
  SmallVector<Type> types = getArgumentTypes(op);
  types.insert(types.begin(), types.back());
  LLVM::LLVMFuncOp launcher =
      symbols.define(op.getLoc(), op.getName() + ".launch", IntegerType::get(op.getContext(), 1), types);
  launcher.setNoInline(true);
  return launcher;
}

Kernel::Kernel(exec::KernelOp op, const Target &target, Symbols &symbols)
    : op(op), target(target), symbols(symbols), launcher(defineLauncher(op, symbols)),
      launcherCode(launcher, symbols), launcherEvaluator(launcherCode, launcherArguments) {
  launcherArguments.map(op.getBody()->getArguments(), launcher.getArguments().drop_front());
}

/// Returns `void (arguments..., output, begin, end, scratch)`, whose parameters can tell LLVM that the output
/// and the scratch memory overlap nothing.
LLVM::LLVMFuncOp Kernel::emitBody(llvm::function_ref<void(Frame &, Int)> emitUnit) {
  Type pointer = launcherCode.getPointerType();
  Type size = launcherCode.getI64Type();
  SmallVector<Type> packed = getArgumentTypes(op);
  SmallVector<Type> types = packed;
  types.append({size, size, pointer});
  LLVM::LLVMFuncOp inner = symbols.define(op.getLoc(), op.getName() + ".units", nullptr, types);
  inner.setAlwaysInline(true);
  for (size_t written : {packed.size() - 1, types.size() - 1})
    inner.setArgAttr(written, LLVM::LLVMDialect::getNoAliasAttrName(), launcherCode.getUnitAttr());

  Code code(inner, symbols);
  IRMapping arguments;
  arguments.map(op.getBody()->getArguments(), inner.getArguments());
  Evaluator evaluator(code, arguments);
  ValueRange last = inner.getArguments().take_back(4);
  if (std::optional<uint64_t> overwritten = op.getInPlace())
    arguments.map(op.getBody()->getArgument(*overwritten), last[0]);
  Frame frame{code, evaluator, last[0], last[3]};
  code.forEach(code.toInt(last[1]), code.toInt(last[2]), 1, [&](Int unit) { emitUnit(frame, unit); });
  LLVM::ReturnOp::create(code, ValueRange());
  return inner;
}

/// Returns a `sluice_kernel_function`.
LLVM::LLVMFuncOp Kernel::emitUnpacker(LLVM::LLVMFuncOp body) {
  Type pointer = launcherCode.getPointerType();
  Type size = launcherCode.getI64Type();
  SmallVector<Type> packed = getArgumentTypes(op);
  LLVM::LLVMFuncOp outer =
      symbols.define(op.getLoc(), op.getName() + ".run", nullptr, {pointer, size, size, pointer});
  outer.setNoInline(true);
  Code unpack(outer, symbols);
  Values values;
  for (int64_t index = 0; index < std::ssize(packed); ++index)
    values.push_back(unpack.load(packed[index], unpack.advance(outer.getArgument(0), size, index)));
  llvm::append_range(values, outer.getArguments().drop_front());
  LLVM::CallOp::create(unpack, body, values);
  LLVM::ReturnOp::create(unpack, ValueRange());
  return outer;
}

void Kernel::launch(const Work &work, llvm::function_ref<void(Frame &, Int unit)> emitUnit) {
  if (work.units.is(0))
    return;
  Code &code = launcherCode;
  LLVM::LLVMFuncOp body = emitBody(emitUnit);
  Int grain = ceilDiv(kCyclesWorthAThread, max(work.cyclesPerUnit, 1));
  if (work.scratchBytes.is(0) && (work.units < 2 * grain).is(1)) {
    Values arguments(launcher.getArguments().drop_front());
    arguments.append(
        {code.toValue(0), code.toValue(work.units), LLVM::ZeroOp::create(code, code.getPointerType())});
    LLVM::CallOp::create(code, body, arguments);
    return;
  }
  Value arguments = code.makeArray(launcher.getArguments().drop_front());
  Value launched =
      code.call("sluice_rt_launch", code.getI1Type(),
                {launcher.getArgument(0), LLVM::AddressOfOp::create(code, emitUnpacker(body)), arguments,
                 code.toValue(work.units), code.toValue(grain), code.toValue(work.scratchBytes)});
  succeeded = succeeded * code.toInt(arith::ExtUIOp::create(code, code.getI64Type(), launched));
}

LLVM::LLVMFuncOp Kernel::finish() {
  LLVM::ReturnOp::create(launcherCode, launcherCode.toCondition(succeeded));
  return launcher;
}

bool Kernel::isTiny() {
  constexpr int64_t kMostElements = 16;
  auto isSmall = [&](Value value) {
    return !isTensor(value) ||
           (getTensorType(value).hasStaticShape() && getTensorType(value).getNumElements() <= kMostElements);
  };
  return llvm::all_of(op.getBody()->without_terminator(),
                      [&](Operation &inner) { return isSmall(inner.getResult(0)); });
}

int64_t Kernel::getVectorWidth() {
  int64_t widest = 4; // Narrower elements mostly become floats, and masks suit lanes of four bytes.
  for (Operation &inner : op.getBody()->without_terminator())
    if (Value result = inner.getResult(0); isTensor(result) && isa<FloatType>(getElement(result)))
      widest = std::max(widest, getElementBytes(getElement(result)));
  return target.getLanes(std::max(widest, getElementBytes(getElement(getRoot()))));
}

Int Kernel::estimateCycles() {
  Int cycles = op.getBody()->getNumArguments() + 1;
  for (MapOp map : op.getOps<MapOp>())
    cycles = cycles + (isExpensive(map.getFunction()) ? kExpensiveCycles : 1);
  return cycles;
}

void emitEpilogue(Kernel &kernel, Frame &frame, Value contraction, const Point &point, Value sums) {
  Evaluator &evaluator = frame.evaluator;
  Point atRoot = evaluator.reshapePoint(point, contraction, kernel.getRoot());
  evaluator.bind(contraction, sums);
  evaluator.evaluateInto(kernel.getRoot(), atRoot, frame.output);
}

} // namespace sluice::cpu
