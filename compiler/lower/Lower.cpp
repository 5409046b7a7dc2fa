#include "compiler/emit/Cleanup.h"
#include "compiler/lower/OpTable.h"
#include "compiler/lower/Passes.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Interface.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_LOWERPASS
#include "compiler/lower/Passes.h.inc"

static constexpr StringLiteral kVariablesInitializer = "<variables>";
static constexpr const char *kNoValue =
    "the variable has no value; give a checkpoint that holds it with --checkpoint";

/// Lists every op that is missing, so that the user learns of them all at once.
static LogicalResult checkAllSupported(ArrayRef<graph::FuncOp> entries) {
  llvm::MapVector<StringRef, SmallVector<graph::NodeOp>> missing;
  for (graph::FuncOp entry : entries)
    for (graph::NodeOp node : entry.getOps<graph::NodeOp>())
      if (!lower::findLowering(node.getOp()) && !graph::isVariable(node) && !graph::isPlaceholder(node))
        missing[node.getOp()].push_back(node);
  if (missing.empty())
    return success();
  InFlightDiagnostic error = emitError(missing.front().second.front().getLoc());
  error << "the entries need " << missing.size() << (missing.size() == 1 ? " op" : " ops")
        << " that Sluice cannot compile:";
  for (auto &[op, nodes] : missing) {
    error << "\n  " << op << ", in node '" << nodes.front().getName() << "'";
    if (nodes.size() > 1)
      error << " and " << nodes.size() - 1 << " more";
  }
  error.attachNote() << "to leave a node out, --feed its outputs or --fetch its inputs";
  return error;
}

/// Reports all the placeholders that are not fed, and all the inputs of unknown rank.
static LogicalResult checkInputs(ArrayRef<graph::FuncOp> entries) {
  LogicalResult result = success();
  for (graph::FuncOp entry : entries) {
    for (graph::NodeOp node : entry.getOps<graph::NodeOp>())
      if (graph::isPlaceholder(node))
        result = graph::emitNodeError(node) << "entry '" << entry.getName()
                                            << "' needs its value; add --feed " << node.getName() << ":0";
    for (auto [name, argument] : llvm::zip_equal(entry.getInputsAttr().getAsValueRange<StringAttr>(),
                                                 entry.getBody()->getArguments()))
      if (!isa<RankedTensorType>(argument.getType()))
        result = emitError(argument.getLoc()) << "the file does not say what rank the input '" << name
                                              << "' has; give its shape, as in --feed '" << name
                                              << "=?x?' or --feed " << name << "=scalar";
  }
  return result;
}

/// A variable that neither the checkpoint nor an entry fills could only make calls fail.
static LogicalResult checkVariables(ModuleOp module) {
  llvm::StringSet<> written;
  module.walk([&](graph::WriteOp write) { written.insert(write.getVariable()); });
  for (graph::VariableOp variable : module.getOps<graph::VariableOp>())
    if (!variable.getValue() && !written.contains(variable.getName()))
      return emitError(variable.getLoc()) << "'" << variable.getName().ltrim(':') << "': " << kNoValue;
  return success();
}

static LogicalResult checkPortType(Location location, const Twine &port, TensorType type) {
  if (!getDType(type.getElementType()))
    return emitError(location) << port << " has the type " << describeElement(type.getElementType())
                               << ", which is not supported";
  if (type.hasRank() && type.getRank() > SLUICE_MAX_RANK)
    return emitError(location) << port << " has more than " << SLUICE_MAX_RANK << " axes";
  return success();
}

namespace {
/// Lowers one entry. `variables` holds the new declarations.
class EntryLowering {
public:
  EntryLowering(func::FuncOp function, SymbolTable &variables, graph::SignatureTable &signatures)
      : function(function), emitter(&function.front(), function.front().end(), function.getLoc()),
        variables(variables), signatures(signatures) {}

  LogicalResult lowerEntry(graph::FuncOp entry);
  void store(StringRef variable, Tensor value);
  /// Ends the function, and records its interface.
  void finish(EntryInterface interface, ArrayRef<Tensor> results);
  Emitter &getEmitter() { return emitter; }

private:
  LogicalResult lowerOp(Operation *op);
  LogicalResult lowerNode(graph::NodeOp node);
  Tensor getInput(Value value);

  func::FuncOp function;
  Emitter emitter;
  SymbolTable &variables;
  graph::SignatureTable &signatures;
  DenseMap<Value, Tensor> tensors;
};
} // namespace

