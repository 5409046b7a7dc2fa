#include "compiler/lower/ops/data/Dataset.h"

#include "compiler/graph/Pipelines.h"
#include "compiler/lower/ControlFlow.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

/// The walks below recurse on the datasets.
static constexpr size_t kMostDatasets = 200;

Dataset::Dataset(State &state, Value dataset, std::string path)
    : state(state), emit(state.emit), path(std::move(path)) {
  auto source = dataset ? graph::skipIdentities(dataset).getDefiningOp<graph::NodeOp>() : nullptr;
  for (const DatasetKind &candidate : getDatasetKinds())
    if (source && source.getOp() == candidate.op)
      kind = &candidate;
  if (StringRef(this->path).count('/') > kMostDatasets)
    (void)emit.fail("its data set has more than {0} stages in a row", kMostDatasets);
  if (!kind)
    (void)emit.fail("a data set must come straight from its stages, not out of a branch, a loop or a list");
  if (!emit.hasFailed() &&
      succeeded(emit.abandon(graph::checkAgainstSignature(source, *state.program.signatures.find(kind->op)))))
    node = source;
}

void Dataset::speak() const { emit.setSubject(node->getLoc(), graph::describeNode(node)); }

bool Dataset::isDataset(size_t index) const {
  // In a source, a variant is a window, or ragged or sparse rows.
  bool isSource = hasInput("components") || hasInput("window");
  return !isSource && isa<graph::VariantType>(graph::getElement(node->getOperand(index)));
}

static ElementsAttr findConstant(Value value) {
  return graph::getConstantValue(graph::skipIdentities(value));
}

bool Dataset::isConstant(size_t index) const { return findConstant(node->getOperand(index)) != nullptr; }

void Dataset::keep(size_t index) const {
  Value input = node->getOperand(index);
  LoweredValue lowered = state.walk.lookup(input);
  Facts &facts = state.program.facts;
  std::string symbol = getSymbol("argument" + Twine(index));
  if (!lowered.tensor && lowered.objects.size() == 1 &&
      (!lowered.objects.front()->isVariable() || isa<graph::ResourceType>(graph::getElement(input)))) {
    facts.isStale |= facts.captured.try_emplace(symbol, lowered.objects.front()).second;
    return;
  }
  Tensor value = lowered.isDead() || lowered.list ? Tensor() : state.read(lowered);
  if (!value) {
    (void)emit.fail("its input {0} cannot be kept for later calls", index);
    return;
  }
  // The entry that runs the dataset may have been lowered already.
  facts.isStale |= !facts.findObject(symbol);
  Object &variable = state.program.getOwnVariable(symbol, prim::Role::Optional, value.getType());
  variable.startsEmpty = true;
  for (auto [size, given] : llvm::zip(*variable.shape, value.getType().getShape()))
    if (size != given)
      facts.isStale |= std::exchange(size, ShapedType::kDynamic) != ShapedType::kDynamic;
  state.assign(variable, value, State::Shapes::AsDeclared);
}

void Dataset::bind() const {
  for (size_t index = 0; node && index < countInputs() && !emit.hasFailed(); ++index) {
    speak();
    if (isDataset(index))
      input(index).bind();
    else if (!isConstant(index))
      keep(index);
  }
  if (node && kind->start && !emit.hasFailed())
    kind->start(*this);
}

void Dataset::restart() const {
  for (size_t index = 0; node && index < countInputs(); ++index)
    if (isDataset(index))
      input(index).restart();
  if (!node || !kind->restart || emit.hasFailed())
    return;
  speak();
  kind->restart(*this);
}

Condition Dataset::step(Consumer consume) const {
  if (!node || emit.hasFailed())
    return false;
  Location location = emit.location;
  std::string subject = emit.getSubject();
  speak();
  Condition goesOn = kind->step(*this, [&](ArrayRef<Tensor> element) {
    emit.setSubject(location, subject);
    if (!element.empty() && !emit.hasFailed())
      consume(element);
    speak();
  });
  emit.setSubject(location, subject);
  return goesOn;
}

