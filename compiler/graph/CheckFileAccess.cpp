#include "compiler/graph/Effects.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Pipelines.h"
#include "compiler/graph/Variables.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;
using namespace sluice::graph;

namespace sluice {

#define GEN_PASS_DEF_CHECKFILEACCESSPASS
#include "compiler/graph/Passes.h.inc"

static bool writesFiles(NodeOp node) {
  return node.getOp() == "SaveV2" || node.getOp() == "MergeV2Checkpoints" ||
         (node.getOp() == "PrintV2" && getTextSetting(node, "output_stream").starts_with("file://"));
}

/// The input that names the files which a node reads, or the queue of their names. Null if it reads none.
static Value findNames(NodeOp node) {
  StringRef op = node.getOp();
  op.consume_back("V2");
  size_t input = node.getInputs().size();
  if (llvm::is_contained<StringRef>(
          {"ReadFile", "Restore", "FixedLengthRecordDataset", "TFRecordDataset", "TextLineDataset"}, op))
    input = 0;
  else if (op == "InitializeTableFromTextFile" || op.starts_with("ReaderRead"))
    input = 1;
  return input < node.getInputs().size() ? node.getInputs()[input] : Value();
}

namespace {
/// Finds the values that may hold text of the model's own choosing.
class OwnText {
public:
  explicit OwnText(ModuleOp module) {
    SignatureTable signatures(module.getContext());
    SymbolTable symbols(module);
    for (FuncOp entry : getGraphEntries(module))
      addEntry(entry, signatures, symbols);
    while (!pending.empty()) {
      Place place = pending.pop_back_val();
      for (Place next : flows.lookup(place))
        mark(next);
    }
  }

  bool mayBeIn(Value value) const { return marked.contains(getPlace(value)); }

private:
  /// A node, a function's arguments, or the symbol of an object.
  using Place = const void *;

  static Place getPlace(Value value) {
    Operation *node = value.getDefiningOp();
    return node ? node : value.getParentBlock()->getParentOp();
  }

  void mark(Place place) {
    if (marked.insert(place).second)
      pending.push_back(place);
  }

  /// Numbers can be turned into any text, so what counts is a string with no input above it.
  static bool makesText(NodeOp node) {
    auto isString = [](Value value) { return isa<StringType>(getElement(value)); };
    auto carriesText = [](Value value) {
      return isa<StringType, ResourceType, VariantType>(getElement(value));
    };
    return llvm::any_of(node.getOutputs(), isString) && llvm::none_of(node.getInputs(), carriesText) &&
           !findDeclared(node) && !node.getSettings().contains(kBoundSetting);
  }

  void addEntry(FuncOp entry, SignatureTable &signatures, const SymbolTable &symbols) {
    Effects effects(entry, signatures);
    for (NodeOp node : entry.getOps<NodeOp>()) {
      if (makesText(node))
        mark(node);
      for (Value input : node.getInputs()) {
        flows[getPlace(input)].push_back(node);
        for (const Alias &alias : effects.getAliases(input)) {
          flows[alias.object.getAsOpaquePointer()].push_back(getPlace(input));
          flows[node].push_back(alias.object.getAsOpaquePointer());
        }
      }
      if (auto variable = isVariable(node) ? symbols.lookup<VariableOp>(getVariableSymbol(node)) : nullptr;
          variable && variable.getValue() && isa<StringType>(variable.getType().getElementType()))
        mark(variable.getSymNameAttr().getAsOpaquePointer());
      if (auto stage = symbols.lookup<FuncOp>(getStageFunction(node))) {
        flows[node].push_back(stage);
        for (Value result : cast<ReturnOp>(stage.getBody()->getTerminator()).getValues())
          flows[getPlace(result)].push_back(node);
      }
    }
  }

  DenseMap<Place, SmallVector<Place, 2>> flows;
  DenseSet<Place> marked;
  SmallVector<Place> pending;
};

struct CheckFileAccessPass : impl::CheckFileAccessPassBase<CheckFileAccessPass> {
  using CheckFileAccessPassBase::CheckFileAccessPassBase;

  /// One message of each kind is enough for an entry.
  void runOnOperation() override {
    std::optional<OwnText> ownText;
    auto opensOwnFiles = [&](NodeOp node) {
      Value names = findNames(node);
      return names && (ownText ? *ownText : ownText.emplace(getOperation())).mayBeIn(names);
    };
    for (FuncOp entry : getGraphEntries(getOperation())) {
      auto nodes = entry.getOps<NodeOp>();
      if (auto reader = llvm::find_if(nodes, opensOwnFiles); reader != nodes.end())
        emitWarning((*reader).getLoc())
            << describeNode(*reader) << " opens files that the model names itself";
      if (auto writer = llvm::find_if(nodes, writesFiles); writer != nodes.end())
        reportWrite(*writer);
    }
    markAllAnalysesPreserved();
  }

  void reportWrite(NodeOp node) {
    if (allowsWrites) {
      emitWarning(node.getLoc()) << describeNode(node) << " writes files";
      return;
    }
    emitNodeError(node) << "it writes files; if you trust the model, add --allow-file-writes";
    signalPassFailure();
  }
};
} // namespace

} // namespace sluice