Tensor EntryLowering::getInput(Value value) {
  Tensor tensor = tensors.lookup(value);
  if (!tensor)
    (void)emitter.fail("tensors of type {0} are not supported", describeElement(graph::getElement(value)));
  return tensor;
}

LogicalResult EntryLowering::lowerNode(graph::NodeOp node) {
  // Accesses name their variables by now, so only a control edge can still need a handle.
  if (graph::isVariable(node))
    return node.getOp() == "VarHandleOp" ? success() : emitter.fail(kNoValue);
  if (failed(graph::checkAgainstSignature(node, *signatures.find(node.getOp()))))
    return failure();
  const lower::Lowering &lowering = *lower::findLowering(node.getOp());
  bool widens = lowering.inputs == lower::Inputs::Widened;
  SmallVector<Tensor> inputs;
  for (Value value : node.getInputs()) {
    Tensor input = lowering.inputs == lower::Inputs::Optional ? tensors.lookup(value) : getInput(value);
    if (emitter.hasFailed())
      return failure();
    inputs.push_back(widens && isHalf(input.element()) ? input.to(emitter.builder.getF32Type()) : input);
  }
  for (Value output : node.getOutputs())
    if (lowering.inputs != lower::Inputs::Optional && !getDType(graph::getElement(output)))
      return emitter.fail("tensors of type {0} are not supported",
                          describeElement(graph::getElement(output)));

  lower::Node view(node, inputs, emitter);
  lower::Results results = lowering.lower(view);
  if (emitter.hasFailed())
    return failure();
  for (auto [output, result] : llvm::zip_equal(node.getOutputs(), results)) {
    Type declared = graph::getElement(output);
    if (result && widens && isHalf(declared))
      result = result.to(declared);
    if (result && result.element() != declared)
      return emitter.fail("it gives {0}, but its attributes say {1}", describeElement(result.element()),
                          describeElement(declared));
    tensors[output] = result;
  }
  return success();
}

void EntryLowering::store(StringRef variable, Tensor value) {
  auto type = variables.lookup<prim::VariableOp>(variable).getType();
  if (value.element() != type.getElementType() || value.rank() != type.getRank()) {
    (void)emitter.fail("a variable of {0}{1} cannot hold a {2}{3}", describeElement(type.getElementType()),
                       describeShape(type.getShape()), describeElement(value.element()),
                       describeShape(value.getType().getShape()));
    return;
  }
  // The stored type must be the variable's, so a size that it leaves open is made dynamic.
  SmallVector<Value> dynamicSizes;
  for (auto [declared, size] : llvm::zip_equal(type.getShape(), value.shape())) {
    if (ShapedType::isDynamic(declared))
      dynamicSizes.push_back(emitter.sizes.materialize(size));
    else
      emitter.requireEqual(declared, size, "the sizes of the variable and its new value");
  }
  Value stored = value.getValue();
  if (stored.getType() != type)
    stored = prim::ReshapeOp::create(emitter.builder, emitter.location, type, stored, dynamicSizes);
  prim::StoreOp::create(emitter.builder, emitter.location, variable, stored);
}

LogicalResult EntryLowering::lowerOp(Operation *op) {
  emitter.setSubject(op->getLoc(), graph::describeNode(op));
  if (auto node = dyn_cast<graph::NodeOp>(op))
    return lowerNode(node);
  if (auto read = dyn_cast<graph::ReadOp>(op)) {
    Type type = variables.lookup<prim::VariableOp>(read.getVariable()).getType();
    tensors[read.getValue()] =
        emitter.wrap(prim::LoadOp::create(emitter.builder, op->getLoc(), type, read.getVariable()));
  } else if (auto write = cast<graph::WriteOp>(op); Tensor value = getInput(write.getValue())) {
    store(write.getVariable(), value);
  }
  return failure(emitter.hasFailed());
}