void Dataset::fill(const Queue &buffer) const {
  emit.when(isEqual(buffer.getSize(), 0), [&] {
    emit.loop([&] {
      Condition goesOn = step([&](ArrayRef<Tensor> element) { buffer.enqueue(element); });
      return goesOn && isEqual(buffer.getSize(), 0);
    });
  });
}

LoweredValue Dataset::argument(size_t index) const {
  if (ElementsAttr value = findConstant(node->getOperand(index)))
    return state.program.makeConstant(emit, value);
  std::string symbol = getSymbol("argument" + Twine(index));
  if (Object *object = state.program.facts.captured.lookup(symbol))
    return refer(*object);
  if (Object *variable = state.program.facts.findObject(symbol))
    return state.load(*variable);
  emit.raise(prim::Status::FailedPrecondition, "its data set has not been made");
  return emit.integer(0);
}

Tensor Dataset::tensor(size_t index) const {
  Tensor value = argument(index).tensor;
  if (!value)
    (void)emit.fail("its input {0} must be a tensor", index);
  return value ? value : emit.integer(0);
}

Size Dataset::integer(size_t index) const {
  Tensor value = tensor(index);
  if (value.rank() != 0)
    (void)emit.fail("its input {0} must be a scalar", index);
  return emit.hasFailed() ? 0 : value.toIndex().toSizes().front();
}

static graph::FuncOp findFunction(const Dataset &dataset) {
  return dataset.state.program.findFunction(graph::getDatasetFunction(dataset.node));
}

size_t Dataset::countListed(StringRef attribute) const {
  auto list = graph::NodeOp(node).getSettings().getAs<ArrayAttr>(attribute);
  return list ? list.size() : 0;
}

Tensors Dataset::apply(ArrayRef<Tensor> element) const {
  LoweredValues arguments(element.begin(), element.end());
  for (size_t index = 1 + countListed("Tstate"); index < countFunctionInputs(); ++index) {
    if (isDataset(index))
      (void)emit.fail("its function uses a data set from outside; make that in the function");
    arguments.push_back(argument(index));
  }
  return applyFunction(state, node, arguments);
}

Tensors applyFunction(State &state, graph::NodeOp node, ArrayRef<LoweredValue> arguments) {
  Emitter &emit = state.emit;
  Tensors results;
  for (const LoweredValue &result :
       state.walk.call(state.program.findFunction(graph::getDatasetFunction(node)), arguments)) {
    if (result.list || (!result.tensor && !result.isDead()))
      (void)emit.fail("the elements of a data set must be tensors, not lists or handles");
    if (result.isDead() || emit.hasFailed())
      return {};
    results.push_back(state.read(result));
  }
  return results;
}

Dataset Dataset::getInner(int64_t slot) const {
  ValueRange results = cast<graph::ReturnOp>(findFunction(*this).getBody()->getTerminator()).getValues();
  return {state, results.size() == 1 ? results.front() : nullptr,
          path + "/inner" + (slot > 0 ? std::to_string(slot) : "")};
}

Object &getCounter(State &state, const Twine &key) {
  return state.program.getOwnVariable(":" + key, prim::Role::Optional,
                                      RankedTensorType::get({}, state.emit.builder.getI64Type()));
}

bool Dataset::hasInput(StringRef name) const {
  return llvm::any_of(state.program.signatures.find(graph::NodeOp(node).getOp())->inputs,
                      [&](const graph::PortSignature &port) { return port.name == name; });
}

Size Dataset::get(StringRef counter) const {
  return state.load(getCounter(state, path + "/" + counter)).toSizes().front();
}

void Dataset::set(StringRef counter, Size value) const {
  state.store(getCounter(state, path + "/" + counter), emit.integer(value));
}

Object &Dataset::getResource(Object::Kind wanted, const Twine &name) const {
  return state.program.getResource(wanted, getSymbol(name), node, path + "/" + name);
}

Condition Dataset::when(Condition condition, llvm::function_ref<Condition()> body, bool otherwise) const {
  LoweredValues results = emitBranch(state, condition, [&](bool holds) {
    return LoweredValues{emit.integer(select(holds ? body() : otherwise, 1, 0))};
  });
  return !results.empty() && results.front().tensor ? isUnequal(results.front().tensor.toSizes().front(), 0)
                                                    : false;
}

} // namespace sluice::lower
