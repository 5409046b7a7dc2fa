#include "compiler/graph/Effects.h"
#include "compiler/graph/NodeOrder.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Variables.h"
#include "dialects/common/Warnings.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::graph;

namespace sluice {

#define GEN_PASS_DEF_WARNABOUTSTATEPASS
#include "compiler/graph/Passes.h.inc"

/// The assignment that TensorFlow adds with a variable, or one of a saver's.
static bool onlySetsUp(const Effect &write) {
  NodeOp node = write.node;
  if (!replacesVariable(node))
    return false;
  NodeOp variable = findVariable(node.getInputs().front());
  auto source = skipIdentities(node.getInputs().back()).getDefiningOp<NodeOp>();
  return (variable && node.getName() == (variable.getName() + "/Assign").str()) ||
         (source && has(source, Trait::ReadsCheckpoint));
}

static bool isNamedLikeStep(VariableOp variable) {
  StringRef name = variable.getName().rsplit('/').second;
  name = name.empty() ? variable.getName() : name;
  return name.contains_insensitive("step") || name.contains_insensitive("iter");
}

/// A float scalar may be the rate itself, which need not change.
static bool mayCountSteps(VariableOp variable) {
  TensorType type = variable.getType();
  if (!type.hasStaticShape() || type.getNumElements() != 1)
    return false;
  return type.getElementType().isInteger(32) || type.getElementType().isInteger(64) ||
         (isa<FloatType>(type.getElementType()) && isNamedLikeStep(variable) &&
          !variable.getName().contains("size"));
}

/// The input that holds an optimiser's learning rate, or the whole change of a plain subtraction.
static Value getRate(NodeOp node, SignatureTable &signatures) {
  if (has(node, Trait::Subtracts) || node.getOp() == "ResourceScatterAdd")
    return isa<FloatType>(getElement(node.getInputs().back())) ? node.getInputs().back() : Value();
  const Signature *signature = has(node, Trait::Optimizer) ? signatures.find(node.getOp()) : nullptr;
  for (auto [port, input] :
       llvm::zip(signature ? signature->inputs : ArrayRef<PortSignature>(), node.getInputs()))
    if (port.name == "lr" || port.name == "alpha")
      return input;
  return nullptr;
}

namespace {
struct WarnAboutStatePass : impl::WarnAboutStatePassBase<WarnAboutStatePass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    SignatureTable signatures(&getContext());
    SmallVector<FuncOp> entries = getGraphEntries(getOperation());
    auto effects = llvm::map_to_vector<0>(entries, [&](FuncOp entry) { return Effects(entry, signatures); });
    DenseSet<StringAttr> filled;
    DenseSet<StringAttr> changed;
    for (auto [entry, ofEntry] : llvm::zip_equal(entries, effects)) {
      for (const Effect &effect : ofEntry.getAll()) {
        if (effect.kind == Effect::Writes && replacesVariable(effect.node))
          filled.insert(effect.alias.object);
        if (effect.isWrite() && !entry.getInitializer() && !onlySetsUp(effect))
          changed.insert(effect.alias.object);
      }
    }
    for (FuncOp entry : entries) {
      warnOfEmpty(entry, filled, symbols);
      warnOfFixedStep(entry, changed, symbols, signatures);
    }
    markAllAnalysesPreserved();
  }

  static void warnOfEmpty(FuncOp entry, const DenseSet<StringAttr> &filled, SymbolTable &symbols) {
    llvm::SmallSetVector<VariableOp, 4> empty;
    for (NodeOp node : llvm::make_filter_range(entry.getOps<NodeOp>(), isVariable)) {
      auto variable = symbols.lookup<VariableOp>(getVariableSymbol(node));
      bool isRead = llvm::any_of(node->getUsers(), [](Operation *user) {
        return !isa<NodeOp>(user) || !has(cast<NodeOp>(user), Trait::AsksIfInitialized);
      });
      if (variable && isRead && !variable.getValue() && !filled.contains(variable.getSymNameAttr()) &&
          !variable->hasAttr(kSettableAttribute))
        empty.insert(variable);
    }
    if (empty.empty())
      return;
    VariableOp first = empty.front();
    InFlightDiagnostic warning = warn(first.getLoc(), "empty-variable");
    warning << "entry '" << entry.getName() << "' reads the variable '" << getVariableName(first.getName())
            << "'";
    if (empty.size() > 1)
      warning << " and " << empty.size() - 1 << " more";
    warning
        << ", which nothing fills; give a --checkpoint that holds it, name its initializer with --init, or "
           "start the program with --restore";
  }

  static void warnOfFixedStep(FuncOp entry, const DenseSet<StringAttr> &changed, SymbolTable &symbols,
                              SignatureTable &signatures) {
    DenseSet<Operation *> seen[2];
    DenseSet<Operation *> reported;
    for (NodeOp update : entry.getOps<NodeOp>()) {
      Value rate = update.getInputs().empty() ? Value() : getRate(update, signatures);
      // Where the rate cannot be told from the gradient, only the name marks a step.
      bool needsName = !has(update, Trait::Optimizer);
      for (SmallVector<Value> pending(rate ? 1 : 0, rate); !pending.empty();) {
        auto node = pending.pop_back_val().getDefiningOp<NodeOp>();
        if (!node || !seen[needsName].insert(node).second)
          continue;
        llvm::append_range(pending, node.getInputs());
        auto step = isVariable(node) ? symbols.lookup<VariableOp>(getVariableSymbol(node)) : nullptr;
        if (step && mayCountSteps(step) && (!needsName || isNamedLikeStep(step)) &&
            !changed.contains(step.getSymNameAttr()) && !step->hasAttr(kSettableAttribute) &&
            reported.insert(step).second)
          warn(update.getLoc(), "stuck-rate")
              << "entry '" << entry.getName() << "' updates weights in " << describeNode(update)
              << " at a rate that depends on the step variable '" << getVariableName(step.getName())
              << "', which no entry advances, so the rate never changes; pass it to minimize as global_step, "
                 "or "
                 "--feed it";
      }
    }
  }
};
} // namespace

} // namespace sluice
