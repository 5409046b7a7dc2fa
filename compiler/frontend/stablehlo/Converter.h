// Turns StableHLO's functions into those of `graph`. Where TensorFlow has an op of the same meaning, or one
// of its `Xla` ops, that is used.
#pragma once

#include "compiler/graph/NodeBuilder.h"

#include "llvm/ADT/SetVector.h"

namespace sluice::stablehlo {

class ModuleConverter {
public:
  /// `calledFunctions` are those of TensorFlow that the module may call back.
  ModuleConverter(mlir::ModuleOp source, mlir::SymbolTable &symbols, graph::SignatureTable &signatures,
                  llvm::ArrayRef<mlir::Attribute> calledFunctions);

  /// Its last `inputs` arguments are the caller's. Before them come the platform, if given, and tokens.
  graph::FuncOp convertMain(std::optional<int64_t> platform, size_t inputs);
  /// Null after an error.
  graph::FuncOp convertFunction(llvm::StringRef name);
  graph::FuncOp addFunction(const llvm::Twine &name);

  void fail(const llvm::Twine &message) { problem = problem.empty() ? message.str() : problem; }

  /// The first error. After it the converter goes on without regard to validity.
  std::string problem;
  graph::SignatureTable &signatures;
  llvm::ArrayRef<mlir::Attribute> calledFunctions;
  /// Of the regions and the calls that are being converted.
  int depth = 0;

private:
  mlir::SymbolTable &symbols;
  llvm::StringMap<mlir::Operation *> sources;
  llvm::StringMap<graph::FuncOp> converted;
};

/// Fills one function. It stands at one op of the source at a time, which the methods refer to.
class BodyConverter {
public:
  using Values = llvm::SmallVector<mlir::Value>;
  using Settings = llvm::ArrayRef<mlir::NamedAttribute>;

  BodyConverter(ModuleConverter &module, const llvm::Twine &name);

  /// The function takes the region's arguments, and then `captures`, which it also returns if it
  /// `keepsCaptures`.
  graph::FuncOp convert(mlir::Region &region, llvm::ArrayRef<mlir::Value> captures = {},
                        bool keepsCaptures = false);
  mlir::Value addArgument(mlir::Type type);
  graph::FuncOp finish(mlir::ValueRange results);

  /// It has all of the op's attributes that its signature names, and `settings`.
  Values addAll(llvm::StringRef kind, mlir::ValueRange inputs, Settings settings = {});
  mlir::Value add(llvm::StringRef kind, mlir::ValueRange inputs, Settings settings = {});
  /// A node that runs functions, or one without a signature. It runs for its effects if `hasEffects`.
  Values addCall(llvm::StringRef kind, mlir::ValueRange inputs, mlir::TypeRange results, Settings settings,
                 bool hasEffects);
  mlir::Value addConstant(mlir::ElementsAttr value);
  mlir::Value addIntegers(llvm::ArrayRef<int64_t> numbers);
  mlir::Value addInteger(int64_t number, unsigned bits = 64);
  mlir::Value convert(mlir::Value value, mlir::Type element);

  mlir::Value lookup(mlir::Value source);
  /// What the op's operands have become. A missing one is an error.
  mlir::Value operand(size_t index);
  Values operands(size_t first = 0);
  mlir::RankedTensorType operandType(size_t index = 0);
  mlir::RankedTensorType resultType(size_t index = 0);
  /// The op's attributes. A missing one is an error.
  int64_t integer(llvm::StringRef name);
  llvm::SmallVector<int64_t> integers(llvm::StringRef name);
  mlir::Value list(llvm::StringRef name) { return addIntegers(integers(name)); }
  llvm::StringRef text(llvm::StringRef name);
  /// One of the op's regions, which captures nothing but constants.
  mlir::Attribute computation(size_t region = 0);

  Values fail(const llvm::Twine &message);

  ModuleConverter &module;
  mlir::Operation *op = nullptr;
  graph::FuncOp function;
  graph::NodeBuilder nodes;
  mlir::Builder builder;

private:
  std::string makeName();
  mlir::RankedTensorType checkRanked(mlir::Type type);

  llvm::DenseMap<mlir::Value, mlir::Value> values;
  llvm::StringMap<int> nameCounts;
};

/// Whether calling the function may do more than give its results.
bool hasEffects(graph::FuncOp function);

/// These give the results of the op at which `body` stands.
BodyConverter::Values convertOp(BodyConverter &body);
BodyConverter::Values convertCustomCall(BodyConverter &body);
BodyConverter::Values convertComposite(BodyConverter &body);
BodyConverter::Values convertCall(BodyConverter &body, llvm::StringRef callee);
BodyConverter::Values convertWhile(BodyConverter &body);
BodyConverter::Values convertBranch(BodyConverter &body);
/// A node with the op's operands and attributes, which is reported as unsupported under this name.
BodyConverter::Values convertUnknown(BodyConverter &body, const llvm::Twine &name);

} // namespace sluice::stablehlo
