#include "compiler/prim/distribute/Groups.h"

#include "compiler/prim/distribute/Costs.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/NodeNames.h"
#include "dialects/common/Processes.h"
#include "dialects/common/Warnings.h"
#include "dialects/prim/RuntimeOps.h"
#include "dialects/prim/Sizes.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/GlobPattern.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

bool takesDevice(Operation *op) {
  if (isa<CallOp, LoadOp, StoreOp, HasValueOp>(op))
    return true;
  return op->hasTrait<SizedResult>() && !isWholeView(op) && !isa<ConstantOp, IotaOp, FromScalarsOp>(op);
}

Operation *findSource(Value operand) {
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

static bool holdsStrings(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && isString(tensor.getElementType());
}

bool needsProcessZero(Operation *op) {
  if (auto variable = dyn_cast<VariableOp>(op))
    return variable.getRole() == Role::Table || holdsStrings(variable.getType());
  if (auto call = dyn_cast<CallOp>(op); call && calls(call, RuntimeOp::Debugs))
    return true;
  return llvm::any_of(op->getOperandTypes(), holdsStrings) ||
         llvm::any_of(op->getResultTypes(), holdsStrings);
}

static FlatSymbolRefAttr getAccessed(Operation *op) {
  return isa<LoadOp, StoreOp, HasValueOp>(op) ? op->getAttrOfType<FlatSymbolRefAttr>("variable") : nullptr;
}

Groups::Groups(ModuleOp module, ArrayRef<DeviceName> devices)
    : module(module), variables(module), devices(devices) {
  const auto *host = llvm::find(devices, DeviceName{});
  hostDevice =
      (host == devices.end() ? llvm::find(devices, DeviceName{.isGpu = true}) : host) - devices.begin();
  module.walk([&](Operation *op) { visit(op); });
}

size_t Groups::findRoot(const void *key) {
  auto [found, isNew] = numbers.try_emplace(key, members.size());
  if (isNew)
    members.push_back({members.size(), {}});
  size_t number = found->second;
  while (members[number].parent != number)
    number = members[number].parent = members[members[number].parent].parent;
  return number;
}

void Groups::join(const void *first, const void *second) {
  size_t keptNumber = findRoot(first);
  size_t otherNumber = findRoot(second);
  Group &kept = members[keptNumber].group;
  const Group &other = members[otherNumber].group;
  if (keptNumber == otherNumber || (kept.device && other.device && kept.device != other.device))
    return;
  members[otherNumber].parent = keptNumber;
  kept = {kept.device ? kept.device : other.device, kept.bytes + other.bytes, kept.isTied || other.isTied};
}

/// A list cannot be sent, so all that it passes through is one group. Values are keys too, apart from their
/// ops.
void Groups::joinLists(Operation *op) {
  auto getKey = [](Value value) { return static_cast<const char *>(value.getAsOpaquePointer()) + 1; };
  auto joinEach = [&](ValueRange sources, ValueRange targets) {
    for (auto [source, target] : llvm::zip_equal(sources, targets))
      if (isTensor(source) && isList(source))
        join(getKey(source), getKey(target));
  };
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    joinEach(loop.getInits(), loop.getBeforeArguments());
    joinEach(loop.getYieldOp().getResults(), loop.getBeforeArguments());
    joinEach(loop.getConditionOp().getArgs(), loop.getAfterArguments());
    joinEach(loop.getConditionOp().getArgs(), loop.getResults());
  } else if (isa<scf::YieldOp>(op) && isa<scf::IfOp>(op->getParentOp())) {
    joinEach(op->getOperands(), op->getParentOp()->getResults());
  } else if (isa<CallOp>(op)) {
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
      if (isTensor(value) && isList(value))
        join(op, getKey(value));
  }
}

void Groups::visit(Operation *op) {
  joinLists(op);
  auto variable = dyn_cast<VariableOp>(op);
  if (!variable && !takesDevice(op))
    return;
  if (variable && variable.getRole() != Role::Frozen && variable.getType().hasStaticShape())
    get(op).bytes += static_cast<double>(countBytes(variable.getType()));
  if (FlatSymbolRefAttr accessed = getAccessed(op))
    join(variables.lookup(accessed.getAttr()), op);
  // The threads of queue runners send no messages.
  auto function = op->getParentOfType<func::FuncOp>();
  if (needsProcessZero(op) || (function && isQueueRunner(function))) {
    get(op).device = hostDevice;
    get(op).isTied = true;
  }
}

