// Instructions in which threads meet.
#include "test/cuda-stand-in/ptx/Decoder.h"

#include <algorithm>

namespace stand_in::ptx {

static void decodeShuffle(Decoder &decoder) {
  enum Mode : uint8_t { Up, Down, Butterfly, Indexed };
  std::optional<size_t> mode = decoder.takeOneOf({"up", "down", "bfly", "idx"});
  require(mode && decoder.take("sync") && decoder.take("b32"), "the shuffle is unknown");
  std::vector<Slot> results = decoder.getOperand(0).slots;
  results.resize(2, Discarded);
  decoder.instruction.members = decoder.getSlot(4);
  decoder.instruction.execute = [=, source = decoder.getSlot(1), choice = decoder.getSlot(2),
                                 bounds = decoder.getSlot(3)](Warp &warp, Mask mask) {
    Lanes values = warp[source];
    forEachLane(mask, [&](unsigned own) {
      auto lane = static_cast<int>(own);
      auto offset = static_cast<int>(warp[choice][own] & 31);
      auto segment = static_cast<int>(warp[bounds][own] >> 8 & 31);
      int limit = (lane & segment) | (static_cast<int>(warp[bounds][own] & 31) & ~segment);
      int others[] = {lane - offset, lane + offset, lane ^ offset, (lane & segment) | (offset & ~segment)};
      bool isValid = *mode == Up ? others[Up] >= limit : others[*mode] <= limit;
      int other = isValid ? others[*mode] : lane;
      warp[results[0]][own] = mask >> other & 1 ? values[other] : ~uint64_t{0};
      warp[results[1]][own] = isValid ? 1 : 0;
    });
  };
}

static void decodeReduction(Decoder &decoder) {
  enum Combiner : uint8_t { Add, Min, Max };
  std::optional<size_t> combiner = decoder.takeOneOf({"add", "min", "max"});
  Type type = decoder.takeType();
  require(combiner && decoder.take("sync") && type.bits == 32, "the reduction is unknown");
  Slot members = decoder.instruction.members = decoder.getSlot(2);
  decoder.instruction.execute = [=, result = decoder.getSlot(0), source = decoder.getSlot(1)](Warp &warp,
                                                                                              Mask mask) {
    Lanes values = warp[source];
    forEachLane(mask, [&](unsigned own) {
      int64_t totals[] = {0, INT64_MAX, INT64_MIN};
      forEachLane(mask & warp[members][own], [&](unsigned lane) {
        auto value = static_cast<int64_t>(type.extend(values[lane]));
        totals[Add] += value;
        totals[Min] = std::min(totals[Min], value);
        totals[Max] = std::max(totals[Max], value);
      });
      warp[result][own] = totals[*combiner];
    });
  };
}

bool decodeControl(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  if (decoder.is("bra")) {
    decoder.take("uni");
    instruction.kind = Instruction::Branch;
  } else if (decoder.is("ret") || decoder.is("exit")) {
    instruction.kind = Instruction::Exit;
  } else if (decoder.is("trap")) {
    instruction.execute = [](Warp &, Mask) { throw Fault("a thread traps", CUDA_ERROR_LAUNCH_FAILED); };
  } else if (decoder.is("bar") || decoder.is("barrier")) {
    require(decoder.take("sync") && decoder.operands.size() == 1, "the barrier is unknown");
    bool isForWarp = decoder.take("warp");
    instruction = {.kind = isForWarp ? Instruction::Collective : Instruction::Barrier,
                   .execute = [](Warp &, Mask) {},
                   .members = isForWarp ? decoder.getSlot(0) : Slot{Zero}};
  } else if (decoder.is("shfl")) {
    instruction.kind = Instruction::Collective;
    decodeShuffle(decoder);
  } else if (decoder.is("redux")) {
    instruction.kind = Instruction::Collective;
    decodeReduction(decoder);
  } else {
    return false;
  }
  return true;
}

} // namespace stand_in::ptx
