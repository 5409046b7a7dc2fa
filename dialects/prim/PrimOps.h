#pragma once

#include "dialects/common/Interface.h"
#include "dialects/prim/Work.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/prim/PrimDialect.h.inc"
#include "dialects/prim/PrimEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/prim/PrimAttributes.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/prim/PrimTypes.h.inc"

namespace sluice::prim {

/// The most columns in a panel of `prim.pack`: one cache line of floats, whatever the width of a vector.
inline constexpr int64_t kFloatPanelWidth = 16;

/// The codes of 8 bits that a lane of 32-bit sums takes at once.
inline constexpr int64_t kCodesInWord = 4;

/// The `sluice_dtype` of an element, or `SLUICE_LIST`.
int32_t getRuntimeDType(mlir::Type element);

mlir::LogicalResult verifySizedResult(mlir::Operation *op);

/// The op computes one tensor, and its last operands are that tensor's dynamic sizes.
template <typename ConcreteOp>
class SizedResult : public mlir::OpTrait::TraitBase<ConcreteOp, SizedResult> {
public:
  static mlir::LogicalResult verifyTrait(mlir::Operation *op) { return verifySizedResult(op); }
};

/// The variables of a module, in the order that numbers them and under the names that users know.
llvm::SmallVector<VariableInfo> getVariables(mlir::ModuleOp module);

/// For ops of any dialect that name a `prim.variable`. A null type fits any.
mlir::LogicalResult verifyVariableUse(mlir::Operation *op, mlir::FlatSymbolRefAttr variable, mlir::Type type,
                                      mlir::SymbolTableCollection &symbols);

/// For the region of a fusion or a kernel: only primitives and constants, then a yield of `resultType`.
mlir::LogicalResult verifyKernelBody(mlir::Operation *op, KernelKind kind, mlir::Type resultType);

struct ContractionTypes {
  /// The operands hold pairs of bfloat16.
  bool arePairs() const { return left.isUnsignedInteger(32) && accumulator.isF32(); }
  /// Both are quantised.
  bool areCodes() const {
    return left.isUnsignedInteger(8) && (right.isSignlessInteger(8) || right.isSignlessInteger(16)) &&
           accumulator.isSignlessInteger(32);
  }
  /// Whether a CPU multiplies these in register tiles.
  bool haveTiles() const { return accumulator.isIntOrFloat() && accumulator.getIntOrFloatBitWidth() >= 32; }

  mlir::Type left;
  mlir::Type right;
  mlir::Type accumulator;
};

/// Records for the profile why a primitive does not get a faster form.
void noteMissed(mlir::Operation *op, const llvm::Twine &reason);

/// Whether the operands of a product or a convolution hold pairs of bfloat16.
bool multipliesPairs(mlir::Operation *contraction);

} // namespace sluice::prim

#include "dialects/prim/Interfaces.h.inc"

#define GET_OP_CLASSES
#include "dialects/prim/PrimOps.h.inc"
