#include "compiler/lower/OpList.h"

#include "compiler/lower/OpTable.h"

#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace sluice::lower {

/// `prune` and `structure` take these apart, so they have no rows.
static constexpr std::pair<StringLiteral, StringLiteral> kGraphOps[] = {
    {"Case", ""},
    {"ControlTrigger", ""},
    {"Enter", ""},
    {"Exit", ""},
    {"If", ""},
    {"Merge", "Of several live inputs it takes the first"},
    {"NextIteration", "A loop's variable keeps its rank"},
    {"PartitionedCall", "A function may not call itself"},
    {"Placeholder", ""},
    {"PlaceholderV2", ""},
    {"RefEnter", ""},
    {"RefExit", ""},
    {"RefMerge", "Of several live inputs it takes the first"},
    {"RefNextIteration", "A loop's variable keeps its rank"},
    {"RefSwitch", ""},
    {"StatefulPartitionedCall", "A function may not call itself"},
    {"StatelessCase", ""},
    {"StatelessIf", ""},
    {"StatelessWhile", "A loop's variable keeps its rank"},
    {"Switch", ""},
    {"SymbolicGradient", ""},
    {"While", "A loop's variable keeps its rank"},
};

static constexpr StringLiteral kInternalOps[] = {"_ClipByGlobalNorm", "_CustomGradient", "_Extern",
                                                 "_Gradient",         "_LearningRate",   "_Loss",
                                                 "_MergeRows",        "_Watch"};

/// The other names that differ by more than a version.
static constexpr std::pair<StringLiteral, StringLiteral> kSynonyms[] = {
    {"Inv", "Reciprocal"},
    {"InvGrad", "ReciprocalGrad"},
    {"Mod", "TruncateMod"},
    {"ParallelDynamicStitch", "DynamicStitch"},
    {"RealDiv", "Div"},
    {"Rint", "Round"},
    {"StatefulPartitionedCall", "PartitionedCall"},
    {"StatelessCase", "Case"},
    {"StatelessIf", "If"},
    {"StatelessWhile", "While"},
};

static constexpr StringLiteral kNoOps[] = {
    "ControlTrigger", "DeepCopy",     "DisableCopyOnRead",      "GuaranteeConst",  "Identity",    "IdentityN",
    "LoopCond",       "NoOp",         "PlaceholderWithDefault", "PreventGradient", "RefIdentity", "Snapshot",
    "StackClose",     "StopGradient", "TensorArrayClose"};

static StringRef dropVersion(StringRef op) {
  StringRef stem = op.rtrim("0123456789");
  return stem != op && stem.consume_back("V") ? stem : op;
}

/// What all versions and names of an op have in common.
static StringRef getStem(StringRef op, const llvm::StringMap<StringRef> &versioned) {
  for (auto [synonym, original] : kSynonyms)
    if (op == synonym)
      return original;
  StringRef stem = dropVersion(op);
  for (StringRef prefix : {"Ref", "Batch"})
    // Unlike the other ops that start with `Batch`, this one takes more than the op without it.
    if (StringRef rest = stem; rest.consume_front(prefix) && rest != "MatMul" && versioned.contains(rest))
      return rest;
  return stem;
}

static void classify(MutableArrayRef<ListedOp> ops) {
  llvm::StringMap<StringRef> oldest;
  for (const ListedOp &op : ops)
    if (StringRef &name = oldest[dropVersion(op.name)]; name.empty() || op.name < name)
      name = op.name;
  for (ListedOp &op : ops) {
    StringRef original = oldest.lookup(getStem(op.name, oldest));
    if (llvm::is_contained(kNoOps, dropVersion(op.name))) {
      op.kind = OpKind::NoOp;
    } else if (!original.empty() && original != op.name) {
      op.kind = OpKind::Alias;
      op.original = original;
    }
  }
}

std::vector<ListedOp> listOps() {
  std::vector<ListedOp> ops;
  for (auto [name, note] : kGraphOps)
    ops.push_back({name, "Control flow, calls and inputs", note});
  for (const Family &family : getFamilies())
    for (const Lowering &row : family.getRows())
      if (!llvm::is_contained(kInternalOps, row.op))
        ops.push_back({row.op, family.title, row.note});
  std::ranges::sort(ops, std::less(), [](const ListedOp &op) { return std::pair(op.family, op.name); });
  classify(ops);
  return ops;
}

} // namespace sluice::lower
