#include "compiler/schedule/KernelTable.h"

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

exec::KernelOp KernelTable::share(OwningOpRef<exec::KernelOp> kernel) {
  size_t hash = hashBody(*kernel);
  for (auto [_, known] : llvm::make_range(kernelsByHash.equal_range(hash)))
    if (known.getKind() == kernel->getKind() && known.getInPlace() == kernel->getInPlace() &&
        OperationEquivalence::isRegionEquivalentTo(&known.getRegion(), &kernel->getRegion(),
                                                   OperationEquivalence::IgnoreLocations))
      return known;
  kernel->setSymName((stringifyEnum(kernel->getKind()) + "." + Twine(kernelsByHash.size())).str());
  kernelsByHash.emplace(hash, *kernel);
  symbols.insert(*kernel);
  return kernel.release();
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
  outlined.kernel = share(std::move(kernel));
  return outlined;
}

} // namespace sluice
