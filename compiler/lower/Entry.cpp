#include "compiler/lower/Entry.h"

#include "compiler/graph/Pipelines.h"
#include "compiler/graph/Variables.h"
#include "compiler/lower/ControlFlow.h"
#include "compiler/lower/Debugger.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/Ranks.h"
#include "compiler/lower/Seed.h"
#include "compiler/lower/Unsupported.h"
#include "compiler/lower/formulas/Narrow.h"
#include "compiler/lower/ops/RunTimeAxes.h"
#include "compiler/lower/ops/data/Queues.h"
#include "compiler/lower/ops/state/MutableTables.h"
#include "compiler/prim/builder/Cleanup.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Printable.h"
#include "dialects/graph/Nodes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace sluice::lower {

static constexpr StringLiteral kVariablesInitializer = "<variables>";

/// The node's own name, without the calls that it was inlined through.
static Location getOwnLocation(Location location) {
  auto name = location->findInstanceOf<NameLoc>();
  return name ? name : location;
}

static std::string getName(Location location) {
  auto name = location->findInstanceOf<NameLoc>();
  return name ? name.getName().str() : "";
}

static bool isHandle(Type element) { return isa<graph::ResourceType, graph::VariantType>(element); }

namespace {
class EntryLowering final : Walk {
public:
  EntryLowering(Program &program, OpBuilder builder, Location location, StringRef name)
      : function(func::FuncOp::create(builder, location, name, builder.getFunctionType({}, {}))),
        emit(function.addEntryBlock(), function.front().end(), location), state(emit, program, *this),
        program(program), debugger(state) {}

  LogicalResult lowerEntry(graph::FuncOp entry);
  LogicalResult storeFirstValues();

  ShapeObserver observe;

private:
  LoweredValue lookup(Value value) const override { return values.lookup(value); }
  void bind(Value value, LoweredValue lowered) override { values[value] = std::move(lowered); }
  LoweredValues lowerAgain(Operation *op) override { return lowerOrRaise(op); }
  LoweredValues call(graph::FuncOp callee, ArrayRef<LoweredValue> arguments) override;
  Tensor addInput(StringRef name, RankedTensorType type) override;

  LoweredValue addOpenInput(StringRef name, RankedTensorType highest);
  void joinBatches(Size first, Size second);
  void watchVariables(graph::FuncOp entry);
  LoweredValues lowerBlock(Block &block, ArrayRef<LoweredValue> arguments);
  LoweredValues getOperands(Operation *op) const;
  /// The results are dead if it is known to fail at run time.
  LoweredValues lowerOrRaise(Operation *op);
  LoweredValues lowerOp(Operation *op, LoweredValues inputs);
  LoweredValues lowerNode(graph::NodeOp node, LoweredValues inputs);
  LoweredValues applyRecord(graph::NodeOp node, const OpRecord &record, LoweredValues data);
  LoweredValues applyOnce(graph::NodeOp node, const OpRecord &record, LoweredValues data);
  Tensor prepareInput(graph::NodeOp node, const OpRecord &record, size_t index, LoweredValue &lowered);
  bool takesRef(graph::NodeOp node, size_t index);
  /// Ends the function, and records its interface.
  void finish(ArrayRef<Tensor> results);

  func::FuncOp function;
  Emitter emit;
  State state;
  Program &program;
  Debugger debugger;
  EntryInterface interface;
  /// By input.
  std::map<size_t, Size> openBatches;
  DenseMap<Value, LoweredValue> values;
  /// The functions of datasets that are being lowered.
  SmallVector<graph::FuncOp> callers;
};
} // namespace

static bool isOtherObject(const LoweredValue &lowered) {
  return !lowered.objects.empty() && !lowered.objects.front()->isVariable();
}

LoweredValues EntryLowering::call(graph::FuncOp callee, ArrayRef<LoweredValue> arguments) {
  if (llvm::is_contained(callers, callee) || arguments.size() != callee.getBody()->getNumArguments())
    (void)emit.fail("its function calls itself, or takes other arguments");
  if (emit.hasFailed())
    return {};
  Location location = emit.location;
  std::string subject = emit.getSubject();
  callers.push_back(callee);
  LoweredValues results = lowerBlock(*callee.getBody(), arguments);
  callers.pop_back();
  emit.setSubject(location, subject);
  return results;
}

