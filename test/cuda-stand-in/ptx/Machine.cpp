#include "test/cuda-stand-in/ptx/Machine.h"

#include <algorithm>
#include <optional>

namespace stand_in::ptx {

void SharedMemory::reset(size_t size) {
  bytes.assign(size, kPoison);
  histories.resize(size);
  passBarrier();
}

char *SharedMemory::access(uint64_t address, size_t count, unsigned warp, bool writes) {
  require(address < bytes.size() && count <= bytes.size() - address,
          "an access is out of bounds in shared memory", CUDA_ERROR_ILLEGAL_ADDRESS);
  uint32_t own = 1U << warp;
  for (size_t offset = 0; offset < count; ++offset) {
    History &history = histories[address + offset];
    if (history.epoch != epoch)
      history = {epoch};
    require(((history.writers | (writes ? history.readers : 0)) & ~own) == 0,
            "two warps race in shared memory, so a barrier is missing", CUDA_ERROR_LAUNCH_FAILED);
    (writes ? history.writers : history.readers) |= own;
  }
  return &bytes[address];
}

char *Warp::access(Space space, uint64_t address, size_t bytes, unsigned lane, bool writes) {
  require((address & (bytes - 1)) == 0, "an address is misaligned", CUDA_ERROR_MISALIGNED_ADDRESS);
  for (Space windowed : {Space::Shared, Space::Local})
    if (space == Space::Generic && address >> 56 == getWindow(windowed) >> 56)
      return access(windowed, address - getWindow(windowed), bytes, lane, writes);
  if (space == Space::Shared)
    return shared->access(static_cast<uint32_t>(address), bytes, number, writes);
  if (space == Space::Local || space == Space::Parameter) {
    std::vector<char> &memory = space == Space::Local ? local[lane] : *arguments;
    require(address < memory.size() && bytes <= memory.size() - address,
            "an access is out of bounds in a thread's memory", CUDA_ERROR_ILLEGAL_ADDRESS);
    return &memory[address];
  }
  if (recent.holds(address, bytes))
    return recent.data + (address - recent.start);
  recent = findAllocation(address);
  return resolve(address, bytes);
}

namespace {
/// The lanes of a warp that are at one instruction. The earliest group runs first, so those that have parted
/// mostly meet again by themselves.
struct Group {
  size_t next;
  Mask lanes;
  bool isWaiting = false;
};

class Scheduler {
public:
  Scheduler(const Kernel &kernel, Warp &warp, Mask lanes)
      : kernel(&kernel), warp(&warp), groups{{0, lanes}}, alive(lanes) {}

  /// Gives the barrier that it has reached, or nothing at the end.
  std::optional<size_t> run();

private:
  void add(Group group);
  Mask getActive(const Instruction &instruction, Mask lanes) const;
  std::optional<size_t> advance(Group &group, size_t limit);

