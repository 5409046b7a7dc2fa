#include "compiler/schedule/memory/ArenaPlan.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <map>
#include <set>

namespace sluice {

/// Placing buffers out of order looks at each pair that is alive together, which may be all pairs.
static constexpr int64_t kMostPairs = 1 << 20;
static constexpr int kMostAttempts = 16;

namespace {

/// Best fit among the free gaps, in O(log n) for each buffer.
class Gaps {
public:
  int64_t take(int64_t bytes) {
    if (auto best = bySize.lower_bound({bytes, 0}); best != bySize.end()) {
      int64_t offset = best->second;
      add(offset + bytes, remove(byOffset.find(offset)) - bytes);
      return offset;
    }
    // The arena grows, by less if it ends in a gap.
    int64_t offset = end;
    if (!byOffset.empty() && byOffset.rbegin()->first + byOffset.rbegin()->second == end)
      offset -= remove(std::prev(byOffset.end()));
    end = offset + bytes;
    return offset;
  }

  void giveBack(int64_t offset, int64_t bytes) {
    if (auto after = byOffset.find(offset + bytes); after != byOffset.end())
      bytes += remove(after);
    auto next = byOffset.lower_bound(offset);
    if (next != byOffset.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
      int64_t before = remove(std::prev(next));
      offset -= before;
      bytes += before;
    }
    add(offset, bytes);
  }

private:
  void add(int64_t offset, int64_t bytes) {
    if (bytes == 0)
      return;
    byOffset[offset] = bytes;
    bySize.emplace(bytes, offset);
  }

  /// Returns its size.
  int64_t remove(std::map<int64_t, int64_t>::iterator gap) {
    auto [offset, bytes] = *gap;
    bySize.erase({bytes, offset});
    byOffset.erase(gap);
    return bytes;
  }

  int64_t end = 0;
  std::map<int64_t, int64_t> byOffset;
  std::set<std::pair<int64_t, int64_t>> bySize;
};

/// The latest buffer in each stretch of the arena.
class Occupants {
public:
  /// Returns those that it replaces.
  llvm::SmallVector<size_t> moveIn(size_t buffer, int64_t begin, int64_t end) {
    for (int64_t edge : {begin, end}) {
      auto next = byOffset.lower_bound(edge);
      if (next == byOffset.begin() || std::prev(next)->second.end <= edge)
        continue;
      Occupant &straddling = std::prev(next)->second;
      byOffset[edge] = straddling;
      straddling.end = edge;
    }
    llvm::SmallVector<size_t> previous;
    for (auto occupant = byOffset.lower_bound(begin); occupant != byOffset.end() && occupant->first < end;
         occupant = byOffset.erase(occupant))
      previous.push_back(occupant->second.buffer);
    byOffset[begin] = {end, buffer};
    return previous;
  }

private:
  struct Occupant {
    int64_t end;
    size_t buffer;
  };

