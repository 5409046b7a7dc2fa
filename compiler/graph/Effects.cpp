#include "compiler/graph/Effects.h"

#include "compiler/graph/Frames.h"
#include "compiler/graph/Pipelines.h"
#include "compiler/graph/Variables.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

static bool takesRef(NodeOp node, unsigned input, SignatureTable &signatures) {
  const Signature *signature = signatures.find(node.getOp());
  return signature && input < signature->inputs.size() && signature->inputs[input].isRef;
}

/// Whether the node hands this input on without reading it.
static bool passesOn(NodeOp node, unsigned input) {
  if (!isView(node))
    return isIdentity(node) && isa<ResourceType>(getElement(node.getInputs()[input]));
  return input == 0 || isIdentity(node) || isOp(node, "Merge");
}

/// For the nodes that a `for` loop over a data set is made of. Their last inputs are their function's last
/// arguments.
static bool bodyWrites(NodeOp node, unsigned input, SignatureTable &signatures) {
  auto body = SymbolTable::lookupNearestSymbolFrom<FuncOp>(
      node->getParentOp(), StringAttr::get(node.getContext(), getDatasetFunction(node)));
  size_t fromEnd = node.getInputs().size() - input;
  if (!body || body == node->getParentOp() || fromEnd > body.getBody()->getNumArguments())
    return true;
  llvm::SetVector<Value> handles;
  handles.insert(body.getBody()->getArguments().take_back(fromEnd).front());
  for (size_t next = 0; next < handles.size(); ++next) {
    for (OpOperand &use : Value(handles[next]).getUses()) {
      auto user = dyn_cast<NodeOp>(use.getOwner());
      if (user && passesOn(user, use.getOperandNumber()))
        handles.insert_range(user.getOutputs());
      else if (user && (user.getSettings().contains("Tstate") ||
                        writesInput(user, use.getOperandNumber(), signatures)))
        return true;
    }
  }
  return false;
}

bool writesInput(NodeOp node, unsigned input, SignatureTable &signatures) {
  if (node.getSettings().contains("Tstate") && isa<ResourceType>(getElement(node.getInputs()[input])))
    return bodyWrites(node, input, signatures);
  // Any other data set only captures a handle, and a TensorArray or a stack is none of these objects.
  if (isView(node) || isIdentity(node) || has(node, Trait::OnlyLooks) || has(node, Trait::OnlyReads) ||
      has(node, Trait::MakesDataset) || has(node, Trait::SharesList))
    return false;
  return isa<ResourceType>(getElement(node.getInputs()[input])) || takesRef(node, input, signatures);
}

std::optional<Alias::Kind> findDeclared(NodeOp node) {
  static constexpr std::pair<bool (*)(NodeOp), Alias::Kind> kTests[] = {{isVariable, Alias::Variable},
                                                                        {isTable, Alias::Table},
                                                                        {isQueue, Alias::Queue},
                                                                        {isReader, Alias::Reader},
                                                                        {isIterator, Alias::Iterator}};
  for (auto [declares, kind] : kTests)
    if (declares(node))
      return kind;
  return std::nullopt;
}

StringRef describeKind(Alias::Kind kind) {
  static constexpr StringLiteral kNames[] = {"variable", "lookup table", "queue", "reader", "iterator"};
  return kNames[kind];
}

ArrayRef<Alias> Effects::getAliases(Value value) const {
  auto found = aliases.find(value);
  return found == aliases.end() ? ArrayRef<Alias>() : found->second;
}

bool Effects::addAlias(Value value, Alias alias) {
  if (llvm::is_contained(getAliases(value), alias))
    return false;
  aliases[value].push_back(alias);
  return true;
}

/// Returns whether an output has gained an alias.
bool Effects::propagate(NodeOp node, SignatureTable &signatures) {
  if (node.getOutputs().empty())
    return false;
  if (std::optional<Alias::Kind> kind = findDeclared(node))
    return addAlias(node.getResult(0), {StringAttr::get(node.getContext(), getVariableSymbol(node)), *kind});
  const Signature *signature = signatures.find(node.getOp());
  bool givesRef = signature && !signature->outputs.empty() && signature->outputs.front().isRef;
  bool changed = false;
  for (auto [index, input] : llvm::enumerate(node.getInputs())) {
    if (!passesOn(node, index) && (!givesRef || index != 0))
      continue;
    ValueRange outputs = node.getOutputs().slice(isIdentity(node) ? index : 0, isOp(node, "Switch") ? 2 : 1);
    for (Alias alias : llvm::to_vector(getAliases(input))) {
      alias.isMerged |= node.getOp() == "Merge" && !isa<ResourceType>(getElement(input));
      for (Value output : outputs)
        changed |= addAlias(output, alias);
    }
  }
  return changed;
}

void Effects::addEffects(NodeOp node, SignatureTable &signatures) {
  size_t first = effects.size();
  for (auto [index, input] : llvm::enumerate(node.getInputs())) {
    if (getAliases(input).empty())
      continue;
    Effect::Kind kind = has(node, Trait::OnlyLooks) ? Effect::Looks : Effect::Reads;
    if (writesInput(node, index, signatures)) {
      kind = has(node, Trait::Adds) || has(node, Trait::Subtracts) ? Effect::Accumulates : Effect::Writes;
    } else if (passesOn(node, index)) {
      // A view of a ref fails if that is empty, and keeps its buffer if it is resized.
      bool makesView = !isa<ResourceType>(getElement(input)) && !isOp(node, "Switch") && !isOp(node, "Merge");
      if (!makesView || isOp(node, "Enter") || isOp(node, "Exit") || isOp(node, "NextIteration"))
        continue;
      kind = Effect::Looks;
    }
    for (Alias alias : getAliases(input)) {
      auto same = std::find_if(effects.begin() + first, effects.end(),
                               [&](const Effect &effect) { return effect.alias.object == alias.object; });
      if (same == effects.end())
        effects.push_back({node, alias, kind});
      else if (same->kind != kind) // Adding what it has read does not commute.
        *same = {node, alias,
                 std::min(same->kind, kind) >= Effect::Reads ? Effect::Writes : std::max(same->kind, kind)};
      if (kind >= Effect::Accumulates)
        written.insert(alias.object);
    }
  }
}

Effects::Effects(FuncOp entry, SignatureTable &signatures) {
  // Another round is needed only if a back edge has gained an alias.
  for (bool again = true; std::exchange(again, false);)
    for (NodeOp node : entry.getOps<NodeOp>())
      again |= propagate(node, signatures) && isOp(node, "NextIteration");
  for (NodeOp node : entry.getOps<NodeOp>())
    addEffects(node, signatures);
}

} // namespace sluice::graph