Tensor EntryLowering::addInput(StringRef name, RankedTensorType type) {
  if (llvm::any_of(interface.inputs, [&](const Port &input) { return input.name == name; }))
    (void)emit.fail("it adds the input '{0}', which the entry has already; name that with --labels", name);
  interface.inputs.push_back({name.str(), type});
  Tensor input = emit.wrap(function.front().addArgument(type, emit.location));
  if (!program.hasOneBatch || type.getRank() == 0 || !type.isDynamicDim(0))
    return input;
  emit.onMeeting = [this](Size first, Size second) { joinBatches(first, second); };
  size_t index = interface.inputs.size() - 1;
  auto shared = program.facts.sharedBatches.find({function.getName().str(), index});
  if (shared != program.facts.sharedBatches.end() && openBatches.contains(shared->second))
    input = input.withSize(0, openBatches[shared->second], "to be split, its first size and the batch's");
  openBatches[index] = input.size(0);
  return input;
}

LoweredValue EntryLowering::addOpenInput(StringRef name, RankedTensorType highest) {
  Tensor input = addInput(name, highest);
  interface.openInputs.push_back(name.str());
  Tensor rank = emit.call("input_rank", emit.integer(std::ssize(interface.inputs) - 1),
                          {{emit.builder.getI64Type(), {}}})
                    .front();
  return withOpenRank(input, {0, input.rank()}, clamp(rank.toSizes().front(), 0, input.rank()));
}

/// Two sizes that are the same multiple of two inputs' first sizes make those one size in the next attempt.
void EntryLowering::joinBatches(Size first, Size second) {
  auto factorize = [&](Size size) -> std::pair<size_t, std::optional<int64_t>> {
    for (auto [index, batch] : openBatches)
      if (std::optional<int64_t> factor = floorDiv(size, batch).getKnown())
        return {index, factor};
    return {};
  };
  if (first == second || first.getKnown() || second.getKnown())
    return;
  auto [earlier, later] = std::minmax({factorize(first), factorize(second)});
  if (earlier.second && earlier.second == later.second)
    program.facts.isStale |=
        program.facts.sharedBatches.try_emplace({function.getName().str(), later.first}, earlier.first)
            .second;
}

void EntryLowering::watchVariables(graph::FuncOp entry) {
  entry.walk([&](graph::NodeOp node) { emit.keepsRules |= node.getOp() == "_Gradient"; });
  for (graph::NodeOp node : entry.getOps<graph::NodeOp>()) {
    if (!graph::isVariable(node) || !graph::isDifferentiatedBy(node))
      continue;
    emit.setSubject(getOwnLocation(node.getLoc()), graph::describeNode(node));
    if (failed(emit.abandon(graph::checkAgainstSignature(node, *program.signatures.find(node.getOp())))))
      return;
    if (Object *variable = program.getObject(emit, node))
      state.watch(*variable);
    emit.recover();
  }
}

bool EntryLowering::takesRef(graph::NodeOp node, size_t index) {
  ArrayRef<graph::PortSignature> ports = program.signatures.find(node.getOp())->inputs;
  return index < ports.size() && ports[index].isRef;
}

static bool keepsRanksOpen(const OpRecord &record) {
  return llvm::any_of(
      std::array{Trait::Elementwise, Trait::Identity, Trait::AlongLastAxis, Trait::TakesOpenRanks},
      [&](Trait trait) { return record.traits.has(trait); });
}

/// A variant that holds a ragged or a sparse tensor is a string, and so any op that moves strings can move
/// it.
static bool isEncoded(Type declared, Tensor tensor) {
  return isa<graph::VariantType>(declared) && tensor && isString(tensor.element());
}

/// Null for what the op takes as a ref or a handle.
Tensor EntryLowering::prepareInput(graph::NodeOp node, const OpRecord &record, size_t index,
                                   LoweredValue &lowered) {
  Type element = graph::getElement(node.getInputs()[index]);
  if (!lowered.ranks.isEmpty() && !keepsRanksOpen(record)) {
    std::optional<int64_t> rank =
        state.choose(lowered.rank.getValue().getAsOpaquePointer(), lowered.ranks,
                     "the rank of input " + Twine(index), [&] { return lowered.rank; });
    lowered = atRank(lowered, rank.value_or(lowered.ranks.getHighest()));
  }
  if ((isHandle(element) && !isEncoded(element, lowered.tensor)) || lowered.list || isOtherObject(lowered)) {
    ArrayRef<graph::PortSignature> ports = program.signatures.find(node.getOp())->inputs;
    // The older ops take their handles as refs of strings.
    bool isExpected =
        index < ports.size() && ports[index].fixedType &&
        (isHandle(element) || ports[index].isRef || (index == 0 && has(node, Trait::UsesTable)));
    if (!record.traits.has(Trait::Handles) && !isExpected)
      (void)emit.fail("its input {0} is a handle or a list, which it cannot compute with", index);
    return {};
  }
  if (takesRef(node, index))
    return {};
  if (graph::isView(node) && (index == 0 || graph::isIdentity(node))) {
    lowered = state.view(lowered);
    return lowered.tensor;
  }
  Tensor input = lowered.ranks.isEmpty() ? state.read(lowered) : lowered.tensor;
  if (!input || !record.traits.has(Trait::Widened))
    return input;
  if (isString(input.element()))
    (void)emit.fail("it is not defined on strings");
  return isHalf(input.element()) ? input.to(emit.builder.getF32Type()) : input;
}