void Groups::walkNames(llvm::function_ref<void(Operation *, StringRef)> visitName) {
  for (VariableOp variable : module.getOps<VariableOp>())
    visitName(variable, variable.getName().ltrim(':'));
  module.walk([&](Operation *op) {
    if (takesDevice(op) && !getAccessed(op))
      for (StringRef name : getNodeNames(op->getLoc()))
        visitName(op, name);
  });
}

LogicalResult Groups::applyRules(ArrayRef<std::string> rules) {
  for (StringRef rule : rules) {
    auto [text, deviceText] = rule.rsplit('=');
    auto complain = [&] { return emitError(module.getLoc()) << "--place '" << rule << "': "; };
    llvm::Expected<llvm::GlobPattern> pattern = llvm::GlobPattern::create(text);
    if (!pattern)
      return complain() << toString(pattern.takeError());
    const auto *device = std::ranges::find(devices, deviceText.str(), &DeviceName::str);
    if (device == devices.end())
      return complain() << "that is not among the devices";
    bool hasMatched = false;
    StringRef tied;
    walkNames([&](Operation *op, StringRef name) {
      if (!pattern->match(name))
        return;
      hasMatched = true;
      Group &group = get(op);
      group.device = group.device.value_or(device - devices.begin());
      if (group.isTied && device->process != 0)
        tied = name;
    });
    if (!hasMatched)
      return complain() << "it matches no variable, and no node that still computes anything once the graph "
                           "is optimized";
    if (!tied.empty())
      warn(module.getLoc(), "ignored-placement")
          << "--place '" << rule << "': '" << tied
          << "' stays on rank 0, with all strings, tables, queues and files";
  }
  return success();
}

void Groups::applyFile() {
  auto wishes = module->getAttrOfType<DictionaryAttr>(kFileDevicesAttribute);
  llvm::StringSet<> missing;
  walkNames([&](Operation *op, StringRef name) {
    auto text = wishes ? wishes.getAs<StringAttr>(name) : nullptr;
    std::optional<DeviceName> wish = text ? DeviceName::fromTensorFlow(text.getValue()) : std::nullopt;
    if (!wish)
      return;
    // As TensorFlow's soft placement does, the process's other kind of device steps in.
    const auto *device = llvm::find(devices, *wish);
    if (device == devices.end())
      device = std::ranges::find(devices, wish->process, &DeviceName::process);
    if (device != devices.end())
      get(op).device = get(op).device.value_or(device - devices.begin());
    else if (missing.insert(text.getValue()).second)
      warn(module.getLoc(), "ignored-placement")
          << "the file's device '" << text.getValue() << "' would be " << wish->str()
          << ", which is not among the devices, so its nodes are placed freely";
  });

  // The attribute of a name stands for that node, whether or not anything is left of it.
  auto colocations = module->getAttrOfType<DictionaryAttr>(kColocationsAttribute);
  if (!colocations)
    return;
  DenseSet<Attribute> named;
  for (NamedAttribute colocation : colocations) {
    named.insert(colocation.getName());
    for (Attribute other : cast<ArrayAttr>(colocation.getValue())) {
      named.insert(other);
      join(other.getAsOpaquePointer(), colocation.getName().getAsOpaquePointer());
    }
  }
  walkNames([&](Operation *op, StringRef name) {
    if (auto node = StringAttr::get(module.getContext(), name); named.contains(node))
      join(node.getAsOpaquePointer(), op);
  });
}

/// An update is the element-wise arithmetic between a load and a store, so it takes in an optimizer's slots.
void Groups::joinUpdates() {
  DenseSet<Operation *> fromState;
  auto getSources = [&](Operation *op) {
    SmallVector<Operation *> sources;
    for (Value operand : op->getOperands())
      if (Operation *source = skipReshapes(operand).getDefiningOp(); fromState.contains(source))
        sources.push_back(source);
    return sources;
  };
  module.walk([&](Operation *op) {
    if (isa<LoadOp>(op) || (isa<MapOp, ScatterOp>(op) && !getSources(op).empty()))
      fromState.insert(op);
    if (!isa<StoreOp>(op))
      return;
    for (SmallVector<Operation *> pending = getSources(op); !pending.empty();) {
      Operation *source = pending.pop_back_val();
      join(op, source);
      if (!isa<LoadOp>(source) && updates.insert(source).second)
        llvm::append_range(pending, getSources(source));
    }
  });
}

} // namespace sluice
