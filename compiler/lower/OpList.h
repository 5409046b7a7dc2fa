// Every op that can be compiled, as users are told of them.
#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <vector>

namespace sluice::lower {

struct OpRecord;

struct Family {
  llvm::StringLiteral title;
  llvm::ArrayRef<OpRecord> (*getRecords)();
};

llvm::ArrayRef<Family> getFamilies();

/// Lets the `graph` dialect answer questions about the traits of ops.
void registerOpRecords(mlir::DialectRegistry &registry);

enum class OpKind : uint8_t {
  Distinct,
  /// Another version or name of a listed op.
  Alias,
  /// It computes nothing, or hands its inputs on.
  NoOp,
};

struct ListedOp {
  llvm::StringRef name;
  llvm::StringRef family;
  llvm::StringRef note;
  OpKind kind = OpKind::Distinct;
  /// Of an alias: the op that is counted in its place.
  llvm::StringRef original;
  bool isHeavy = false;
};

/// By family, then by name. It has the ops that graph passes take apart, and not those that they add.
std::vector<ListedOp> listOps();

} // namespace sluice::lower
