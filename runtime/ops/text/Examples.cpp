// The protocol buffers Example and SequenceExample. One op finds the features that are wanted, still
// serialized, and others decode those of one key. So each example is searched once, however many keys it has.
#include "runtime/ops/text/Text.h"

#include <cinttypes>
#include <numeric>

using namespace sluice::runtime;

/// Calls `visit` with each field of that number which has a length, until it gives false. False if that has
/// happened, or the message is malformed.
template <typename Visitor>
static bool forEachPart(std::string_view message, uint64_t number, Visitor visit) {
  WireReader reader(message);
  for (WireReader::Field field; reader.readField(field);)
    if (field.number == number && field.bytes.data() && !visit(field.bytes))
      return false;
  return !reader.hasFailed();
}

/// Takes a vector of examples, one of keys, and the number of the field that holds their map. Gives a row for
/// each key, with each example's value, and a matrix of bools that tells which are present.
SLUICE_OP(example_find) {
  int64_t examples = call.getInput(0).shape[0];
  int64_t keyCount = call.getInput(1).shape[0];
  auto *memory = reinterpret_cast<int64_t *>(call.context.getScratch(keyCount * int64_t{sizeof(int64_t)}));
  if (!memory)
    return false;
  std::span<int64_t> sortedKeys(memory, keyCount);
  auto getKey = [&](int64_t key) { return call.text(1, key); };
  std::iota(sortedKeys.begin(), sortedKeys.end(), 0);
  std::ranges::sort(sortedKeys, {}, getKey);

  std::span<StringHandle> values = call.output<StringHandle>(0);
  std::span<bool> present = call.output<bool>(1);
  std::ranges::fill(values, 0);
  std::ranges::fill(present, false);
  for (int64_t example = 0; example < examples; ++example) {
    bool hasMemory = true;
    auto visitEntry = [&](std::string_view entry) {
      std::string_view name;
      std::string_view value;
      WireReader reader(entry);
      for (WireReader::Field field; reader.readField(field);)
        if (field.number == 1 || field.number == 2)
          (field.number == 1 ? name : value) = field.bytes;
      for (int64_t key : std::ranges::equal_range(sortedKeys, name, {}, getKey)) {
        present[key * examples + example] = true;
        hasMemory = hasMemory && call.makeString(value, values[key * examples + example]);
      }
      return hasMemory && !reader.hasFailed();
    };
    auto visitMap = [&](std::string_view map) { return forEachPart(map, 1, visitEntry); };
    if (!forEachPart(call.text(0, example), call.integer(2), visitMap))
      return hasMemory && call.fail(SLUICE_INVALID_ARGUMENT, "%s is not a serialized example",
                                    quote(call.text(0, example)).text());
  }
  return true;
}

namespace {
/// The first inputs of the ops that decode: a vector of what one key has in each example, and that key.
enum FeatureInput : uint8_t { Features, Key };

/// The fields of a Feature, of which it has at most one.
enum FeatureKind : uint8_t { BytesList = 1, FloatList = 2, Int64List = 3 };

/// Decodes features to the type of output 0.
class FeatureReader {
public:
  explicit FeatureReader(Call &call) : call(call), dtype(call.getOutput(0).dtype) {}

  /// Adds the number of a feature's values to `count`. False if it has failed the call.
  bool measure(int64_t index, int64_t &count) {
    return read(index, [&](const WireReader::Field &) { ++count; });
  }

  /// Writes the values of a feature that has been measured to output 0, from `position` on.
  bool store(int64_t index, int64_t position) {
    void *values = call.getOutput(0).data;
    bool hasMemory = true;
    read(index, [&](const WireReader::Field &item) {
      if (dtype == SLUICE_STRING)
        hasMemory = hasMemory && call.makeString(item.bytes, static_cast<StringHandle *>(values)[position++]);
      else if (dtype == SLUICE_FLOAT32)
        static_cast<uint32_t *>(values)[position++] = static_cast<uint32_t>(item.value);
      else
        static_cast<uint64_t *>(values)[position++] = item.value;
    });
    return hasMemory;
  }

private:
  FeatureKind getKind() const {
    if (dtype == SLUICE_STRING)
      return BytesList;
    return dtype == SLUICE_FLOAT32 ? FloatList : Int64List;
  }

