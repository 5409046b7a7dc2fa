#include "compiler/cpu/Program.h"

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

static int64_t countBytes(ElementsAttr value) {
  return value.getNumElements() * getElementBytes(value.getElementType());
}

int64_t Program::placeWeights(ElementsAttr value) {
  ConstantBytes content = getBytes(value);
  uint64_t hash = llvm::xxh3_64bits(StringRef(content.bytes.data(), content.bytes.size()));
  for (const auto &[_, placed] : llvm::make_range(weightsByHash.equal_range(hash)))
    if (countBytes(placed.value) == countBytes(value) && getBytes(placed.value).bytes == content.bytes)
      return placed.offset;
  int64_t offset = llvm::alignTo(weightBytes, kWeightsAlignment);
  weightBytes = offset + countBytes(value);
  weightsByHash.emplace(hash, Placed{value, offset});
  data.weights.push_back(value);
  return offset;
}

} // namespace sluice::cpu
