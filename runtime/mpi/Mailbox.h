// Messages between the processes of one instance, and the end of a round.
//
// A process that fails sends a farewell to all others. It follows whatever the process has sent before, so
// whoever waits for a later message gets the farewell, and fails too.
#pragma once

#include "runtime/base/Error.h"
#include "runtime/core/Buffers.h"
#include "runtime/mpi/Mpi.h"

namespace sluice::runtime::mpi {

enum Tag : uint8_t { FarewellTag, CallTag, VariableTag, FirstFreeTag };

/// After a failure, all but `conclude` do nothing.
class Mailbox {
public:
  explicit Mailbox(const Allocator &allocator)
      : allocator(allocator), transfers(allocator), arrivals(allocator), farewells(allocator) {}
  ~Mailbox();

  sluice_status open(int32_t processCount);

  /// Neither waits. The memory is in use until the tag is done, and a send is not done before its receive has
  /// begun. Messages with one peer and tag keep their order.
  void send(int32_t peer, int32_t tag, const void *data, int64_t bytes);
  void receive(int32_t peer, int32_t tag, void *data, int64_t bytes);

  void poll();
  bool isIdle() const { return transfers.empty(); }
  bool isDone(int32_t tag) const;
  sluice_status getStatus() const { return status; }

  /// Polls until `isOver` or a failure.
  sluice_status waitUntil(auto isOver) {
    for (int64_t tries = 0; status == SLUICE_OK && !isOver(); ++tries)
      pollPatiently(tries);
    return status;
  }
  sluice_status wait(int32_t tag) {
    return waitUntil([&] { return isDone(tag); });
  }

  /// As `Job::conclude`. Afterwards no memory is in use.
  sluice_status conclude(sluice_status own, bool &flag);

  int32_t process = 0;
  int32_t size = 0;

private:
  struct Transfer {
    int32_t peer;
    int32_t tag;
    void *data;
    int32_t bytes;
    /// Null for a receive whose message has not arrived.
    Handle request;
  };

  /// A message that nothing has asked for yet. Its data may still be with the sender.
  struct Arrival {
    int32_t peer;
    int32_t tag;
    int32_t bytes;
    Handle message;
  };

  struct Farewell {
    bool hasCome = false;
    /// Unless the process has failed by itself, it is OK.
    sluice_status status = SLUICE_OK;
    Message reason;
  };

  Transfer *add(const Transfer &transfer);
  void match(Transfer &transfer, Arrival arrival);
  void take(Arrival arrival);
  void discard(Arrival arrival);
  void probe();
  void pollPatiently(int64_t tries);
  void sayFarewell(sluice_status own);
  /// Makes each flag the largest of all processes'.
  void agree(int (&flags)[2], bool polls);
  sluice_status shareFailure();

  const Allocator &allocator;
  Handle communicator = nullptr;
  Vector<Transfer> transfers;
  Vector<Arrival> arrivals;
  /// By process, with this one's own.
  Vector<Farewell> farewells;
  sluice_status status = SLUICE_OK;
  /// It has failed only because another process has.
  bool isCutOff = false;
};

} // namespace sluice::runtime::mpi
