// What a TensorFlow Lite file says. All of it points into the file.
#pragma once

#include "compiler/frontend/tflite/FlatTable.h"
#include "compiler/support/Files.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/Endian.h"

namespace sluice::tflite {

/// An integer `q` stands for `(q - zeroPoint) * scale`. Several scales lie along `axis`.
struct Quantization {
  bool operator==(const Quantization &) const = default;

  llvm::ArrayRef<float> scales;
  llvm::ArrayRef<llvm::support::little64_t> zeroPoints;
  int32_t axis = 0;
};

/// Each run of `size` weights along the last axis has a scale and perhaps a zero point, which other tensors
/// hold.
struct Blocks {
  int32_t scales;
  int32_t zeroPoints;
  int32_t size;
};

struct TensorInfo {
  bool isQuantized() const { return !quantization.scales.empty(); }

  llvm::StringRef name;
  /// Null for a type that is not supported.
  mlir::Type element;
  /// Two of its elements share a byte.
  bool isInt4 = false;
  llvm::ArrayRef<int32_t> shape;
  /// Empty, or the shape with -1 for the sizes that may vary.
  llvm::ArrayRef<int32_t> shapeSignature;
  /// Of a constant.
  llvm::StringRef bytes;
  Quantization quantization;
  std::optional<Blocks> blocks;
  FlatTable sparsity;
  /// It is the state of a fused recurrent operator, which lasts from call to call.
  bool isVariable = false;
};

/// An optional input that is left out.
inline constexpr int32_t kNoTensor = -1;

struct Operator {
  int32_t code = 0;
  llvm::StringRef customName;
  llvm::ArrayRef<int32_t> inputs;
  llvm::ArrayRef<int32_t> outputs;
  FlatTable options;
  llvm::StringRef customOptions;
};

struct Subgraph {
  std::vector<TensorInfo> tensors;
  llvm::ArrayRef<int32_t> inputs;
  llvm::ArrayRef<int32_t> outputs;
  std::vector<Operator> operators;
};

struct Port {
  llvm::StringRef key;
  int32_t tensor = 0;
};

struct Signature {
  llvm::StringRef key;
  uint32_t subgraph = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// The numbers of its tensors, and those of its signatures' subgraphs, are within their bounds.
struct Model {
  MappedFile file;
  std::unique_ptr<FlatBuffer> buffer;
  std::vector<Subgraph> subgraphs;
  /// A file without any gets `main`, with the names of the first subgraph's tensors.
  std::vector<Signature> signatures;
};

inline constexpr llvm::StringLiteral kDamaged = "the file is damaged, or has been cut short";

llvm::Expected<Model> readModel(const MappedFile &file, mlir::MLIRContext *context);

/// By its number in the format's `TensorType`. Null for one that is not supported.
mlir::Type getElementType(int8_t code, mlir::MLIRContext *context);

/// The value of a constant, which is dense even if the file's is not.
llvm::Expected<mlir::ElementsAttr> readConstant(const TensorInfo &tensor, const MappedFile &file);

} // namespace sluice::tflite
