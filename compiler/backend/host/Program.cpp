#include "compiler/backend/host/Program.h"

#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/prim/PrimOps.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace sluice::cpu {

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
  ConstantBytes content = getBytes(value);
  int64_t bytes = countBytes(value.getShapedType());
  uint64_t hash = llvm::xxh3_64bits(StringRef(content.bytes.data(), content.bytes.size()));
  for (const auto &[_, placed] : llvm::make_range(weights.byHash.equal_range(hash)))
    if (countBytes(placed.value.getShapedType()) == bytes && getBytes(placed.value).bytes == content.bytes)
      return placed.offset;
  weights.byHash.emplace(hash, Placed{value, weights.bytes});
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

} // namespace sluice::cpu
