// Instructions on integers, bits and predicates.
#include "test/cuda-stand-in/ptx/Decoder.h"

#include <algorithm>

namespace stand_in::ptx {

using Wide = __int128;

static Wide widen(Type type, uint64_t bits) {
  return type.isSigned() ? Wide{static_cast<int64_t>(type.extend(bits))} : Wide{type.extend(bits)};
}

static uint64_t getLow(uint64_t bits, uint64_t count) {
  return count >= 64 ? bits : bits & ((uint64_t{1} << count) - 1);
}

/// Sums with a carry, of which the first term may be a half of a product.
static bool decodeCarrying(Decoder &decoder, Type type, bool readsCarry, bool writesCarry, bool takesHigh) {
  bool multiplies = decoder.is("mad") || decoder.is("madc");
  bool subtracts = decoder.is("sub") || decoder.is("subc");
  Type plain{'u', type.bits};
  decoder.instruction.execute = [=, result = decoder.getSlot(0), a = decoder.getSlot(1),
                                 b = decoder.getSlot(2),
                                 last = decoder.getSlot(multiplies ? 3 : 2)](Warp &warp, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      uint64_t first = warp[a][lane];
      if (multiplies)
        first = static_cast<unsigned __int128>(widen(type, first)) * widen(type, warp[b][lane]) >>
                (takesHigh ? type.bits : 0);
      Wide rest = widen(plain, warp[last][lane]) + (readsCarry ? warp[Carry][lane] : 0);
      Wide sum = widen(plain, first) + (subtracts ? -rest : rest);
      warp[result][lane] = static_cast<uint64_t>(sum);
      if (writesCarry)
        warp[Carry][lane] = sum >> type.bits != 0 ? 1 : 0;
    });
  };
  return true;
}

static bool decodeSumOrProduct(Decoder &decoder, Type type) {
  bool readsCarry = decoder.is("addc") || decoder.is("subc") || decoder.is("madc");
  bool multiplies = decoder.is("mul") || decoder.is("mad") || decoder.is("madc");
  if (!multiplies && !readsCarry && !decoder.is("add") && !decoder.is("sub"))
    return false;
  std::optional<size_t> part = multiplies ? decoder.takeOneOf({"hi", "lo", "wide"}) : 1;
  require(part.has_value(), "a product needs hi, lo or wide");
  bool takesHigh = *part == 0;
  if (bool writesCarry = decoder.take("cc"); readsCarry || writesCarry)
    return decodeCarrying(decoder, type, readsCarry, writesCarry, takesHigh);
  auto multiply = [=](uint64_t a, uint64_t b) -> uint64_t {
    return takesHigh ? static_cast<unsigned __int128>(widen(type, a)) * widen(type, b) >> type.bits
                     : type.extend(a) * type.extend(b);
  };
  if (decoder.is("mul"))
    return decoder.map<2>(multiply);
  if (decoder.is("mad"))
    return decoder.map<3>([=](uint64_t a, uint64_t b, uint64_t c) { return multiply(a, b) + c; });
  return decoder.is("add") ? decoder.map<2>(std::plus()) : decoder.map<2>(std::minus());
}

static bool decodeArithmetic(Decoder &decoder, Type type) {
  if (decoder.is("div") || decoder.is("rem"))
    return decoder.map<2>([=, divides = decoder.is("div")](uint64_t a, uint64_t b) {
      // A GPU does not trap, and leaves the result open.
      if (type.extend(b) == 0)
        return ~uint64_t{0};
      return static_cast<uint64_t>(divides ? widen(type, a) / widen(type, b)
                                           : widen(type, a) % widen(type, b));
    });
  if (decoder.is("min") || decoder.is("max"))
    return decoder.map<2>([=, isMin = decoder.is("min")](uint64_t a, uint64_t b) {
      return (widen(type, a) < widen(type, b)) == isMin ? a : b;
    });
  if (decoder.is("neg") || decoder.is("abs"))
    return decoder.map<1>(
        [=, always = decoder.is("neg")](uint64_t a) { return always || widen(type, a) < 0 ? -a : a; });
  if (decoder.is("cvt"))
    return decoder.map<1>([=, from = decoder.takeType()](uint64_t a) { return type.extend(from.extend(a)); });
  if (!decoder.is("setp"))
    return false;
  // One bit each for less, equal and greater.
  std::optional<size_t> test = decoder.takeOneOf({"lt", "eq", "le", "gt", "ne", "ge"});
  require(test.has_value(), "the comparison is unknown");
  return decoder.map<2>([=, outcomes = *test + 1](uint64_t a, uint64_t b) {
    return outcomes >> (static_cast<int>(widen(type, a) >= widen(type, b)) +
                        static_cast<int>(widen(type, a) > widen(type, b))) &
           1;
  });
}

