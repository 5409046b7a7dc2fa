#include "compiler/schedule/ArenaPlan.h"

namespace sluice {

void ArenaPlan::addGap(int64_t offset, int64_t bytes) {
  if (bytes == 0)
    return;
  gapsByOffset[offset] = bytes;
  gapsBySize.emplace(bytes, offset);
}

/// Returns its size.
int64_t ArenaPlan::removeGap(std::map<int64_t, int64_t>::iterator gap) {
  auto [offset, bytes] = *gap;
  gapsBySize.erase({bytes, offset});
  gapsByOffset.erase(gap);
  return bytes;
}

int64_t ArenaPlan::takeGap(int64_t bytes) {
  if (auto best = gapsBySize.lower_bound({bytes, 0}); best != gapsBySize.end()) {
    int64_t offset = best->second;
    addGap(offset + bytes, removeGap(gapsByOffset.find(offset)) - bytes);
    return offset;
  }
  // The arena grows, by less if it ends in a gap.
  int64_t offset = size;
  if (!gapsByOffset.empty() && gapsByOffset.rbegin()->first + gapsByOffset.rbegin()->second == size)
    offset -= removeGap(std::prev(gapsByOffset.end()));
  size = offset + bytes;
  return offset;
}

llvm::SmallVector<size_t> ArenaPlan::moveIn(size_t buffer, int64_t begin, int64_t end) {
  for (int64_t edge : {begin, end}) {
    auto next = tenants.lower_bound(edge);
    if (next == tenants.begin() || std::prev(next)->second.end <= edge)
      continue;
    Tenant &straddling = std::prev(next)->second;
    tenants[edge] = straddling;
    straddling.end = edge;
  }
  llvm::SmallVector<size_t> previous;
  for (auto tenant = tenants.lower_bound(begin); tenant != tenants.end() && tenant->first < end;
       tenant = tenants.erase(tenant))
    previous.push_back(tenant->second.buffer);
  tenants[begin] = {end, buffer};
  return previous;
}

ArenaPlan::Placement ArenaPlan::allocate(size_t buffer, int64_t bytes) {
  if (bytes == 0)
    return {0, {}};
  int64_t offset = takeGap(bytes);
  return {offset, moveIn(buffer, offset, offset + bytes)};
}

void ArenaPlan::release(int64_t offset, int64_t bytes) {
  if (bytes == 0)
    return;
  if (auto after = gapsByOffset.find(offset + bytes); after != gapsByOffset.end())
    bytes += removeGap(after);
  auto next = gapsByOffset.lower_bound(offset);
  if (next != gapsByOffset.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
    int64_t before = removeGap(std::prev(next));
    offset -= before;
    bytes += before;
  }
  addGap(offset, bytes);
}

} // namespace sluice
