// The signatures of TensorFlow's ops, from signatures.txt: ports, attributes and their defaults.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/StringMap.h"

namespace sluice::graph {

/// A named input or output, which may stand for a list of tensors.
struct PortSignature {
  llvm::StringRef name;
  /// The attribute that holds the length of a list of one type, if any.
  llvm::StringRef countAttribute;
  /// The attribute that holds the type or a list of types; if empty, the type is `fixedType`.
  llvm::StringRef typeAttribute;
  mlir::Type fixedType;
  bool isRef = false;

  /// The element type of each tensor. Empty if the settings that decide them are missing or absurd.
  std::optional<llvm::SmallVector<mlir::Type>> expand(mlir::DictionaryAttr settings) const;
};

struct AttributeSignature {
  llvm::StringRef name;
  /// As TensorFlow spells it: `int`, `list(shape)`.
  llvm::StringRef kind;
  /// Null if the attribute is required.
  mlir::Attribute defaultValue;

  bool admits(mlir::Attribute value) const;
};

struct Signature {
  llvm::SmallVector<PortSignature> inputs;
  llvm::SmallVector<PortSignature> outputs;
  llvm::SmallVector<AttributeSignature> attributes;
  bool isStateful = false;
};

/// The element types of all the tensors of `ports`, if the settings decide them.
std::optional<llvm::SmallVector<mlir::Type>> expandPorts(llvm::ArrayRef<PortSignature> ports,
                                                         mlir::DictionaryAttr settings);

/// Parses each row when it is first asked for.
class SignatureTable {
public:
  explicit SignatureTable(mlir::MLIRContext *context);

  /// Null for an op that TensorFlow does not define.
  const Signature *find(llvm::StringRef op);

private:
  mlir::MLIRContext *context;
  llvm::StringMap<llvm::StringRef> rows;
  llvm::StringMap<Signature> parsed;
};

} // namespace sluice::graph
