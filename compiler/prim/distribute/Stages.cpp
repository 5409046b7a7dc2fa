#include "compiler/prim/distribute/Stages.h"

#include "compiler/prim/distribute/Costs.h"
#include "dialects/common/Devices.h"
#include "dialects/prim/Sizes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

using Stages = DenseMap<Operation *, int64_t>;

static bool loadsWeights(Operation *op) {
  return isa_and_nonnull<LoadOp>(op) && getTensorType(op->getResult(0)).getRank() > 0;
}

static SmallVector<Operation *> findSources(Operation *op) {
  return llvm::map_to_vector(getTensorOperands(op), findSource);
}

/// The ops that follow from a contraction or from a variable's weights. Without any, all of them.
static SmallVector<Operation *> findMainLine(ArrayRef<Operation *> ops) {
  llvm::SetVector<Operation *> line;
  auto leads = [&](Operation *source) { return line.contains(source) || loadsWeights(source); };
  for (Operation *op : ops)
    if (isa<Contraction>(op) || llvm::any_of(findSources(op), leads))
      line.insert(op);
  return SmallVector<Operation *>(line.empty() ? ops : line.getArrayRef());
}

/// The forward pass of a training step ends with the last op that is first to read some weights.
static size_t countForwardOps(ArrayRef<Operation *> ops, Groups &groups) {
  DenseSet<Group *> seen;
  size_t count = 0;
  for (auto [index, op] : llvm::enumerate(ops))
    for (Operation *source : findSources(op))
      if (loadsWeights(source) && !groups.isUpdate(op) && seen.insert(&groups.get(source)).second)
        count = index + 1;
  bool trains = count > 0 && llvm::any_of(ops.drop_front(count), llvm::IsaPred<Contraction>) &&
                llvm::any_of(ops, [&](Operation *op) { return groups.isUpdate(op); });
  return trains ? count : ops.size();
}

/// A stage starts with a contraction, since the ops after one run in its kernel.
static Stages cutForward(ArrayRef<Operation *> ops, ArrayRef<DeviceName> devices) {
  auto getCost = [](Operation *op, DeviceName device) {
    return estimateSeconds(op, device.isGpu) * estimateRuns(op);
  };
  PerDevice<double> totals;
  for (Operation *op : ops)
    for (Device kind : kDevices)
      totals[kind] += getCost(op, {.isGpu = kind == Device::Gpu});
  double rate = 0;
  for (DeviceName device : devices)
    rate += 1 / totals[device.isGpu ? Device::Gpu : Device::Host];

  bool hasLayers = llvm::count_if(ops, llvm::IsaPred<Contraction>) >= std::ssize(devices);
  Stages stages;
  int64_t stage = 0;
  double spent = 0;
  for (Operation *op : ops) {
    bool mayStart = stage + 1 < std::ssize(devices) && (!hasLayers || isa<Contraction>(op));
    if (mayStart && spent + getCost(op, devices[stage]) / 2 > 1 / rate) {
      spent -= 1 / rate;
      ++stage;
    }
    spent += getCost(op, devices[stage]);
    stages[op] = stage;
  }
  return stages;
}

Stages findStages(ArrayRef<Operation *> ops, Groups &groups, ArrayRef<DeviceName> devices) {
  SmallVector<Operation *> line = findMainLine(ops);
  ArrayRef<Operation *> forward = ArrayRef(line).take_front(countForwardOps(line, groups));
  Stages stages = cutForward(forward, devices);
  // The last stage that has each result, or each variable.
  DenseMap<Group *, int64_t> furthest;
  for (Operation *op : forward) {
    furthest[&groups.get(op)] = stages[op];
    for (Operation *source : findSources(op))
      if (stages.contains(source) || loadsWeights(source))
        furthest[&groups.get(source)] = stages[op];
  }
  // A backward op goes back as far as its operands require.
  for (Operation *op : llvm::drop_begin(line, forward.size())) {
    int64_t stage = stages[forward.back()];
    for (Operation *source : findSources(op))
      if (source)
        stage = std::min(stage, furthest.lookup_or(&groups.get(source), stage));
    stages[op] = furthest.try_emplace(&groups.get(op), stage).first->second;
  }
  return stages;
}

} // namespace sluice
