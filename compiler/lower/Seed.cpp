#include "compiler/lower/Seed.h"

#include "compiler/graph/Variables.h"
#include "runtime/core/Seed.h"

using namespace mlir;

namespace sluice::lower {

Size loadSeed(State &state) {
  Object &variable = state.program.getOwnVariable(":" + Twine(runtime::kSeedKey), prim::Role::Optional,
                                                  RankedTensorType::get({}, state.emit.builder.getI64Type()));
  return state.load(variable).toSizes().front();
}

Tensor getFirstSeed(Emitter &emit) {
  return emit.call("instance_seed", {}, {{emit.builder.getI64Type(), {}}}).front();
}

bool holdsSeed(const Object &variable) {
  return graph::getVariableName(variable.symbol) == StringRef(runtime::kSeedKey);
}

} // namespace sluice::lower