  const Kernel *kernel;
  Warp *warp;
  std::vector<Group> groups;
  Mask alive;
};
} // namespace

void Scheduler::add(Group group) {
  auto place = std::ranges::lower_bound(groups, group.next, {}, &Group::next);
  if (place != groups.end() && place->next == group.next)
    *place = {group.next, place->lanes | group.lanes};
  else if (group.lanes != 0)
    groups.insert(place, group);
}

Mask Scheduler::getActive(const Instruction &instruction, Mask lanes) const {
  if (instruction.guard == Zero)
    return lanes;
  Mask holds = 0;
  forEachLane(lanes, [&](unsigned lane) { holds |= ((*warp)[instruction.guard][lane] & 1) << lane; });
  return instruction.isNegated ? lanes & ~holds : holds;
}

/// Runs a group until it parts, waits or reaches `limit`. Gives a barrier that it has passed.
std::optional<size_t> Scheduler::advance(Group &group, size_t limit) {
  do {
    require(group.next < kernel->instructions.size(), "a kernel runs past its end",
            CUDA_ERROR_ILLEGAL_INSTRUCTION);
    const Instruction &instruction = kernel->instructions[group.next];
    Mask active = getActive(instruction, group.lanes);
    if (instruction.kind == Instruction::Branch && active != 0) {
      add({instruction.target, active});
      group = {group.next + 1, group.lanes & ~active};
      return std::nullopt;
    }
    if (instruction.kind == Instruction::Exit && active != 0) {
      alive &= ~active;
      for (Group &other : groups)
        other.isWaiting = false;
      group = {group.next + 1, group.lanes & ~active};
      return std::nullopt;
    }
    if (instruction.kind == Instruction::Barrier || instruction.kind == Instruction::Collective) {
      Mask needed = instruction.kind == Instruction::Barrier ? alive : 0;
      forEachLane(active, [&](unsigned lane) { needed |= (*warp)[instruction.members][lane] & alive; });
      group.isWaiting = (needed & ~active) != 0;
      if (group.isWaiting)
        return std::nullopt;
      if (instruction.kind == Instruction::Barrier)
        return group.next++;
    }
    if (active != 0)
      instruction.execute(*warp, active);
  } while (++group.next < limit);
  return std::nullopt;
}

std::optional<size_t> Scheduler::run() {
  while (!groups.empty()) {
    auto first = std::ranges::find(groups, false, &Group::isWaiting);
    require(first != groups.end(), "the lanes of a warp wait for each other in different places",
            CUDA_ERROR_LAUNCH_FAILED);
    Group group = *first;
    auto later = groups.erase(first);
    std::optional<size_t> barrier;
    try {
      barrier = advance(group, later == groups.end() ? SIZE_MAX : later->next);
    } catch (const Fault &fault) {
      unsigned line = kernel->instructions[std::min(group.next, kernel->instructions.size() - 1)].line;
      throw Fault(kernel->name + ", line " + std::to_string(line) + ": " + fault.what(), fault.result);
    }
    add(group);
    if (barrier)
      return barrier;
  }
  return std::nullopt;
}

static void runBlock(std::vector<Scheduler> warps, SharedMemory &shared) {
  for (bool isAtBarrier = true; isAtBarrier; shared.passBarrier()) {
    std::optional<size_t> common;
    for (Scheduler &warp : warps) {
      std::optional<size_t> barrier = warp.run();
      require(!barrier || !common || barrier == common, "the warps of a block are at different barriers",
              CUDA_ERROR_LAUNCH_FAILED);
      common = barrier ? barrier : common;
    }
    isAtBarrier = common.has_value();
  }
}

void run(const Kernel &kernel, unsigned blocks, unsigned threads, std::vector<char> arguments) {
  SharedMemory shared;
  std::vector<Warp> warps((threads + kLanes - 1) / kLanes);
  for (unsigned number = 0; number < warps.size(); ++number) {
    Warp &warp = warps[number];
    warp = {.number = number,
            .slots = std::vector<Lanes>(kernel.slots),
            .shared = &shared,
            .arguments = &arguments};
    warp.local.fill(std::vector<char>(kernel.localBytes, kPoison));
    for (auto [bits, slot] : kernel.constants)
      warp[slot].fill(bits);
    warp[BlockThreads].fill(threads);
    warp[GridBlocks].fill(blocks);
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      warp[LaneId][lane] = lane;
      warp[ThreadId][lane] = number * kLanes + lane;
    }
  }
  // A GPU promises no order, so the unlikely one is the better test.
  for (unsigned block = blocks; block-- > 0;) {
    shared.reset(kernel.sharedBytes);
    std::vector<Scheduler> schedulers;
    for (Warp &warp : warps) {
      warp[BlockId].fill(block);
      schedulers.emplace_back(kernel, warp,
                              ~Mask{0} >> (kLanes - std::min(threads - warp.number * kLanes, kLanes)));
    }
    runBlock(std::move(schedulers), shared);
  }
}

} // namespace stand_in::ptx
