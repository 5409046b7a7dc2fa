#include "compiler/prim/quantize/Layers.h"

#include "compiler/prim/builder/Emitter.h"
#include "compiler/prim/builder/Quantizing.h"
#include "compiler/prim/builder/Rewriting.h"
#include "dialects/common/NodeNames.h"
#include "runtime/formats/Names.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

/// A shorter row is more likely a few facts than an embedding.
static constexpr int64_t kShortestEmbedding = 16;

StringRef Layer::getName() const {
  SmallVector<StringRef> names = getNodeNames(op->getLoc());
  return names.empty() ? "" : names.front();
}

SmallVector<Layer> findLayers(ModuleOp module, bool withSmallConvolutions) {
  SmallVector<Layer> layers;
  module.walk([&](Operation *op) {
    auto weights = isa<MatMulOp, ConvOp, GatherOp>(op)
                       ? Layer{op}.getWeights().get().getDefiningOp<ConstantOp>()
                       : nullptr;
    if (!weights || !weights.getType().getElementType().isF32() || !hasBytes(weights.getValue()))
      return;
    RankedTensorType type = weights.getType();
    auto gather = dyn_cast<GatherOp>(op);
    bool isEmbedding =
        gather && gather.getAxis() == 0 && type.getRank() == 2 && type.getDimSize(1) >= kShortestEmbedding;
    int64_t least = withSmallConvolutions && isa<ConvOp>(op) ? 1 : kLeastQuantizedWeights;
    if (type.getNumElements() >= least && (!gather || isEmbedding))
      layers.push_back({op});
  });
  auto getConstant = [](const Layer &layer) {
    return layer.getWeights().get().getDefiningOp<ConstantOp>().getValue();
  };
  for (Layer &layer : layers)
    layer.isTied = layer.isLookup() && llvm::any_of(layers, [&](const Layer &other) {
                     return isa<MatMulOp>(other.op) && isTransposeOf(getConstant(other), getConstant(layer));
                   });
  return layers;
}

func::FuncOp findCalibratedEntry(ModuleOp module) {
  func::FuncOp chosen;
  for (Operation *entry : getEntries(module))
    if (EntryInterface interface = getEntryInterface(entry);
        !interface.isInitializer && (!chosen || interface.name == runtime::kDefaultEntry))
      chosen = cast<func::FuncOp>(entry);
  return chosen;
}

void addProbeOutput(func::FuncOp entry, ArrayRef<std::pair<Value, Value>> pairs) {
  Operation *end = entry.front().getTerminator();
  Emitter emitter(end);
  Tensors numbers = {emitter.constant(HostTensor(emitter.builder.getF32Type(), {0}))};
  for (auto [first, second] : pairs)
    numbers.append({emitter.wrap(first).reshape({1}), emitter.wrap(second).reshape({1})});
  Tensor all = concat(numbers, 0);
  end->insertOperands(end->getNumOperands(), all.getValue());
  entry.setType(emitter.builder.getFunctionType(entry.getArgumentTypes(), end->getOperandTypes()));
  EntryInterface interface = getEntryInterface(entry);
  interface.outputs.push_back({"<probes>", all.getType()});
  setEntryInterface(entry, interface);
}

} // namespace sluice
