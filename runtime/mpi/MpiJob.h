// The processes of an instance, over MPI.
#pragma once

#include "runtime/core/Job.h"
#include "runtime/mpi/Reduction.h"

namespace sluice::runtime::mpi {

class MpiJob final : public Job {
public:
  explicit MpiJob(sluice_instance &instance);

  sluice_status startCall(sluice_context &call, const sluice_tensor *const *inputs) override;
  void advance() override;
  sluice_status conclude(sluice_status own, bool *flag) override;
  bool hasShared(const char *error) const override;
  sluice_status gather(Variables &values) override;
  sluice_status sendToFirst(std::string_view bytes) override;
  sluice_status receiveFrom(int32_t peer, Arena &memory, std::string_view &bytes) override;
  sluice_status broadcast(void *data, int64_t bytes) override;
  void destroy() override;

  /// Takes over the call's reference to a counted buffer, until it has been sent. Null is an empty message.
  sluice_status send(int32_t peer, int32_t tag, void *buffer, int64_t bytes);
  sluice_status startReduction(const Reduction &reduction);
  /// The call holds the result's buffer.
  sluice_status finishReduction(int32_t tag, Reduction &finished);
  /// Keeps the reductions going meanwhile, since other processes may be waiting for those.
  sluice_status wait(int32_t tag);

  Mailbox mailbox;

private:
  struct Parcel {
    int32_t tag;
    void *buffer;
  };

  void advanceReductions();
  sluice_status receiveVariable(const sluice_variable &declared, Variable &variable);

  sluice_instance &instance;
  /// Null between calls.
  sluice_context *context = nullptr;
  Vector<Parcel> parcels;
  Vector<Reduction> reductions;
  /// Of the entry and the shapes of its inputs: this process's, and its predecessor's.
  uint64_t fingerprints[2] = {};
  /// Of the bytes on their way to process 0.
  int64_t byteCount = 0;
  Message shared;
};

} // namespace sluice::runtime::mpi