  template <typename Visitor>
  bool read(int64_t index, Visitor visit) {
    WireReader reader(call.text(Features, index));
    bool isWellFormed = true;
    for (WireReader::Field list; isWellFormed && reader.readField(list);) {
      if (list.number != getKind())
        return call.fail(SLUICE_INVALID_ARGUMENT, "the feature %s must hold %s, but holds another type",
                         quote(call.text(Key)).text(), getDTypeName(dtype));
      isWellFormed = readList(list.bytes, visit);
    }
    return (isWellFormed && !reader.hasFailed()) ||
           call.fail(SLUICE_INVALID_ARGUMENT, "the feature %s is malformed", quote(call.text(Key)).text());
  }

  /// Numbers may have a field each, or be packed into one.
  template <typename Visitor>
  bool readList(std::string_view list, Visitor visit) {
    WireReader reader(list);
    for (WireReader::Field item; reader.readField(item);) {
      if (item.number != 1)
        continue;
      if (dtype == SLUICE_STRING || !item.bytes.data()) {
        visit(item);
        continue;
      }
      for (WireReader packed(item.bytes); !packed.isAtEnd(); visit(item)) {
        item.value = dtype == SLUICE_FLOAT32 ? packed.readFixed(sizeof(float)) : packed.readVarint();
        if (packed.hasFailed())
          return false;
      }
    }
    return !reader.hasFailed();
  }

  Call &call;
  int32_t dtype;
};
} // namespace

/// Gives all values, and their splits.
SLUICE_OP(example_ragged) {
  int64_t rows = call.getInput(Features).shape[0];
  auto *splits = allocateVector<int64_t>(call, 1, rows + 1);
  if (!splits)
    return false;
  FeatureReader reader(call);
  int64_t count = splits[0] = 0;
  for (int64_t row = 0; row < rows; splits[++row] = count)
    if (!reader.measure(row, count))
      return false;
  bool succeeded = call.allocate(0, {&count, 1}) != nullptr;
  for (int64_t row = 0; row < rows && succeeded; ++row)
    succeeded = reader.store(row, splits[row]);
  return succeeded;
}

/// Also takes a bool for each feature that tells whether it is missing, and the row to give then, which is
/// empty if there is none. Gives a matrix.
SLUICE_OP(example_dense) {
  const sluice_view &output = call.getOutput(0);
  const sluice_view &fallback = call.getInput(3);
  int64_t columns = output.shape[1];
  int64_t rowBytes = columns * getDTypeBytes(output.dtype);
  FeatureReader reader(call);
  for (int64_t row = 0; row < output.shape[0]; ++row) {
    if (call.input<bool>(2)[row]) {
      if (countElements(fallback) == 0)
        return call.fail(SLUICE_INVALID_ARGUMENT,
                         "example %" PRId64 " lacks the feature %s, which has no default", row,
                         quote(call.text(Key)).text());
      std::memcpy(static_cast<char *>(output.data) + row * rowBytes, fallback.data, rowBytes);
      continue;
    }
    int64_t count = 0;
    if (!reader.measure(row, count))
      return false;
    if (count != columns)
      return call.fail(SLUICE_INVALID_ARGUMENT,
                       "the feature %s must have %" PRId64 " values, but has %" PRId64,
                       quote(call.text(Key)).text(), columns, count);
    if (!reader.store(row, row * columns))
      return false;
  }
  return true;
}

/// Takes lists of features, their key, and a bool for each that tells whether it is required but missing.
/// Gives all their features, and the splits.
SLUICE_OP(example_steps) {
  int64_t rows = call.getInput(Features).shape[0];
  auto *splits = allocateVector<int64_t>(call, 1, rows + 1);
  if (!splits)
    return false;
  int64_t count = splits[0] = 0;
  for (int64_t row = 0; row < rows; splits[++row] = count) {
    if (call.input<bool>(2)[row])
      return call.fail(SLUICE_INVALID_ARGUMENT,
                       "example %" PRId64 " lacks the feature list %s, which is required", row,
                       quote(call.text(Key)).text());
    if (!forEachPart(call.text(Features, row), 1, [&](std::string_view) { return ++count > 0; }))
      return call.fail(SLUICE_INVALID_ARGUMENT, "the feature list %s is malformed",
                       quote(call.text(Key)).text());
  }
  auto *steps = allocateVector<StringHandle>(call, 0, count);
  bool succeeded = steps != nullptr;
  for (int64_t row = 0; row < rows && succeeded; ++row)
    succeeded = forEachPart(call.text(Features, row), 1,
                            [&](std::string_view step) { return call.makeString(step, *steps++); });
  return succeeded;
}
