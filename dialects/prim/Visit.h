// Code that has a case for each primitive. A new primitive stops the build wherever its case is missing.
#pragma once

#include "dialects/prim/PrimOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace sluice::prim {

template <typename Result, typename... Ops, typename Visitor>
Result visitAmong(mlir::Operation *op, Visitor visitor) {
  llvm::TypeSwitch<mlir::Operation *, Result> cases(op);
  auto addCase = [&]<typename Op>() {
    if constexpr (Op::template hasTrait<Primitive::Trait>())
      cases.template Case<Op>(visitor);
  };
  (addCase.template operator()<Ops>(), ...);
  return cases.DefaultUnreachable("it is no primitive");
}

/// Calls `visitor` with the primitive as its own class.
template <typename Result = void, typename Visitor>
Result visitPrimitive(mlir::Operation *op, Visitor visitor) {
  return visitAmong<Result,
#define GET_OP_LIST
#include "dialects/prim/PrimOps.cpp.inc"
                    >(op, visitor);
}

} // namespace sluice::prim
