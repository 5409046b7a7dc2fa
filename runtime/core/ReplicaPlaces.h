// Each replica has queue runners of its own, and so its own place in the data. Process 0's is saved as that
// of a single process is, and each other's is packed into one more tensor.
#pragma once

#include "runtime/formats/Bundle.h"

namespace sluice::runtime {

/// Whether a queue runner may be what writes the variable with this key.
bool mayDifferOnReplicas(std::string_view key);

/// Sends the tensors of the other processes' bundles to that of process 0, if the processes are such
/// replicas.
sluice_status gatherReplicaPlaces(const sluice_instance &instance, Bundle &bundle);

/// Whether the checkpoint is from as many such replicas as there are.
bool fitsReplicas(const sluice_instance &instance, const Bundle &bundle);
/// Puts this process's tensors in the place of process 0's, if they are there, and drops all packed ones.
sluice_status adoptReplicaPlace(const sluice_instance &instance, Bundle &bundle);

} // namespace sluice::runtime
