#include "compiler/backend/cuda/Kernel.h"

#include "compiler/backend/kernel/Accounting.h"
#include "compiler/backend/kernel/Functions.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Algorithms.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

static LLVM::LLVMFuncOp defineLauncher(exec::KernelOp op, Symbols &symbols) {
  Type pointer = LLVM::LLVMPointerType::get(op.getContext());
  SmallVector<Type> types = {pointer};
  for (Value argument : op.getBody()->getArguments())
    types.push_back(isTensor(argument) ? pointer : argument.getType());
  types.push_back(pointer);
  LLVM::LLVMFuncOp launcher =
      symbols.define(op.getLoc(), op.getName() + ".launch", IntegerType::get(op.getContext(), 1), types);
  launcher.setNoInline(true);
  return launcher;
}

Kernel::Kernel(exec::KernelOp op, Module &module)
    : op(op), launcher(defineLauncher(op, module.host)), module(module), body(*op.getBody()),
      code(launcher, module.host), sizes(code), output(launcher.getArguments().back()), root(op.getRoot()),
      isInPlace(op.getInPlace().has_value()) {
  for (BlockArgument argument : body.getArguments())
    sizes.place(argument, op.getInPlace() == argument.getArgNumber()
                              ? output
                              : launcher.getArgument(1 + argument.getArgNumber()));
}

static void emitLaunches(Kernel &kernel, KernelKind kind) {
  switch (kind) {
  case KernelKind::Rows:
    return emitRowKernel(kernel);
  case KernelKind::Concat:
    return emitConcatKernel(kernel);
  case KernelKind::Scan:
    return emitScanKernel(kernel);
  case KernelKind::Scatter:
    return emitScatterKernel(kernel);
  case KernelKind::Cublas:
    return emitCublasKernel(kernel);
  case KernelKind::Cudnn:
    return emitCudnnKernel(kernel);
  case KernelKind::Attention:
    return emitAttentionKernel(kernel);
  case KernelKind::Loop:
  case KernelKind::Matmul:
  case KernelKind::Conv:
    break;
  case KernelKind::Depthwise:
  case KernelKind::Winograd:
  case KernelKind::Chain:
    llvm_unreachable("only a CPU has such kernels");
  }
  for (Operation &op : kernel.body) {
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return emitColumnKernel(kernel, reduce);
    if (std::optional<Algorithm> algorithm = getAlgorithm(&op))
      return algorithm == Algorithm::Tiles ? emitTiledKernel(kernel, &op) : emitLibraryKernel(kernel, &op);
  }
  emitLoopKernel(kernel);
}

LLVM::LLVMFuncOp Kernel::emit() {
  code.ifThen(hasElements(sizes.getShape(root)), [&] { emitLaunches(*this, op.getKind()); });
  if (module.isProfiled)
    reportWork(op, code, sizes);
  LLVM::ReturnOp::create(code, code.call(module.isProfiled ? "sluice_gpu_wait" : "sluice_gpu_is_ok",
                                         code.getI1Type(), launcher.getArgument(0)));
  return launcher;
}

void Kernel::launch(const Grid &grid, llvm::function_ref<void(Frame &)> emitBody) {
  if (grid.blocks.is(0))
    return;
  std::string name = op.getName().str();
  std::ranges::replace(name, '.', '_');
  Frame frame(op.getLoc(), name, module.device, code, grid);
  frame.output = frame.receive(output);
  for (BlockArgument argument : body.getArguments())
    frame.evaluator.place(argument,
                          frame.receive(isTensor(argument) ? sizes.getPointer(argument)
                                                           : code.toValue(sizes.getScalar(argument))));
  if (prepare)
    prepare(frame);
  emitBody(frame);
  Values arguments = frame.finish();
  callRuntime("sluice_gpu_launch",
              {getText(frame.getName()), code.toValue(grid.blocks), code.toValue(grid.threads),
               code.makeArray(arguments), code.toValue(std::ssize(arguments))});
}

Value Kernel::callRuntime(StringRef name, Values arguments, Type result) {
  arguments.insert(arguments.begin(), launcher.getArgument(0));
  return code.call(name, result, arguments);
}

Value Kernel::getScratch(Int bytes) {
  return code.call("sluice_gpu_scratch", code.getPointerType(),
                   {launcher.getArgument(0), code.toValue(bytes)});
}

Value Kernel::getText(StringRef text) {
  return LLVM::AddressOfOp::create(code, code.symbols.getString(text));
}

int64_t Kernel::getWidth(Int length) const {
  int64_t widest = std::max<int64_t>(getElementBytes(getElement(root)), sizeof(float));
  for (Operation &inner : body.without_terminator())
    if (Value result = inner.getResult(0); isTensor(result) && getElement(result).isF64())
      widest = std::max<int64_t>(widest, sizeof(double));
  return std::min(kGpuVectorBytes / widest, length.getAlignment());
}

void Kernel::runBeforeTranspose() {
  if (auto transpose = root.getDefiningOp<TransposeOp>())
    root = transpose.getInput();
}

void Kernel::store(Frame &frame, Point &point, Int isOwn) const {
  Evaluator &evaluator = frame.evaluator;
  Value result = body.back().getOperand(0);
  Value value = evaluator.evaluate(root, point);
  Lanes position = evaluator.getPosition(
      result, result == root ? point : evaluator.transposePoint(point, result.getDefiningOp<TransposeOp>()));
  frame.code.ifThen(isInPlace ? isOwn : 1,
                    [&] { storeElements(frame, value, frame.output, result, position, point.vector); });
}

void Kernel::finish(Frame &frame, Value tensor, const Point &point, Value total, Int isOwn) const {
  Point atRoot = frame.evaluator.reshapePoint(point, tensor, root);
  frame.evaluator.bind(tensor, total);
  store(frame, atRoot, isOwn);
}

Value loadElements(Frame &frame, Value memory, Value tensor, const Lanes &offsets, Vector vector) {
  Type element = getElement(tensor);
  return fromMemory(frame.code, LaneMath(frame.code, vector).load(getMemoryType(element), memory, offsets),
                    element);
}

void storeElements(Frame &frame, Value value, Value memory, Value tensor, const Lanes &offsets,
                   Vector vector) {
  LaneMath(frame.code, vector).store(toMemory(frame.code, value, getElement(tensor)), memory, offsets);
}

} // namespace sluice::cuda
