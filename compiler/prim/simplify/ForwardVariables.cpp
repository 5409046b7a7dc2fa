#include "compiler/prim/builder/Cleanup.h"
#include "compiler/prim/simplify/Passes.h"
#include "compiler/prim/simplify/Variables.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_FORWARDVARIABLESPASS
#include "compiler/prim/simplify/Passes.h.inc"

namespace {
/// What the variables are known to hold: here, or else where the enclosing block stands.
struct Scope {
  const Scope *outer = nullptr;
  /// Null hides what the outer scope knows.
  DenseMap<Attribute, Value> values;

  Value lookup(Attribute variable) const {
    auto found = values.find(variable);
    if (found != values.end())
      return found->second;
    return outer ? outer->lookup(variable) : nullptr;
  }
};
} // namespace

static void forward(Block &block, const Scope *outer);

static void forwardInto(Operation *op, Scope &scope) {
  auto forgetStored = [&] {
    if (mayWait(op))
      scope = Scope();
    for (Attribute variable : findVariables<StoreOp>(op))
      scope.values[variable] = nullptr;
  };
  // A later iteration sees the stores of an earlier one.
  if (isa<scf::WhileOp>(op))
    forgetStored();
  for (Region &region : op->getRegions())
    for (Block &block : region)
      forward(block, &scope);
  forgetStored();
}

static void forward(Block &block, const Scope *outer) {
  Scope scope;
  scope.outer = outer;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto store = dyn_cast<StoreOp>(op)) {
      scope.values[store.getVariableAttr()] = store.getValue();
    } else if (auto load = dyn_cast<LoadOp>(op)) {
      if (Value known = scope.lookup(load.getVariableAttr())) {
        replaceTensor(load, known);
        load.erase();
      } else {
        scope.values[load.getVariableAttr()] = load;
      }
    } else if (isa<scf::IfOp, scf::WhileOp, prim::CallOp>(op)) {
      forwardInto(&op, scope);
    }
  }
}

namespace {
struct ForwardVariablesPass : impl::ForwardVariablesPassBase<ForwardVariablesPass> {
  void runOnOperation() override {
    forward(getOperation().front(), nullptr);
    eraseDeadOps(getOperation().front());
  }
};
} // namespace

} // namespace sluice
