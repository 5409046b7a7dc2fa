// The generated definitions. They compile slowly, so they have a file to themselves.
#include "dialects/prim/PrimOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"

#include "dialects/prim/PrimDialect.cpp.inc"
#include "dialects/prim/PrimEnums.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/prim/PrimOps.cpp.inc"

void sluice::prim::PrimDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/prim/PrimOps.cpp.inc"
      >();
}

bool sluice::prim::ConvOp::isDepthwise() {
  auto groups = static_cast<int64_t>(getGroups());
  return groups > 1 && getInput().getType().getShape().back() == groups &&
         getType().getShape().back() == groups;
}

llvm::SmallVector<sluice::Port> sluice::prim::getVariables(mlir::ModuleOp module) {
  llvm::SmallVector<Port> variables;
  // A symbol is `container:name`, and most containers have no name.
  for (VariableOp variable : module.getOps<VariableOp>())
    variables.push_back({variable.getName().ltrim(':').str(), variable.getType()});
  return variables;
}
