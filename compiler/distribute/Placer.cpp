#include "compiler/distribute/Placer.h"

#include "dialects/common/NodeNames.h"
#include "dialects/common/Ranks.h"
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

/// What a branch or a loop passes on counts as coming from where its last part has made it.
Operation *Placer::findSource(Value operand) const {
  Value memory = skipViews(operand);
  if (auto argument = dyn_cast<BlockArgument>(memory)) {
    auto loop = dyn_cast<scf::WhileOp>(argument.getOwner()->getParentOp());
    if (loop && argument.getArgNumber() < loop.getInits().size())
      memory = skipViews(loop.getInits()[argument.getArgNumber()]);
  } else if (Operation *op = memory.getDefiningOp(); isa<scf::IfOp, scf::WhileOp>(op)) {
    Operation *last = op->getRegions().back().front().getTerminator();
    if (unsigned number = cast<OpResult>(memory).getResultNumber(); number < last->getNumOperands())
      memory = skipViews(last->getOperand(number));
  }
  Operation *source = memory.getDefiningOp();
  return source && takesDevice(source) ? source : nullptr;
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
  double seconds = devices[origin].rank == devices[device].rank ? 0 : network.getSeconds(bytes);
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

LogicalResult Placer::placeGreedily(func::FuncOp function) {
  if (!isInitializer(function))
    return place(function, [&](Operation *op, int64_t device) { return getFinish(op, device); });
  // A first value is made where it is stored, so that no rank holds another's weights even for a moment.
  DenseMap<Operation *, std::optional<int64_t>> wishes;
  SmallVector<Operation *> ops = listOps(function);
  for (Operation *op : llvm::reverse(ops)) {
    std::optional<int64_t> wish = groups.get(op).device ? groups.get(op).device : wishes.lookup(op);
    wishes[op] = wish;
    for (Value operand : getTensorOperands(op))
      if (Operation *source = findSource(operand); source && wish)
        wishes.try_emplace(source, wish);
  }
  return place(function, [&](Operation *op, int64_t device) {
    return device == wishes.lookup(op).value_or(0) ? 0 : 1;
  });
}

/// The forward pass of a training step ends with the last op that is first to read some weights.
size_t Placer::countForwardOps(ArrayRef<Operation *> ops) const {
  if (llvm::none_of(ops, [&](Operation *op) { return groups.isUpdate(op); }))
    return ops.size();
  DenseSet<Group *> seen;
  size_t count = 0;
  for (auto [index, op] : llvm::enumerate(ops)) {
    for (Value operand : getTensorOperands(op)) {
      Operation *source = findSource(operand);
      if (isa_and_nonnull<LoadOp>(source) && getTensorType(source->getResult(0)).getRank() > 0 &&
          !groups.isUpdate(op) && seen.insert(&groups.get(source)).second)
        count = index + 1;
    }
  }
  return count == 0 ? ops.size() : count;
}

LogicalResult Placer::placeInStages(func::FuncOp function) {
  SmallVector<Operation *> ops = listOps(function);
  ArrayRef<Operation *> forward = ArrayRef(ops).take_front(countForwardOps(ops));
  auto getCost = [](Operation *op, bool onGpu) { return estimateSeconds(op, onGpu) * estimateRuns(op); };
  double totals[2] = {};
  for (Operation *op : forward)
    for (bool onGpu : {false, true})
      totals[onGpu ? 1 : 0] += getCost(op, onGpu);
  // All stages take this long if each device gets a share that suits its speed.
  double rate = 0;
  for (DeviceName device : devices)
    rate += 1 / totals[device.isGpu ? 1 : 0];

  DenseMap<Operation *, int64_t> stages;
  int64_t stage = 0;
  double spent = 0;
  for (Operation *op : forward) {
    if (spent + getCost(op, devices[stage].isGpu) / 2 > 1 / rate && stage + 1 < std::ssize(devices)) {
      spent -= 1 / rate;
      ++stage;
    }
    spent += getCost(op, devices[stage].isGpu);
    stages[op] = stage;
    for (Value operand : getTensorOperands(op))
      furthest[findSource(operand)] = stage;
  }
  return place(function, [&](Operation *op, int64_t device) {
    int64_t wish = stages.lookup_or(op, stage);
    for (Value operand : stages.contains(op) ? SmallVector<Value>() : getTensorOperands(op))
      if (Operation *source = findSource(operand))
        wish = std::min(wish, furthest.lookup_or(source, groups.get(source).device.value_or(wish)));
    return static_cast<double>(std::abs(device - wish));
  });
}

LogicalResult Placer::placeAtRandom(func::FuncOp function, std::mt19937_64 &generator) {
  return place(function, [&](Operation *, int64_t) { return static_cast<double>(generator()); });
}

} // namespace sluice