LoweredValues EntryLowering::applyRecord(graph::NodeOp node, const OpRecord &record, LoweredValues data) {
  // Where a branch or a loop has left open which variable the op uses, it runs in a branch for each.
  for (size_t index = 0; index < data.size() && !record.traits.has(Trait::Handles); ++index)
    if (data[index].objects.size() > 1 && !data[index].tensor &&
        (takesRef(node, index) || isHandle(graph::getElement(node.getInputs()[index]))))
      return state.dispatch(LoweredValue(data[index]), [&](const LoweredValue &handle) {
        LoweredValues narrowed = data;
        narrowed[index] = handle;
        return applyRecord(node, record, narrowed);
      });

  llvm::SaveAndRestore standsHere(state.nodeBlock, emit.builder.getBlock());
  LoweredValues results = applyOnce(node, record, data);
  std::optional<State::OpenChoice> open = std::exchange(state.openChoice, std::nullopt);
  if (!open || !emit.recover())
    return results;
  return branchOver(state, *open, [&] { return applyRecord(node, record, data); });
}

/// Gives the outputs of an op that has computed on tensors of open rank their own.
static void passRanksOn(const OpRecord &record, ArrayRef<LoweredValue> inputs,
                        MutableArrayRef<LoweredValue> outputs) {
  if (record.traits.has(Trait::TakesOpenRanks) ||
      llvm::all_of(inputs, [](const LoweredValue &input) { return input.ranks.isEmpty(); }))
    return;
  for (auto [index, output] : llvm::enumerate(outputs)) {
    ArrayRef<LoweredValue> sources = record.traits.has(Trait::Identity) ? inputs.slice(index, 1) : inputs;
    if (output.tensor && output.ranks.isEmpty() && output.objects.empty() && !output.list)
      output = withBroadcastRank(output.tensor, sources);
  }
}

LoweredValues EntryLowering::applyOnce(graph::NodeOp node, const OpRecord &record, LoweredValues data) {
  SmallVector<Tensor> inputs;
  for (auto [index, lowered] : llvm::enumerate(data)) {
    inputs.push_back(prepareInput(node, record, index, lowered));
    if (emit.hasFailed() || lowered.isDead())
      return {};
  }
  if (std::optional<OpenAxis> open = findOpenAxis(node, inputs))
    return branchOverAxis(state, inputs[open->input], open->choices, [&](Tensor axis) {
      data[open->input] = axis;
      return applyRecord(node, record, data);
    });
  Node view(node, data, inputs, state);
  SmallVector<Tensor> updated = debugger.loadUpdated(view);
  Results results = record.lower(view);
  if (emit.hasFailed())
    return {};
  for (auto [index, result] : llvm::enumerate(results)) {
    if (!result)
      continue;
    Type declared = view.outputType(index);
    if (record.traits.has(Trait::Widened) && isHalf(declared))
      result = result.to(declared);
    if (result.element() != declared && !isEncoded(graph::getElement(node.getOutputs()[index]), result))
      (void)emit.fail("it gives {0}, but its attributes say {1}", describeElement(result.element()),
                      describeElement(declared));
    else if (Type narrow = graph::getElement(node.getOutputs()[index]);
             getHolder(narrow) && !graph::isView(node))
      result = roundToNarrow(result, narrow);
    // A reshape of a view shows the same variable.
    view.outputs[index] = graph::isView(node) && data.front().ranks.isEmpty() ? data.front() : LoweredValue();
    view.outputs[index].tensor = result;
  }
  passRanksOn(record, data, view.outputs);
  debugger.inspect(view, updated);
  return view.outputs;
}

