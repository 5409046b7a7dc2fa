#include "compiler/graph/TextSources.h"

#include "compiler/graph/Effects.h"
#include "compiler/graph/Pipelines.h"
#include "compiler/graph/Variables.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace sluice::graph {

Value findFileNames(NodeOp node) { return findInput(node, getTraits(node).fileInput); }

/// The one input that all the node's strings come from, if it only reads files or cuts strings up.
static Value findOnlySource(NodeOp node) {
  return has(node, Trait::CutsText) ? findInput(node, 0) : findFileNames(node);
}

static bool holdsStrings(Value value) { return isa<StringType>(getElement(value)); }

/// Whether the node's strings are only those of its inputs or settings, or pieces of them.
static bool onlyPassesText(NodeOp node) {
  return has(node, Trait::PassesText) || isView(node) || isIdentity(node) || findDeclared(node) ||
         findOnlySource(node);
}

TextSources::TextSources(ModuleOp module, bool sharesState)
    : symbols(module), assets(module->getAttrOfType<DictionaryAttr>(kAssetsAttribute)),
      sharesState(sharesState) {
  SignatureTable signatures(module.getContext());
  for (FuncOp entry : getGraphEntries(module))
    addEntry(entry, signatures);
}

TextSources::Place TextSources::getPlace(Value value) {
  Operation *node = value.getDefiningOp();
  return node ? node : value.getParentBlock()->getParentOp();
}

void TextSources::connect(Place first, Place second) {
  sources[first].push_back(second);
  sources[second].push_back(first);
}

void TextSources::addEntry(FuncOp entry, SignatureTable &signatures) {
  Effects effects(entry, signatures);
  for (NodeOp node : entry.getOps<NodeOp>()) {
    Place place = node.getOperation();
    Value onlySource = findOnlySource(node);
    if (findDeclared(node))
      connect(place, StringAttr::get(node.getContext(), getVariableSymbol(node)));
    for (Value input : node.getInputs()) {
      // Whoever takes a handle or a ref may write through it.
      if (isa<ResourceType>(getElement(input)) || !effects.getAliases(input).empty())
        connect(place, getPlace(input));
      else if (isa<StringType, VariantType>(getElement(input)) && (!onlySource || input == onlySource))
        sources[place].push_back(getPlace(input));
    }
    if (auto dataset = symbols.lookup<FuncOp>(getDatasetFunction(node))) {
      sources[dataset.getOperation()].push_back(place);
      if (llvm::any_of(node.getInputs(), [](Value input) { return isa<ResourceType>(getElement(input)); }))
        sources[place].push_back(dataset.getOperation());
      for (Value result : cast<ReturnOp>(dataset.getBody()->getTerminator()).getValues())
        if (isa<StringType, VariantType, ResourceType>(getElement(result)))
          sources[place].push_back(getPlace(result));
    }
  }
}

static void appendStrings(Attribute value, SmallVector<StringRef> &list) {
  if (auto strings = dyn_cast_or_null<DenseStringElementsAttr>(value))
    llvm::copy_if(strings.getRawStringData(), std::back_inserter(list),
                  [](StringRef text) { return !text.empty(); });
}

void TextSources::addOrigin(NodeOp node, TextOrigin &origin) const {
  origin.isComputed |= llvm::any_of(node.getOutputs(), holdsStrings) && !onlyPassesText(node);
  if (node.getSettings().contains(kBoundSetting)) {
    SmallVector<StringRef> texts;
    appendStrings(getConstantValue(node.getResult(0)), texts);
    for (StringRef text : texts) {
      if (assets && assets.contains(text))
        origin.isIndirect = true;
      else
        origin.bound.push_back(text);
    }
    return;
  }
  // This finds a constant's value, and what a table has from the checkpoint.
  for (NamedAttribute setting : node.getSettings())
    appendStrings(setting.getValue(), origin.own);
  if (isVariable(node))
    if (auto variable = symbols.lookup<VariableOp>(getVariableSymbol(node)))
      appendStrings(variable.getValueAttr(), origin.own);
  origin.isIndirect |= sharesState && (isVariable(node) || isTable(node) || isQueue(node));
}

TextOrigin TextSources::trace(Value strings) const {
  TextOrigin origin;
  llvm::SetVector<Place> places;
  places.insert(getPlace(strings));
  for (size_t next = 0; next < places.size(); ++next) {
    Place place = places[next];
    if (auto node = dyn_cast_or_null<NodeOp>(dyn_cast<Operation *>(place)))
      addOrigin(node, origin);
    if (auto found = sources.find(place); found != sources.end())
      places.insert_range(found->second);
  }
  return origin;
}

} // namespace sluice::graph