LogicalResult EntryLowering::lowerEntry(graph::FuncOp entry) {
  EntryInterface interface{.name = entry.getName().str(), .isInitializer = entry.getInitializer()};
  for (auto [name, argument] : llvm::zip_equal(entry.getInputsAttr().getAsValueRange<StringAttr>(),
                                               entry.getBody()->getArguments())) {
    auto type = cast<RankedTensorType>(argument.getType());
    if (failed(checkPortType(argument.getLoc(), "the input '" + name + "'", type)))
      return failure();
    interface.inputs.push_back({name.str(), type});
    emitter.setSubject(argument.getLoc(), "the input '" + name.str() + "'");
    tensors[argument] = emitter.wrap(function.front().addArgument(type, argument.getLoc()));
  }
  for (Operation &op : entry.getBody()->without_terminator())
    if (failed(lowerOp(&op)))
      return failure();

  SmallVector<Tensor> results;
  auto end = cast<graph::ReturnOp>(entry.getBody()->getTerminator());
  for (auto [name, value] :
       llvm::zip_equal(entry.getOutputsAttr().getAsValueRange<StringAttr>(), end.getValues())) {
    Tensor result = tensors.lookup(value);
    if (failed(checkPortType(value.getLoc(), "the output '" + name + "'",
                             cast<TensorType>(result ? result.getType() : value.getType()))))
      return failure();
    interface.outputs.push_back({name.str(), result.getType()});
    results.push_back(result);
  }
  finish(std::move(interface), results);
  return failure(emitter.hasFailed());
}

void EntryLowering::finish(EntryInterface interface, ArrayRef<Tensor> results) {
  auto end = func::ReturnOp::create(emitter.builder, function.getLoc(), getValues(results));
  function.setType(
      emitter.builder.getFunctionType(function.front().getArgumentTypes(), end.getOperandTypes()));
  eraseDeadOps(function.front());
  interface.readsState = !function.getOps<prim::LoadOp>().empty();
  interface.writesState = !function.getOps<prim::StoreOp>().empty();
  setEntryInterface(function, interface);
}

static func::FuncOp createFunction(OpBuilder &builder, Location location, StringRef name) {
  auto function = func::FuncOp::create(builder, location, name, builder.getFunctionType({}, {}));
  function.addEntryBlock();
  return function;
}

static LogicalResult declareVariable(graph::VariableOp variable, OpBuilder &builder) {
  TensorType type = variable.getType();
  std::string subject = "the variable '" + variable.getName().ltrim(':').str() + "'";
  if (ElementsAttr value = variable.getValueAttr(); value && !type.hasRank())
    type = type.clone(SmallVector<int64_t>(value.getShapedType().getRank(), ShapedType::kDynamic));
  if (!type.hasRank())
    return emitError(variable.getLoc()) << subject << " has no known rank";
  if (failed(checkPortType(variable.getLoc(), subject, type)))
    return failure();
  prim::VariableOp::create(builder, variable.getLoc(), variable.getName(), cast<RankedTensorType>(type));
  return success();
}

namespace {
struct LowerPass : impl::LowerPassBase<LowerPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    OwningOpRef<ModuleOp> lowered = ModuleOp::create(module.getLoc());
    if (failed(lowerInto(*lowered)))
      return signalPassFailure();
    module.getBodyRegion().takeBody(lowered->getBodyRegion());
  }

  LogicalResult lowerInto(ModuleOp lowered) {
    ModuleOp module = getOperation();
    auto entries = llvm::filter_to_vector(module.getOps<graph::FuncOp>(),
                                          [](graph::FuncOp function) { return function.isEntry(); });
    if (failed(checkAllSupported(entries)) || failed(checkInputs(entries)) || failed(checkVariables(module)))
      return failure();
    OpBuilder builder = OpBuilder::atBlockEnd(lowered.getBody());
    for (graph::VariableOp variable : module.getOps<graph::VariableOp>())
      if (failed(declareVariable(variable, builder)))
        return failure();
    SymbolTable variables(lowered);
    graph::SignatureTable signatures(&getContext());

    EntryLowering initializer(createFunction(builder, module.getLoc(), kVariablesInitializer), variables,
                              signatures);
    for (graph::VariableOp variable : module.getOps<graph::VariableOp>())
      if (ElementsAttr value = variable.getValueAttr())
        initializer.store(variable.getName(), initializer.getEmitter().constant(value));
    initializer.finish({.name = kVariablesInitializer.str(), .isInitializer = true}, {});

    for (graph::FuncOp entry : entries)
      if (failed(
              EntryLowering(createFunction(builder, entry.getLoc(), entry.getName()), variables, signatures)
                  .lowerEntry(entry)))
        return failure();
    for (func::FuncOp function : llvm::make_early_inc_range(lowered.getOps<func::FuncOp>()))
      if (getEntryInterface(function).isInitializer && function.front().without_terminator().empty())
        function.erase();
    return success();
  }
};
} // namespace

} // namespace sluice
