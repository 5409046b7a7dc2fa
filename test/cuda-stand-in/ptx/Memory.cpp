// Instructions that only move bits.
#include "test/cuda-stand-in/ptx/Decoder.h"

#include <cstring>

namespace stand_in::ptx {

static Space takeSpace(Decoder &decoder) {
  if (decoder.take("const"))
    return Space::Global;
  std::optional<size_t> space = decoder.takeOneOf({"global", "shared", "local", "param"});
  return space ? static_cast<Space>(*space + 1) : Space::Generic;
}

template <bool Writes>
static bool decodeAccess(Decoder &decoder) {
  Space space = takeSpace(decoder);
  decoder.takeOneOf({"nc", "volatile"});
  std::optional<size_t> vector = decoder.takeOneOf({"v2", "v4"});
  Type type = decoder.takeType();
  const Operand &address = decoder.getOperand(Writes ? 0 : 1);
  std::vector<Slot> values = decoder.getOperand(Writes ? 1 : 0).slots;
  size_t bytes = type.bits / 8;
  require(values.size() == (vector ? 2U << *vector : 1) && bytes * values.size() <= 16 &&
              (!Writes || space != Space::Parameter),
          "the access is unknown");
  decoder.instruction.execute = [=, base = address.slots.front(), offset = address.offset](Warp &warp,
                                                                                           Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      char *memory = warp.access(space, warp[base][lane] + offset, bytes * values.size(), lane, Writes);
      for (Slot value : values) {
        uint64_t &bits = warp[value][lane];
        if constexpr (Writes) {
          std::memcpy(memory, &bits, bytes);
        } else {
          std::memcpy(&bits, memory, bytes);
          bits = type.extend(bits);
        }
        memory += bytes;
      }
    });
  };
  return true;
}

/// It also packs a list into one register, and unpacks one.
static bool decodeMove(Decoder &decoder) {
  unsigned bits = decoder.takeType().bits;
  std::vector<Slot> targets = decoder.getOperand(0).slots;
  std::vector<Slot> sources = decoder.getOperand(1).slots;
  if (targets.size() == 1 && sources.size() == 1)
    return decoder.map<1>([offset = decoder.getOperand(1).offset](uint64_t value) { return value + offset; });
  Type sourcePart{'b', bits / static_cast<unsigned>(sources.size())};
  decoder.instruction.execute = [=](Warp &warp, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      uint64_t whole = 0;
      for (size_t part = 0; part < sources.size(); ++part)
        whole |= sourcePart.extend(warp[sources[part]][lane]) << part * sourcePart.bits;
      for (size_t part = 0; part < targets.size(); ++part)
        warp[targets[part]][lane] = whole >> part * (bits / targets.size());
    });
  };
  return true;
}

bool decodeMemory(Decoder &decoder) {
  if (decoder.is("ld"))
    return decodeAccess<false>(decoder);
  if (decoder.is("st"))
    return decodeAccess<true>(decoder);
  if (decoder.is("mov"))
    return decodeMove(decoder);
  if (decoder.is("selp")) {
    decoder.takeType();
    return decoder.map<3>([](uint64_t a, uint64_t b, uint64_t holds) { return holds & 1 ? a : b; });
  }
  if (!decoder.is("cvta") || !decoder.take("u64"))
    return false;
  uint64_t window = getWindow(takeSpace(decoder));
  return decoder.map<1>(
      [shift = decoder.take("to") ? -window : window](uint64_t address) { return address + shift; });
}

} // namespace stand_in::ptx
