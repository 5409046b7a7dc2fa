#include "runtime/mpi/MpiJob.h"

#include "runtime/base/Tensors.h"
#include "runtime/core/Context.h"
#include "runtime/core/Instance.h"

#include <span>

namespace sluice::runtime::mpi {

MpiJob::MpiJob(sluice_instance &instance)
    : mailbox(instance.allocator), instance(instance), parcels(instance.allocator),
      reductions(instance.allocator) {}

void MpiJob::destroy() { instance.allocator.destroy(this); }

static uint64_t computeFingerprint(const sluice_entry_info &entry, const sluice_tensor *const *inputs) {
  uint64_t hash = 0;
  auto mix = [&](uint64_t word) { hash = (hash ^ hash >> 29 ^ word) * 0x9e3779b97f4a7c15 + 1; };
  for (char letter : std::string_view(entry.name))
    mix(letter);
  for (const sluice_tensor *input : std::span(inputs, entry.input_count))
    for (int64_t size : std::span(input->shape, input->rank))
      mix(size);
  return hash;
}

sluice_status MpiJob::startCall(sluice_context &call, const sluice_tensor *const *inputs) {
  if (sluice_status status = checkThread())
    return status;
  context = &call;
  int32_t previous = (process + mailbox.size - 1) % mailbox.size;
  fingerprints[0] = computeFingerprint(call.getEntry().info, inputs);
  mailbox.send((process + 1) % mailbox.size, CallTag, &fingerprints[0], sizeof(uint64_t));
  mailbox.receive(previous, CallTag, &fingerprints[1], sizeof(uint64_t));
  if (sluice_status status = mailbox.wait(CallTag))
    return status;
  if (fingerprints[0] == fingerprints[1])
    return SLUICE_OK;
  return fail(SLUICE_INVALID_ARGUMENT,
              "ranks %d and %d have been given different entries, or inputs of different shapes", process,
              previous);
}

void MpiJob::advanceReductions() {
  for (Reduction &reduction : reductions)
    reduction.advance(mailbox);
}

void MpiJob::advance() {
  if (!mailbox.isIdle())
    mailbox.poll();
  advanceReductions();
  int64_t kept = 0;
  for (Parcel parcel : parcels) {
    if (mailbox.isDone(parcel.tag))
      context->buffers.release(context->take(parcel.buffer));
    else
      parcels[kept++] = parcel;
  }
  parcels.truncate(kept);
}

sluice_status MpiJob::send(int32_t peer, int32_t tag, void *buffer, int64_t bytes) {
  // A loop would otherwise pile up buffers ahead of a slower receiver.
  if (sluice_status status = wait(tag))
    return status;
  advance();
  if (buffer && !parcels.push({tag, buffer}))
    return SLUICE_RESOURCE_EXHAUSTED;
  mailbox.send(peer, tag, buffer, bytes);
  return mailbox.getStatus();
}

sluice_status MpiJob::wait(int32_t tag) {
  return mailbox.waitUntil([&] {
    advanceReductions();
    return mailbox.isDone(tag);
  });
}

sluice_status MpiJob::startReduction(const Reduction &reduction) {
  if (!reductions.push(reduction))
    return SLUICE_RESOURCE_EXHAUSTED;
  reduction.start(mailbox);
  return mailbox.getStatus();
}

sluice_status MpiJob::finishReduction(int32_t tag, Reduction &finished) {
  Reduction *found = std::ranges::find(reductions, tag, &Reduction::tag);
  if (found == reductions.end())
    return fail(SLUICE_INTERNAL, "the reduction has not been started");
  sluice_status status = mailbox.waitUntil([&] {
    advanceReductions();
    return found->advance(mailbox);
  });
  std::swap(*found, reductions.back());
  finished = reductions.pop();
  return status;
}

/// The call still holds the buffers that are left, and releases them.
sluice_status MpiJob::conclude(sluice_status own, bool *flag) {
  if (sluice_status status = checkThread())
    return status;
  bool unused = false;
  sluice_status status = mailbox.conclude(own, flag ? *flag : unused);
  parcels.truncate(0);
  reductions.truncate(0);
  context = nullptr;
  if (status != SLUICE_OK)
    shared = Message().append("%s", getLastError());
  return status;
}

bool MpiJob::hasShared(const char *error) const { return std::strcmp(shared.text(), error) == 0; }

/// The sender's struct says whether it has a value, and its shape.
sluice_status MpiJob::receiveVariable(const sluice_variable &declared, Variable &variable) {
  Variable sent = {};
  mailbox.receive(declared.process, VariableTag, &sent, sizeof sent);
  if (sluice_status status = mailbox.wait(VariableTag); status != SLUICE_OK || !sent.buffer)
    return status;
  BufferPool pool(instance.allocator);
  int64_t bytes = countBytes(declared.info.dtype, sent.shape, declared.info.rank);
  void *buffer = pool.allocate(bytes);
  if (!buffer)
    return SLUICE_RESOURCE_EXHAUSTED;
  variable.replace(buffer, sent.shape, declared.info.rank, pool);
  variable.openRank = sent.openRank;
  mailbox.receive(declared.process, VariableTag, buffer, bytes);
  return mailbox.wait(VariableTag);
}

sluice_status MpiJob::gather(Variables &values) {
  if (sluice_status status = checkThread())
    return status;
  for (int32_t index = 0; index < instance.model.variable_count; ++index) {
    const sluice_variable &declared = instance.model.variables[index];
    Variable &variable = values[index];
    if (declared.process > 0 && process == 0) {
      if (sluice_status status = receiveVariable(declared, variable))
        return status;
    } else if (declared.process > 0 && process == declared.process) {
      mailbox.send(0, VariableTag, &variable, sizeof variable);
      if (variable.buffer)
        mailbox.send(0, VariableTag, variable.buffer,
                     countBytes(declared.info.dtype, variable.shape, declared.info.rank));
    }
  }
  return mailbox.getStatus();
}

sluice_status MpiJob::sendToFirst(std::string_view bytes) {
  byteCount = std::ssize(bytes);
  mailbox.send(0, VariableTag, &byteCount, sizeof byteCount);
  mailbox.send(0, VariableTag, bytes.data(), byteCount);
  return mailbox.getStatus();
}

sluice_status MpiJob::receiveFrom(int32_t peer, Arena &memory, std::string_view &bytes) {
  mailbox.receive(peer, VariableTag, &byteCount, sizeof byteCount);
  if (sluice_status status = mailbox.wait(VariableTag))
    return status;
  char *data = memory.allocate(byteCount);
  if (!data)
    return SLUICE_RESOURCE_EXHAUSTED;
  bytes = {data, static_cast<size_t>(byteCount)};
  mailbox.receive(peer, VariableTag, data, byteCount);
  return mailbox.wait(VariableTag);
}

sluice_status MpiJob::broadcast(void *data, int64_t bytes) {
  if (process > 0)
    mailbox.receive(0, VariableTag, data, bytes);
  for (int32_t peer = 1; process == 0 && peer < mailbox.size; ++peer)
    mailbox.send(peer, VariableTag, data, bytes);
  return mailbox.wait(VariableTag);
}

} // namespace sluice::runtime::mpi

extern "C" sluice_status sluice_job_open(sluice_instance *instance) {
  using namespace sluice::runtime::mpi;
  auto *job = instance->allocator.create<MpiJob>(*instance);
  if (!job)
    return SLUICE_RESOURCE_EXHAUSTED;
  if (sluice_status status = job->mailbox.open(instance->model.job->process_count)) {
    job->destroy();
    return status;
  }
  job->process = job->mailbox.process;
  job->localProcess = getLocalProcess();
  instance->job = job;
  return SLUICE_OK;
}
