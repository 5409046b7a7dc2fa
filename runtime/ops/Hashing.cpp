// Ops that find equal keys, which are i64, f64 or strings. An index is a table of positions, or -1, with
// open addressing; its length is a power of two.
#include "runtime/ops/Hashing.h"

using namespace sluice::runtime;

static uint64_t mixBits(uint64_t bits) {
  bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
  return bits ^ bits >> 32;
}

static uint64_t hashText(std::string_view text) {
  uint64_t bits = 0xcbf29ce484222325; // FNV-1a.
  for (uint8_t letter : text)
    bits = (bits ^ letter) * 0x100000001b3;
  return mixBits(bits);
}

int64_t sluice::runtime::findKey(const Call &call, int64_t keys, std::string_view text) {
  std::span<const int64_t> index = call.input<int64_t>(keys + 1);
  size_t slot = hashText(text) & (index.size() - 1);
  while (index[slot] >= 0 && call.text(keys, index[slot]) != text)
    slot = (slot + 1) & (index.size() - 1);
  return index[slot];
}

namespace {
class Keys {
public:
  Keys(const Call &call, int64_t input) : call(call), input(input), view(call.getInput(input)) {}

  int64_t size() const { return countElements(view.shape, view.rank); }

  uint64_t hash(int64_t position) const {
    if (view.dtype == SLUICE_STRING)
      return hashText(call.text(input, position));
    return mixBits(view.dtype == SLUICE_FLOAT64 ? std::bit_cast<uint64_t>(get<double>(position) + 0.0)
                                                : get<uint64_t>(position));
  }

  bool isEqual(int64_t position, const Keys &other, int64_t otherPosition) const {
    if (view.dtype == SLUICE_STRING)
      return call.text(input, position) == call.text(other.input, otherPosition);
    if (view.dtype == SLUICE_FLOAT64)
      return get<double>(position) == other.get<double>(otherPosition);
    return get<uint64_t>(position) == other.get<uint64_t>(otherPosition);
  }

  /// The slot of `index` that holds the key which `wanted` has at `position`, or else an empty one.
  size_t probe(std::span<const int64_t> index, const Keys &wanted, int64_t position) const {
    size_t slot = wanted.hash(position) & (index.size() - 1);
    while (index[slot] >= 0 && !isEqual(index[slot], wanted, position))
      slot = (slot + 1) & (index.size() - 1);
    return slot;
  }

  int64_t getIndexLength() const { return static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * size() + 1)); }

private:
  template <typename T>
  T get(int64_t position) const {
    return static_cast<const T *>(view.data)[position];
  }

  const Call &call;
  int64_t input;
  const sluice_view &view;
};
} // namespace

/// Takes a vector of keys. Gives their index, in which the first of equal keys counts.
SLUICE_OP(table_index) {
  Keys keys(call, 0);
  int64_t length = keys.getIndexLength();
  auto *index = static_cast<int64_t *>(call.allocate(0, {&length, 1}));
  if (!index)
    return false;
  std::fill_n(index, length, -1);
  for (int64_t position = keys.size(); position-- > 0;)
    index[keys.probe({index, index + length}, keys, position)] = position;
  return true;
}

/// Takes keys, their index and the wanted keys. Gives the position of each, or -1.
SLUICE_OP(table_find) {
  Keys keys(call, 0);
  Keys wanted(call, 2);
  std::span<const int64_t> index = call.input<int64_t>(1);
  std::span<int64_t> found = call.output<int64_t>(0);
  for (int64_t position = 0; position < std::ssize(found); ++position)
    found[position] = index[keys.probe(index, wanted, position)];
  return true;
}

/// Takes a vector of keys, and numbers the distinct ones in the order in which they first occur. Gives their
/// count, and three vectors as long as the keys: where each distinct key first occurs, the number of each
/// key, and how often it has occurred before.
SLUICE_OP(unique) {
  Keys keys(call, 0);
  int64_t length = keys.getIndexLength();
  auto *index = reinterpret_cast<int64_t *>(call.context.getScratch(length * int64_t{sizeof(int64_t)}));
  if (!index)
    return false;
  std::fill_n(index, length, -1);
  int64_t &count = call.output<int64_t>(0).front() = 0;
  std::span<int64_t> firsts = call.output<int64_t>(1);
  std::span<int64_t> numbers = call.output<int64_t>(2);
  std::span<int64_t> repeats = call.output<int64_t>(3);
  std::ranges::fill(firsts, 0);
  for (int64_t position = 0; position < std::ssize(numbers); ++position) {
    // Each NaN differs from all others, so they would only crowd the index.
    bool isNan = !keys.isEqual(position, keys, position);
    int64_t latest =
        isNan ? -1 : std::exchange(index[keys.probe({index, index + length}, keys, position)], position);
    numbers[position] = latest < 0 ? count : numbers[latest];
    repeats[position] = latest < 0 ? 0 : repeats[latest] + 1;
    if (latest < 0)
      firsts[count++] = position;
  }
  return true;
}
