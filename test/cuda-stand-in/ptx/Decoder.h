// Turns the words of one instruction into a function. A modifier that nothing takes is an error.
#pragma once

#include "test/cuda-stand-in/ptx/Machine.h"

#include <optional>

namespace stand_in::ptx {

struct Type {
  static std::optional<Type> parse(std::string_view name);

  /// Extends the type's bits to 64, by its sign.
  uint64_t extend(uint64_t value) const {
    unsigned unused = 64 - bits;
    return isSigned() ? static_cast<int64_t>(value << unused) >> unused : value << unused >> unused;
  }
  bool isSigned() const { return letter == 's'; }
  bool isReal() const { return letter == 'f'; }

  /// One of b, u, s and f, or p for a predicate.
  char letter;
  unsigned bits;
};

/// A slot, a list `{a, b}`, a pair `a|b`, or an address `[a+offset]`.
struct Operand {
  std::vector<Slot> slots;
  int64_t offset = 0;
};

class Decoder {
public:
  Decoder(std::string_view mnemonic, std::vector<Operand> operands);

  Instruction decode();

  bool is(std::string_view name) const { return opcode == name; }
  /// Whether the instruction has this modifier.
  bool take(std::string_view modifier);
  /// The number of the one that it has, if any.
  std::optional<size_t> takeOneOf(std::initializer_list<std::string_view> choices);
  Type takeType();
  bool hasRealType() const;

  const Operand &getOperand(size_t index) const;
  /// Of an operand that has only one.
  Slot getSlot(size_t index) const;

  /// Makes the instruction set its first operand to `compute` of the bits of the `Count` others.
  template <size_t Count, typename Compute>
  bool map(Compute compute) {
    require(operands.size() == Count + 1, "the number of operands is wrong");
    [&]<size_t... Index>(std::index_sequence<Index...>) {
      instruction.execute = [compute, result = getSlot(0), ... sources = getSlot(Index + 1)](Warp &warp,
                                                                                             Mask mask) {
        Lanes *slots = warp.slots.data();
        forEachLane(mask, [&](unsigned lane) { slots[result][lane] = compute(slots[sources][lane]...); });
      };
    }(std::make_index_sequence<Count>());
    return true;
  }

  Instruction instruction;
  std::vector<Operand> operands;

private:
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
};

/// Each gives false if the opcode is not one of its own.
bool decodeControl(Decoder &decoder);
bool decodeMemory(Decoder &decoder);
bool decodeReals(Decoder &decoder);
bool decodeIntegers(Decoder &decoder);

} // namespace stand_in::ptx
