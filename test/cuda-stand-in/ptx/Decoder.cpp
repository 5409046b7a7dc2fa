#include "test/cuda-stand-in/ptx/Decoder.h"

#include <algorithm>

namespace stand_in::ptx {

std::optional<Type> Type::parse(std::string_view name) {
  if (name == "pred")
    return Type{'p', 1};
  for (char letter : {'b', 'u', 's', 'f'})
    for (unsigned bits = letter == 'f' ? 16 : 8; bits <= 64; bits *= 2)
      if (name.starts_with(letter) && name.substr(1) == std::to_string(bits))
        return Type{letter, bits};
  return std::nullopt;
}

Decoder::Decoder(std::string_view mnemonic, std::vector<Operand> operands)
    : operands(std::move(operands)), opcode(mnemonic.substr(0, mnemonic.find('.'))) {
  for (size_t dot = opcode.size(); dot < mnemonic.size(); dot += 1 + modifiers.back().size())
    modifiers.push_back(mnemonic.substr(dot + 1, mnemonic.find('.', dot + 1) - dot - 1));
}

bool Decoder::take(std::string_view modifier) { return std::erase(modifiers, modifier) > 0; }

std::optional<size_t> Decoder::takeOneOf(std::initializer_list<std::string_view> choices) {
  const auto *found = std::ranges::find_if(choices, [&](std::string_view choice) { return take(choice); });
  return found == choices.end() ? std::nullopt : std::optional<size_t>(found - choices.begin());
}

Type Decoder::takeType() {
  for (auto modifier = modifiers.begin(); modifier != modifiers.end(); ++modifier) {
    if (std::optional<Type> type = Type::parse(*modifier)) {
      modifiers.erase(modifier);
      return *type;
    }
  }
  throw Fault("a type is missing or unknown");
}

bool Decoder::hasRealType() const {
  return std::ranges::any_of(
      modifiers, [](std::string_view modifier) { return Type::parse(modifier).value_or(Type()).isReal(); });
}

const Operand &Decoder::getOperand(size_t index) const {
  require(index < operands.size(), "an operand is missing");
  return operands[index];
}

Slot Decoder::getSlot(size_t index) const {
  require(getOperand(index).slots.size() == 1, "an operand is a list");
  return operands[index].slots.front();
}

Instruction Decoder::decode() {
  bool isKnown = decodeControl(*this) || decodeMemory(*this) ||
                 (hasRealType() ? decodeReals(*this) : decodeIntegers(*this));
  require(isKnown && modifiers.empty(), "the instruction is unknown");
  return std::move(instruction);
}

} // namespace stand_in::ptx
