#include "compiler/backend/cpu/Kernel.h"

#include "compiler/backend/kernel/Functions.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Functions.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

Lanes Placement::locate(Frame &frame, Value result, const Point &point) const {
  if (!concat)
    return frame.evaluator.getPosition(result, point);
  Int origin = 0;
  for (const Placement *around = outer; around && around->concat; around = around->outer)
    for (Value earlier : ConcatOp(around->concat).getInputs().take_front(around->input))
      origin = origin + product(frame.evaluator.getShape(earlier));
  return LaneMath(frame.code, point.vector)
      .add(frame.evaluator.locateInConcat(concat, input, result, point), origin);
}

Kernel::Kernel(exec::KernelOp op, Launcher &launcher, const Target &target)
    : body(op.getBody()), kind(op.getKind()),
      overwritten(op.getInPlace() ? body->getArgument(*op.getInPlace()) : nullptr), target(target),
      launcher(&launcher) {}

Kernel Kernel::getMember(FusionOp member, Placement memberPlacement) const {
  Kernel part = *this;
  part.body = member.getBody();
  part.kind = member.getKind();
  part.overwritten = nullptr;
  part.placement = memberPlacement;
  return part;
}

void Kernel::emit() {
  switch (kind) {
  case KernelKind::Loop:
    return emitLoopKernel(*this);
  case KernelKind::Rows:
    return emitRowKernel(*this);
  case KernelKind::Concat:
    return emitConcatKernel(*this);
  case KernelKind::Scan:
    return emitScanKernel(*this);
  case KernelKind::Scatter:
    return emitScatterKernel(*this);
  case KernelKind::Matmul:
  case KernelKind::Conv:
    return emitContractionKernel(*this);
  case KernelKind::Depthwise:
    return emitDepthwiseKernel(*this);
  case KernelKind::Winograd:
    return emitWinogradKernel(*this);
  case KernelKind::Chain:
    return emitChainKernel(*this);
  case KernelKind::Cublas:
  case KernelKind::Cudnn:
  case KernelKind::Attention:
    llvm_unreachable("only a GPU has such kernels");
  }
}

Value Kernel::getRoot() const {
  auto transpose = getResult().getDefiningOp<TransposeOp>();
  return transpose && isTiled(kind) ? transpose.getInput() : getResult();
}

void Kernel::store(Frame &frame, Point &point) {
  Evaluator &evaluator = frame.evaluator;
  Value result = getResult();
  Value stored = toMemory(frame.code, evaluator.evaluate(getRoot(), point), getElement(result));
  Lanes position = placement.locate(
      frame, result,
      result == getRoot() ? point : evaluator.transposePoint(point, result.getDefiningOp<TransposeOp>()));
  LaneMath(frame.code, point.vector).store(stored, frame.output, position);
}

void Kernel::finish(Frame &frame, Value contraction, const Point &point, Value sums) {
  Point atRoot = frame.evaluator.reshapePoint(point, contraction, getRoot());
  frame.evaluator.bind(contraction, sums);
  store(frame, atRoot);
}

int64_t Kernel::getVectorWidth() const {
  int64_t widest = 4; // Narrower elements mostly become floats, and masks suit lanes of four bytes.
  for (Operation &inner : body->without_terminator())
    if (Value result = inner.getResult(0); isTensor(result) && isa<FloatType>(getElement(result)))
      widest = std::max(widest, getElementBytes(getElement(result)));
  return target.getLanes(std::max(widest, getElementBytes(getElement(getRoot()))));
}

bool Kernel::hasLongChains() const {
  return llvm::any_of(body->getOps<MapOp>(),
                      [](MapOp map) { return isPolynomial(map.getFunction(), getElement(map)); });
}

int64_t Kernel::estimateCycles() const {
  int64_t cycles = 1;
  for (Operation &op : *body) {
    cycles += llvm::count_if(getTensorOperands(&op), isInMemory);
    if (auto map = dyn_cast<MapOp>(op))
      cycles += map.getWork().cycles;
  }
  return cycles;
}

} // namespace sluice::cpu
