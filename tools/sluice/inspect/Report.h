// What `sluice inspect` has found, and its two forms.
#pragma once

#include "runtime/formats/Usage.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

namespace sluice::inspect {

struct TensorRow {
  std::string name;
  std::string dtype;
  std::optional<llvm::SmallVector<int64_t>> shape;
  /// Where it comes from: its op, the tensor behind a signature's key, or a variable's key in the checkpoint.
  std::string source;
  /// Of a scalar that is known.
  std::string value;
  runtime::PortScale scale = {};
};

struct SignatureRows {
  std::string key;
  std::vector<TensorRow> inputs;
  std::vector<TensorRow> outputs;
};

struct UnsupportedOp {
  std::string op;
  std::string firstNode;
  int64_t count = 0;
};

struct CommandLine {
  /// `inference` or `training`.
  std::string purpose;
  /// What follows `sluice`.
  std::vector<std::string> arguments;
  /// Why it does not compile. Empty if it does.
  std::string problem;
  std::vector<std::string> notes;
};

struct Report {
  std::string file;
  std::string format;
  bool isText = false;
  std::string tags;
  std::vector<std::string> tagSets;
  int64_t nodeCount = 0;
  int64_t functionCount = 0;
  std::string checkpoint;
  std::vector<SignatureRows> signatures;
  std::vector<TensorRow> inputs;
  std::vector<TensorRow> outputs;
  std::vector<TensorRow> candidates;
  std::vector<TensorRow> losses;
  std::vector<std::string> trainOps;
  std::vector<TensorRow> variables;
  std::vector<UnsupportedOp> unsupported;
  std::vector<CommandLine> commands;
  /// What `--nodes` asks for, or the contents of a checkpoint. The text then shows nothing else.
  std::optional<std::vector<TensorRow>> tensors;
};

TensorRow makeRow(llvm::StringRef name, mlir::TensorType type, llvm::StringRef source);
/// Empty unless `value` is a scalar that is short enough to show.
std::string formatScalar(mlir::ElementsAttr value);

void printText(const Report &report, llvm::raw_ostream &stream);
void printJson(const Report &report, llvm::raw_ostream &stream);

} // namespace sluice::inspect
