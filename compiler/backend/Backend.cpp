#include "compiler/backend/Backend.h"

using namespace mlir;

namespace sluice {

void PassList::add(std::unique_ptr<Pass> pass) const {
  std::optional<StringRef> anchor = pass->getOpName();
  bool isNested = anchor && anchor != ModuleOp::getOperationName();
  (isNested ? manager.nest(*anchor) : manager).addPass(std::move(pass));
}

void PassList::addOptional(std::unique_ptr<Pass> pass) const {
  if (!disabled.contains(pass->getArgument()))
    add(std::move(pass));
}

SmallVector<const Backend *> getBackends(TargetAttr target) {
  if (target.hasGpu())
    return {&getCudaBackend(), &getCpuBackend()};
  return {&getCpuBackend()};
}

SmallVector<const Backend *> getAllBackends() { return {&getCudaBackend(), &getCpuBackend()}; }

} // namespace sluice
