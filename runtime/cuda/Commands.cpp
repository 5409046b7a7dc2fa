#include "runtime/cuda/Commands.h"

#include "runtime/base/Hash.h"

#include <tuple>

namespace sluice::runtime::cuda {

/// The GPU should not stand idle while the host records a long loop.
static constexpr int64_t kMostInStretch = 1024;
/// Fewer are issued as quickly without a graph.
static constexpr int64_t kLeastInGraph = 2;
static constexpr int64_t kMostStretches = 128;

void Commands::close() {
  forgetGraphs();
  for (CUstream own : {stream, captureStream})
    if (own)
      getDriver().cuStreamDestroy(own);
}

sluice_status Commands::add(Issue *issue, const void *fixed, int64_t fixedWords,
                            std::span<const int64_t> rest) {
  int64_t length = fixedWords + std::ssize(rest);
  if (!words.grow(2 + length))
    return SLUICE_RESOURCE_EXHAUSTED;
  int64_t *command = words.end() - length;
  command[-2] = std::bit_cast<int64_t>(issue);
  command[-1] = length;
  std::memcpy(command, fixed, fixedWords * sizeof(int64_t));
  std::ranges::copy(rest, command + fixedWords);
  return ++count < kMostInStretch ? SLUICE_OK : flush();
}

sluice_status Commands::issueAll(CUstream target) const {
  for (const int64_t *command = words.begin(); command != words.end(); command += 2 + command[1])
    if (sluice_status status =
            std::bit_cast<Issue *>(command[0])({command + 2, static_cast<size_t>(command[1])}, target))
      return status;
  return SLUICE_OK;
}

/// A stretch that cannot be captured is just issued each time.
void Commands::capture(Stretch &stretch) {
  const Driver &driver = getDriver();
  stretch.words = static_cast<int64_t *>(allocator.allocate(words.size() * int64_t{sizeof(int64_t)}));
  if (!stretch.words)
    return;
  stretch.length = words.size();
  std::ranges::copy(words, stretch.words);
  if (!captureStream && driver.cuStreamCreate(&captureStream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
    return;
  if (driver.cuStreamBeginCapture(captureStream, CU_STREAM_CAPTURE_MODE_RELAXED) != CUDA_SUCCESS)
    return;
  sluice_status status = issueAll(captureStream);
  CUgraph graph = nullptr;
  if (driver.cuStreamEndCapture(captureStream, &graph) != CUDA_SUCCESS)
    return;
  if (status != SLUICE_OK || driver.cuGraphInstantiate(&stretch.graph, graph, 0) != CUDA_SUCCESS)
    stretch.graph = nullptr;
  driver.cuGraphDestroy(graph);
}

/// The driver lets a graph that is running finish.
void Commands::clear(Stretch &stretch) {
  if (stretch.graph)
    getDriver().cuGraphExecDestroy(stretch.graph);
  allocator.release(stretch.words);
  stretch = {};
}

void Commands::forgetGraphs() {
  for (Stretch &stretch : stretches)
    clear(stretch);
  stretches.truncate(0);
}

void Commands::borrow(uint64_t allocation) {
  const uint64_t both[] = {borrowed, allocation};
  borrowed = hashBytes({reinterpret_cast<const char *>(both), sizeof both});
}

CUgraphExec Commands::findGraph() {
  if (int64_t releases = gpu.releases; std::exchange(knownReleases, releases) != releases)
    forgetGraphs();
  uint64_t hash =
      borrowed ^ hashBytes({reinterpret_cast<const char *>(words.begin()), words.size() * sizeof(int64_t)});
  Stretch *found = std::ranges::find(stretches, hash, &Stretch::hash);
  if (found == stretches.end()) {
    if (stretches.size() < kMostStretches) {
      std::ignore = stretches.push({.hash = hash, .lastUse = ++flushes});
    } else {
      Stretch &oldest = *std::ranges::min_element(stretches, {}, &Stretch::lastUse);
      clear(oldest);
      oldest = {.hash = hash, .lastUse = ++flushes};
    }
    return nullptr;
  }
  found->lastUse = ++flushes;
  if (!found->words)
    capture(*found);
  return std::ranges::equal(words, std::span(found->words, found->length)) ? found->graph : nullptr;
}

sluice_status Commands::flush() {
  if (count == 0)
    return SLUICE_OK;
  sluice_status status =
      stream ? SLUICE_OK : check(getDriver().cuStreamCreate(&stream, CU_STREAM_DEFAULT), "make a stream");
  if (status == SLUICE_OK) {
    CUgraphExec graph = count >= kLeastInGraph ? findGraph() : nullptr;
    status = graph ? check(getDriver().cuGraphLaunch(graph, stream), "launch a graph") : issueAll(stream);
    isBusy = true;
  }
  words.truncate(0);
  count = 0;
  return status;
}

sluice_status Commands::wait() {
  sluice_status status = flush();
  CUresult finished = std::exchange(isBusy, false) ? getDriver().cuStreamSynchronize(stream) : CUDA_SUCCESS;
  return status ? status : check(finished, "finish the GPU's work");
}

} // namespace sluice::runtime::cuda