  std::map<int64_t, Occupant> byOffset;
};

} // namespace

size_t ArenaPlan::allocate(int64_t bytes) {
  if (bytes > 0)
    events.push_back({sizes.size(), /*isRelease=*/false});
  sizes.push_back(bytes);
  return sizes.size() - 1;
}

void ArenaPlan::release(size_t buffer) {
  if (sizes[buffer] > 0)
    events.push_back({buffer, /*isRelease=*/true});
}

int64_t ArenaPlan::getEnd(const Offsets &offsets) const {
  int64_t end = 0;
  for (auto [offset, bytes] : llvm::zip_equal(offsets, sizes))
    end = std::max(end, offset + bytes);
  return end;
}

std::vector<size_t> ArenaPlan::orderBySize() const {
  auto numbers = llvm::seq(sizes.size());
  std::vector<size_t> order(numbers.begin(), numbers.end());
  llvm::sort(order, [&](size_t a, size_t b) { return std::pair(-sizes[a], a) < std::pair(-sizes[b], b); });
  return order;
}

int64_t ArenaPlan::getLiveBytes() const {
  int64_t live = 0;
  int64_t most = 0;
  for (auto [buffer, isRelease] : events) {
    live += isRelease ? -sizes[buffer] : sizes[buffer];
    most = std::max(most, live);
  }
  return most;
}

int64_t ArenaPlan::countNeighbourPairs() const {
  int64_t live = 0;
  int64_t pairs = 0;
  for (const Event &event : events) {
    pairs += event.isRelease ? 0 : live;
    live += event.isRelease ? -1 : 1;
  }
  return pairs;
}

ArenaPlan::Offsets ArenaPlan::placeAsTheyCome() const {
  Offsets offsets(sizes.size());
  Gaps gaps;
  for (auto [buffer, isRelease] : events) {
    if (isRelease)
      gaps.giveBack(offsets[buffer], sizes[buffer]);
    else
      offsets[buffer] = gaps.take(sizes[buffer]);
  }
  return offsets;
}

ArenaPlan::Neighbours ArenaPlan::findNeighbours() const {
  Neighbours neighbours(sizes.size());
  std::set<size_t> live;
  for (auto [buffer, isRelease] : events) {
    if (isRelease) {
      live.erase(buffer);
      continue;
    }
    for (size_t other : live) {
      neighbours[other].push_back(buffer);
      neighbours[buffer].push_back(other);
    }
    live.insert(buffer);
  }
  return neighbours;
}

/// Each buffer goes as low as those before it allow.
ArenaPlan::Offsets ArenaPlan::placeInOrder(const std::vector<size_t> &order,
                                           const Neighbours &neighbours) const {
  Offsets offsets(sizes.size(), -1);
  for (size_t buffer : order) {
    llvm::SmallVector<std::pair<int64_t, int64_t>> taken;
    for (size_t other : neighbours[buffer])
      if (offsets[other] >= 0)
        taken.emplace_back(offsets[other], offsets[other] + sizes[other]);
    llvm::sort(taken);
    int64_t offset = 0;
    for (auto [begin, end] : taken)
      if (begin < offset + sizes[buffer])
        offset = std::max(offset, end);
    offsets[buffer] = offset;
  }
  return offsets;
}

/// Buffers that end up beyond `goal` go first in the next attempt.
ArenaPlan::Offsets ArenaPlan::placeLargestFirst(int64_t goal) const {
  Neighbours neighbours = findNeighbours();
  std::vector<size_t> order = orderBySize();
  Offsets latest = placeInOrder(order, neighbours);
  Offsets best = latest;
  for (int attempt = 1; attempt < kMostAttempts && getEnd(best) > goal; ++attempt) {
    auto fits = [&](size_t buffer) { return latest[buffer] + sizes[buffer] <= goal; };
    std::vector<size_t> next;
    llvm::copy_if(order, std::back_inserter(next), std::not_fn(fits));
    llvm::copy_if(order, std::back_inserter(next), fits);
    order = std::move(next);
    latest = placeInOrder(order, neighbours);
    if (getEnd(latest) < getEnd(best))
      best = latest;
  }
  return best;
}

ArenaLayout ArenaPlan::layOut() const {
  ArenaLayout layout;
  Offsets offsets = placeAsTheyCome();
  if (getEnd(offsets) > getLiveBytes() && countNeighbourPairs() <= kMostPairs)
    if (Offsets other = placeLargestFirst(getLiveBytes()); getEnd(other) < getEnd(offsets))
      offsets = std::move(other);
  layout.bytes = getEnd(offsets);

  layout.placements.resize(sizes.size());
  Occupants occupants;
  for (auto [buffer, isRelease] : events)
    if (int64_t offset = offsets[buffer]; !isRelease)
      layout.placements[buffer] = {offset, occupants.moveIn(buffer, offset, offset + sizes[buffer])};
  return layout;
}

/// The largest go first, so each slot is as large as its first occupant.
std::vector<llvm::SmallVector<size_t>> ArenaPlan::shareSlots() const {
  std::vector<size_t> starts(sizes.size());
  std::vector<size_t> ends(sizes.size(), events.size());
  for (auto [time, event] : llvm::enumerate(events))
    (event.isRelease ? ends : starts)[event.buffer] = time;

  // Buffers are numbered in the order that they start.
  std::vector<std::set<size_t>> slots;
  int64_t mostTried = 16 * kMostPairs / std::max<int64_t>(std::ssize(sizes), 1) + 1;
  for (size_t buffer : orderBySize()) {
    auto isFree = [&](const std::set<size_t> &occupants) {
      auto next = occupants.upper_bound(buffer);
      return (next == occupants.end() || ends[buffer] < starts[*next]) &&
             (next == occupants.begin() || ends[*std::prev(next)] < starts[buffer]);
    };
    auto slot = std::find_if(slots.end() - std::min(std::ssize(slots), mostTried), slots.end(), isFree);
    (slot == slots.end() ? slots.emplace_back() : *slot).insert(buffer);
  }
  std::vector<llvm::SmallVector<size_t>> lists;
  lists.reserve(slots.size());
  for (const std::set<size_t> &occupants : slots)
    lists.emplace_back(occupants.begin(), occupants.end());
  return lists;
}

} // namespace sluice
