#include "compiler/backend/cpu/Launcher.h"

#include "sluice_rt.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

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

Launcher::Launcher(exec::KernelOp op, Symbols &symbols)
    : op(op), symbols(symbols), launcher(defineLauncher(op, symbols)), launcherCode(launcher, symbols),
      launcherEvaluator(launcherCode), frame{launcherCode, launcherEvaluator} {
  for (auto [argument, value] : llvm::zip(op.getBody()->getArguments(), launcher.getArguments().drop_front()))
    launcherEvaluator.place(argument, value);
}

/// Returns `void (arguments..., output, units, begin, end, scratch)`, whose parameters can tell LLVM that the
/// output and the scratch memory overlap nothing.
LLVM::LLVMFuncOp Launcher::emitBody(llvm::function_ref<void(Frame &, Int)> emitUnit) {
  Type pointer = launcherCode.getPointerType();
  Type size = launcherCode.getI64Type();
  SmallVector<Type> packed = getArgumentTypes(op);
  SmallVector<Type> types = packed;
  types.append({size, size, size, pointer});
  LLVM::LLVMFuncOp inner = symbols.define(op.getLoc(), op.getName() + ".units", nullptr, types);
  inner.setAlwaysInline(true);
  for (size_t written : {packed.size() - 1, types.size() - 1})
    inner.setArgAttr(written, LLVM::LLVMDialect::getNoAliasAttrName(), launcherCode.getUnitAttr());

  Code code(inner, symbols);
  Evaluator evaluator(code);
  for (auto [argument, value] : llvm::zip(op.getBody()->getArguments(), inner.getArguments()))
    evaluator.place(argument, value);
  ValueRange last = inner.getArguments().take_back(5);
  if (std::optional<uint64_t> overwritten = op.getInPlace())
    evaluator.place(op.getBody()->getArgument(*overwritten), last[0]);
  Frame body{code, evaluator, last[0], last[4], code.toInt(last[1])};
  code.forEach(code.toInt(last[2]), code.toInt(last[3]), 1, [&](Int unit) { emitUnit(body, unit); });
  LLVM::ReturnOp::create(code, ValueRange());
  return inner;
}

/// Returns a `sluice_kernel_function`.
LLVM::LLVMFuncOp Launcher::emitUnpacker(LLVM::LLVMFuncOp body) {
  Type pointer = launcherCode.getPointerType();
  Type size = launcherCode.getI64Type();
  SmallVector<Type> packed = getArgumentTypes(op);
  packed.push_back(size);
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

void Launcher::launch(const Workload &work, llvm::function_ref<void(Frame &, Int unit)> emitUnit) {
  // An empty result may have a huge number of empty rows.
  Int units = work.units * hasElements(launcherEvaluator.getShape(op.getRoot()));
  if (units.is(0))
    return;
  Code &code = launcherCode;
  LLVM::LLVMFuncOp body = emitBody(emitUnit);
  Int grain = ceilDiv(SLUICE_CYCLES_WORTH_A_THREAD, max(work.cyclesPerUnit, 1));
  Values arguments(launcher.getArguments().drop_front());
  arguments.push_back(code.toValue(units));
  if (work.scratchBytes.is(0) && (work.units < 2 * grain).is(1)) {
    arguments.append(
        {code.toValue(0), code.toValue(units), LLVM::ZeroOp::create(code, code.getPointerType())});
    LLVM::CallOp::create(code, body, arguments);
    return;
  }
  Value launched = code.call("sluice_rt_launch", code.getI1Type(),
                             {launcher.getArgument(0), LLVM::AddressOfOp::create(code, emitUnpacker(body)),
                              code.makeArray(arguments), code.toValue(units), code.toValue(grain),
                              code.toValue(work.scratchBytes)});
  succeeded = succeeded * code.toInt(arith::ExtUIOp::create(code, code.getI64Type(), launched));
}

Int Launcher::countThreadsFor(Int cycles) {
  Int shares = max(cycles / SLUICE_CYCLES_WORTH_A_THREAD, 1);
  if (shares.is(1))
    return 1;
  Value threads = launcherCode.call("sluice_rt_threads", launcherCode.getI64Type(), launcher.getArgument(0));
  return min(shares, launcherCode.toInt(threads));
}

LLVM::LLVMFuncOp Launcher::finish() {
  LLVM::ReturnOp::create(launcherCode, launcherCode.toCondition(succeeded));
  return launcher;
}

bool Launcher::isTiny() {
  constexpr int64_t kMostElements = 16;
  auto isSmall = [&](Value value) {
    return !isTensor(value) ||
           (getTensorType(value).hasStaticShape() && getTensorType(value).getNumElements() <= kMostElements);
  };
  return llvm::all_of(op.getBody()->without_terminator(),
                      [&](Operation &inner) { return isSmall(inner.getResult(0)) && !isa<FusionOp>(inner); });
}

} // namespace sluice::cpu
