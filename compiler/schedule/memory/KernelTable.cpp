#include "compiler/schedule/memory/KernelTable.h"

#include "dialects/prim/Sizes.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

static size_t hashBody(exec::KernelOp kernel) {
  llvm::hash_code hash = llvm::hash_combine_range(kernel.getBody()->getArgumentTypes());
  kernel.getBody()->walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(op, OperationEquivalence::ignoreHashValue,
                                                                   OperationEquivalence::ignoreHashValue,
                                                                   OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

exec::KernelOp KernelTable::find(exec::KernelOp kernel) const {
  for (auto [_, entry] : llvm::make_range(kernelsByHash.equal_range(hashBody(kernel)))) {
    exec::KernelOp known = entry;
    if (known.getKind() == kernel.getKind() && known.getInPlace() == kernel.getInPlace() &&
        OperationEquivalence::isRegionEquivalentTo(&known.getRegion(), &kernel.getRegion(),
                                                   OperationEquivalence::IgnoreLocations))
      return known;
  }
  return nullptr;
}

exec::KernelOp KernelTable::add(OwningOpRef<exec::KernelOp> kernel) {
  kernel->setSymName((stringifyEnum(kernel->getKind()) + "." + Twine(kernelsByHash.size())).str());
  kernelsByHash.emplace(hashBody(*kernel), *kernel);
  symbols.insert(*kernel);
  return kernel.release();
}

/// Where slices start and pads put their inputs, along the axes whose size they change.
static SmallVector<OpOperand *> findConstantOffsets(Operation *parent) {
  SmallVector<OpOperand *> found;
  auto addOffsets = [&](auto op, MutableOperandRange offsets) {
    for (auto [offset, from, to] :
         llvm::zip_equal(offsets, getTensorType(op.getInput()).getShape(), op.getType().getShape()))
      if (from != to && getKnownInteger(offset.get()))
        found.push_back(&offset);
  };
  parent->walk([&](Operation *op) {
    if (auto slice = dyn_cast<SliceOp>(op))
      addOffsets(slice, slice.getStartsMutable());
    if (auto pad = dyn_cast<PadOp>(op))
      addOffsets(pad, pad.getLowsMutable());
  });
  return found;
}

static OwningOpRef<exec::KernelOp> withOffsetsAsArguments(exec::KernelOp kernel) {
  OwningOpRef<exec::KernelOp> general = kernel.clone();
  for (OpOperand *offset : findConstantOffsets(*general)) {
    Operation *constant = offset->get().getDefiningOp();
    offset->set(general->getBody()->addArgument(offset->get().getType(), constant->getLoc()));
    if (constant->use_empty())
      constant->erase();
  }
  return general;
}

OutlinedKernel KernelTable::outline(FusionOp fusion, Value overwritten) {
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(fusion.getRegion(), captured);
  OutlinedKernel outlined{.tensors = llvm::filter_to_vector<6>(captured, isTensor)};
  for (Value tensor : outlined.tensors)
    if (hasExtents(tensor))
      captured.insert_range(getDynamicSizes(tensor));

  OpBuilder builder(fusion.getContext());
  OwningOpRef<exec::KernelOp> kernel =
      exec::KernelOp::create(builder, fusion.getLoc(), "kernel", fusion.getKind(), nullptr);
  if (overwritten)
    kernel->setInPlace(llvm::find(outlined.tensors, overwritten) - outlined.tensors.begin());
  Block *body = builder.createBlock(&kernel->getRegion());
  IRMapping mapping;
  for (Value tensor : outlined.tensors)
    mapping.map(tensor, body->addArgument(tensor.getType(), tensor.getLoc()));
  for (Value scalar : llvm::make_filter_range(captured, std::not_fn(isTensor))) {
    if (getKnownInteger(scalar)) {
      builder.clone(*scalar.getDefiningOp(), mapping);
      continue;
    }
    outlined.sizes.push_back(scalar);
    mapping.map(scalar, body->addArgument(scalar.getType(), scalar.getLoc()));
  }
  // An argument does not list its sizes, so a reshape restores those that the tensor had.
  for (Value tensor : outlined.tensors) {
    if (!hasExtents(tensor) || getTensorType(tensor).hasStaticShape())
      continue;
    auto sizes = llvm::to_vector_of<Value>(
        llvm::map_range(getDynamicSizes(tensor), [&](Value size) { return mapping.lookup(size); }));
    mapping.map(tensor,
                ReshapeOp::create(builder, tensor.getLoc(), tensor.getType(), mapping.lookup(tensor), sizes));
  }
  for (Operation &op : *fusion.getBody())
    builder.clone(op, mapping);
  outlined.kernel = find(*kernel);
  if (outlined.kernel)
    return outlined;

  // Constants give slightly better code, but each step of an unrolled loop must not get a kernel of its own.
  if (SmallVector<OpOperand *> offsets = findConstantOffsets(fusion); !offsets.empty()) {
    OwningOpRef<exec::KernelOp> general = withOffsetsAsArguments(*kernel);
    if (!hashesWithoutOffsets.insert(hashBody(*general)).second) {
      for (OpOperand *offset : offsets)
        outlined.sizes.push_back(offset->get());
      kernel = std::move(general);
      outlined.kernel = find(*kernel);
    }
  }
  if (!outlined.kernel)
    outlined.kernel = add(std::move(kernel));
  return outlined;
}

} // namespace sluice
