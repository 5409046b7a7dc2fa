#include "compiler/graph/Effects.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Tables.h"
#include "compiler/graph/Variables.h"
#include "dialects/common/Interface.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace sluice::graph;

namespace sluice {

#define GEN_PASS_DEF_FREEZEVARIABLESPASS
#include "compiler/graph/Passes.h.inc"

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
    for (FuncOp entry : getGraphEntries(module)) {
      Effects effects(entry, signatures);
      for (NodeOp node : llvm::make_filter_range(entry.getOps<NodeOp>(), isVariable)) {
        VariableOp variable = declareVariable(node, symbols);
        used.insert(variable);
        if (effects.isWritten(variable.getSymNameAttr()) || isDifferentiatedBy(node))
          written.insert(variable);
      }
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
