// Writes loops, branches, integer arithmetic and memory accesses. What is known at compile time is folded
// here, so one generator serves static and dynamic sizes.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

#include <bit>

namespace sluice::codegen {

class Code;

/// A constant or an i64 value. A comparison gives 0 or 1.
class Int {
public:
  Int(int64_t constant = 0) : constant(constant) {}
  Int(Code &code, mlir::Value value);

  std::optional<int64_t> getKnown() const { return value ? std::nullopt : std::optional(constant); }
  bool is(int64_t number) const { return !value && constant == number; }
  /// A power of two that it is known to be a multiple of.
  int64_t getAlignment() const { return int64_t{1} << countZeros(); }
  /// Whether both are one constant or one SSA value.
  bool isSame(Int other) const { return value == other.value && constant == other.constant; }

  friend Int operator+(Int a, Int b);
  friend Int operator-(Int a, Int b);
  friend Int operator*(Int a, Int b);
  /// For numbers that are not negative. Nothing is computed for an empty tensor, so a divisor of 0 counts
  /// as 1.
  friend Int operator/(Int a, Int b);
  friend Int operator%(Int a, Int b);
  friend Int min(Int a, Int b);
  friend Int max(Int a, Int b);
  friend Int compare(mlir::arith::CmpIPredicate predicate, Int a, Int b);
  friend Int select(Int condition, Int a, Int b);

private:
  friend class Code;

  template <typename Op>
  static Int emit(Int a, Int b, int zeros = 0);
  /// Of the lowest bits.
  int countZeros() const { return std::min(value ? zeros : std::countr_zero<uint64_t>(constant), 32); }
  static int countCommonZeros(Int a, Int b) { return std::min(a.countZeros(), b.countZeros()); }

  Code *code = nullptr;
  mlir::Value value;
  int64_t constant = 0;
  int zeros = 0;
};

using Ints = llvm::SmallVector<Int, 4>;
using Values = llvm::SmallVector<mlir::Value>;

/// On a GPU every tensor starts at a multiple of this, which is also the most that a thread loads at once.
inline constexpr int64_t kGpuVectorBytes = 16;

inline Int ceilDiv(Int a, Int b) { return (a + b - 1) / b; }
inline Int operator<(Int a, Int b) { return compare(mlir::arith::CmpIPredicate::slt, a, b); }
inline Int operator<=(Int a, Int b) { return compare(mlir::arith::CmpIPredicate::sle, a, b); }
inline Int isEqual(Int a, Int b) { return compare(mlir::arith::CmpIPredicate::eq, a, b); }
/// Whether 0 <= index < size.
inline Int isInside(Int index, Int size) { return compare(mlir::arith::CmpIPredicate::ult, index, size); }
Int product(llvm::ArrayRef<Int> factors);
/// Whether no size is 0. The sizes of an empty tensor may be too large to multiply.
Int hasElements(llvm::ArrayRef<Int> shape);
/// The row-major coordinates of `position`.
Ints delinearize(Int position, llvm::ArrayRef<Int> sizes);

/// Keeps the module's functions and strings, so that each is declared once.
class Symbols {
public:
  /// `module` is a builtin one for the host, or a `gpu.module`.
  explicit Symbols(mlir::Operation *module) : table(module) {}

  bool isForGpu() const { return !mlir::isa<mlir::ModuleOp>(table.getOp()); }
  /// Its name may get a suffix.
  void insert(mlir::Operation *symbol) { table.insert(symbol); }

  /// Adds a private function with an entry block. Its name may get a suffix.
  mlir::LLVM::LLVMFuncOp define(mlir::Location location, const llvm::Twine &name, mlir::Type result,
                                llvm::ArrayRef<mlir::Type> arguments);
  mlir::LLVM::LLVMFuncOp declare(llvm::StringRef name, mlir::Type result, mlir::TypeRange arguments);
  /// With a final zero, and aligned for any element.
  mlir::LLVM::GlobalOp getString(llvm::StringRef text);
  mlir::LLVM::GlobalOp getWeights();

  struct Version {
    std::string label;
    std::string processor;
    std::string features;
  };
  /// In a portable program, the processor that new functions are for.
  std::optional<Version> version;
  /// The processor's own maximum and minimum keep a NaN, and it has others that skip one.
  bool hasIeeeExtremes = false;

private:
  mlir::SymbolTable table;
  llvm::StringMap<mlir::LLVM::GlobalOp> strings;
};

/// The builder of one function.
class Code : public mlir::ImplicitLocOpBuilder {
public:
  Code(mlir::LLVM::LLVMFuncOp function, Symbols &symbols);

  Int toInt(mlir::Value value) { return {*this, value}; }
  mlir::Value toValue(Int number);
  /// An i1.
  mlir::Value toCondition(Int number);
  mlir::Value getZero(mlir::Type type);
  mlir::Type getPointerType() { return mlir::LLVM::LLVMPointerType::get(getContext()); }

  using LoopBody = llvm::function_ref<Values(Int index, mlir::ValueRange carried)>;
  /// A loop of one known iteration is just its body.
  Values forCarrying(Int begin, Int end, int64_t step, mlir::ValueRange initial, LoopBody body);
  void forEach(Int begin, Int end, int64_t step, llvm::function_ref<void(Int)> body);
  Values ifElse(Int condition, llvm::function_ref<Values()> whenTrue, llvm::function_ref<Values()> whenFalse);
  void ifThen(Int condition, llvm::function_ref<void()> body);

  /// The address `index` elements after `pointer`.
  mlir::Value advance(mlir::Value pointer, mlir::Type element, Int index);
  /// `type` is a scalar or a vector. Lanes that `mask` leaves out are not touched, and load as zeros.
  /// The address is a multiple of the size of `aligned` elements.
  mlir::Value load(mlir::Type type, mlir::Value address, mlir::Value mask = {}, int64_t aligned = 1);
  void store(mlir::Value value, mlir::Value address, mlir::Value mask = {}, int64_t aligned = 1);
  /// Starts to bring a line into the second-level cache. Any address is harmless.
  void prefetch(mlir::Value address);
  /// The same value, with nothing that LLVM could learn about it.
  mlir::Value hide(mlir::Value value);
  /// For a number that many addresses in a loop start from. LLVM would otherwise try every way of regrouping
  /// its terms for each of them, which takes most of the time of a compilation, and would repeat its
  /// divisions in the innermost loop.
  Int hideTerms(Int number) { return number.value ? toInt(hide(number.value)) : number; }
  /// The address of constant zeros.
  mlir::Value getZeros(int64_t bytes);
  /// Stack memory that is made once, at the start of the function.
  mlir::Value reserve(mlir::Type element, int64_t count, unsigned alignment = 8);
  /// Stack memory that holds `values`, each in eight bytes.
  mlir::Value makeArray(mlir::ValueRange values);

  /// Declares the function from the types of this call. A null `result` is void.
  mlir::Value call(llvm::StringRef name, mlir::Type result, mlir::ValueRange arguments);

  Symbols &symbols;

private:
  mlir::LLVM::LLVMFuncOp function;
};

} // namespace sluice::codegen
