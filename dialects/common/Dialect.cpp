#include "dialects/common/Dialect.h"

#include "dialects/common/Processes.h"
#include "dialects/common/WeightStore.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/common/SluiceDialect.cpp.inc"
#include "dialects/common/SluiceEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/common/SluiceAttributes.cpp.inc"

using namespace mlir;

namespace sluice {

void SluiceDialect::initialize() {
  addAttributes<OnGpuAttr, TargetAttr>();
  weights = std::make_shared<WeightStore>();
}

LogicalResult SluiceDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  Attribute value = attribute.getValue();
  std::optional<bool> isValid =
      llvm::StringSwitch<std::optional<bool>>(attribute.getName())
          .Case(kTargetAttribute, isa<TargetAttr>(value))
          .Case(kEntryAttribute, isEntry(op))
          .Case(kStringsAttribute, isa<ElementsAttr>(value))
          .Case(kGpuProcessesAttribute, isa<DenseI64ArrayAttr>(value))
          .Cases({kGuardedAttribute, kOnHostAttribute}, isa<UnitAttr>(value))
          .Cases({kPhaseAttribute, kCudaSourceAttribute, kPtxAttribute, kMissedAttribute},
                 isa<StringAttr>(value))
          .Cases({kProcessCountAttribute, kProcessAttribute, kControlFlowIdAttribute},
                 isa<IntegerAttr>(value))
          .Cases({kProbedLayersAttribute, kSavedAttribute, kVariablesAttribute, kWeightsAttribute},
                 isa<ArrayAttr>(value))
          .Cases({kBatchesAttribute, kColocationsAttribute, kFileDevicesAttribute, kFileOrderAttribute,
                  kScalesAttribute, kOffsetsAttribute},
                 isa<DictionaryAttr>(value))
          .Default(std::nullopt);
  if (isValid == true)
    return success();
  return op->emitOpError(isValid ? "has a malformed attribute " : "has the unknown attribute ")
         << attribute.getName();
}

TargetAttr getTarget(Operation *op) {
  Operation *module = isa<ModuleOp>(op) ? op : op->getParentOfType<ModuleOp>();
  if (auto target = module->getAttrOfType<TargetAttr>(kTargetAttribute))
    return target;
  return TargetAttr::get(op->getContext(), "native", "", "", "", /*libraries=*/true, Precision::Float32);
}

void setTarget(ModuleOp module, TargetAttr target) { module->setAttr(kTargetAttribute, target); }

} // namespace sluice
