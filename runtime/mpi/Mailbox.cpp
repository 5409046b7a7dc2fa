#include "runtime/mpi/Mailbox.h"

#include <sched.h>

#include <algorithm>

namespace sluice::runtime::mpi {

/// MPI counts in an int.
static constexpr int64_t kMostBytesInMessage = 1 << 30;
/// The peer may be waiting for this processor.
static constexpr int64_t kTriesBeforeYielding = 1000;

Mailbox::~Mailbox() {
  if (communicator && !hasMpiEnded())
    getMpi().commFree(&communicator);
}

sluice_status Mailbox::open(int32_t processCount) {
  if (sluice_status failure = startMpi(processCount))
    return failure;
  if (sluice_status failure = duplicateWorld(communicator))
    return failure;
  getMpi().commRank(communicator, &process);
  // Saying farewell must need no more memory.
  if (!farewells.grow(processCount) || !transfers.grow(processCount))
    return SLUICE_RESOURCE_EXHAUSTED;
  transfers.truncate(0);
  std::ranges::fill(farewells, Farewell());
  size = processCount;
  return SLUICE_OK;
}

Mailbox::Transfer *Mailbox::add(const Transfer &transfer) {
  if (status != SLUICE_OK)
    return nullptr;
  if (!transfers.grow(1 + size)) {
    status = SLUICE_RESOURCE_EXHAUSTED;
    return nullptr;
  }
  transfers.truncate(transfers.size() - size);
  transfers.back() = transfer;
  return &transfers.back();
}

static int32_t getPiece(int64_t bytes) { return static_cast<int32_t>(std::min(bytes, kMostBytesInMessage)); }

void Mailbox::send(int32_t peer, int32_t tag, const void *data, int64_t bytes) {
  for (int64_t sent = 0; sent == 0 || sent < bytes; sent += kMostBytesInMessage)
    if (Transfer *transfer = add({peer, tag, nullptr, getPiece(bytes - sent), nullptr}))
      getMpi().issend(static_cast<const char *>(data) + sent, transfer->bytes, getMpi().byte, peer, tag,
                      communicator, &transfer->request);
}

void Mailbox::receive(int32_t peer, int32_t tag, void *data, int64_t bytes) {
  for (int64_t asked = 0; asked == 0 || asked < bytes; asked += kMostBytesInMessage) {
    Transfer *transfer =
        add({peer, tag, static_cast<char *>(data) + asked, getPiece(bytes - asked), nullptr});
    Arrival *found = std::ranges::find_if(
        arrivals, [&](const Arrival &arrival) { return arrival.peer == peer && arrival.tag == tag; });
    if (!transfer || found == arrivals.end())
      continue;
    std::rotate(found, found + 1, arrivals.end());
    match(*transfer, arrivals.pop());
  }
}

void Mailbox::match(Transfer &transfer, Arrival arrival) {
  if (arrival.bytes == transfer.bytes) {
    getMpi().imrecv(transfer.data, transfer.bytes, getMpi().byte, &arrival.message, &transfer.request);
    return;
  }
  discard(arrival);
  status = fail(SLUICE_INVALID_ARGUMENT,
                "rank %d has sent %d bytes where %d were expected; all ranks need the same inputs",
                arrival.peer, arrival.bytes, transfer.bytes);
}

/// Its sender cannot go on until it has been taken.
void Mailbox::discard(Arrival arrival) {
  void *memory = allocator.allocate(arrival.bytes);
  getMpi().mrecv(memory, memory ? arrival.bytes : 0, getMpi().byte, &arrival.message, nullptr);
  allocator.release(memory);
}

void Mailbox::take(Arrival arrival) {
  Transfer *waiting = std::ranges::find_if(transfers, [&](const Transfer &transfer) {
    return !transfer.request && transfer.peer == arrival.peer && transfer.tag == arrival.tag;
  });
  if (arrival.tag == FarewellTag) {
    getMpi().mrecv(&farewells[arrival.peer], sizeof(Farewell), getMpi().byte, &arrival.message, nullptr);
  } else if (status != SLUICE_OK) {
    discard(arrival);
  } else if (waiting != transfers.end()) {
    match(*waiting, arrival);
  } else if (!arrivals.push(arrival)) {
    status = SLUICE_RESOURCE_EXHAUSTED;
    discard(arrival);
  }
}

/// Only a probe for any tag is sure to find a peer's messages in their order.
void Mailbox::probe() {
  while (true) {
    int isFound = 0;
    Status found = {};
    Arrival arrival = {};
    getMpi().improbe(kAny, kAny, communicator, &isFound, &arrival.message, &found);
    if (!isFound)
      return;
    getMpi().getCount(&found, getMpi().byte, &arrival.bytes);
    arrival.peer = found.source;
    arrival.tag = found.tag;
    take(arrival);
  }
}

void Mailbox::poll() {
  probe();
  int64_t kept = 0;
  for (Transfer &transfer : transfers) {
    int isComplete = 0;
    if (transfer.request)
      getMpi().test(&transfer.request, &isComplete, nullptr);
    if (!isComplete && (transfer.request || status == SLUICE_OK))
      transfers[kept++] = transfer;
  }
  transfers.truncate(kept);
}

void Mailbox::pollPatiently(int64_t tries) {
  if (tries > kTriesBeforeYielding)
    sched_yield();
  poll();
  auto isInVain = [&](const Transfer &transfer) {
    return !transfer.request && farewells[transfer.peer].hasCome;
  };
  if (status == SLUICE_OK && std::ranges::any_of(transfers, isInVain)) {
    isCutOff = true;
    status = fail(SLUICE_CANCELLED, "another rank has failed");
  }
}

bool Mailbox::isDone(int32_t tag) const {
  return std::ranges::find(transfers, tag, &Transfer::tag) == transfers.end();
}

void Mailbox::sayFarewell(sluice_status own) {
  farewells[process] = {true, isCutOff ? SLUICE_OK : own, Message().append("%s", getLastReason())};
  status = SLUICE_CANCELLED;
  for (int32_t peer = 0; peer < size; ++peer)
    if (peer != process && transfers.push({peer, FarewellTag, nullptr, sizeof(Farewell), nullptr}))
      getMpi().issend(&farewells[process], sizeof(Farewell), getMpi().byte, peer, FarewellTag, communicator,
                      &transfers.back().request);
  while (!arrivals.empty())
    discard(arrivals.pop());
}

void Mailbox::agree(int (&flags)[2], bool polls) {
  const int own[] = {flags[0], flags[1]};
  Handle request = nullptr;
  getMpi().iallreduce(own, flags, 2, getMpi().integer, getMpi().max, communicator, &request);
  int isComplete = 0;
  for (int64_t tries = 0; !isComplete; ++tries) {
    if (polls)
      pollPatiently(tries);
    else
      sched_yield();
    getMpi().test(&request, &isComplete, nullptr);
  }
}

/// Of several failures, that of the lowest process counts.
sluice_status Mailbox::shareFailure() {
  for (int64_t tries = 0; !isIdle() || !std::ranges::all_of(farewells, &Farewell::hasCome); ++tries)
    pollPatiently(tries);
  // No process starts the next round while another still discards what arrives.
  int unused[2] = {};
  agree(unused, /*polls=*/false);
  const Farewell *first =
      std::ranges::find_if(farewells, [](const Farewell &farewell) { return farewell.status != SLUICE_OK; });
  if (first == farewells.end())
    first = farewells.begin();
  Message reason = first->reason;
  if (first != farewells.begin())
    reason.append(" (on rank %td)", first - farewells.begin());
  sluice_status failure = fail(first->status == SLUICE_OK ? SLUICE_INTERNAL : first->status, reason);
  std::ranges::fill(farewells, Farewell());
  status = SLUICE_OK;
  isCutOff = false;
  return failure;
}

sluice_status Mailbox::conclude(sluice_status own, bool &flag) {
  if (own == SLUICE_OK)
    own = waitUntil([&] { return isIdle(); });
  if (own != SLUICE_OK)
    sayFarewell(own);
  int flags[] = {own != SLUICE_OK, flag};
  agree(flags, /*polls=*/true);
  flag = flags[1] != 0;
  if (flags[0] == 0)
    return SLUICE_OK;
  if (own == SLUICE_OK)
    sayFarewell(own);
  return shareFailure();
}

} // namespace sluice::runtime::mpi
