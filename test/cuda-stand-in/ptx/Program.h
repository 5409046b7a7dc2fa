// PTX as the interpreter runs it. Every operand is a slot: registers, constants and special registers alike.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace stand_in::ptx {

inline constexpr unsigned kLanes = 32;

/// One bit for each lane of a warp.
using Mask = uint32_t;
using Slot = uint32_t;
/// The bits of a slot in each lane. Those above its type's width are undefined.
using Lanes = std::array<uint64_t, kLanes>;

enum SpecialSlot : uint8_t {
  Zero,
  Discarded,
  Carry,
  ThreadId,
  LaneId,
  BlockId,
  BlockThreads,
  GridBlocks,
  SpecialCount
};

struct Warp;

struct Instruction {
  enum Kind : uint8_t {
    Plain,
    Branch,
    Exit,
    /// It waits for all threads of the block.
    Barrier,
    /// It waits for the lanes in the slot `members`.
    Collective,
  };

  Kind kind = Plain;
  std::function<void(Warp &, Mask)> execute;
  /// It runs in the lanes where this is 0 if `isNegated`, and 1 otherwise.
  Slot guard = Zero;
  bool isNegated = true;
  Slot members = Zero;
  size_t target = 0;
  unsigned line = 0;
};

struct Kernel {
  struct Parameter {
    size_t offset;
    size_t bytes;
  };

  std::string name;
  std::vector<Instruction> instructions;
  std::vector<Parameter> parameters;
  size_t parameterBytes = 0;
  size_t sharedBytes = 0;
  size_t localBytes = 0;
  unsigned requiredThreads = 0;
  Slot slots = SpecialCount;
  /// By their bits.
  std::map<uint64_t, Slot> constants;
};

struct Module {
  int capability = 0;
  std::map<std::string, Kernel> kernels;
  /// The allocations of its tables.
  std::vector<uint64_t> globals;
};

/// Throws a Fault at anything that it does not know.
Module parse(std::string_view text);

} // namespace stand_in::ptx