LoweredValues EntryLowering::lowerNode(graph::NodeOp node, LoweredValues inputs) {
  emit.setSubject(getOwnLocation(node.getLoc()), graph::describeNode(node));
  state.orderedAfter = node.getOrderedAfterAttr();
  const OpRecord *record = findRecord(node);
  if (!record) {
    (void)emit.abandon(reportUnsupported(program.source));
    return {};
  }
  if (failed(emit.abandon(graph::checkAgainstSignature(node, *program.signatures.find(node.getOp())))))
    return {};
  for (Value output : node.getOutputs()) {
    Type element = graph::getElement(output);
    bool makesHandle =
        record->traits.has(Trait::Handles) || isa<graph::VariantType>(element) ||
        llvm::any_of(program.signatures.find(node.getOp())->outputs,
                     [&](const graph::PortSignature &port) { return port.fixedType == element; });
    if (!getDType(getLoweredElement(element)) && !(isHandle(element) && makesHandle))
      (void)emit.fail("tensors of type {0} are not supported", describeElement(element));
  }
  // A dead input follows a check that has failed, so the node cannot be reached.
  if (emit.hasFailed() || llvm::any_of(inputs, std::mem_fn(&LoweredValue::isDead)))
    return {};
  llvm::SaveAndRestore choosesAnew(state.chosen, decltype(state.chosen)());
  LoweredValues outputs = applyRecord(node, *record, std::move(inputs));
  state.orderedAfter = nullptr;
  for (auto [output, lowered] : llvm::zip(node.getOutputs(), outputs))
    if (observe && lowered.tensor && !lowered.list && lowered.ranks.isEmpty() && !emit.isTrying)
      observe(output, lowered.tensor.getType().getShape());
  return outputs;
}

LoweredValues EntryLowering::lowerOp(Operation *op, LoweredValues inputs) {
  if (auto node = dyn_cast<graph::NodeOp>(op))
    return lowerNode(node, std::move(inputs));
  Location location = getOwnLocation(op->getLoc());
  if (auto branch = dyn_cast<graph::IfOp>(op)) {
    emit.setSubject(location, "the branch on '" + getName(location) + "'");
    Condition condition = toCondition(state, inputs.front());
    return emit.hasFailed() ? LoweredValues() : emitBranch(state, condition, [&](bool side) {
      return lowerBlock(op->getRegion(side ? 0 : 1).front(), {});
    });
  }
  if (auto loop = dyn_cast<graph::WhileOp>(op)) {
    emit.setSubject(location, "the loop at '" + getName(location) + "'");
    debugger.startLoop();
    return emitLoop(state, loop, inputs, [&](Region &region, const LoweredValues &arguments) {
      debugger.enterRegion(&region == &loop.getBefore());
      LoweredValues yielded = lowerBlock(region.front(), arguments);
      debugger.leaveRegion();
      return yielded;
    });
  }
  if (auto live = dyn_cast<graph::LiveOp>(op)) {
    emit.setSubject(location, "the output '" + live.getOutput().str() + "'");
    emit.require(toCondition(state, inputs.front()),
                 "it is dead, because it lies on a branch that is not taken");
  }
  return {};
}

LoweredValues EntryLowering::getOperands(Operation *op) const {
  LoweredValues operands;
  for (Value operand : op->getOperands())
    if (!isa<graph::ControlType>(operand.getType()))
      operands.push_back(values.lookup(operand));
  return operands;
}

LoweredValues EntryLowering::lowerOrRaise(Operation *op) {
  LoweredValues results = lowerOp(op, getOperands(op));
  return emit.recover() ? LoweredValues() : results;
}

LoweredValues EntryLowering::lowerBlock(Block &block, ArrayRef<LoweredValue> arguments) {
  for (auto [argument, lowered] : llvm::zip_equal(block.getArguments(), arguments))
    values[argument] = lowered;
  for (Operation &op : block.without_terminator()) {
    LoweredValues results = lowerOrRaise(&op);
    if (emit.hasFailed())
      return {};
    for (auto [result, lowered] : llvm::zip(op.getResults(), results))
      values[result] = lowered;
  }
  return getOperands(&block.back());
}

