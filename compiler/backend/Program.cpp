#include "compiler/backend/Program.h"

#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/PrimOps.h"

using namespace mlir;

namespace sluice::host {

Program::Program(ModuleOp module, bool isProfiled)
    : isProfiled(isProfiled), data{.variables = prim::getVariables(module)} {
  for (prim::VariableOp variable : module.getOps<prim::VariableOp>())
    variables.try_emplace(variable.getName(), variables.size());
  if (auto strings = module->getAttrOfType<ElementsAttr>(kStringsAttribute))
    data.stringsOffset = placeWeights(strings);
  for (const SavedTensor &tensor : getSavedTensors(module))
    data.savedOffsets.push_back(placeWeights(tensor.bytes));
}

int64_t Program::placeWeights(ElementsAttr value) {
  Weights &weights = isOnGpu(value.getType()) ? gpuWeights : hostWeights;
  int64_t bytes = countBytes(value.getShapedType());
  auto [placed, isNew] = weights.offsets.try_emplace({getDigest(value), bytes}, weights.bytes);
  if (!isNew)
    return placed->second;
  weights.values.push_back(value);
  return std::exchange(weights.bytes, llvm::alignTo(weights.bytes + bytes, kWeightsAlignment));
}

ProgramData Program::getData() const {
  ProgramData all = data;
  all.weights = hostWeights.values;
  all.weights.append(gpuWeights.values);
  all.gpuOffset = hostWeights.bytes;
  all.gpuBytes = gpuWeights.bytes;
  return all;
}

} // namespace sluice::host
