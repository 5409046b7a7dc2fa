#include "dialects/exec/Strands.h"

#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;

namespace sluice::exec {

SmallVector<int64_t> findStrands(ArrayRef<LaunchOp> launches) {
  llvm::IntEqClasses strands(launches.size());
  DenseMap<Value, unsigned> positions;
  for (auto [position, launch] : llvm::enumerate(launches)) {
    for (Value token : LaunchOp(launch).getAfter())
      if (auto earlier = positions.find(token); earlier != positions.end())
        strands.join(earlier->second, position);
    positions[LaunchOp(launch).getDone()] = position;
  }
  strands.compress();
  return llvm::map_to_vector(llvm::seq<unsigned>(launches.size()),
                             [&](unsigned position) -> int64_t { return strands[position]; });
}

} // namespace sluice::exec
