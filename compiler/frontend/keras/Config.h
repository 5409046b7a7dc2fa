// A place in the JSON that describes a model. What is missing, or of another kind, reads as the fallback.
#pragma once

#include "compiler/support/Errors.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/JSON.h"

namespace sluice::keras {

/// As Python writes it, with `NaN` and `Infinity`.
llvm::Expected<llvm::json::Value> parseJson(llvm::StringRef text);

class Config {
public:
  Config() = default;
  /// It looks through the wrappers of tuples and of NumPy's arrays.
  explicit Config(const llvm::json::Value *value);

  /// Whether it is there, and not null.
  explicit operator bool() const { return value && !value->getAsNull(); }
  bool isList() const { return value && value->getAsArray(); }
  bool isObject() const { return value && value->getAsObject(); }
  bool isText() const { return value && value->getAsString(); }
  bool isFlag() const { return value && value->getAsBoolean(); }
  bool isNumber() const;

  Config operator[](llvm::StringRef key) const;
  Config operator[](size_t index) const;
  /// Of a list, or of an object in the order of its keys.
  llvm::SmallVector<Config, 4> items() const;
  llvm::SmallVector<llvm::StringRef> keys() const;
  /// This if it is there, and else `other`.
  Config orElse(Config other) const { return *this ? *this : other; }

  llvm::StringRef text(llvm::StringRef fallback = "") const;
  bool flag(bool fallback = false) const;
  double number(double fallback = 0) const;
  /// It is clamped to the range of int32.
  int64_t integer(int64_t fallback = 0) const;
  int64_t wideInteger() const { return value ? value->getAsInteger().value_or(0) : 0; }
  /// Of a list, however it is nested, or of one number. A null among them is -1.
  llvm::SmallVector<int64_t> integers() const;
  /// Exactly `count`. One number, or else the fallback, stands for them all.
  llvm::SmallVector<int64_t> integers(size_t count, int64_t fallback) const;
  /// All that nested lists hold, in their order.
  llvm::SmallVector<Config, 4> leaves() const;

private:
  const llvm::json::Value *value = nullptr;
};

} // namespace sluice::keras
