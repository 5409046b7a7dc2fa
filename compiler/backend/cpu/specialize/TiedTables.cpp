#include "compiler/backend/cpu/specialize/TiedTables.h"

#include "compiler/backend/Specializing.h"
#include "dialects/common/Weights.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

/// A row is slower to read from panels, which a small table does not make up for.
static constexpr int64_t kLeastTiedElements = 1 << 16;

void TiedTables::add(ConstantOp plain, MatMulOp product) {
  auto unpack = product.getRhs().getDefiningOp<UnpackOp>();
  if (unpack && unpack.getInput().getDefiningOp<ConstantOp>() && plain.getType().getRank() == 2 &&
      plain.getType().getNumElements() >= kLeastTiedElements && hasBytes(plain.getValue()))
    packed.emplace_back(plain.getValue(), unpack);
}

UnpackOp TiedTables::findPanels(ElementsAttr table) {
  auto [entry, isNew] = panelsOfTables.try_emplace(table);
  if (isNew) {
    auto *found = llvm::find_if(packed, [&](const auto &pair) { return isTransposeOf(pair.first, table); });
    entry->second = found == packed.end() ? nullptr : found->second;
  }
  return entry->second;
}

Tensor TiedTables::lookUp(GatherOp op, Emitter &emitter) {
  auto table = op.getInput().getDefiningOp<ConstantOp>();
  UnpackOp panels = table && op.getAxis() == 0 ? findPanels(table.getValue()) : nullptr;
  if (!panels)
    return {};
  Tensor rows = emitter.wrap(repeatPackedWeights(panels, emitter.builder)).swapAxes(0, 1);
  return rows.gather(emitter.wrap(op.getIndices()), 0).to(table.getType().getElementType());
}

} // namespace sluice::cpu
