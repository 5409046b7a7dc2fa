#include "compiler/schedule/Passes.h"
#include "compiler/schedule/memory/EntryConverter.h"
#include "dialects/common/Interface.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_ASSIGNBUFFERSPASS
#include "compiler/schedule/Passes.h.inc"

namespace {
struct AssignBuffersPass : impl::AssignBuffersPassBase<AssignBuffersPass> {
  using AssignBuffersPassBase::AssignBuffersPassBase;

  void runOnOperation() override {
    if (guards)
      getOperation()->setAttr(kGuardedAttribute, UnitAttr::get(&getContext()));
    KernelTable kernels(getOperation());
    for (func::FuncOp entry : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      Region converted(entry);
      if (failed(EntryConverter(entry.front(), converted.emplaceBlock(), kernels, entry.getLoc()).run()))
        return signalPassFailure();
      entry.getBody().takeBody(converted);
      entry.setType(FunctionType::get(&getContext(), entry.front().getArgumentTypes(), {}));
    }
  }
};
} // namespace

} // namespace sluice
