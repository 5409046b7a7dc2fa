// Reads a FlatBuffer by the numbers of its fields, and verifies each as it is read.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include "llvm/Support/Endian.h"
#include <flatbuffers/flatbuffers.h>

namespace sluice::tflite {

/// A damaged field reads as an absent one, and the damage is remembered.
struct FlatBuffer {
  /// Only its weights may lie beyond what a FlatBuffer can address.
  explicit FlatBuffer(llvm::StringRef content)
      : content(content),
        verifier(content.bytes_begin(), std::min<size_t>(content.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1),
                 /*max_depth=*/2, /*max_tables=*/kMostTables) {}

  bool check(bool holds) {
    isWhole &= holds;
    return holds;
  }

  /// Tables may be shared, so the size of the file does not bound their number.
  static constexpr flatbuffers::uoffset_t kMostTables = 4'000'000;

  llvm::StringRef content;
  flatbuffers::Verifier verifier;
  bool isWhole = true;
};

class FlatTable {
public:
  /// An absent table, whose fields have their defaults.
  FlatTable() = default;

  /// The table that the offset at `place` leads to.
  FlatTable(FlatBuffer &buffer, const void *place) : buffer(&buffer) {
    const auto *start = static_cast<const uint8_t *>(place);
    flatbuffers::uoffset_t offset = buffer.verifier.VerifyOffset(start - buffer.content.bytes_begin());
    const auto *found = reinterpret_cast<const flatbuffers::Table *>(start + offset);
    if (buffer.check(offset != 0 && found->VerifyTableStart(buffer.verifier) && buffer.verifier.EndTable()))
      table = found;
  }

  explicit operator bool() const { return table != nullptr; }

  template <typename T>
  T getNumber(int field, T fallback = 0) const {
    bool isSound =
        table && buffer->check(table->VerifyField<T>(buffer->verifier, toOffset(field), sizeof(T)));
    return isSound ? table->GetField<T>(toOffset(field), fallback) : fallback;
  }

  template <typename T>
  llvm::ArrayRef<T> getVector(int field) const {
    if (!has(field))
      return {};
    const auto *items = table->GetPointer<const flatbuffers::Vector<T> *>(toOffset(field));
    return buffer->check(buffer->verifier.VerifyVector(items)) ? llvm::ArrayRef(items->data(), items->size())
                                                               : llvm::ArrayRef<T>();
  }

  /// The verifier does not check that numbers of 8 bytes are aligned.
  llvm::ArrayRef<llvm::support::little64_t> getWideVector(int field) const {
    llvm::ArrayRef<int64_t> numbers = getVector<int64_t>(field);
    return {reinterpret_cast<const llvm::support::little64_t *>(numbers.data()), numbers.size()};
  }
  llvm::StringRef getText(int field) const {
    llvm::ArrayRef<char> text = getVector<char>(field);
    return {text.data(), text.size()};
  }

  FlatTable getTable(int field) const {
    return has(field) ? FlatTable(*buffer, table->GetAddressOf(toOffset(field))) : FlatTable();
  }

  std::vector<FlatTable> getTables(int field) const {
    std::vector<FlatTable> tables;
    for (const flatbuffers::uoffset_t &place : getVector<flatbuffers::uoffset_t>(field))
      if (buffer->isWhole)
        tables.emplace_back(*buffer, &place);
    return tables;
  }

  /// For a field that holds a table, a vector or a text.
  bool has(int field) const {
    return table && table->CheckField(toOffset(field)) &&
           buffer->check(table->VerifyOffset(buffer->verifier, toOffset(field)));
  }

private:
  static flatbuffers::voffset_t toOffset(int field) { return flatbuffers::FieldIndexToOffset(field); }

  FlatBuffer *buffer = nullptr;
  const flatbuffers::Table *table = nullptr;
};

} // namespace sluice::tflite
