#include "compiler/graph/Implementations.h"

#include "dialects/graph/Marks.h"

using namespace mlir;

namespace sluice::graph {

static StringRef getInterface(FuncOp function) {
  auto name = function->getAttrOfType<StringAttr>(kImplementsAttribute);
  return name ? name.getValue() : "";
}

Implementations::Implementations(const SymbolTable &functions) {
  for (FuncOp function : cast<ModuleOp>(functions.getOp()).getOps<FuncOp>())
    if (!getInterface(function).empty() && function->hasAttr(kPrefersCpuAttribute))
      forCpu.try_emplace(getInterface(function), function);
}

FuncOp Implementations::choose(FuncOp named) const {
  FuncOp other = named->hasAttr(kPrefersCpuAttribute) ? nullptr : forCpu.lookup(getInterface(named));
  bool fits = other &&
              llvm::equal(other.getBody()->getArgumentTypes(), named.getBody()->getArgumentTypes()) &&
              llvm::equal(cast<ReturnOp>(other.getBody()->getTerminator()).getValues().getTypes(),
                          cast<ReturnOp>(named.getBody()->getTerminator()).getValues().getTypes());
  return fits ? other : named;
}

} // namespace sluice::graph