static uint64_t extractField(Type type, uint64_t value, uint64_t position, uint64_t length) {
  position = std::min<uint64_t>(position & 0xff, type.bits);
  length = std::min<uint64_t>(length & 0xff, type.bits);
  return length == 0 ? 0
                     : Type{type.letter, static_cast<unsigned>(length)}.extend(
                           static_cast<uint64_t>(widen(type, value) >> position));
}

static uint64_t insertField(uint64_t field, uint64_t value, uint64_t position, uint64_t length) {
  position &= 0xff;
  uint64_t mask = position < 64 ? getLow(~uint64_t{0}, length & 0xff) << position : 0;
  return (value & ~mask) | (field << position % 64 & mask);
}

static uint64_t permuteBytes(uint64_t low, uint64_t high, uint64_t choices) {
  uint64_t result = 0;
  for (unsigned byte = 0; byte < 4; ++byte, choices >>= 4) {
    uint64_t chosen = (high << 32 | getLow(low, 32)) >> 8 * (choices & 7) & 0xff;
    result |= (choices & 8 ? (chosen >> 7) * 0xff : chosen) << 8 * byte;
  }
  return result;
}

static bool decodeShift(Decoder &decoder, Type type) {
  auto getCount = [=](uint64_t count) { return std::min<uint64_t>(getLow(count, 32), type.bits); };
  if (decoder.is("shl"))
    return decoder.map<2>(
        [=](uint64_t a, uint64_t count) { return getCount(count) == 64 ? 0 : a << getCount(count); });
  if (decoder.is("shr"))
    return decoder.map<2>(
        [=](uint64_t a, uint64_t count) { return static_cast<uint64_t>(widen(type, a) >> getCount(count)); });
  if (!decoder.is("shf"))
    return false;
  std::optional<size_t> isRight = decoder.takeOneOf({"l", "r"});
  std::optional<size_t> wraps = decoder.takeOneOf({"clamp", "wrap"});
  require(isRight && wraps, "the funnel shift is unknown");
  return decoder.map<3>([=](uint64_t low, uint64_t high, uint64_t count) {
    count = *wraps ? count & 31 : getCount(count);
    return (high << 32 | getLow(low, 32)) >> (*isRight ? count : 32 - count);
  });
}

static bool decodeBits(Decoder &decoder, Type type) {
  if (decoder.is("and"))
    return decoder.map<2>(std::bit_and());
  if (decoder.is("or"))
    return decoder.map<2>(std::bit_or());
  if (decoder.is("xor"))
    return decoder.map<2>(std::bit_xor());
  if (decoder.is("not"))
    return decoder.map<1>(std::bit_not());
  if (decoder.is("clz"))
    return decoder.map<1>([=](uint64_t a) { return type.bits - std::bit_width(type.extend(a)); });
  if (decoder.is("bfe"))
    return decoder.map<3>([=](uint64_t a, uint64_t position, uint64_t length) {
      return extractField(type, a, position, length);
    });
  if (decoder.is("bfi"))
    return decoder.map<4>(insertField);
  return decoder.is("prmt") && decoder.map<3>(permuteBytes);
}

bool decodeIntegers(Decoder &decoder) {
  Type type = decoder.takeType();
  return decodeSumOrProduct(decoder, type) || decodeArithmetic(decoder, type) || decodeShift(decoder, type) ||
         decodeBits(decoder, type);
}

} // namespace stand_in::ptx
