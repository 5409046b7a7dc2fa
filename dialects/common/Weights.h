// Constant tensors as attributes. Small ones are spelt out in the IR; large ones only refer to their bytes.
//
// A large one may also be lazy: a recipe that computes it from others. A filter that is scaled and then
// packed is two recipes over the bytes of the model's file, and exists only while the linker writes it out.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

#include <functional>
#include <memory>

namespace sluice {

/// The bytes of a constant, in row-major order with one byte per bool.
struct ConstantBytes {
  /// One element if `splat`, else all of them. The address need not be aligned.
  llvm::ArrayRef<char> bytes;
  bool splat = false;
  /// Set if the bytes had to be made; otherwise they last as long as the attribute's context.
  std::shared_ptr<const void> owner;
};

/// Makes a constant of numeric `type` from all its `bytes`. A large one is not copied: it keeps `owner`
/// alive, and shows in dumps under a name made from `name`.
mlir::ElementsAttr makeConstant(mlir::RankedTensorType type, llvm::ArrayRef<char> bytes,
                                std::shared_ptr<const void> owner, llvm::StringRef name);

/// Whether the compiler may work out one more constant of so many bytes. A small file could else make it fill
/// any memory. They may take 1 GiB in all, and eight times the bytes of the other constants.
[[nodiscard]] bool affordConstant(mlir::MLIRContext *context, int64_t bytes);

struct Recipe {
  llvm::SmallVector<mlir::ElementsAttr> inputs;
  /// Equal formulas give equal bytes for equal inputs.
  std::string formula;
  /// It may run on any thread, and more than once.
  std::function<ConstantBytes()> compute;
};

/// While it lives, constants may be lazy. Their recipes may hold ops, so they have to go before the context
/// does.
class LazyConstants {
public:
  explicit LazyConstants(mlir::MLIRContext *context);
  LazyConstants(const LazyConstants &) = delete;
  LazyConstants &operator=(const LazyConstants &) = delete;
  ~LazyConstants();

private:
  mlir::MLIRContext *context;
};

/// Whether a constant of `type` that is computed from `inputs` is better left lazy.
bool isWorthDeferring(mlir::RankedTensorType type, llvm::ArrayRef<mlir::ElementsAttr> inputs);
/// Requires `isWorthDeferring`.
mlir::ElementsAttr makeLazyConstant(mlir::RankedTensorType type, Recipe recipe, llvm::StringRef name);
/// What an equal recipe has made before, or null. A weight that is folded in several places is so stored
/// once.
mlir::ElementsAttr findMadeConstant(mlir::MLIRContext *context, const Recipe &recipe);
/// Empty if the constant is not lazy.
llvm::ArrayRef<mlir::ElementsAttr> getRecipeInputs(mlir::ElementsAttr constant);
/// Computes a lazy constant for good, so that reading it again costs nothing.
void materialize(mlir::ElementsAttr constant);
void materializeAll(mlir::Operation *root);

/// Constants with the same digest have the same bytes. It computes no lazy one.
using Digest = std::pair<uint64_t, uint64_t>;
Digest getDigest(mlir::ElementsAttr constant);

/// A vector of i8.
mlir::ElementsAttr makeByteConstant(mlir::MLIRContext *context, llvm::StringRef bytes,
                                    std::shared_ptr<const void> owner, llvm::StringRef name);

/// All the bytes of a constant, also of a splat.
std::string copyBytes(mlir::ElementsAttr constant);

/// Makes a constant that repeats the bytes of one element.
mlir::ElementsAttr makeSplatConstant(mlir::RankedTensorType type, llvm::ArrayRef<char> element);

/// The same bytes, under a type with as many of the same elements.
mlir::ElementsAttr retype(mlir::ElementsAttr constant, mlir::RankedTensorType type);

/// False for a constant that was read from a dump made without its weights.
bool hasBytes(mlir::ElementsAttr constant);

/// Requires `hasBytes(constant)`. It computes a lazy constant anew each time.
ConstantBytes getBytes(mlir::ElementsAttr constant);

/// Frees the bytes of all large constants in the context but those that `root` holds.
void releaseUnusedConstants(mlir::Operation *root);

} // namespace sluice
