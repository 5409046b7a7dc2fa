// The generated definitions. They compile slowly, so they have a file to themselves.
#include "dialects/prim/PrimOps.h"

#include "dialects/common/AttributeNames.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/Sizes.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/prim/Interfaces.cpp.inc"
#include "dialects/prim/PrimDialect.cpp.inc"
#include "dialects/prim/PrimEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/prim/PrimAttributes.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/prim/PrimTypes.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/prim/PrimOps.cpp.inc"

void sluice::prim::PrimDialect::initialize() {
  addAttributes<AlgorithmAttr>();
  addTypes<ListType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/prim/PrimOps.cpp.inc"
      >();
}

bool sluice::prim::ConvOp::isDepthwise() {
  auto groups = static_cast<int64_t>(getGroups());
  return groups > 1 && getInput().getType().getShape().back() == groups &&
         getType().getShape().back() == groups && getFilter().getType().hasStaticShape();
}

bool sluice::prim::ConvOp::isPointwise() {
  auto isZero = [](mlir::Value low) { return getKnownInteger(low) == 0; };
  Extents input = getExtents(getInput());
  Extents result = getExtents(*this);
  return llvm::all_of(getFilter().getType().getShape().drop_back(2),
                      [](int64_t taps) { return taps == 1; }) &&
         llvm::product_of(getStrides()) == 1 && llvm::all_of(getLows(), isZero) &&
         llvm::ArrayRef(input).drop_back() == llvm::ArrayRef(result).drop_back();
}

bool sluice::prim::ConcatOp::isLeading() {
  return llvm::all_of(getType().getShape().take_front(getAxis()), [](int64_t size) { return size == 1; });
}

void sluice::prim::noteMissed(mlir::Operation *op, const llvm::Twine &reason) {
  op->setAttr(kMissedAttribute, mlir::StringAttr::get(op->getContext(), reason));
}

bool sluice::prim::multipliesPairs(mlir::Operation *contraction) {
  return mlir::cast<Contraction>(contraction).getTypes().arePairs();
}

void sluice::prim::CallOp::getEffects(llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance> &effects) {
  if (getPure())
    return;
  effects.emplace_back(mlir::MemoryEffects::Read::get());
  effects.emplace_back(mlir::MemoryEffects::Write::get());
}

int32_t sluice::prim::getRuntimeDType(mlir::Type element) {
  return mlir::isa<ListType>(element) ? SLUICE_LIST : getDType(element).value_or(SLUICE_FLOAT32);
}

llvm::SmallVector<sluice::VariableInfo> sluice::prim::getVariables(mlir::ModuleOp module) {
  llvm::SmallVector<VariableInfo> variables;
  // A symbol is `container:name`, and most containers have no name.
  for (VariableOp variable : module.getOps<VariableOp>())
    variables.push_back(
        {.port = {variable.getName().ltrim(':').str(), variable.getType()},
         .role = static_cast<sluice_variable_role>(variable.getRole()),
         .key = variable.getKey().str(),
         .partition = llvm::to_vector(variable.getPartition()),
         .crc = static_cast<uint32_t>(variable.getCrc()),
         .process = static_cast<int32_t>(getProcess(variable).value_or(SLUICE_EACH_PROCESS))});
  return variables;
}
