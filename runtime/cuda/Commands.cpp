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

sluice_status Commands::add(const Kind &kind, const void *fixed, int64_t fixedWords,
                            std::span<const int64_t> rest) {
  int64_t length = fixedWords + std::ssize(rest);
  if (!words.grow(2 + length))
    return SLUICE_RESOURCE_EXHAUSTED;
  int64_t *command = words.end() - length;
  command[-2] = std::bit_cast<int64_t>(&kind);
  command[-1] = length;
  std::memcpy(command, fixed, fixedWords * sizeof(int64_t));
  std::ranges::copy(rest, command + fixedWords);
  return ++count < kMostInStretch ? SLUICE_OK : flush();
}

Commands::Command Commands::getCommand(int64_t begin) const {
  int64_t length = words[begin + 1];
  return {*std::bit_cast<const Kind *>(words[begin]), std::span(&words[begin] + 2, length),
          begin + 2 + length};
}

sluice_status Commands::issue(const Piece &piece) const {
  if (piece.graph)
    return check(getDriver().cuGraphLaunch(piece.graph, stream), "launch a graph");
  for (int64_t begin = piece.begin; begin < piece.end;) {
    Command command = getCommand(begin);
    if (sluice_status status = command.kind.issue(command.words, stream))
      return status;
    begin = command.end;
  }
  return SLUICE_OK;
}

bool Commands::capture(const Command &command, const Chain &chain, CUgraphNode &node) {
  const Driver &driver = getDriver();
  if (!mayCapture ||
      (!captureStream && driver.cuStreamCreate(&captureStream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) ||
      driver.cuStreamBeginCapture(captureStream, CU_STREAM_CAPTURE_MODE_RELAXED) != CUDA_SUCCESS)
    return false;
  sluice_status status = command.kind.issue(command.words, captureStream);
  CUgraph captured = nullptr;
  if (driver.cuStreamEndCapture(captureStream, &captured) != CUDA_SUCCESS)
    return false;
  bool isAdded = status == SLUICE_OK &&
                 driver.cuGraphAddChildGraphNode(&node, chain.graph, &chain.last, chain.countDependencies(),
                                                 captured) == CUDA_SUCCESS;
  driver.cuGraphDestroy(captured);
  return isAdded;
}

/// It reaches up to the next command that cannot be a node, or is that one alone.
Commands::Piece Commands::makePiece(int64_t begin) {
  const Driver &driver = getDriver();
  Chain chain{gpu.context};
  if (driver.cuGraphCreate(&chain.graph, 0) != CUDA_SUCCESS)
    return {begin, words.size()};
  Piece piece{begin, begin};
  int64_t nodes = 0;
  for (; piece.end < words.size(); ++nodes) {
    Command command = getCommand(piece.end);
    CUgraphNode node = nullptr;
    if (command.kind.addNode ? command.kind.addNode(command.words, chain, node) != CUDA_SUCCESS
                             : !capture(command, chain, node))
      break;
    chain.last = node;
    piece.end = command.end;
  }
  if (nodes == 0)
    piece.end = getCommand(begin).end;
  if (nodes >= kLeastInGraph && driver.cuGraphInstantiate(&piece.graph, chain.graph, 0) != CUDA_SUCCESS)
    piece.graph = nullptr;
  driver.cuGraphDestroy(chain.graph);
  return piece;
}

/// Without memory for them, the stretch is just issued each time.
void Commands::makePieces(Stretch &stretch) {
  auto *copy = static_cast<int64_t *>(allocator.allocate(words.size() * int64_t{sizeof(int64_t)}));
  auto *pieces = static_cast<Piece *>(copy ? allocator.allocate(count * int64_t{sizeof(Piece)}) : nullptr);
  if (!pieces)
    return allocator.release(copy);
  stretch.words = {copy, std::ranges::copy(words, copy).out};
  Piece *next = pieces;
  for (int64_t begin = 0; begin < words.size(); begin = next++->end)
    *next = makePiece(begin);
  stretch.pieces = {pieces, next};
}

/// The driver lets a graph that is running finish.
void Commands::clear(Stretch &stretch) {
  for (const Piece &piece : stretch.pieces)
    if (piece.graph)
      getDriver().cuGraphExecDestroy(piece.graph);
  allocator.release(stretch.words.data());
  allocator.release(stretch.pieces.data());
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

/// None unless these commands have been seen before.
std::span<const Commands::Piece> Commands::findPieces() {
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
    return {};
  }
  found->lastUse = ++flushes;
  if (found->words.empty())
    makePieces(*found);
  return std::ranges::equal(words, found->words) ? found->pieces : std::span<Piece>();
}

sluice_status Commands::flush() {
  if (count == 0)
    return SLUICE_OK;
  sluice_status status =
      stream ? SLUICE_OK : check(getDriver().cuStreamCreate(&stream, CU_STREAM_DEFAULT), "make a stream");
  if (status == SLUICE_OK) {
    std::span<const Piece> pieces = count >= kLeastInGraph ? findPieces() : std::span<const Piece>();
    if (pieces.empty())
      status = issue({0, words.size()});
    for (const Piece &piece : pieces)
      status = status ? status : issue(piece);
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
