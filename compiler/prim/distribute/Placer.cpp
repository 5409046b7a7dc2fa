#include "compiler/prim/distribute/Placer.h"

#include "compiler/prim/distribute/Stages.h"
#include "dialects/common/NodeNames.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

/// A smaller constant is no weight of a layer.
static constexpr double kLeastWeightBytes = 1024;

/// These wait for the first op that computes with the variable.
static bool readsVariable(Operation *op) { return isa<LoadOp, HasValueOp>(op); }

static SmallVector<Operation *> listOps(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (takesDevice(op) && !readsVariable(op))
      ops.push_back(op);
  });
  return ops;
}

Placer::Placer(ModuleOp module, Groups &groups, ArrayRef<DeviceName> devices, Link network, double capacity)
    : groups(groups), devices(devices), network(network), capacity(capacity), kept(devices.size()),
      working(devices.size()) {
  DenseSet<Group *> counted;
  for (VariableOp variable : module.getOps<VariableOp>())
    if (Group &group = groups.get(variable); group.device && counted.insert(&group).second)
      kept[*group.device] += group.bytes;
}

SmallVector<Group *> Placer::findOpenGroups(Operation *op) const {
  SmallVector<Group *> open;
  auto add = [&](Operation *member) {
    if (Group &group = groups.get(member); !group.device && !llvm::is_contained(open, &group))
      open.push_back(&group);
  };
  add(op);
  for (Value operand : getTensorOperands(op))
    if (Operation *source = findSource(operand))
      add(source);
  return open;
}

/// A variable's first value is counted as the variable.
static SmallVector<ConstantOp> findWeights(Operation *op) {
  SmallVector<ConstantOp> constants;
  for (Value operand : isa<StoreOp>(op) ? SmallVector<Value>() : getTensorOperands(op))
    if (auto constant = skipViews(operand).getDefiningOp<ConstantOp>();
        constant && estimateBytes(constant) >= kLeastWeightBytes)
      constants.push_back(constant);
  return constants;
}

double Placer::countNewBytes(Operation *op, int64_t device) const {
  double bytes = 0;
  for (Group *group : findOpenGroups(op))
    bytes += group->bytes;
  for (ConstantOp constant : findWeights(op))
    bytes += weights.contains({constant.getValue(), device}) ? 0 : estimateBytes(constant);
  return bytes;
}

/// Of its results and operands, without the weights and variables among those.
static double countWorkingBytes(Operation *op, const Groups &groups) {
  auto function = op->getParentOfType<func::FuncOp>();
  if (isa<StoreOp>(op) || groups.isUpdate(op) || isInitializer(function))
    return 0;
  double bytes = 0;
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (Value memory = skipViews(value); !isa_and_nonnull<ConstantOp, LoadOp>(memory.getDefiningOp()))
      bytes += estimateBytes(memory);
  return bytes;
}

double Placer::getArrival(Operation *source, Value operand, int64_t device) const {
  int64_t origin = groups.get(source).device.value_or(device);
  double ready = finishes.lookup(source);
  if (origin == device)
    return ready;
  double bytes = estimateBytes(skipViews(operand));
  double seconds = devices[origin].process == devices[device].process ? 0 : network.getSeconds(bytes);
  for (int64_t end : {origin, device})
    seconds += devices[end].isGpu ? kBus.getSeconds(bytes) : 0;
  return ready + seconds * estimateRuns(source);
}

double Placer::getFinish(Operation *op, int64_t device) const {
  double start = freeAt[device];
  for (Value operand : getTensorOperands(op))
    if (Operation *source = findSource(operand))
      start = std::max(start, getArrival(source, operand, device));
  return start + estimateSeconds(op, devices[device].isGpu) * estimateRuns(op);
}

void Placer::assign(Operation *op, int64_t device) {
  kept[device] += countNewBytes(op, device);
  working[device] = std::max(working[device], countWorkingBytes(op, groups));
  for (Group *group : findOpenGroups(op))
    group->device = device;
  for (ConstantOp constant : findWeights(op))
    weights.insert({constant.getValue(), device});
  freeAt[device] = finishes[op] = getFinish(op, device);
}

LogicalResult Placer::place(Operation *op, Judge judge) {
  std::optional<int64_t> given = groups.get(op).device;
  std::optional<std::pair<double, int64_t>> best;
  double leastNeeded = INFINITY;
  for (int64_t device : given ? llvm::seq(*given, *given + 1) : llvm::seq(std::ssize(devices))) {
    double needed =
        kept[device] + countNewBytes(op, device) + std::max(working[device], countWorkingBytes(op, groups));
    leastNeeded = std::min(leastNeeded, needed);
    if (capacity > 0 && needed > capacity)
      continue;
    std::pair choice(judge(op, device), device);
    best = std::min(choice, best.value_or(choice));
  }
  if (best) {
    assign(op, best->second);
    return success();
  }
  SmallVector<StringRef> names = getNodeNames(op->getLoc());
  return op->emitError() << "node '" << (names.empty() ? "" : names.front())
                         << "' does not fit in --device-memory " << describeBytes(capacity) << ": with it, "
                         << (given ? devices[*given].str() : "any device") << " would hold at least "
                         << describeBytes(leastNeeded);
}

LogicalResult Placer::place(func::FuncOp function, Judge judge) {
  freeAt.assign(devices.size(), 0);
  for (Operation *op : listOps(function))
    if (failed(place(op, judge)))
      return failure();
  return success();
}

/// An op without a wish of its own is made where its first user is.
LogicalResult Placer::placeAsWished(func::FuncOp function, Wishes wishes) {
  Wishes inherited;
  SmallVector<Operation *> ops = listOps(function);
  for (Operation *op : llvm::reverse(ops)) {
    int64_t wish = wishes[op] = groups.get(op).device.value_or(wishes.lookup_or(op, inherited.lookup(op)));
    for (Value operand : getTensorOperands(op))
      inherited[findSource(operand)] = wish;
  }
  return place(function, [&](Operation *op, int64_t device) {
    return static_cast<double>(std::abs(device - wishes[op]));
  });
}

/// A first value is made where it is stored, so that no process holds another's weights even for a moment.
LogicalResult Placer::placeGreedily(func::FuncOp function) {
  if (isInitializer(function))
    return placeAsWished(function, Wishes());
  return place(function, [&](Operation *op, int64_t device) { return getFinish(op, device); });
}

LogicalResult Placer::placeInStages(func::FuncOp function) {
  return placeAsWished(function, findStages(listOps(function), groups, devices));
}

LogicalResult Placer::placeAtRandom(func::FuncOp function, std::mt19937_64 &generator) {
  return place(function, [&](Operation *, int64_t) { return static_cast<double>(generator()); });
}

} // namespace sluice
