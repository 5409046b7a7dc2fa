#include "compiler/graph/Effects.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Tables.h"
#include "compiler/graph/Variables.h"
#include "dialects/common/Interface.h"
#include "dialects/common/Warnings.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace sluice::graph;

namespace sluice {

#define GEN_PASS_DEF_FREEZEVARIABLESPASS
#include "compiler/graph/Passes.h.inc"

/// Of a checkpoint of TensorFlow 2. It names all the other tensors.
static constexpr StringLiteral kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

/// Counters, totals and the states of a stream are only set or added to.
static bool updatesWeights(const Effect &effect, SymbolTable &symbols) {
  NodeOp node = effect.node;
  auto variable = symbols.lookup<VariableOp>(effect.alias.object);
  return effect.isWrite() && variable && isa<FloatType>(variable.getType().getElementType()) &&
         (has(node, Trait::Optimizer) || has(node, Trait::Subtracts));
}

static llvm::StringSet<> findUsedKeys(ModuleOp module) {
  llvm::StringSet<> used;
  for (VariableOp variable : module.getOps<VariableOp>())
    if (variable.getKey())
      used.insert(*variable.getKey());
  return used;
}

/// A program that is shipped must not give away tensors that it does not use. One that trains needs them, so
/// that TensorFlow can go on from its checkpoints.
static void dropUnusedTensors(ModuleOp module, bool trains) {
  llvm::StringSet<> used = findUsedKeys(module);
  SmallVector<SavedTensor> saved = getSavedTensors(module);
  auto unused = llvm::filter_to_vector(saved, [&](const SavedTensor &tensor) {
    return !used.contains(tensor.key) && tensor.key != kObjectGraphKey &&
           !tensor.key.starts_with(kOwnKeyPrefix);
  });
  if (trains && !unused.empty())
    warn(module.getLoc(), "unused-weights") << "the program trains, so it holds the whole checkpoint, also "
                                               "tensors that it does not use, such as '"
                                            << unused.front().key << "'";
  if (trains)
    return;
  llvm::erase_if(saved, [&](const SavedTensor &tensor) {
    return !used.contains(tensor.key) && (tensor.key != kObjectGraphKey || !unused.empty());
  });
  setSavedTensors(module, saved);
}

/// If the program can change a variable or a table of the checkpoint, it needs the rest to write a whole one.
/// `replaced` starts with the keys of those tables.
static void keepRestOfCheckpoint(ModuleOp module, llvm::StringSet<> replaced) {
  bool savesCheckpoint = !replaced.empty();
  for (VariableOp variable : module.getOps<VariableOp>()) {
    if (variable.getFrozen() || !variable.getKey() || variable.getKey()->starts_with(kOwnKeyPrefix))
      continue;
    savesCheckpoint = true;
    if (!variable.getPartition())
      replaced.insert(*variable.getKey());
  }
  SmallVector<SavedTensor> saved = getSavedTensors(module);
  llvm::erase_if(
      saved, [&](const SavedTensor &tensor) { return !savesCheckpoint || replaced.contains(tensor.key); });
  setSavedTensors(module, saved);
}

namespace {
struct FreezeVariablesPass : impl::FreezeVariablesPassBase<FreezeVariablesPass> {
  using FreezeVariablesPassBase::FreezeVariablesPassBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    SignatureTable signatures(&getContext());
    DenseSet<Operation *> used;
    DenseSet<Operation *> written;
    llvm::StringSet<> tableKeys;
    bool trains = false;
    for (FuncOp entry : getGraphEntries(module)) {
      Effects effects(entry, signatures);
      for (NodeOp node : llvm::make_filter_range(entry.getOps<NodeOp>(), isVariable)) {
        VariableOp variable = declareVariable(node, symbols);
        used.insert(variable);
        if (effects.isWritten(variable.getSymNameAttr()) || isDifferentiatedBy(node))
          written.insert(variable);
      }
      trains |= !entry.getInitializer() && llvm::any_of(effects.getAll(), [&](const Effect &effect) {
        return updatesWeights(effect, symbols);
      });
      for (NodeOp table : llvm::make_filter_range(entry.getOps<NodeOp>(), isMutableTable)) {
        std::string key = getTableKey(table);
        if (!key.starts_with(kOwnKeyPrefix) &&
            effects.isWritten(StringAttr::get(&getContext(), getVariableSymbol(table))))
          tableKeys.insert_range(std::array{key + "-keys", key + "-values"});
      }
    }
    for (VariableOp variable : llvm::make_early_inc_range(module.getOps<VariableOp>())) {
      if (used.contains(variable))
        variable.setFrozen(variable.getValue() && !written.contains(variable));
      else
        variable.erase();
    }
    for (const std::string &pattern : mutablePatterns)
      if (failed(thaw(pattern)))
        return signalPassFailure();
    for (VariableOp variable : module.getOps<VariableOp>())
      if (variable->removeAttr(kWasConstantAttribute) && variable.getFrozen())
        variable.removeKeyAttr();
    keepRestOfCheckpoint(module, std::move(tableKeys));
    if (!keepsWholeCheckpoint)
      dropUnusedTensors(module, trains);
  }

  LogicalResult thaw(StringRef text) {
    llvm::Expected<llvm::GlobPattern> pattern = llvm::GlobPattern::create(text);
    if (!pattern)
      return emitError(getOperation().getLoc())
             << "--mutable '" << text << "': " << toString(pattern.takeError());
    bool found = false;
    for (VariableOp variable : getOperation().getOps<VariableOp>()) {
      if (!matches(*pattern, variable))
        continue;
      found = true;
      variable.setFrozen(false);
      variable->setAttr(kSettableAttribute, UnitAttr::get(&getContext()));
    }
    if (found)
      return success();
    InFlightDiagnostic error = emitError(getOperation().getLoc());
    error << "--mutable '" << text << "' matches no variable that the entries use";
    if (auto variables = getOperation().getOps<VariableOp>(); !variables.empty())
      error << ", such as '" << getVariableName((*variables.begin()).getName()) << "'";
    return error;
  }
};
} // namespace

} // namespace sluice