LogicalResult EntryLowering::lowerEntry(graph::FuncOp entry) {
  interface = {.name = entry.getName().str(), .isInitializer = entry.getInitializer()};
  if (auto queue = entry->getAttrOfType<StringAttr>(graph::kFillsAttribute))
    interface.fills = queue.str();
  LoweredValues arguments;
  for (auto [name, argument] : llvm::zip_equal(entry.getInputsAttr().getAsValueRange<StringAttr>(),
                                               entry.getBody()->getArguments())) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (failed(checkPortType(argument.getLoc(), "the input '" + name + "'",
                             cast<TensorType>(argument.getType()))))
      return failure();
    emit.setSubject(argument.getLoc(), "the input '" + name.str() + "'");
    // An input has no rank only while another's is being inferred.
    Type element = getLoweredElement(graph::getElement(argument));
    auto lowered = type ? type.clone(element)
                        : RankedTensorType::get(Axes(kHighestOpenRank, ShapedType::kDynamic), element);
    bool isOpen = !type || (type.getRank() > 0 && graph::isOpenInput(entry, name));
    arguments.push_back(isOpen ? addOpenInput(name, lowered) : addInput(name, lowered));
  }
  state.start();
  watchVariables(entry);
  LoweredValues fetched = emit.hasFailed() ? LoweredValues() : lowerBlock(*entry.getBody(), arguments);
  if (emit.hasFailed())
    return failure();

  SmallVector<Tensor> results;
  auto end = cast<graph::ReturnOp>(entry.getBody()->getTerminator());
  for (auto [name, value, lowered] :
       llvm::zip_equal(entry.getOutputsAttr().getAsValueRange<StringAttr>(), end.getValues(), fetched)) {
    std::string subject = "the output '" + escapeUnprintable(name) + "'";
    emit.setSubject(getOwnLocation(value.getLoc()), subject);
    if (!isHandle(graph::getElement(value)) &&
        failed(checkPortType(value.getLoc(), subject, cast<TensorType>(value.getType()))))
      return failure();
    if (lowered.list || isOtherObject(lowered) || isa<graph::VariantType>(graph::getElement(value)))
      return emit.fail("it is a handle, which cannot be fetched");
    // A handle, a ref or a view of one shows its variable as the call leaves it.
    Tensor result = lowered.objects.empty() ? lowered.tensor : state.read(lowered);
    if (!lowered.ranks.isEmpty())
      emit.call("set_output_rank", {program.makeStrings(emit, name, {}), emit.integer(lowered.rank)}, {});
    if (emit.recover() || !result)
      return emit.fail("it can never be computed; {0}",
                       emit.getFirstRaised().empty() ? "it is always dead" : emit.getFirstRaised());
    if (failed(checkPortType(value.getLoc(), subject, result.getType())))
      return failure();
    interface.outputs.push_back({name.str(), result.getType()});
    results.push_back(result);
  }
  finish(results);
  return failure(emit.hasFailed());
}

LogicalResult EntryLowering::storeFirstValues() {
  for (Object &object : program.facts.getObjects()) {
    if (object.role == prim::Role::Table && object.declaration)
      createTable(state, object);
    openResource(state, object);
    if (!object.isVariable() || object.startsEmpty || object.role == prim::Role::Frozen ||
        object.role == prim::Role::Table)
      continue;
    if (!object.declaration) {
      state.store(object, holdsSeed(object) ? getFirstSeed(emit) : emit.scalar(object.element, 0));
    } else if (ElementsAttr value = object.declaration.getValueAttr()) {
      emit.setSubject(object.declaration.getLoc(), "the variable '" + object.symbol + "'");
      state.store(object, program.makeConstant(emit, value));
    }
  }
  interface = {.name = kVariablesInitializer.str(), .isInitializer = true};
  finish({});
  return failure(emit.hasFailed());
}

void EntryLowering::finish(ArrayRef<Tensor> results) {
  auto end = func::ReturnOp::create(emit.builder, function.getLoc(), getValues(results));
  function.setType(emit.builder.getFunctionType(function.front().getArgumentTypes(), end.getOperandTypes()));
  for (Operation *draft : llvm::reverse(state.drafts))
    draft->erase();
  eraseDeadOps(function.front());
  function.walk([&](Operation *op) {
    interface.readsState |= isa<prim::LoadOp, prim::HasValueOp>(op);
    interface.writesState |= isa<prim::StoreOp>(op);
  });
  setEntryInterface(function, interface);
  if (interface.isInitializer && function.front().without_terminator().empty())
    function.erase();
}

LogicalResult lowerEntry(graph::FuncOp entry, Program &program, ModuleOp lowered, ShapeObserver observe) {
  program.broadcastSources.clear();
  EntryLowering lowering(program, OpBuilder::atBlockEnd(lowered.getBody()), entry.getLoc(), entry.getName());
  lowering.observe = observe;
  return lowering.lowerEntry(entry);
}

LogicalResult lowerFirstValues(Program &program, ModuleOp lowered) {
  return EntryLowering(program, OpBuilder::atBlockBegin(lowered.getBody()), lowered.getLoc(),
                       kVariablesInitializer)
      .storeFirstValues();
}

} // namespace sluice::lower
