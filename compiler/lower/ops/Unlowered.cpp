// The ops that have a record, but no lowering.
#include "compiler/lower/OpRecord.h"

using namespace mlir;

namespace sluice::lower {

/// `prune` and `structure` take these apart.
ArrayRef<OpRecord> getStructuralOps() {
  using enum Trait;
  static constexpr StringLiteral kCallNote = "A function may not call itself";
  static constexpr StringLiteral kMergeNote = "If several inputs are live, it takes the first";
  static constexpr OpRecord kOps[] = {
      {"BatchFunction", nullptr, Calls | Heavy, "Each call runs by itself, and is not joined with others"},
      {"Case", nullptr},
      {"ControlTrigger", nullptr, NoOp},
      {"Enter", nullptr, View | Heavy},
      {"Exit", nullptr, View},
      {"If", nullptr},
      {"Merge", nullptr, View, kMergeNote},
      {"NextIteration", nullptr, View},
      {"PartitionedCall", nullptr, Calls | Heavy, kCallNote},
      {"Placeholder", nullptr, PassesText | Placeholder},
      {"PlaceholderV2", nullptr, PassesText | Placeholder},
      {"RefEnter", nullptr, View | Heavy | aliasOf("Enter")},
      {"RefExit", nullptr, View | aliasOf("Exit")},
      {"RefMerge", nullptr, View | aliasOf("Merge"), kMergeNote},
      {"RefNextIteration", nullptr, View | aliasOf("NextIteration")},
      {"RefSwitch", nullptr, takesRanks({}, 0) | View | aliasOf("Switch")},
      {"StatefulPartitionedCall", nullptr, Calls | Heavy | aliasOf("PartitionedCall"), kCallNote},
      {"StatelessCase", nullptr, aliasOf("Case")},
      {"StatelessIf", nullptr, aliasOf("If")},
      {"StatelessWhile", nullptr, Heavy | aliasOf("While")},
      {"Switch", nullptr, takesRanks({}, 0) | View},
      {"SymbolicGradient", nullptr},
      {"While", nullptr, Heavy},
      {"XlaIf", nullptr, aliasOf("If")},
      {"XlaWhile", nullptr, Heavy | aliasOf("While")},
      {"_If", nullptr, aliasOf("If")},
      {"_SwitchN", nullptr},
      {"_UnaryOpsComposition", nullptr},
      {"_While", nullptr, Heavy | aliasOf("While")},
  };
  return kOps;
}

/// The binding of checkpoints and the guesses of `sluice inspect` have to know what these are for.
ArrayRef<OpRecord> getUnsupportedOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"CloseSummaryWriter", nullptr, Unsupported | Housekeeping},
      {"CreateSummaryDbWriter", nullptr, Unsupported | Housekeeping},
      {"CreateSummaryFileWriter", nullptr, Unsupported | Housekeeping},
      {"FlushSummaryWriter", nullptr, Unsupported | Housekeeping},
      {"InitializeTableFromDataset", nullptr, Unsupported | UsesTable | FillsTable},
      {"Restore", nullptr, Unsupported | ReadsCheckpoint | readsFilesIn(0) | Housekeeping},
      {"RestoreSlice", nullptr, Unsupported | ReadsCheckpoint | Housekeeping},
      {"Save", nullptr, Unsupported | Housekeeping},
      {"SaveSlices", nullptr, Unsupported | Housekeeping},
      {"SummaryWriter", nullptr, Unsupported | Housekeeping},
      {"TensorSummary", nullptr, Unsupported | Housekeeping},
      {"WriteAudioSummary", nullptr, Unsupported | Housekeeping},
      {"WriteGraphSummary", nullptr, Unsupported | Housekeeping},
      {"WriteHistogramSummary", nullptr, Unsupported | Housekeeping},
      {"WriteImageSummary", nullptr, Unsupported | Housekeeping},
      {"WriteRawProtoSummary", nullptr, Unsupported | Housekeeping},
      {"WriteScalarSummary", nullptr, Unsupported | Housekeeping},
      {"WriteSummary", nullptr, Unsupported | Housekeeping},
  };
  return kOps;
}

} // namespace sluice::lower
